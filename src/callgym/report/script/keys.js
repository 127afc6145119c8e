// Keyboard shortcuts. An element with `data-key` is clicked by that key.

import { withinList } from "./route.js";

export function onKey(event) {
  const isTyping = event.target.matches("input:not([type=radio]), select");
  if (isTyping && event.key === "Escape" && !event.isComposing) {
    // The browser would empty a search box, and the list would stay filtered by what was in it.
    event.preventDefault();
    event.target.blur();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const view = document.querySelector("main > div:not([hidden])");
  const bound = [...view.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (bound) bound.click();
  else if (event.key === "?") location.hash = "#view=guide";
  else if (event.key === "/") focusSearch(view);
  else if (event.key === "j" || event.key === "k") moveInList(view, event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
}

function focusSearch(view) {
  const search = view.querySelector("#search");
  if (search) return search.focus();
  location.hash = withinList({ view: "rollouts" });
  addEventListener("shown", () => document.getElementById("search")?.focus(), { once: true });
}

function moveInList(view, by) {
  const links = [...view.querySelectorAll(".listing td.name a")];
  const at = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[Math.max(0, at + by)]?.focus();
}

// Opening or closing everything that is folded in a section.

import { el } from "./dom.js";

export function unfoldButton(key = "e") {
  const click = () => {
    const isOpening = button.ariaPressed !== "true";
    button.ariaPressed = String(isOpening);
    const section = button.closest("section");
    for (const details of section.querySelectorAll("details")) details.open = isOpening;
    for (const more of section.querySelectorAll(`button.more[aria-expanded="${!isOpening}"]`)) more.click();
  };
  const button = el(
    "button",
    { type: "button", "aria-pressed": "false", "data-key": key, title: key && `Key: ${key}`, click },
    "Open all",
  );
  return button;
}

// The links from a rollout or a group to the list that it is in, and to its neighbours there.

import { el } from "./dom.js";
import { itemsOf, matchingRows } from "./filter.js";
import { whole } from "./format.js";
import { PAGE_SIZE } from "./list.js";
import { withinList } from "./route.js";

export async function stepper(view, row, route) {
  const items = itemsOf(view, await matchingRows(route), route);
  const at = items.findIndex((item) => (view === "rollouts" ? item === row : item.first.group === row.group));
  const step = (item, key, text) => {
    const href = item && withinList(view === "rollouts" ? { rollout: item.id } : { group: item.first.id });
    return item
      ? el("a", { href, id: `step-by-${key}`, "data-key": key, title: `Key: ${key}` }, text)
      : el("span.muted", text);
  };
  const page = at >= PAGE_SIZE ? Math.floor(at / PAGE_SIZE) + 1 : null;
  return el(
    "nav.stepper",
    { "aria-label": "In the list" },
    el("a", { href: withinList({ view, page }), "data-key": "u", title: "Key: u" }, `↑ List of ${view}`),
    at >= 0 && [
      step(items[at - 1], "k", "← Previous"),
      el("span.muted", `${whole(at + 1)} of ${whole(items.length)}`),
      step(items[at + 1], "j", "Next →"),
    ],
  );
}

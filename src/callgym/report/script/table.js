// A table whose rows stack on a narrow screen.

import { el } from "./dom.js";
import { changed, currentRoute } from "./route.js";

/**
 * Each column has a `title` and a `cell(item)`. It may have a `kind`, which is its class, a `help` text, and a `field`
 * to sort by. Columns that are false are left out.
 */
export function table(given, items) {
  const columns = given.filter(Boolean);
  const cell = (item) => (column) => el(`td.${column.kind ?? ""}`, { "data-label": column.title }, column.cell(item));
  const body = items.map((item) => el("tr", columns.map(cell(item))));
  return el("table.stacking", el("thead", el("tr", columns.map(columnHeading))), el("tbody", body));
}

function columnHeading({ title, field, kind = "", help }) {
  if (!field) return el(`th.${kind}`, { scope: "col", title: help }, title);
  const order = currentRoute().get("sort");
  const state = order === field ? "ascending" : order === `-${field}` ? "descending" : null;
  const href = changed({ sort: state === "ascending" ? `-${field}` : field, page: null });
  const link = el("a", { href, id: `sort-${field}` }, title);
  return el(`th.sortable.${kind}`, { scope: "col", "aria-sort": state, title: help }, link);
}

// The lists of rollouts, groups and tasks.

import { heldCount, isHeld } from "./archive.js";
import { controls, kindOfKey } from "./controls.js";
import { el } from "./dom.js";
import { itemsOf, matchingRows } from "./filter.js";
import { counted, decimal, largest, percent, signed, whole } from "./format.js";
import { groups, hasSteps, log, rows, selections, tasks } from "./log.js";
import { advantageBar, nameLink, outcomeBadge, outcomeOf, tierLegend, tierStrip, tiersOf } from "./marks.js";
import { address, changed, currentRoute, withinList } from "./route.js";
import { table } from "./table.js";
import { inline } from "./text.js";

export const PAGE_SIZE = 100;
const MAX_DOTS = 32;
const LISTS = {
  rollouts: { title: "Rollouts", noun: "rollout", total: rows.length, columns: rolloutColumns },
  groups: { title: "Groups", noun: "group", total: groups.size, columns: groupColumns },
  tasks: { title: "Tasks", noun: "task", total: tasks.size, columns: taskColumns },
};

export function isList(view) {
  return Object.hasOwn(LISTS, view);
}

export async function listView(view, route) {
  const results = el("div.results");
  let latest = 0;
  const refresh = async () => {
    const mine = ++latest;
    results.ariaBusy = "true";
    const content = await listResults(view, currentRoute());
    if (mine !== latest) return;
    results.replaceChildren(content);
    results.ariaBusy = "false";
  };
  await refresh();
  return el("div", el("h1", { tabindex: -1 }, LISTS[view].title), controls(route, refresh), results);
}

async function listResults(view, route) {
  const { noun, total, columns } = LISTS[view];
  const matching = await matchingRows(route);
  const items = itemsOf(view, matching, route);
  const pages = Math.ceil(items.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(pages, Math.trunc(route.get("page")) || 1));
  const shown = items.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  const count = items.length === total ? counted(total, noun) : `${whole(items.length)} of ${counted(total, noun)}`;
  const other = (name) => name !== view && el("a", { href: withinList({ view: name, sort: null }) }, `As ${name}`);
  const searched = `The text of ${counted(heldCount, "rollout")} was searched, and only the names of the rest.`;
  return el(
    "div",
    el(
      "p.count",
      el("b", { role: "status" }, count),
      activeFilters(route),
      el("span.shortcuts", Object.keys(LISTS).map(other)),
    ),
    route.getAll("show").map((key) => meaningOf(selections.get(key))),
    route.has("q") && heldCount < rows.length && el("p.muted", searched),
    shown.length
      ? el("div.card.listing", listLegend(view, shown), table(columns(shown), shown))
      : el("p.card.muted", "Nothing matches."),
    pages > 1 && pager(page, pages),
  );
}

function listLegend(view, shown) {
  if (view === "rollouts") return tierLegend(shown.flatMap(tiersOf));
  return el("p.legend", "✓ success, ✕ failure, ○ unscored. Each sign opens its rollout.");
}

function meaningOf(selection) {
  return selection?.meaning ? el("p.muted", inline(selection.meaning)) : null;
}

function activeFilters(route) {
  const chip = (text, changes) =>
    el("a.chip", { href: changed({ ...changes, page: null }), title: "Remove this filter" }, inline(text), " ✕");
  const keys = route.getAll("show");
  const named = (key) => (selections.has(key) ? `${kindOfKey(key)}: ${selections.get(key).label}` : key);
  const steps = new Set([route.get("from") ?? "the first", route.get("to") ?? "the last"]);
  return [
    keys.map((key) => chip(named(key), { show: keys.filter((each) => each !== key) })),
    ["task", "policy", "file"].map((name) => route.has(name) && chip(`${name}: ${route.get(name)}`, { [name]: null })),
    (route.has("from") || route.has("to")) && chip(`step ${[...steps].join(" to ")}`, { from: null, to: null }),
  ];
}

function pager(page, pages) {
  const turn = (to, text) => to >= 1 && to <= pages && el("a", { href: changed({ page: to }) }, text);
  return el(
    "nav.shortcuts.pager",
    { "aria-label": "Pages" },
    turn(page - 1, "← Previous"),
    `Page ${page} of ${whole(pages)}`,
    turn(page + 1, "Next →"),
  );
}

export function numberColumn(title, field, format, help) {
  return { title, field, help, kind: "numeric", cell: (item) => format(item[field]) };
}

function stepColumn() {
  return hasSteps && numberColumn("step", "step", (step) => String(step ?? "–"));
}

function taskLink({ task }) {
  return nameLink(task, address({ view: "rollouts", task }));
}

function rolloutColumns(shown) {
  const scale = largest(shown.map((row) => row.advantage));
  const name = (row) => [
    nameLink(row.id, withinList({ rollout: row.id })),
    !isHeld(row) && el("small.muted", " row only"),
  ];
  return [
    { title: "rollout", field: "id", kind: "name.id", cell: name },
    { title: "outcome", field: "success", kind: "plain", cell: outcomeBadge },
    { title: "task", field: "task", kind: "id", cell: taskLink },
    stepColumn(),
    numberColumn("reward", "reward", decimal),
    numberColumn(log.advantageName, "advantage", (value) => advantageBar(value, scale)),
    numberColumn("turns", "turns", whole),
    numberColumn(log.lengthUnit, "length", whole, "How much the agent wrote"),
    {
      title: "calls",
      field: "calls",
      kind: "plain",
      cell: tierStrip,
      help: "Each call, and each turn with none, in order",
    },
  ];
}

function memberSigns({ members }) {
  const sign = (row) => {
    const { word, sign, style } = outcomeOf(row);
    const title = `${row.id}: ${row.failure ?? word}, reward ${decimal(row.reward)}, ${log.advantageName} ${signed(row.advantage)}`;
    return el(`a.${style}`, { href: address({ rollout: row.id }), title, "aria-label": title, tabindex: -1 }, sign);
  };
  const rest = members.length - MAX_DOTS;
  return el("span.signs", members.slice(0, MAX_DOTS).map(sign), rest > 0 && el("small.muted", `+${whole(rest)}`));
}

function sharedColumns() {
  return [
    { title: "rollouts", field: "size", kind: "plain", cell: memberSigns },
    numberColumn("success", "success", percent),
    numberColumn("mean reward", "reward", decimal),
    numberColumn("spread", "spread", decimal, "The highest reward less the lowest"),
    numberColumn("mean turns", "turns", (turns) => turns.toFixed(1)),
    { title: "most common failure", field: "failure", kind: "short", cell: (item) => item.failure ?? "–" },
  ];
}

function groupColumns() {
  const name = ({ task, first, members }) => {
    const others = new Set(members.map((row) => row.task)).size - 1;
    return [nameLink(task, withinList({ group: first.id })), others > 0 && ` and ${counted(others, "other task")}`];
  };
  const isNamed = log.groupName.values.some((each) => each !== null);
  return [
    { title: "task", field: "task", kind: "name.id", cell: name },
    isNamed && { title: "group", field: "groupName", kind: "id", cell: (group) => inline(group.groupName ?? "–") },
    stepColumn(),
    ...sharedColumns(),
  ];
}

function taskColumns() {
  return [{ title: "task", field: "task", kind: "name.id", cell: taskLink }, ...sharedColumns()];
}

// Which rollouts, groups or tasks an address selects, and in what order.

import { searchArchive } from "./archive.js";
import { mean } from "./format.js";
import { groups, membersOf, rows, selections, tasks } from "./log.js";
import { currentRoute } from "./route.js";

const collator = new Intl.Collator("en", { numeric: true });
let lastSearch = { query: "", positions: null };

/** A pattern for the searched words as they are, in any case. Null if there are none. */
export function searchPattern(flags = "iu") {
  const query = currentRoute().get("q")?.trim();
  return query ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), flags) : null;
}

export async function matchingRows(route) {
  const tests = route.getAll("show").map((key) => {
    const members = selections.has(key) ? membersOf(selections.get(key)) : new Set();
    return (row) => members.has(row.position);
  });
  for (const name of ["task", "file", "policy"]) {
    const wanted = route.get(name);
    if (wanted !== null) tests.push((row) => row[name] === wanted);
  }
  if (route.has("from") || route.has("to")) {
    const [from, to] = [Number(route.get("from") ?? -Infinity), Number(route.get("to") ?? Infinity)];
    tests.push((row) => row.step !== null && row.step >= from && row.step <= to);
  }
  const pattern = searchPattern();
  if (pattern) {
    const said = await rowsThatSay(route.get("q"), pattern);
    const names = (row) => [row.id, row.task, row.groupName, row.policy, row.failure];
    tests.push((row) => said?.has(row.position) || names(row).some((name) => name && pattern.test(name)));
  }
  return rows.filter((row) => tests.every((test) => test(row)));
}

function rowsThatSay(query, pattern) {
  if (lastSearch.query !== query) {
    const search = { query };
    lastSearch = search;
    search.positions = searchArchive(pattern, () => lastSearch === search);
  }
  return lastSearch.positions;
}

/** The items of a list. A group or a task is listed, with all of its rollouts, if any of them matches. */
export function itemsOf(view, matching, route) {
  if (view === "rollouts") return sorted(matching, route.get("sort"));
  const [field, all] = view === "groups" ? ["group", groups] : ["task", tasks];
  const matches = Map.groupBy(matching, (row) => row[field]);
  const items = [...matches].map(([key, found]) => summarised(all.get(key), found));
  return sorted(items, route.get("sort"));
}

function summarised(members, found) {
  const rewards = members.map((row) => row.reward).filter((reward) => reward !== null);
  const ascending = rewards.toSorted((a, b) => a - b);
  const failures = Map.groupBy(
    members.filter((row) => row.failure),
    (row) => row.failure,
  );
  return {
    members,
    first: found[0],
    task: members[0].task,
    groupName: members[0].groupName,
    step: members[0].step,
    size: members.length,
    success: mean(members.map((row) => (row.success === null ? null : Number(row.success)))),
    reward: mean(rewards),
    spread: rewards.length ? ascending.at(-1) - ascending[0] : null,
    turns: mean(members.map((row) => row.turns)),
    failure: [...failures].sort((a, b) => b[1].length - a[1].length)[0]?.[0] ?? null,
  };
}

/** `order` is a field's name, after a minus sign for the greatest first. Unknown values come last either way. */
function sorted(items, order) {
  const field = order?.replace(/^-/, "");
  if (!field || !Object.hasOwn(items[0] ?? {}, field)) return items;
  const sign = order.startsWith("-") ? -1 : 1;
  return items.toSorted(({ [field]: a }, { [field]: b }) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
}

// The page of a group: its members, and two of them side by side.

import { documentOf } from "./archive.js";
import { comparison } from "./compare.js";
import { el } from "./dom.js";
import { counted, decimal, largest, mean, whole } from "./format.js";
import { groups, log } from "./log.js";
import { advantageBar, fact, nameLink, outcomeBadge, tierLegend, tierStrip, tiersOf } from "./marks.js";
import { citations } from "./rollout.js";
import { address, changed, withinList } from "./route.js";
import { stepper } from "./stepper.js";
import { table } from "./table.js";
import { inline } from "./text.js";

const MAX_MEMBERS = 256;

/** The group of `row`, which is also the rollout on the left. */
export async function groupView(row, route) {
  const members = groups.get(row.group);
  const other = members.find((each) => each !== row && each.id === route.get("with")) ?? mostUnlike(row, members);
  const ranked = members.toSorted((a, b) => (b.advantage ?? -Infinity) - (a.advantage ?? -Infinity) || 0);
  const shown = [...new Set([...ranked.slice(0, MAX_MEMBERS), row, other ?? row])];
  const loaded = new Map(
    await Promise.all(shown.map(async (each) => [each, { row: each, full: await documentOf(each) }])),
  );
  const scored = members.filter((each) => each.success !== null);
  const taskCount = new Set(members.map((each) => each.task)).size;
  const rest = members.length - MAX_MEMBERS;
  const taskList = address({ view: "rollouts", task: row.task, from: row.step, to: row.step });
  return el(
    "div",
    await stepper("groups", row, route),
    el(
      "h1.titled",
      { tabindex: -1 },
      taskCount > 1 ? `A group of ${taskCount} tasks` : ["A group of task ", el("span.id", inline(row.task))],
    ),
    el(
      "dl.facts",
      row.groupName !== null && fact("group", inline(row.groupName)),
      row.step !== null && fact("step", String(row.step)),
      fact("rollouts", whole(members.length)),
      scored.length > 0 &&
        fact("successes", `${whole(scored.filter((each) => each.success).length)} of ${whole(scored.length)}`),
      fact("mean reward", decimal(mean(members.map((each) => each.reward)))),
      fact("task", el("a", { href: address({ view: "groups", task: row.task }) }, "all its groups")),
    ),
    citations(...shown),
    el(
      "div.stack",
      el(
        "section.card.members",
        el("h2", "Members ", el("small", "The highest advantage first. Choose any two as A and B.")),
        el("div.scroll", table(memberColumns([...loaded.values()], row, other), [...loaded.values()])),
        rest > 0 && el("p", el("a", { href: taskList }, `${counted(rest, "more rollout")} in the list`)),
        tierLegend(shown.flatMap(tiersOf)),
      ),
      other
        ? comparison(loaded.get(row), loaded.get(other))
        : el("p.card.muted", "It has no other member to compare with."),
    ),
  );
}

/** The member to set beside `row`: one with the other outcome if there is any, and the furthest in advantage. */
function mostUnlike(row, members) {
  const isOpposite = (each) => each.success !== null && each.success !== row.success;
  const distance = (each) => Math.abs((each.advantage ?? 0) - (row.advantage ?? 0));
  return members
    .filter((each) => each !== row)
    .sort((a, b) => isOpposite(b) - isOpposite(a) || distance(b) - distance(a))[0];
}

function memberColumns(members, a, b) {
  const scale = largest(members.map(({ row }) => row.advantage));
  const components = new Map(members.map((member) => [member, new Map(member.full?.components)]));
  const names = [...new Set([...components.values()].flatMap((each) => [...each.keys()]))];
  const varies = (name) =>
    name !== "outcome" && new Set(members.map((member) => components.get(member).get(name))).size > 1;
  const numeric = (title, cell) => ({ title, kind: "numeric", cell });
  const choice = (letter, row, chosen, pair) => {
    const change = () => {
      location.hash = changed({ group: pair[0].id, with: pair[1].id });
    };
    const input = el("input", {
      type: "radio",
      name: letter,
      id: `choose-${letter}-${row.position}`,
      checked: row === chosen,
      change,
    });
    return el("label", input, letter);
  };
  // Choosing the rollout that is on the other side swaps the two.
  const choices = ({ row }) => [
    choice("A", row, a, [row, row === b ? a : b]),
    choice("B", row, b, [row === a ? b : a, row]),
  ];
  return [
    { title: "rollout", kind: "name.id", cell: ({ row }) => nameLink(row.id, withinList({ rollout: row.id })) },
    members.some(({ row }) => row.task !== a.task) && {
      title: "task",
      kind: "id",
      cell: ({ row }) => inline(row.task),
    },
    b && { title: "compare", kind: "plain.choices", cell: choices },
    { title: "outcome", kind: "plain", cell: ({ row }) => outcomeBadge(row) },
    numeric("reward", ({ row }) => decimal(row.reward)),
    numeric(log.advantageName, ({ row }) => advantageBar(row.advantage, scale)),
    ...names
      .filter(varies)
      .map((name) => numeric(`${name} score`, (member) => decimal(components.get(member).get(name) ?? null))),
    numeric("turns", ({ row }) => whole(row.turns)),
    numeric(log.lengthUnit, ({ row }) => whole(row.length)),
    { title: "calls", kind: "plain", cell: ({ row }) => tierStrip(row) },
  ];
}

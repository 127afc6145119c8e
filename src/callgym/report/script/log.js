// The row of every rollout, and the groups, tasks and selections that they form.

import { unpack } from "./unpack.js";

export const log = await unpack(document.getElementById("rows"));

const coded = (column, at) => column.values[column.codes[at]];
const fileOfRow = log.files.flatMap(([path, count]) => Array(count).fill(path));

export const rows = log.id.map((id, position) => ({
  position,
  id,
  task: coded(log.task, position),
  group: log.group[position],
  groupName: coded(log.groupName, position),
  policy: coded(log.policy, position),
  step: log.step[position],
  success: log.success[position],
  failure: coded(log.failure, position),
  reward: log.reward[position],
  advantage: log.advantage[position],
  length: log.length[position],
  turns: log.turns[position],
  calls: log.calls[position],
  tiers: log.tiers[position],
  file: fileOfRow[position] ?? null,
}));

export const rowsById = new Map(rows.map((row) => [row.id, row]));
export const groups = Map.groupBy(rows, (row) => row.group);
export const tasks = Map.groupBy(rows, (row) => row.task);
export const hasSteps = rows.some((row) => row.step !== null);

/** The rollouts behind each count of the audit, by a key such as `failure:stray_write`. */
export const selections = new Map(
  log.selections.map(([key, label, meaning, gaps]) => [key, { key, label, meaning, gaps, size: gaps.length }]),
);

/** The positions of a selection's rollouts. */
export function membersOf(selection) {
  let position = 0;
  selection.members ??= new Set(
    selection.gaps.map((gap) => {
      position += gap;
      return position;
    }),
  );
  return selection.members;
}

// What stands in for a rollout of which the report has only the row.

import { el } from "./dom.js";
import { whole } from "./format.js";
import { log } from "./log.js";

export function absentCard(row) {
  const lead = "This report has only the row of this rollout.";
  if (!log.command) {
    return el("p.notice", `${lead} It is number ${whole(row.position + 1)} of those that the audit was given.`);
  }
  const [before, after] = log.command;
  // An id still finds it when a run has added to the files. This kind needs no quotes in any shell.
  const name = log.hasOwnIds && /^\w[\w.:/+-]*$/.test(row.id) ? row.id : `@${row.position + 1}`;
  return el(
    "div.notice",
    el("p", `${lead} To print it, run this where the audit was run:`),
    el("pre.command", `${before} ${name} --full ${after}`.trim()),
  );
}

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
  return el(
    "div.notice",
    el("p", `${lead} To print it, run this where the audit was run:`),
    el("pre.command", `${before} @${row.position + 1} --full ${after}`.trim()),
  );
}

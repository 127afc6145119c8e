// Why a rollout failed: its first wrong step, and what was expected beside what happened.

import { el, folded } from "./dom.js";
import { counted } from "./format.js";
import { log } from "./log.js";
import { turnLink } from "./message.js";
import { table } from "./table.js";
import { prose } from "./text.js";

const SHOWN_AT_FIRST = 4;

export function verdictCard({ row, full }) {
  if (full.error !== null) return el("section.card", el("h2", "Why it is unscored"), prose(full.error));
  if (row.success !== false) return null;
  const { blame } = full;
  const where = (turn) => turn !== null && ["In ", turnLink(row, turn), ": "];
  const writes = full.misses.map(([expected, found, turn]) => [
    prose(expected),
    el("div.joined", where(turn), prose(found)),
  ]);
  return el(
    "section.card.why",
    el("h2", "Why it failed"),
    row.failure !== null && el("p", el("code", row.failure), `: ${log.failures[row.failure]}.`),
    blame &&
      el(
        "div.flag.joined",
        el("b", "First wrong step"),
        blame.turn !== null && [", ", turnLink(row, blame.turn)],
        blame.onForks ? " (measured on forks): " : ": ",
        prose(blame.reason),
      ),
    contrast("The reference's writes", "write", writes),
    unmetChecks(full),
  );
}

function unmetChecks(full) {
  const checks = full.goal
    .filter(([, passed]) => passed === false)
    .map(([wanted, , found]) => [prose(wanted), prose(found)]);
  const strays = (full.diff ?? []).filter((change) => change.stray);
  const harm = strays.map(({ record, kind, undone }) => [
    prose(`no other change to ${record}`),
    prose(`it was ${kind}${undone ? ", though that was later undone" : ""}`),
  ]);
  return contrast("The goal", "check", [...checks, ...harm]);
}

function contrast(title, noun, pairs) {
  const columns = [
    { title: "expected", kind: "half", cell: (pair) => pair[0] },
    { title: "what happened", kind: "half", cell: (pair) => pair[1] },
  ];
  const rest = pairs.slice(SHOWN_AT_FIRST);
  return (
    pairs.length > 0 &&
    el(
      "div.contrast",
      el("h3", title),
      table(columns, pairs.slice(0, SHOWN_AT_FIRST)),
      rest.length > 0 && folded("", counted(rest.length, `more ${noun}`), () => table(columns, rest)),
    )
  );
}

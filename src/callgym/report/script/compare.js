// Two rollouts side by side, marked where they part.

import { absentCard } from "./absent.js";
import { aligned, firstOtherCall } from "./align.js";
import { el, folded } from "./dom.js";
import { counted, decimal } from "./format.js";
import { log } from "./log.js";
import { nameLink, outcomeBadge, signedValue } from "./marks.js";
import { messageBlock } from "./message.js";
import { withinList } from "./route.js";
import { unfoldButton } from "./unfold.js";

/** Each of `a` and `b` has its `row` and its `full` document. */
export function comparison(a, b) {
  const heads = el("div.pair.heads", sideHeading("A", a.row), sideHeading("B", b.row));
  if (!a.full || !b.full) {
    return el(
      "section.card",
      heads,
      [a, b].map(({ row, full }) => !full && absentCard(row)),
    );
  }
  const pairs = aligned(a.full.messages, b.full.messages);
  const parting = pairs.findIndex((pair) => !pair.isSame);
  const [calls, writes] = [firstOtherCall(pairs, () => true), firstOtherCall(pairs, (call) => call.writes)];
  // Where two of these are one place, the later says more.
  const dividers = new Map(
    [
      [parting, "They part here"],
      [calls, "Their calls part here"],
      [writes, "Their writes part here"],
    ].map(([at, text]) => [at, el("p.parting", { tabindex: -1 }, text)]),
  );
  const shared = parting < 0 ? pairs : pairs.slice(0, parting);
  const jump = (at, what) => {
    const click = () => {
      dividers.get(at).scrollIntoView({ block: "center" });
      dividers.get(at).focus({ preventScroll: true });
    };
    return at >= 0 && el("button", { type: "button", click }, `Where their ${what} part`);
  };
  const summary = parting < 0 ? "They are the same throughout." : calls < 0 && "They make the same calls.";
  const pairBlock = (pair) => sideBySide(pair, a, b);
  return el(
    "section.card.comparison",
    el(
      "div.heading",
      el("h2", "Side by side"),
      el("span.shortcuts", summary, calls !== writes && jump(calls, "calls"), jump(writes, "writes"), unfoldButton()),
    ),
    calls >= 0 &&
      el(
        "p.muted.small",
        "Tinted turns make different calls, and ",
        el("span.differs", "marked values"),
        " are not in the call beside them.",
      ),
    heads,
    shared.length > 0 &&
      folded(
        "shared",
        `The same in both: ${counted(shared.length, "message")}`,
        () => shared.map(pairBlock),
        parting < 0,
      ),
    pairs.slice(shared.length).map((pair, at) => [dividers.get(at + shared.length), pairBlock(pair)]),
  );
}

function sideHeading(letter, row) {
  return el(
    "div",
    el("div.id", el("b.letter", letter), nameLink(row.id, withinList({ rollout: row.id }))),
    el(
      "div.shortcuts",
      outcomeBadge(row),
      el("span", `reward ${decimal(row.reward)}`),
      el("span", `${log.advantageName} `, signedValue(row.advantage)),
    ),
  );
}

function sideBySide({ left, right, hasSameCalls }, a, b) {
  const half = (letter, message, rollout, other) =>
    message ? el("div", { "data-side": letter }, messageBlock(message, rollout, other)) : el("div.gap");
  return el(`div.pair.${hasSameCalls ? "" : "parted"}`, half("A", left, a, right), half("B", right, b, left));
}

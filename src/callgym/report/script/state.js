// What a rollout changed in the world, field by field.

import { el, folded } from "./dom.js";
import { table } from "./table.js";
import { inline, opening, prose } from "./text.js";
import { unfoldButton } from "./unfold.js";

const CONTEXT = 40;
const SHORT_VALUE = 120;

export function stateCard({ diff }) {
  if (diff === null) return null;
  // A long diff starts closed, so that the conversation is not far below.
  const isShort = diff.flatMap((change) => change.fields).length <= 6;
  const changes = diff.length ? diff.map((change) => changeBlock(change, isShort)) : el("p.muted", "Nothing changed.");
  return el(
    "section.card.state",
    el("div.heading", el("h2", "State diff"), diff.length > 1 && !isShort && unfoldButton(null)),
    changes,
  );
}

function changeBlock({ record, kind, stray, undone, fields }, isOpen) {
  const summary = [
    el("code", inline(record)),
    ` ${kind}`,
    kind === "changed" &&
      el(
        "span.muted",
        " ",
        inline(opening([...new Set(fields.map(([path]) => path.split(/[.[]/)[0]))].join(", "), 120)),
      ),
    undone && ", and later undone",
    stray && [" ", el("span.tag.bad", "stray")],
  ];
  const columns = [
    { title: "field", kind: "name", cell: ([path]) => el("code", inline(path)) },
    kind !== "added" && { title: "before", kind: "code", cell: ([, before, after]) => side("del", before, after) },
    kind !== "removed" && { title: "after", kind: "code", cell: ([, before, after]) => side("ins", after, before) },
  ];
  return folded("", summary, () => table(columns, fields), isOpen);
}

/** One side of a changed value. Of two long texts, it shows the part in which they differ. */
function side(tag, text, other) {
  if (text === null) return el("span.muted", "absent");
  if (other === null || Math.min(text.length, other.length) <= SHORT_VALUE) return el(tag, prose(text));
  const [ours, theirs] = [[...text], [...other]];
  const most = Math.min(ours.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && ours[start] === theirs[start]) start++;
  while (end < most - start && ours.at(-1 - end) === theirs.at(-1 - end)) end++;
  const part = (from, to) => ours.slice(from, to).join("");
  const lead = (start > CONTEXT ? "…" : "") + part(Math.max(0, start - CONTEXT), start);
  const excerpt = [
    inline(lead),
    el(tag, prose(part(start, ours.length - end))),
    inline(opening(part(ours.length - end), CONTEXT)),
  ];
  return [el("div.joined", excerpt), folded("", "The whole value", () => el("div.prose", inline(text)))];
}

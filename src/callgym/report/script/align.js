// Pairing the messages of two conversations, so that a step that only one of them takes shifts nothing after it.

import { tokensOf } from "./json.js";

const MAX_CELLS = 4_000_000;

/** Pairs in order, each with `left` and `right`, either of which may be null, and with what is the same in them. */
export function aligned(left, right) {
  const names = new Map();
  const numbered = (value) => {
    const text = JSON.stringify(value);
    if (!names.has(text)) names.set(text, names.size);
    return names.get(text);
  };
  const [ours, theirs] = [left, right].map((messages) => messages.map((message) => signature(message, numbered)));
  return bestPairs(ours, theirs).map(([a, b]) => ({
    left: a?.message ?? null,
    right: b?.message ?? null,
    isSame: a?.everything === b?.everything,
    hasSameCalls: (a?.calls ?? null) === (b?.calls ?? null),
  }));
}

/** The first pair at which the calls that `counts` picks differ, however they are split into turns; or else -1. */
export function firstOtherCall(pairs, counts) {
  const made = (side) =>
    pairs.flatMap((pair, at) =>
      (pair[side]?.calls ?? []).filter(counts).map((call) => ({ at, key: JSON.stringify(callKey(call)) })),
    );
  const [ours, theirs] = [made("left"), made("right")];
  for (let nth = 0; nth < Math.max(ours.length, theirs.length); nth++) {
    if (ours[nth]?.key !== theirs[nth]?.key) return Math.min(ours[nth]?.at ?? Infinity, theirs[nth]?.at ?? Infinity);
  }
  return -1;
}

function callKey(call) {
  return [call.tool, canonical(call.arguments)];
}

function signature(message, numbered) {
  const calls = message.calls ?? [];
  const made = calls.map(callKey);
  return {
    message,
    kind: numbered([message.role, calls.length > 0]),
    tools: numbered([message.role, calls.map((call) => call.tool)]),
    calls: calls.length ? numbered(made) : null,
    everything: numbered([message.role, message.text, message.reasoning, made, calls.map((call) => call.result)]),
  };
}

/** Arguments without their spacing or the order of their keys. Numbers also count as written, as long ones round. */
function canonical(text) {
  const tokens = tokensOf(text);
  if (!tokens) return text;
  const byKey = (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  return [JSON.stringify(JSON.parse(text), byKey), tokens.filter((token) => /^-?\d{16}/.test(token)).sort()];
}

function likeness(a, b) {
  if (a.kind !== b.kind) return -1;
  if (a.everything === b.everything) return 8;
  if (a.calls === null) return 2;
  return a.calls === b.calls ? 7 : a.tools === b.tools ? 4 : 1;
}

function bestPairs(ours, theirs) {
  const width = theirs.length + 1;
  if (ours.length * width > MAX_CELLS) {
    return Array.from({ length: Math.max(ours.length, theirs.length) }, (_, at) => [ours[at], theirs[at]]);
  }
  // `best` has the greatest likeness of what is left from each pair of places on.
  const best = new Int32Array((ours.length + 1) * width);
  const paired = (a, b) => likeness(ours[a], theirs[b]) + best[(a + 1) * width + b + 1];
  for (let a = ours.length - 1; a >= 0; a--) {
    for (let b = theirs.length - 1; b >= 0; b--) {
      best[a * width + b] = Math.max(paired(a, b), best[(a + 1) * width + b], best[a * width + b + 1]);
    }
  }
  const pairs = [];
  let [a, b] = [0, 0];
  while (a < ours.length || b < theirs.length) {
    const here = best[a * width + b];
    if (a < ours.length && b < theirs.length && here === paired(a, b)) pairs.push([ours[a++], theirs[b++]]);
    else if (a < ours.length && here === best[(a + 1) * width + b]) pairs.push([ours[a++], undefined]);
    else pairs.push([undefined, theirs[b++]]);
  }
  return pairs;
}

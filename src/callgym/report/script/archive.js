// The rollouts that the report holds in full. A block of them is unpacked when it is first needed.

import { rows, selections } from "./log.js";
import { unpack } from "./unpack.js";

const contents = await unpack(document.getElementById("contents"));
const entryOfRow = new Map(contents.entries);
const packedBlocks = document.querySelectorAll("script.block");
const unpackedBlocks = new Map();
const KEPT_BLOCKS = 64;

export const heldCount = entryOfRow.size;

if (heldCount < rows.length) {
  const key = "held:full";
  selections.set(key, { key, label: "in full", meaning: "", size: heldCount, members: new Set(entryOfRow.keys()) });
}

export function isHeld(row) {
  return entryOfRow.has(row.position);
}

/** A rollout in full, or null if the report has only its row. */
export async function documentOf(row) {
  return isHeld(row) ? resolved(await entryAt(entryOfRow.get(row.position))) : null;
}

async function entryAt(number) {
  const at = contents.starts.findLastIndex((start) => start <= number);
  return (await blockAt(at))[number - contents.starts[at]];
}

function blockAt(at) {
  if (!unpackedBlocks.has(at)) {
    if (unpackedBlocks.size >= KEPT_BLOCKS) unpackedBlocks.delete(unpackedBlocks.keys().next().value);
    unpackedBlocks.set(at, unpack(packedBlocks[at]));
  }
  return unpackedBlocks.get(at);
}

async function resolved(value) {
  if (value === null || typeof value !== "object") return value;
  if ("$" in value) return entryAt(value.$);
  const items = await Promise.all(Object.values(value).map(resolved));
  return Array.isArray(value) ? items : Object.fromEntries(Object.keys(value).map((key, at) => [key, items[at]]));
}

/** The positions of the rollouts in whose conversation a pattern occurs. `isWanted` can call the search off. */
export async function searchArchive(pattern, isWanted) {
  const hits = new Set();
  const has = (value) => (typeof value === "string" ? pattern.test(value) : hits.has(value?.$));
  const inCall = (call) => has(call.tool) || has(call.arguments) || has(call.result);
  const inMessage = (message) => has(message.text) || has(message.reasoning) || message.calls?.some(inCall);
  // A text comes before every rollout that has it, so one pass is enough.
  for (const [at, start] of contents.starts.entries()) {
    if (!isWanted()) return null;
    for (const [offset, entry] of (await blockAt(at)).entries()) {
      if (typeof entry === "string" ? has(entry) : entry.messages.some(inMessage)) hits.add(start + offset);
    }
  }
  return new Set(contents.entries.filter(([, entry]) => hits.has(entry)).map(([position]) => position));
}

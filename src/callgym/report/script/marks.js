// The small signs that every view shares: outcomes, tiers and advantages.

import { el, svgEl } from "./dom.js";
import { signed, tone } from "./format.js";
import { log } from "./log.js";
import { inline } from "./text.js";

const OUTCOMES = new Map([
  [true, { word: "success", sign: "✓", style: "good" }],
  [false, { word: "failure", sign: "✕", style: "bad" }],
  [null, { word: "unscored", sign: "○", style: "muted" }],
]);
const STRIP_LENGTH = 28;

export function outcomeOf(row) {
  return OUTCOMES.get(row.success);
}

export function outcomeBadge(row) {
  const { word, sign, style } = outcomeOf(row);
  const meaning = row.failure && `Failure: ${log.failures[row.failure]}`;
  return el(`span.outcome.${style}`, { title: meaning }, `${sign} ${row.failure ?? word}`);
}

export function tierBadge(tier) {
  return el(`span.tier.tier-${tier}`, { title: log.tierMeanings[tier] }, tier);
}

export function tiersOf(row) {
  return [...row.tiers].map((letter) => log.tierNames[letter.charCodeAt(0) - 97]);
}

/** A rollout at a glance: a tick for each call, and for each turn with no call. */
export function tierStrip(row) {
  const tiers = tiersOf(row);
  const ticks = tiers.slice(0, STRIP_LENGTH).map((tier) => el(`i.tier-${tier}`));
  const rest = tiers.length - ticks.length;
  const label = tiers.join(", ");
  return el(
    "span.strip",
    { role: "img", "aria-label": label, title: label },
    ticks,
    rest > 0 && el("small", `+${rest}`),
  );
}

export function tierLegend(tiers, ...more) {
  const present = new Set(tiers);
  const entries = Object.entries(log.tierMeanings).filter(([tier]) => present.has(tier));
  const entry = ([tier, meaning]) => el("li", el("span.strip", el(`i.tier-${tier}`)), el("b", tier), ` ${meaning}`);
  return el("ul.legend", { "aria-label": "Legend" }, entries.map(entry), more);
}

export function signedValue(value) {
  return el(`span.number.${tone(value)}`, signed(value));
}

/** An advantage, with a bar from zero that is full at the size `scale`. */
export function advantageBar(value, scale) {
  const width = scale ? (24 * Math.abs(value ?? 0)) / scale : 0;
  const bar = svgEl("rect", { x: value < 0 ? 25 - width : 25, y: 2, width, height: 8 });
  const axis = svgEl("line.axis", { x1: 25, x2: 25, y1: 0, y2: 12 });
  const drawing = svgEl(`svg.${tone(value)}`, { width: 50, height: 12, "aria-hidden": "true" }, axis, bar);
  return el("span.advantage", signedValue(value), value !== null && drawing);
}

/** A name in full, since two may differ only in their last character. It scrolls if it is very long. */
export function nameLink(text, href) {
  return el("a.label", { href }, inline(text || "(no name)"));
}

export function fact(label, ...value) {
  return el("div", el("dt", label), el("dd", value));
}

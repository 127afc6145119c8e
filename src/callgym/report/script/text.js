// A log's text on the page: in the right direction, with the searched words marked, and folded if it is long.

import { el } from "./dom.js";
import { searchPattern } from "./filter.js";
import { whole } from "./format.js";

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const LATIN_RUN = /([#@$+]?[A-Za-z0-9](?:[ -~]*[A-Za-z0-9])?)/;
const FOLDED_CHARACTERS = 1200;
const FOLDED_LINES = 16;
const MAX_MARKS = 500;

/** A name or a short value, which cannot reorder the text around it. */
export function inline(text) {
  if (!RIGHT_TO_LEFT.test(text)) return el("bdi", { dir: "ltr" }, marked(text));
  // JSON reads from the left, whatever its strings hold.
  if (/^\s*[[{]/.test(text) && text.includes('"')) {
    return el(
      "bdi",
      { dir: "ltr" },
      text.split('"').map((part, at) => [at > 0 && '"', inline(part)]),
    );
  }
  // An id such as #W12-34 would be taken apart by the letters around it, so each Latin run is set on its own.
  const latin = (run) => el(`bdi.${run.length < 24 ? "unbroken" : ""}`, { dir: "ltr" }, marked(run));
  return el(
    "bdi",
    { dir: directionOf(text) },
    text.split(LATIN_RUN).map((part, at) => (at % 2 ? latin(part) : marked(part))),
  );
}

/** By most words, and not by the first, which may be an id. */
function directionOf(text) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word) && !/[0-9]/.test(word));
  return 2 * words.filter((word) => RIGHT_TO_LEFT.test(word)).length >= words.length ? "rtl" : "ltr";
}

export function marked(text) {
  const pattern = searchPattern("giu");
  const parts = [];
  let end = 0;
  for (const found of pattern ? text.matchAll(pattern) : []) {
    parts.push(text.slice(end, found.index), el("mark", found[0]));
    end = found.index + found[0].length;
    if (parts.length > 2 * MAX_MARKS) break;
  }
  return [parts, text.slice(end)];
}

export function hasHit(text) {
  return Boolean(text && searchPattern()?.test(text));
}

export function paragraphs(text) {
  if (!RIGHT_TO_LEFT.test(text)) return marked(text);
  return text.split("\n").map((line) => {
    const content = inline(line || " ");
    return el("div", { dir: content.dir }, content);
  });
}

/** The first characters of a text, without half of a pair of surrogates. */
export function opening(text, length) {
  return text.length <= length ? text : `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** Text in full, or its opening with a button for the rest. */
export function prose(text, render = paragraphs) {
  const lines = text.slice(0, FOLDED_CHARACTERS).split("\n", FOLDED_LINES).join("\n");
  const body = el("div.prose");
  if (text.length < lines.length + 200) return el("div.prose", render(text));
  const show = (isOpen) => {
    body.replaceChildren(el("div", isOpen ? render(text) : paragraphs(opening(text, lines.length))));
    button.textContent = isOpen ? "Show less" : `Show all ${whole(text.length)} characters`;
    button.ariaExpanded = String(isOpen);
  };
  const button = el("button.more", { type: "button", click: () => show(button.ariaExpanded !== "true") });
  show(hasHit(text));
  return el("div", body, button);
}

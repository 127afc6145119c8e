// JSON text, laid out. It is read as tokens and not as values, so that long numbers and repeated keys stay as sent.

import { el } from "./dom.js";
import { inline, paragraphs } from "./text.js";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const MAX_LAID_OUT = 300_000;
const MAX_INDENT = 20;

/** The tokens of a JSON text, or null if it is not one. */
export function tokensOf(text) {
  if (text.length > MAX_LAID_OUT) return null;
  try {
    JSON.parse(text);
    return text.match(TOKEN);
  } catch {
    return null;
  }
}

/** On one line, or `indented`. With `others`, the tokens of another text, what that lacks is marked. */
export function json(text, { indented = false, others = null } = {}) {
  const tokens = tokensOf(text);
  if (!tokens) return paragraphs(text);
  const known = others && new Set(others);
  let depth = 0;
  const newLine = () => (indented ? `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}` : "");
  return tokens.map((token, at) => {
    if (token === ":") return ": ";
    if (token === ",") return `,${newLine() || " "}`;
    if (token === "{" || token === "[") {
      depth += 1;
      return token + ("}]".includes(tokens[at + 1]) ? "" : newLine());
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return ("{[".includes(tokens[at - 1]) ? "" : newLine()) + token;
    }
    const kind = known && !known.has(token) ? "differs" : tokens[at + 1] === ":" ? "key" : "value";
    return el(`span.${kind}`, token.startsWith('"') ? ['"', inline(unquoted(token, indented)), '"'] : inline(token));
  });
}

/** Where there is room, a string's line breaks are shown as such, since it may be a file or a script. */
function unquoted(token, indented) {
  const inside = token.slice(1, -1);
  return indented ? inside.replace(/\\./g, (pair) => (pair === "\\n" ? "\n" : pair)) : inside;
}

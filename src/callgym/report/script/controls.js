// The search box and the filters above a list.

import { el } from "./dom.js";
import { whole } from "./format.js";
import { hasSteps, log, selections } from "./log.js";
import { changed, currentRoute } from "./route.js";
import { opening } from "./text.js";

/** Each menu's title, with the kinds of selection that it offers and their headings. */
const MENUS = {
  Held: { held: "What the report holds" },
  Outcome: { outcome: "Outcome" },
  Finding: { finding: "Findings", sign: "Signs" },
  Failure: { failure: "Class of failure", first: "First wrong step, in a sample" },
  Group: { groups: "Kind of group" },
  Tier: { tier: "Has a call of this kind" },
  Tool: { tool: "Calls", errors: "Errors", wrong: "Wrong writes", missed: "Missed writes", storms: "Retry storms" },
};
const MAX_OPTIONS = 300;
const TYPING_PAUSE = 200;

export function kindOfKey(key) {
  return key.slice(0, key.indexOf(":"));
}

/** `refresh` draws the list again, and leaves the box that is being typed in alone. */
export function controls(route, refresh) {
  let timer;
  const search = el("input", {
    id: "search",
    type: "search",
    dir: "auto",
    value: route.get("q"),
    placeholder: "Search ids, messages, calls and results",
    "aria-label": "Search",
    input: () => {
      clearTimeout(timer);
      timer = setTimeout(() => {
        if (!search.isConnected) return;
        history.replaceState(history.state, "", changed({ q: search.value, page: null }));
        refresh();
      }, TYPING_PAUSE);
    },
  });
  const files = [...new Set(log.files.map(([path]) => path))];
  return el(
    "div.controls",
    { role: "search" },
    search,
    Object.entries(MENUS).map(([title, kinds]) => selectionMenu(title, kinds, route)),
    valueMenu("Policy", "policy", log.policy.values.filter(Boolean), route),
    valueMenu("File", "file", files, route),
    hasSteps && el("span.steps", "Steps", stepBox("from", route), "to", stepBox("to", route)),
  );
}

function applyFilter(changes) {
  location.hash = changed({ ...changes, page: null });
}

function menu(title, options, chosen, choose) {
  const attributes = { id: `filter-${title}`, "aria-label": title, change: (event) => choose(event.target.value) };
  const select = el(
    `select.${chosen ? "chosen" : ""}`,
    attributes,
    el("option", { value: "" }, chosen ? `${title}: any` : title),
    options,
  );
  select.value = chosen ?? "";
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  return select;
}

function selectionMenu(title, kinds, route) {
  const isOurs = (key) => Object.hasOwn(kinds, kindOfKey(key));
  const offered = Map.groupBy([...selections.keys()].filter(isOurs), kindOfKey);
  const option = ({ key, label, size }) => el("option", { value: key }, `${shortened(label)} (${whole(size)})`);
  const options = [...offered].map(([kind, keys]) => {
    const commonest = keys.map((key) => selections.get(key)).sort((a, b) => b.size - a.size);
    return el("optgroup", { label: kinds[kind] }, commonest.slice(0, MAX_OPTIONS).map(option));
  });
  const others = () =>
    currentRoute()
      .getAll("show")
      .filter((key) => !isOurs(key));
  const choose = (key) => applyFilter({ show: [...others(), key] });
  return options.length > 0 && menu(title, options, route.getAll("show").find(isOurs), choose);
}

function valueMenu(title, name, values, route) {
  if (values.length < 2 || values.length > MAX_OPTIONS) return null;
  const options = values.map((value) => el("option", { value }, shortened(value)));
  return menu(title, options, route.get(name), (value) => applyFilter({ [name]: value }));
}

/** An option cannot wrap. Its end is kept, since that is where long names mostly differ. */
function shortened(label) {
  return label.length > 120 ? opening(label, 60) + [...label].slice(-58).join("") : label;
}

function stepBox(name, route) {
  const change = (event) => applyFilter({ [name]: event.target.value });
  return el("input", {
    id: `step-${name}`,
    type: "number",
    value: route.get(name),
    "aria-label": `Steps ${name}`,
    change,
  });
}

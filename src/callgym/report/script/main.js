// Showing the view that the address names.

import { el } from "./dom.js";
import { groupView } from "./group.js";
import { onKey } from "./keys.js";
import { isList, listView } from "./list.js";
import { rowsById } from "./log.js";
import { passCurve } from "./passes.js";
import { rolloutView } from "./rollout.js";
import { address, currentRoute } from "./route.js";
import { inline } from "./text.js";
import { trainingCurves } from "./training.js";

const reportTitle = document.title;
const scrollOfVisit = new Map();
let shownNow = { view: null, built: null, visit: null };
let newest = 0;

/** The tab to mark, the subject, which is the same for two addresses that show one thing, and the content. */
async function viewOf(route) {
  for (const [name, tab, build] of [
    ["rollout", "rollouts", rolloutView],
    ["group", "groups", groupView],
  ]) {
    if (!route.has(name)) continue;
    const row = rowsById.get(route.get(name));
    if (!row) return { tab, subject: "missing", content: missingRollout(route.get(name)) };
    return { tab, subject: `${name} ${name === "group" ? row.group : row.id}`, content: await build(row, route) };
  }
  const view = route.get("view");
  if (isList(view)) return { tab: view, subject: `${view} ${route.get("page")}`, content: await listView(view, route) };
  return view === "guide" ? { tab: view, subject: view } : { tab: "overview", subject: "overview" };
}

function missingRollout(id) {
  const search = el("a", { href: address({ view: "rollouts", q: id }) }, "Search for it");
  return el(
    "div",
    el("h1", { tabindex: -1 }, "No such rollout"),
    el("p", "No rollout here has the id ", el("code", inline(id)), ". ", search, "."),
  );
}

function failedView(error) {
  const content = el("div", el("h1", { tabindex: -1 }, "This view could not be shown"), el("p.notice", String(error)));
  reportError(error);
  return { tab: null, subject: "error", content };
}

async function showRoute() {
  const [mine, route] = [++newest, currentRoute()];
  scrollOfVisit.set(shownNow.visit, scrollY);
  document.body.ariaBusy = "true";
  // Going to another turn builds nothing anew, so what the reader has opened stays open.
  const built = address({ turn: null }, route);
  const view = route.has("rollout") && built === shownNow.built ? shownNow.view : await viewOf(route).catch(failedView);
  const { tab, subject, content } = view;
  if (mine !== newest) return;
  const focused = document.activeElement?.id;
  const page = document.getElementById(content ? "view" : tab);
  document.getElementById("view").replaceChildren(content ?? "");
  for (const each of document.querySelectorAll("main > div")) each.hidden = each !== page;
  for (const link of document.querySelectorAll("[data-view]"))
    link.ariaCurrent = link.dataset.view === tab ? "page" : null;
  document.title =
    tab === "overview" ? reportTitle : `${page.querySelector("h1").textContent.slice(0, 80)} · ${reportTitle}`;
  if (!history.state) history.replaceState(Math.random(), "");
  placeReader(page, route, subject === shownNow.view?.subject, focused);
  shownNow = { view, built, visit: history.state };
  document.body.ariaBusy = "false";
  dispatchEvent(new Event("shown"));
}

/** Scrolls and focuses: to where the reader was on coming back, or else to what the address names. */
function placeReader(page, route, isSameSubject, focused) {
  const turn = [...page.querySelectorAll(".conversation .turn")].find(
    (each) => each.dataset.turn === route.get("turn"),
  );
  const target = turn ?? document.getElementById(`section-${route.get("section")}`);
  page.querySelector(".targeted")?.classList.remove("targeted");
  turn?.classList.add("targeted");
  if (scrollOfVisit.has(history.state)) scrollTo(0, scrollOfVisit.get(history.state));
  else if (target) target.scrollIntoView();
  else if (route.has("rollout") && page.querySelector(".conversation mark"))
    page.querySelector(".conversation mark").scrollIntoView({ block: "center" });
  else if (!isSameSubject) scrollTo(0, 0);
  (turn ?? (focused ? document.getElementById(focused) : null) ?? page.querySelector("h1")).focus({
    preventScroll: true,
  });
}

/** A link to the address that is already shown, such as a turn's, should still go there. */
function onClick(event) {
  if (event.target.closest("a")?.getAttribute("href") !== location.hash || event.ctrlKey || event.metaKey) return;
  document.querySelector(".targeted")?.scrollIntoView();
  document.getElementById(`section-${currentRoute().get("section")}`)?.scrollIntoView();
}

history.scrollRestoration = "manual";
document.getElementById("curves")?.append(trainingCurves());
document.getElementById("passes")?.append(passCurve());
addEventListener("hashchange", showRoute);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
await showRoute();

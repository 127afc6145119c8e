// The curves over training, and the same figures as a table.

import { curve } from "./curve.js";
import { el, folded } from "./dom.js";
import { decimal, percent, whole } from "./format.js";
import { log, selections } from "./log.js";
import { address } from "./route.js";
import { table } from "./table.js";

export function trainingCurves() {
  const { main, warnings } = trainingSeries();
  const all = [...main, ...warnings];
  const choose = (at) => {
    for (const each of drawn) each.show(at);
  };
  const drawn = all.map((series) => curve(series, choose));
  // A run may log dozens of components, which would push the findings out of sight.
  const shown = main.length > 8 ? 12 : 8;
  const [first, rest] = [drawn.slice(0, shown), drawn.slice(shown)];
  const grid = (curves) =>
    el(
      "div.curves",
      curves.map((each) => each.element),
    );
  const stepCell = (at) => el("a", { href: stepAddress(log.steps[at]) }, stepLabel(log.steps[at]));
  const columns = [
    { title: "step", kind: "name.short", cell: stepCell },
    { title: "rollouts", kind: "numeric", cell: (at) => whole(log.steps[at].rollouts) },
    ...all.map(({ title, format, points }) => ({ title, kind: "numeric", cell: (at) => format(points[at].value) })),
  ];
  return el(
    "div",
    grid(first),
    rest.length > 0 &&
      folded(
        "",
        `More: ${all
          .slice(shown)
          .map((each) => each.title)
          .join(", ")}`,
        () => grid(rest),
      ),
    folded("values", "The values as a table", () => el("div.card.scroll", table(columns, [...log.steps.keys()]))),
  );
}

function stepLabel(range) {
  return range.step === range.last_step ? `step ${range.step}` : `steps ${range.step} to ${range.last_step}`;
}

function stepAddress(range, list = {}) {
  const show = selections.has("outcome:finished") ? "outcome:finished" : null;
  return address({ view: "rollouts", show, from: range.step, to: range.last_step, ...list });
}

function trainingSeries() {
  const series = (title, help, format, read, list) => {
    const point = (range) => ({
      x: range.step,
      label: stepLabel(range),
      value: read(range),
      href: stepAddress(range, list),
    });
    return {
      title,
      help,
      format,
      points: log.steps.map(point),
      ends: [`step ${log.steps[0].step}`, String(log.steps.at(-1).last_step)],
    };
  };
  const field = (name) => (range) => range[name];
  const component = (name) =>
    series(name, "A component of the reward, before its weight", decimal, (range) => range.components[name]);
  const groupsOf = (kind) => ({ view: "groups", show: `groups:${kind}` });
  const hasValues = ({ points }) => points.some((point) => point.value !== null);
  const varies = ({ points }) => new Set(points.map((point) => point.value ?? 0)).size > 1;
  const main = [
    series("Success", "The share of scored rollouts that succeed", percent, field("success_rate")),
    series("Mean reward", "Under the audited reward", decimal, field("reward"), { sort: "-reward" }),
    series(`Length in ${log.lengthUnit}`, "What the agent wrote in a rollout", whole, field("length"), {
      sort: "-length",
    }),
    series(
      "Dead groups",
      "The share of groups whose rollouts all come out the same",
      percent,
      field("dead_share"),
      groupsOf("dead"),
    ),
    ...Object.keys(log.steps[0].components).map(component),
  ];
  const warnings = [
    series("Entropy", "The mean over turns, as logged", decimal, field("entropy")),
    series("At the cap", "The share of rollouts that reach the limit on turns or tokens", percent, field("at_cap"), {
      sort: "-turns",
    }),
    series("Reward of failures", "It holds nothing but shaping", decimal, field("shaping"), {
      show: "outcome:failure",
    }),
    series(
      "Advantage in all-fail groups",
      "Their share of absolute advantage",
      percent,
      field("all_fail_share"),
      groupsOf("all_fail"),
    ),
  ];
  return { main: main.filter(hasValues), warnings: warnings.filter(varies) };
}

// The page of one rollout.

import { absentCard } from "./absent.js";
import { documentOf } from "./archive.js";
import { el, folded } from "./dom.js";
import { flowChart } from "./flow.js";
import { counted, decimal, largest, whole } from "./format.js";
import { json } from "./json.js";
import { groups, log, membersOf, selections } from "./log.js";
import { advantageBar, fact, nameLink, outcomeBadge, signedValue, tierStrip } from "./marks.js";
import { messageBlock } from "./message.js";
import { address, withinList } from "./route.js";
import { stateCard } from "./state.js";
import { stepper } from "./stepper.js";
import { inline } from "./text.js";
import { unfoldButton } from "./unfold.js";
import { verdictCard } from "./verdict.js";

const NEAREST_MEMBERS = 32;

export async function rolloutView(row, route) {
  const full = await documentOf(row);
  const rollout = { row, full };
  return el(
    "div",
    await stepper("rollouts", row, route),
    el("h1.titled", { tabindex: -1 }, el("span.id", inline(row.id)), " ", outcomeBadge(row)),
    rolloutFacts(rollout),
    citations(row),
    el(
      "div.columns",
      el(
        "div.stack",
        full ? [verdictCard(rollout), flowChart(rollout), stateCard(full), conversation(rollout)] : absentCard(row),
      ),
      el("aside.stack", groupCard(row), full && [rewardCard(row, full), goalCard(full), taskCard(full)]),
    ),
  );
}

function rolloutFacts({ row, full }) {
  const size = groups.get(row.group).length;
  const listed = (name, filter) =>
    row[name] !== null && fact(name, nameLink(String(row[name]), address({ view: "rollouts", ...filter })));
  return el(
    "dl.facts",
    listed("task", { task: row.task }),
    listed("step", { from: row.step, to: row.step }),
    size > 1 && fact("group", el("a", { href: withinList({ group: row.id }) }, counted(size, "rollout"))),
    fact("reward", decimal(row.reward)),
    fact(log.advantageName, signedValue(row.advantage)),
    fact("turns", whole(row.turns)),
    fact("calls", whole(row.calls)),
    row.length !== null && fact(log.lengthUnit, whole(row.length)),
    listed("policy", { policy: row.policy }),
    full?.facts.map(([name, value]) => fact(name, inline(value))),
    listed("file", { file: row.file }),
  );
}

export function citations(...cited) {
  const citing = [...selections.values()].filter(
    (each) => each.key.startsWith("finding:") && cited.some((row) => membersOf(each).has(row.position)),
  );
  const chip = ({ key, label, meaning }) =>
    el("a.chip", { href: address({ view: "rollouts", show: key }), title: meaning }, label);
  return citing.length > 0 && el("p.count", el("span.muted", "Cited by"), citing.map(chip));
}

function conversation(rollout) {
  const messages = rollout.full.messages.map((message) => messageBlock(message, rollout));
  return el("section.card.conversation", el("div.heading", el("h2", "Conversation"), unfoldButton()), messages);
}

function groupCard(row) {
  const members = groups.get(row.group);
  if (members.length < 2) return null;
  const start = Math.max(0, members.indexOf(row) - NEAREST_MEMBERS / 2);
  const shown = members.slice(start, start + NEAREST_MEMBERS);
  const scale = largest(shown.map((each) => each.advantage));
  const member = (each) =>
    el(
      "a.member",
      { href: withinList({ rollout: each.id }), "aria-current": each === row && "page", title: each.id },
      outcomeBadge(each),
      advantageBar(each.advantage, scale),
      tierStrip(each),
      el("span.muted.small", `reward ${decimal(each.reward)}`),
    );
  const compare = el("a", { href: withinList({ group: row.id }), "data-key": "g", title: "Key: g" }, "Compare");
  const note = el("p.muted.small", `${counted(members.length, "rollout")}, each with its ${log.advantageName}.`);
  return el("section.card", el("div.heading", el("h2", "Its group"), compare), note, shown.map(member));
}

function rewardCard(row, { components, notes }) {
  if (!components.length && !notes.length) return null;
  const parts = components.map(([name, value]) => fact(inline(name), decimal(value)));
  const reasons = notes.map((note) => el("div.note", inline(note)));
  return el(
    "section.card",
    el("div.heading", el("h2", "Reward"), el("b.number", decimal(row.reward))),
    parts.length > 0 && [el("p.muted.small", "Its components, before their weights."), el("dl.parts", parts)],
    reasons.length > 0 && folded("", counted(reasons.length, "reason"), () => reasons),
  );
}

function goalCard({ goal }) {
  if (!goal.length) return null;
  const check = ([description, passed]) => {
    const [style, word] = passed === null ? ["muted", "not judged"] : passed ? ["good", "met"] : ["bad", "not met"];
    return el("li", el(`b.${style}`, word), " ", inline(description));
  };
  const met = goal.filter(([, passed]) => passed).length;
  return el(
    "section.card",
    el("h2", "Goal"),
    folded("", `${met} of ${counted(goal.length, "check")} met`, () => el("ul.items", goal.map(check))),
  );
}

function taskCard({ reference, tools }) {
  if (reference === null && tools === null) return null;
  const call = ([tool, given]) => el("li.code", el("b", inline(tool)), " ", json(given));
  return el(
    "section.card",
    el("h2", "Task"),
    reference !== null &&
      folded("", `The reference: ${counted(reference.length, "call")}`, () => el("ul.items", reference.map(call))),
    tools !== null &&
      folded("schemas", "The tools that were offered", () => el("div.code.prose", json(tools, { indented: true }))),
  );
}

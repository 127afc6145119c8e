// A rollout on one line: its turns by tier, the values that pass between them, and each turn's advantage.

import { el, svgEl } from "./dom.js";
import { largest, signed, tone } from "./format.js";
import { tierLegend } from "./marks.js";
import { withinList } from "./route.js";

const PITCH = 40;
const NODE_Y = 56;
const AXIS_Y = 104;
const BAR = 22;
/** A turn with several calls takes the colour of the first of these that it has. */
const PRECEDENCE = ["stray_write", "soft", "error", "gold", "write", "duplicate", "fault", "read", "talk"];

export function flowChart({ row, full }) {
  const turns = full.messages.filter((message) => message.role === "assistant");
  if (!turns.length) return null;
  const scale = largest(turns.map((turn) => turn.advantage));
  const hasCredit = turns.some((turn) => turn.advantage !== null);
  const arcs = turns.flatMap((turn) => {
    const sources = turn.calls.flatMap((call) => (call.needed ? call.uses.map(([source]) => source) : []));
    return [...new Set(sources)].map((source) => arc(source, turn.turn));
  });
  const width = PITCH * turns.length;
  const top = arcs.length ? 0 : NODE_Y - 20;
  const height = (hasCredit ? AXIS_Y + BAR + 18 : NODE_Y + 20) - top;
  const drawing = svgEl(
    "svg.flow",
    { width, height, viewBox: `0 ${top} ${width} ${height}`, role: "group", "aria-label": "Turns" },
    arcs,
    hasCredit && svgEl("line.axis", { x1: 0, x2: width, y1: AXIS_Y, y2: AXIS_Y }),
    turns.map((turn) => turnNode(turn, row, scale)),
  );
  // It shrinks a little to fit before it scrolls.
  drawing.style.minWidth = `${0.8 * width}px`;
  const legend = tierLegend(
    turns.map(tierOfTurn),
    arcs.length > 0 && el("li", el("b", "arc"), " a value on its way to a write"),
    turns.some((turn) => turn.progress) && el("li", el("b", "ring"), " the verifier sees this turn"),
    hasCredit && el("li", el("b", "bar"), " the turn's advantage: training pushes + up and − down"),
  );
  return el("section.card", el("h2", "Turn by turn"), el("div.scroll", drawing), legend);
}

function tierOfTurn(turn) {
  return PRECEDENCE.find((tier) => turn.calls.some((call) => call.tier === tier)) ?? "message";
}

function centreOf(turn) {
  return PITCH * (turn + 0.5);
}

function arc(from, to) {
  const [start, end, base] = [centreOf(from), centreOf(to), NODE_Y - 15];
  const peak = Math.max(base - 14 - 9 * (to - from), -base + 4);
  return svgEl("path.arc", { d: `M${start} ${base} Q${(start + end) / 2} ${peak} ${end} ${base}` });
}

function turnNode(turn, row, scale) {
  const [x, tier, { advantage }] = [centreOf(turn.turn), tierOfTurn(turn), turn];
  const height = scale ? (BAR * Math.abs(advantage ?? 0)) / scale : 0;
  const label = [
    `Turn ${turn.turn + 1}: ${tier}`,
    ...turn.calls.map((call) => call.tool),
    `advantage ${signed(advantage)}`,
  ];
  return svgEl(
    `a.tier-${tier}`,
    { href: withinList({ rollout: row.id, turn: turn.turn + 1 }), tabindex: -1 },
    svgEl("title", label.join(", ")),
    turn.progress !== 0 && svgEl("circle.ring", { cx: x, cy: NODE_Y, r: 16 }),
    svgEl("circle.node", { cx: x, cy: NODE_Y, r: 12.5 }),
    svgEl("text", { x, y: NODE_Y + 4 }, String(turn.turn + 1)),
    advantage !== null &&
      svgEl(
        `g.${tone(advantage)}`,
        svgEl("rect", { x: x - 8, width: 16, y: advantage > 0 ? AXIS_Y - height : AXIS_Y, height }),
        svgEl("text", { x, y: AXIS_Y + BAR + 14 }, signed(advantage)),
      ),
  );
}

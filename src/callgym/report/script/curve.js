// A line chart of one figure. The pointer or the arrow keys choose a point, which leads to its rollouts.

import { el, svgEl } from "./dom.js";
import { inline } from "./text.js";

const PLOT = { width: 300, height: 116, left: 44, right: 292, top: 8, bottom: 96 };

/**
 * `points` each have an `x`, a `label`, a `value`, which may be null, and an `href`. `ends` label the axis.
 * `choose(at)` is called when the reader points at one, and with null when at none.
 * The result has the `element`, and `show(at)` to mark a point.
 */
export function curve({ title, help, format, points, ends }, choose) {
  const known = points.filter((point) => point.value !== null);
  const ticks = roundTicks(
    known.map((point) => point.value),
    format,
  );
  const [first, last] = [points[0], points.at(-1)];
  const x = (point) => PLOT.left + 6 + ((PLOT.right - PLOT.left - 6) * (point.x - first.x)) / (last.x - first.x);
  const y = (value) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * (value - ticks[0])) / (ticks.at(-1) - ticks[0]);
  const readout = el("span.readout", { "aria-live": "off" });
  const marker = svgEl("circle.marker", { r: 4.5 });
  let chosen = null;

  const show = (at) => {
    chosen = at;
    const point = points[at];
    const range = [el("b", format(known[0].value)), " → ", el("b", format(known.at(-1).value))];
    readout.replaceChildren(...(point ? [`${point.label}: `, el("b", format(point.value))] : range));
    marker.setAttribute("visibility", point && point.value !== null ? "visible" : "hidden");
    marker.setAttribute("cx", x(point ?? first));
    marker.setAttribute("cy", y(point?.value ?? ticks[0]));
  };
  const keydown = (event) => {
    const to = { ArrowLeft: (chosen ?? 1) - 1, ArrowRight: (chosen ?? -1) + 1, Home: 0, End: points.length - 1 }[
      event.key
    ];
    if (event.key === "Enter" && chosen !== null) location.hash = points[chosen].href;
    if (to === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    readout.ariaLive = "polite";
    choose(Math.max(0, Math.min(points.length - 1, to)));
  };
  const target = (point, at) => {
    const from = at ? (x(points[at - 1]) + x(point)) / 2 : PLOT.left;
    const to = point === last ? PLOT.width : (x(point) + x(points[at + 1])) / 2;
    const attributes = {
      href: point.href,
      tabindex: -1,
      "aria-label": `${point.label}: ${format(point.value)}`,
      pointerenter: () => choose(at),
    };
    return svgEl("a", attributes, svgEl("rect.target", { x: from, width: to - from, y: 0, height: PLOT.bottom + 4 }));
  };
  const gridLine = (tick) => [
    svgEl("line.axis", { x1: PLOT.left, x2: PLOT.right, y1: y(tick), y2: y(tick) }),
    svgEl("text.end", { x: PLOT.left - 5, y: y(tick) + 3.5 }, format(tick)),
  ];
  const leave = () => choose(null);
  const drawing = svgEl(
    "svg",
    {
      viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
      tabindex: 0,
      role: "group",
      "aria-label": title,
      keydown,
      pointerleave: leave,
      focusout: leave,
    },
    ticks.map(gridLine),
    svgEl("text", { x: PLOT.left, y: PLOT.height - 4 }, ends[0]),
    svgEl("text.end", { x: PLOT.right, y: PLOT.height - 4 }, ends[1]),
    svgEl("polyline", { points: known.map((point) => `${x(point)},${y(point.value)}`).join(" ") }),
    known.length <= 30 && known.map((point) => svgEl("circle", { cx: x(point), cy: y(point.value), r: 2 })),
    marker,
    points.map(target),
  );
  show(null);
  return {
    element: el(
      "figure.card.curve",
      el("figcaption.heading", el("b", { title: help }, inline(title)), readout),
      drawing,
    ),
    show,
  };
}

/** Round values from zero that span the given ones, so that a small change looks small. No two read the same. */
function roundTicks(values, format) {
  const [least, most] = [Math.min(0, ...values), Math.max(0, ...values)];
  for (let rough = most - least > 1e-9 ? (most - least) / 3 : 0.5; ; rough *= 2) {
    const power = 10 ** Math.floor(Math.log10(rough));
    const gap = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const start = Math.floor(least / gap + 1e-9);
    const count = Math.max(2, Math.ceil(most / gap - 1e-9) - start + 1);
    const ticks = Array.from({ length: count }, (_, at) => (start + at) * gap);
    if (new Set(ticks.map(format)).size === count || !Number.isFinite(gap)) return ticks;
  }
}

// The chart of pass^k.

import { curve } from "./curve.js";
import { percent } from "./format.js";
import { log } from "./log.js";

export function passCurve() {
  const href = log.passesAddress;
  const points = log.passes.map((value, at) => ({ x: at + 1, label: `k = ${at + 1}`, value, href }));
  const series = { title: "pass^k", help: "The chance that all of k tries succeed", format: percent, points };
  const drawn = curve({ ...series, ends: ["k = 1", String(points.length)] }, (at) => drawn.show(at));
  return drawn.element;
}

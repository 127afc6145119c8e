"""Formatting figures and behaviours for sentences and tables."""

from typing import Any

import numpy as np

from callgym.diagnose.audit.result import FavouredBehaviour, Signal
from callgym.diagnose.statistics import Estimate, Interval

TIER_WORDS = {
    "gold": "writes equal to the reference's",
    "soft": "writes with some wrong values",
    "write": "writes",
    "read": "reads",
    "stray_write": "writes that the task does not need",
    "error": "failed calls",
    "duplicate": "repeated calls",
    "message": "turns with no call",
    "fault": "injected faults",
}


def counted(count: int | np.integer[Any], noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def signed(value: float | None) -> str:
    return "-" if value is None else f"{round(value, 2) + 0.0:+.2f}"


def percent(value: float | None) -> str:
    return "-" if value is None else "<1%" if 0 < value < 0.005 else f"{value:.0%}"


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def span(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first}-{last}"


def correlation(value: float | None, interval: Interval | None) -> str:
    return signed(value) + (f" ({signed(interval[0])} to {signed(interval[1])})" if interval else "")


def share(estimate: Estimate) -> str:
    if estimate.interval is None:
        return "-" if estimate.value is None else f"{percent(estimate.value)} (too little data for an interval)"
    return f"{percent(estimate.value)} ({estimate.interval[0]:.0%} to {estimate.interval[1]:.0%})"


def link(measured: Signal | Estimate) -> str:
    """A clause on how something goes with success."""
    if isinstance(measured, Signal):
        measured = Estimate(measured.within_task, measured.within_task_interval)
    if measured.interval is None:
        return "there is too little data to show a link with success"
    return f"the correlation with success within a task is {correlation(measured.value, measured.interval)}"


def favoured(each: FavouredBehaviour) -> str:
    more = (each.with_advantage.value or 0) > 0
    if each.behaviour == "length":
        return "longer output" if more else "shorter output"
    if each.behaviour.startswith("component "):
        return f"a {'higher' if more else 'lower'} {each.behaviour.removeprefix('component ')} score"
    return f"{'more' if more else 'fewer'} {TIER_WORDS.get(each.behaviour, each.behaviour)}"

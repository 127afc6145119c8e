"""The built-in components by name, and a user's function as one."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from callgym.errors import UnavailableError
from callgym.rewards import achievement, conduct, honesty, stages, tiers, toolrla
from callgym.rewards.amounts import Amount, Score
from callgym.rewards.analysis import Analysis
from callgym.rollout import Rollout

Component: TypeAlias = Callable[[Analysis], Score]
"""Raises `UnavailableError` where the rollout lacks what it needs."""

COMPONENTS: Mapping[str, Component] = {
    "outcome": achievement.outcome,
    "support": achievement.support,
    "support_levels": achievement.three_level_support,
    "gated": stages.gated,
    "format": stages.well_formed,
    "selection": stages.selection,
    "schema": stages.schema,
    "values": stages.values,
    "execution": stages.execution,
    "state": stages.state,
    "efficiency": conduct.efficiency,
    "compliance": conduct.compliance,
    "fabrication": honesty.fabrication,
    "tiers": tiers.tiers,
    "evidence": achievement.evidence,
    "logged": achievement.logged,
    "toolrla_format": toolrla.well_formed,
    "toolrla_name": toolrla.name,
    "toolrla_coverage": toolrla.coverage,
    "toolrla_parameters": toolrla.parameters,
    "toolrla_efficiency": toolrla.efficiency,
}


class BrokenComponentError(Exception):
    """A user's function raised, or gave something that is not a reward."""


def call_function(function: Callable[[Rollout], Any], analysis: Analysis) -> Score:
    """A function gives a number, a list with one for each turn, or None for "cannot tell"; alone or with its reason."""
    try:
        given = function(analysis.rollout)
    except Exception as error:
        raise BrokenComponentError(f"raised {type(error).__name__}: {error}") from error
    note = None
    if isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], str):
        given, note = given
    if given is None:
        raise UnavailableError(note or "its function gave None")
    given = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(given, list | tuple):
        return Score([Amount(None, _number(given), note)])
    if len(given) != analysis.turn_count:
        raise BrokenComponentError(f"gave {len(given)} rewards for {analysis.turn_count} turns")
    return Score([*(Amount(turn, _number(value)) for turn, value in enumerate(given)), Amount(None, 0.0, note)])


def _number(value: Any) -> float:
    if not hasattr(value, "__float__") or not math.isfinite(value):
        raise BrokenComponentError(f"gave {repr(value)[:80]}, which is not a finite number")
    return float(value)

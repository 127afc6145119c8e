"""The rewards that calibration may write. No log can lead it outside them."""

import math
from collections.abc import Callable, Mapping

from callgym.rewards.analysis import TIERS
from callgym.rewards.farming import COMPONENT_PAYS, TIER_PAYS

SAFE_SIGNS: Mapping[str, int] = {
    "gold": 1,
    "state_support": 1,
    "stray_write": -1,
    "soft": -1,
    "error": -1,
    "duplicate": -1,
    "compliance": 1,
    "fabrication": 1,
}
"""The terms that may get a weight, and its sign. With the tiers bounded, each spans at most 1. Ties go to the first."""

MAX_COMPONENTS = 3
"""The most dense components, with the tiers counted as one."""
DENSE_RANGE = 0.5
"""The most that the dense terms span together, so that any success outranks any failure."""

_PROGRESS = {"gold", "state_support"}
"""Both are the share of the task that was done, whatever their correlation."""
_FROM_GOLD = ("error", "duplicate")
"""The penalties that are only taken from what `gold` earns."""
_PAYS = {
    **TIER_PAYS,
    **COMPONENT_PAYS,
    "soft": "writes with wrong values",
    "support": "a read that the goal requires and then giving up",
    "gated": "reading and then giving up, and for refused writes",
    "values": "reading and then giving up, and for refused writes",
    "state": "reading and then giving up",
    "evidence": "extra reads that happen to show a value of a right write",
}


def why_unsafe(name: str, rho: float) -> str | None:
    """Why a term may not have a weight with the sign of `rho`, or None if it may."""
    if SAFE_SIGNS.get(name, 0) * rho > 0:
        return None
    if rho > 0 and name in _PAYS:
        return f"it would pay for {_PAYS[name]}"
    if (rho > 0 and name == "efficiency") or (rho < 0 and name in TIERS):
        return "its penalty would rank giving up above an attempt that does no harm"
    return "a weight of that sign would pay for mistakes" if rho < 0 else "it is not known to be safe from farming"


def choose(safe: Mapping[str, float], is_same: Callable[[str, str], bool]) -> tuple[dict[str, float], dict[str, str]]:
    """Of safe terms and their correlations, those to keep, strongest first; and why each other one is left out."""
    kept: dict[str, float] = {}
    refused = {}
    for name in sorted(safe, key=lambda name: (name in _FROM_GOLD, -abs(safe[name]), list(SAFE_SIGNS).index(name))):
        if same := next((other for other in kept if {name, other} == _PROGRESS or is_same(name, other)), None):
            refused[name] = f"it says the same as {same}"
        elif name in _FROM_GOLD and "gold" not in kept:
            refused[name] = "with no gold to take it from, its penalty would rank giving up above an attempt"
        elif len({"tiers" if each in TIERS else each for each in (*kept, name)}) > MAX_COMPONENTS:
            refused[name] = f"{MAX_COMPONENTS} components have a stronger link"
        else:
            kept[name] = safe[name]
    return kept, refused


def scale(rho: Mapping[str, float]) -> float:
    """The factor on these correlations that keeps the terms within `DENSE_RANGE`, rounded down to three places."""
    return math.floor(1000 * DENSE_RANGE / max(sum(map(abs, rho.values())), 1.0)) / 1000


def weights(rho: Mapping[str, float]) -> dict[str, float]:
    """Each term's weight in the reward file. A tier's is not scaled, since the `tiers` component has the factor."""
    return {name: value if name in TIERS else round(scale(rho) * value, 5) for name, value in rho.items()}

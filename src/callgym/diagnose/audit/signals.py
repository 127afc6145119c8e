"""How well each tier and component separates success from failure, and what the reward pays for it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from callgym.diagnose.audit.advantage import AppliedReward, apply_reward, lengths
from callgym.diagnose.audit.result import DarkRoom, FavouredBehaviour, Signal, Tier, Verdict
from callgym.diagnose.audit.table import Table
from callgym.diagnose.statistics import Estimate, Floats, centred
from callgym.rewards import Reward
from callgym.rewards.analysis import TIERS
from callgym.rewards.spec import PER_TURN

_AGGREGATES = ("component tiers", "component turn_rewards")
"""Components that sum different behaviours. They are reported only if no single behaviour stands out."""

_MIN_CORRELATION = 0.3
"""The least correlation that is worth a finding. Its interval must also exclude zero."""


def _link_with_success(table: Table, values: Floats) -> dict[str, Any]:
    pooled, within = table.tasks.pooled(values, table.success), table.tasks.within(values, table.success)
    known = values[np.isfinite(values)]
    verdict: Verdict = "no clear link"
    if not len(known) or known.min() == known.max():
        verdict = "never varies"
    elif within.interval is None:
        verdict = "too little data"
    elif within.excludes_zero():
        verdict = "with success" if within.above(0) else "with failure"
    return {
        "pooled": pooled.value,
        "pooled_interval": pooled.interval,
        "within_task": within.value,
        "within_task_interval": within.interval,
        "tasks": within.tasks,
        "verdict": verdict,
    }


def measure_components(table: Table, columns: Mapping[str, Floats], paid: Mapping[str, float]) -> dict[str, Signal]:
    return {name: Signal(**_link_with_success(table, values), paid=paid.get(name)) for name, values in columns.items()}


def measure_tiers(table: Table, applied: AppliedReward, paid: Mapping[str, float]) -> dict[str, Tier]:
    """Each tier's link with success and share of advantage. The calls of a turn split its advantage equally."""
    given = applied.turns[table.tier_turn]
    known = np.isfinite(given)
    mass = np.abs(np.nan_to_num(given)) / np.bincount(table.tier_turn, minlength=1)[table.tier_turn]
    tiers = {}
    for number, name in enumerate(TIERS):
        share = table.tasks.ratio(table.by_tier(number, mass) / np.maximum(table.turns, 1), applied.mass)
        own = given[known & (table.tier_number == number)]
        tiers[name] = Tier(
            **_link_with_success(table, table.measure(name)),
            paid=paid.get(name),
            count=int(table.counts[name].sum()),
            rollouts=int((table.counts[name] > 0).sum()),
            advantage_share=share.value,
            advantage_share_interval=share.interval,
            mean_advantage=float(own.mean()) if len(own) else None,
        )
    return tiers


def payments(table: Table, applied: AppliedReward, reward: Reward | None) -> tuple[dict[str, float], dict[str, float]]:
    """What the reward pays for each tier, and for each component: as declared, or else fitted to the log."""
    if applied.name == "outcome" and reward is None:
        return {}, {}
    if reward is None:
        return _fit_payments(table, applied, table.counts), _fit_payments(table, applied, applied.components)
    weights = reward.weights()
    if scale := weights.get("tiers"):
        return {tier: scale * reward.spec.tiers[tier] for tier in TIERS}, weights
    singles = (name for name, term in reward.spec.components.items() if not term.members)
    is_opaque = any(name == "logged" or not reward.is_built_in(name) for name in singles)
    return _fit_payments(table, applied, table.counts) if is_opaque else {}, weights


def _fit_payments(table: Table, applied: AppliedReward, columns: Mapping[str, Floats]) -> dict[str, float]:
    """Regress a logged reward on the columns and the outcome, within groups, and return the clear coefficients."""
    # With no total in the log, advantages show the direction, though not the scale.
    paid = applied.totals if np.isfinite(applied.totals).any() else applied.per_rollout
    known, groups = np.isfinite(paid + table.success), table.groups.of
    columns = {name: np.nan_to_num(values) for name, values in columns.items()}
    scales = np.array([np.abs(values[known]).max(initial=0) for values in (*columns.values(), table.success, paid)])
    design = np.column_stack([centred(values, groups, known) for values in (*columns.values(), table.success, paid)])
    found = {}
    for at, name in enumerate(columns):
        if not design[:, at].any():
            continue
        others, pair = np.delete(design, [at, -1], axis=1), design[:, [at, -1]]
        x, y = (pair - others @ np.linalg.lstsq(others, pair, rcond=None)[0]).T
        if min(np.abs(x).max(initial=0), np.abs(y).max(initial=0)) > 1e-6 and _is_clear(table.tasks.within(x, y)):
            found[name] = float(x @ y / (x @ x) * scales[-1] / scales[at])
    return found


def _is_clear(estimate: Estimate, *, least: float = _MIN_CORRELATION) -> bool:
    return estimate.excludes_zero() and abs(estimate.value or 0) >= least


def _favours(table: Table, applied: AppliedReward, inside: Floats) -> list[FavouredBehaviour]:
    """The behaviours that correlate with `inside`, which is each rollout's advantage in all-fail groups only."""

    def clear(behaviours: Mapping[str, Floats]) -> Iterator[FavouredBehaviour]:
        for name, values in behaviours.items():
            pull = table.tasks.within(values, inside, table.groups.of)
            if _is_clear(pull, least=0.2):
                link = table.tasks.within(table.measure(name) if name in TIERS else values, table.success)
                yield FavouredBehaviour(name, pull, link, link.above(0) if pull.above(0) else link.below(0))

    behaviours = {tier: table.counts[tier] for tier in TIERS if tier != "fault"}
    behaviours |= {"turns": table.turns.astype(np.float64), "length": lengths(table)[0]}
    components = {f"component {name}": values for name, values in applied.components.items()}
    sums = {name: components.pop(name) for name in _AGGREGATES if name in components}
    favours = list(clear(behaviours | components)) or list(clear(sums))
    return sorted(favours, key=lambda each: -abs(each.with_advantage.value or 0))


def measure_dark_room(table: Table, applied: AppliedReward, reward: Reward | None) -> DarkRoom:
    all_fail = table.groups.all_fail[table.groups.of]
    inside = np.where(all_fail, applied.per_rollout, np.nan)
    distances = np.abs(table.from_group_mean(applied.totals))
    both = np.isfinite(inside + distances)
    spread = distances[both].sum()
    judged = np.isfinite(table.success)
    mean_only = np.nan_to_num(distances)
    if reward is not None and reward.spec.advantage.estimator in PER_TURN:
        mean_only = apply_reward(table, reward.changed({"advantage": {"normalize": "mean"}})).mass
    is_known = judged.any() and mean_only.sum() > 1e-9
    return DarkRoom(
        share=table.tasks.ratio(applied.mass * all_fail * judged, applied.mass * judged),
        share_mean_only=float(mean_only[all_fail].sum() / mean_only.sum()) if is_known else None,
        amplification=float(np.abs(inside[both]).sum() / spread) if spread > 1e-9 and inside[both].any() else None,
        favours=_favours(table, applied, inside),
    )

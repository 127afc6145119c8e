"""The rewards and advantages that training would see, and which way they push."""

from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from callgym import credit
from callgym.credit.baseline import Normalize
from callgym.diagnose.audit.result import Advantages, RewardInUse
from callgym.diagnose.audit.table import Table, column
from callgym.diagnose.statistics import Floats, Integers, Mask
from callgym.rewards import Reward, advantages


@dataclass
class AppliedReward:
    """A reward's totals and advantages on the rollouts. NaN marks a rollout that it could not score."""

    name: str
    estimator: str
    normalize: str | None
    totals: Floats
    components: dict[str, Floats]
    turns: Floats
    """Each turn's advantage."""
    table: Table

    def __post_init__(self) -> None:
        # `mass` is the mean absolute advantage of a rollout's turns, so each counts once however long it is.
        self.mass = self.table.by_turn(np.abs(np.nan_to_num(self.turns))) / np.maximum(self.table.turns, 1)
        with np.errstate(invalid="ignore"):
            self.per_rollout: Floats = self.table.by_turn(self.turns) / self.table.turns

        self.unscored: Mask = np.isnan(self.per_rollout) & (self.table.turns > 0)
        self.has_rewards = bool(np.isfinite(self.totals).any())

    def describe(self) -> RewardInUse:
        unscored = self.unscored & np.isfinite(self.table.success)
        return RewardInUse(self.name, self.estimator, self.normalize, int(unscored.sum()))


def apply_reward(table: Table, reward: Reward) -> AppliedReward:
    scores = [row.scores for row in table.rows if row.scores]
    turns = np.full(len(table.turn_row), np.nan)
    for start, given in zip(table.turn_start, advantages(scores, reward), strict=True):
        if given is not None:
            turns[start : start + len(given.turns)] = given.turns
    components = component_columns([each.components for each in scores])
    settings, totals = reward.spec.advantage, column(each.total for each in scores)
    normalize = "std" if reward.divides_by_deviation else "mean"
    return AppliedReward(reward.name, settings.estimator, normalize, totals, components, turns, table)


def apply_logged(table: Table, normalize: Normalize | None, notes: list[str], formats: Set[str]) -> AppliedReward:
    """The log's own advantages where it has them, and else GRPO on its rewards."""
    logged = [row.logged for row in table.rows if row.logged]
    components = component_columns([each.components for each in logged])
    totals, per_turn = column(each.reward for each in logged), column(each.turn_rewards for each in logged)
    if np.isfinite(per_turn).any():
        components.setdefault("turn_rewards", per_turn)
        if (
            np.isfinite(table.success).any()
            and _equals_outcome(totals, table.success)
            and not _equals_outcome(per_turn, table.success)
        ):
            totals = table.success + np.nan_to_num(per_turn)
            notes.append("The logged reward holds no more than the outcome, so the per-turn rewards were added to it.")
    has_total = bool(np.isfinite(totals).any())
    turns = column(each.advantage for each in logged)[table.turn_row]
    for start, count, each in zip(table.turn_start, table.turns, logged, strict=True):
        if each.turn_advantages and len(each.turn_advantages) == count:
            turns[start : start + count] = column(each.turn_advantages)
    if np.isfinite(turns).any() and not (normalize and has_total):
        if normalize:
            notes.append("The log has advantages but no total reward, so the normalisation given was not used.")
        return AppliedReward("logged", "logged", None, totals, components, turns, table)
    if not has_total and np.isnan(table.success).all():
        return AppliedReward("none", "none", None, totals, components, turns, table)
    if not has_total and len(components) > 1:
        notes.append("The log has components but neither their total nor advantages, so the outcome was audited.")
    totals = totals if has_total else table.success
    if _equals_outcome(totals, table.success):
        name, normalize = "outcome", normalize or "mean"
    else:
        name = "logged"
        if normalize is None and formats and formats <= {"prime-rl", "verifiers"}:
            normalize = "mean"
            notes.append(
                "The log has no advantages, so they were taken to be the reward less its group's mean, as in prime-rl. "
                "Give `normalize='std'` if your trainer divides by the standard deviation."
            )
        elif normalize is None:
            notes.append(
                "The log has no advantages, so they were taken to be GRPO's, divided by the standard deviation as TRL "
                "and verl do by default. Give `normalize='mean'` if your trainer does not divide."
            )
    normalize = normalize or "std"
    turns = _grpo(table, totals, normalize)[table.turn_row]
    return AppliedReward(name, "grpo", normalize, totals, components, turns, table)


def _equals_outcome(rewards: Floats, success: Floats) -> bool:
    unknown = np.isnan(rewards + success) if np.isfinite(success).any() else np.isnan(rewards)
    return bool(np.all(unknown | np.isclose(rewards, success, rtol=0, atol=1e-9)))


def component_columns(components: list[dict[str, float | None]]) -> dict[str, Floats]:
    names = dict.fromkeys(name for each in components for name in each)
    columns = {name: column(each.get(name) for each in components) for name in names}
    return {name: values for name, values in columns.items() if np.isfinite(values).any()}


def _grpo(table: Table, totals: Floats, normalize: Normalize) -> Floats:
    order, given = np.argsort(table.groups.of, kind="stable"), np.empty(len(table))
    for members in np.split(order, np.cumsum(table.sizes)[:-1]) if len(table) else ():
        given[members] = credit.grpo(totals[members], normalize=normalize)
    return given


def lengths(table: Table) -> tuple[Floats, str]:
    """How much the agent wrote: in tokens where every rollout has them."""
    tokens = column(row.tokens for row in table.rows)
    if len(tokens) and np.isfinite(tokens).all():
        return tokens, "tokens"
    return column(row.characters for row in table.rows), "characters"


def measure_advantages(table: Table, applied: AppliedReward) -> Advantages:
    groups, judged = table.groups, np.isfinite(table.success)
    mixed = groups.mixed[groups.of] & judged
    conflict = table.tasks.ratio(opposed_turns(applied), table.by_turn(np.isfinite(applied.turns)) * mixed)
    worst_success, best_failure = _closest_outcomes(applied)
    # Weight each member by 1 / group size, so that a group counts once.
    share = (np.isfinite(worst_success + best_failure) / table.sizes)[groups.of]
    inverted = table.tasks.ratio(share * (best_failure > worst_success + 1e-9)[groups.of], share)
    flat = table.tasks.ratio(share * flat_groups(applied)[groups.of], share)
    length, unit = lengths(table)
    length_bias = table.tasks.within(np.where(judged, length, np.nan), applied.per_rollout, alike(table))
    return Advantages(conflict, inverted, flat, length_bias, unit, table.tasks.ratio(*uncredited_turns(applied)))


def alike(table: Table) -> Integers:
    """A number for each rollout, shared by those of one group with the same outcome."""
    return table.groups.of * 2 + np.nan_to_num(table.success).astype(np.intp)


def opposed_turns(applied: AppliedReward) -> Floats:
    """For each rollout in a group with both outcomes, how many of its turns are pushed against its outcome."""
    table = applied.table
    opposed = applied.turns * (2 * table.success - 1)[table.turn_row] < -1e-9
    return table.by_turn(opposed) * table.groups.mixed[table.groups.of]


def flat_groups(applied: AppliedReward) -> Mask:
    """The groups with both outcomes in which no turn has any advantage."""
    _, most_pushed = applied.table.group_range(applied.mass, applied.mass)
    return np.isfinite(np.add(*_closest_outcomes(applied))) & (most_pushed < 1e-9)


def _closest_outcomes(applied: AppliedReward) -> tuple[Floats, Floats]:
    """Each group's least advantage of a success, and greatest of a failure."""
    success, given = applied.table.success, applied.per_rollout
    return applied.table.group_range(np.where(success == 1, given, np.nan), np.where(success == 0, given, np.nan))


def uncredited_turns(applied: AppliedReward) -> tuple[Floats, Floats]:
    """For each success that is pushed up, how many of the turns that it needed get no advantage, and of how many."""
    table, needed = applied.table, np.zeros(len(applied.turns), dtype=bool)
    for row, start, advantage in zip(table.rows, table.turn_start, applied.per_rollout, strict=True):
        if row.visibility and advantage > 1e-9:
            needed[start + np.array(row.visibility.needed)] = True
    return table.by_turn(needed & (applied.turns == 0)), table.by_turn(needed)

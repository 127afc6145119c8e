"""The figures that a reward gives one rollout."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from msgspec import Struct

from callgym.rewards.amounts import Score
from callgym.rollout import Rollout


class Earnings(NamedTuple):
    """What a rollout's components gave, before any weights."""

    found: Mapping[str, Score]
    turn_count: int
    is_harmless_gain: bool


class Scores(Struct, kw_only=True):
    """Small enough to keep for every rollout of a run. `total` is `sum(turn_rewards) + terminal`."""

    group: Hashable
    step: int | None
    success: bool | None
    total: float | None = None
    """None where the rollout is unscored."""
    unscored: str | None = None
    """Why it is."""
    terminal: float = 0.0
    """The part that no one turn earned, such as the outcome."""
    turn_rewards: list[float] = []
    components: dict[str, float | None] = {}
    """Before weights. None for one that could not be computed; `missing` says why."""
    weighted: dict[str, float] = {}
    missing: dict[str, str] = {}

    weights: list[float] | None = None
    """How the allocation spreads the advantage; None for evenly."""
    tokens: list[int] | None = None
    states: list[Hashable] | None = None
    scales: dict[str, float] | None = None
    """The components' weights, for an estimator that applies them itself."""

    earnings: Earnings | None = None
    """Kept under a schedule with milestones, since other rollouts then decide the weights."""

    notes: list[str] | None = None
    turn_notes: list[list[str]] | None = None
    turn_components: list[dict[str, float]] | None = None


def group_of(rollout: Rollout) -> Hashable:
    """The logged group, else the task at that step. Logs reuse group numbers, so those count within a task and step."""
    return rollout.suite, rollout.task_id, rollout.group, rollout.step

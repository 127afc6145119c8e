"""The rows as columns."""

from collections.abc import Iterable, Sequence

import numpy as np

from callgym.diagnose.audit.dark_room import Grouping
from callgym.diagnose.audit.rows import Row
from callgym.diagnose.statistics import Floats, Integers, Mask, TaskBootstrap
from callgym.rewards.analysis import TIERS
from callgym.rewards.components import AUDITED

COUNTED = ("read", "message")
"""The tiers that are measured by count, since nearly every rollout has them. Others are measured by presence."""


def column(values: Iterable[float | None]) -> Floats:
    """NaN stands for None, and for a value that is infinite, or so large that its square would be."""
    array = np.array(list(values), dtype=np.float64)
    return np.where(np.abs(array) < 1e100, array, np.nan)


def numbered(values: Iterable[int]) -> Integers:
    """The same labels as 0, 1, 2 and so on."""
    return np.unique(np.fromiter(values, np.int64), return_inverse=True)[1]


class Table:
    """Arrays with an entry for each rollout. `turn_*` have one for each turn, and `tier_*` for each call or message.

    It holds the rollouts with a verdict. With `unjudged`, also those that ended well but have none: NaN in `success`.
    """

    def __init__(self, rows: Sequence[Row], *, unjudged: bool = False) -> None:
        self.positions = [at for at, row in enumerate(rows) if row.success is not None or (unjudged and row.finished)]
        self.rows = rows = [rows[position] for position in self.positions]
        # The policy changes between steps, so compare within a step, or any drift would correlate with success.
        cells: dict[tuple[int, int | None], int] = {}
        by_step = np.fromiter((cells.setdefault((row.task, row.step), len(cells)) for row in rows), np.intp)
        self.tasks = TaskBootstrap([row.task for row in rows], by_step if len(cells) < len(rows) else None)
        self.success = column(row.success for row in rows)
        self.groups = Grouping(numbered(row.group for row in rows), self.success)
        self.sizes = np.bincount(self.groups.of)
        self.steps = column(row.step for row in rows)
        self.turns = np.fromiter((row.turns for row in rows), np.intp)
        self.turn_start = np.cumsum(self.turns) - self.turns
        self.turn_row = np.repeat(np.arange(len(rows)), self.turns)
        self.tier_number = np.frombuffer(b"".join(row.tiers for row in rows), np.uint8)
        self.tier_row = np.repeat(np.arange(len(rows)), np.fromiter((len(row.tiers) for row in rows), np.intp))
        self.tier_turn = np.fromiter((turn for row in rows for turn in row.tier_turns), np.intp)
        self.tier_turn += self.turn_start[self.tier_row]
        self.counts = {tier: self.by_tier(number, np.ones(len(self.tier_row))) for number, tier in enumerate(TIERS)}
        values = np.array([row.candidates for row in rows], np.float64).reshape(len(rows), len(AUDITED))
        self.candidates: dict[str, Floats] = {
            name: each for name, each in zip(AUDITED, values.T, strict=True) if np.isfinite(each).any()
        }

    def __len__(self) -> int:
        return len(self.rows)

    def measure(self, tier: str) -> Floats:
        return self.counts[tier] if tier in COUNTED else np.minimum(self.counts[tier], 1)

    def by_turn(self, values: Floats | Mask) -> Floats:
        """Each rollout's sum of a value that is given for each turn."""
        return np.bincount(self.turn_row, values, len(self)).astype(np.float64)

    def by_tier(self, number: int, values: Floats) -> Floats:
        """Each rollout's sum, over one tier's entries, of a value that is given for each entry."""
        return np.bincount(self.tier_row, values * (self.tier_number == number), len(self)).astype(np.float64)

    def from_group_mean(self, values: Floats) -> Floats:
        known, groups = np.isfinite(values), self.groups.of
        means = np.bincount(groups, np.nan_to_num(values)) / np.maximum(np.bincount(groups, known), 1)
        return np.asarray(values - means[groups], np.float64)

    def differ(self, labels: Iterable[int]) -> Mask:
        """For each group, whether its members' labels are not all the same."""
        numbers = numbered(labels).astype(np.float64)
        least, greatest = self.group_range(numbers, numbers)
        return np.asarray(least != greatest)

    def group_range(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """Each group's least of `lows` and greatest of `highs`, without the NaNs."""
        least, greatest = np.full((2, len(self.groups.scored)), np.nan)
        np.fmin.at(least, self.groups.of, lows)
        np.fmax.at(greatest, self.groups.of, highs)
        return least, greatest

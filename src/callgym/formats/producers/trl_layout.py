"""Working out what TRL's log leaves unsaid: the size of a group, and which columns are rewards, with what weights.

TRL writes the reward functions' columns and then those of `log_extra`, with nothing between them. But within a group
the advantages are a multiple of the total reward less its mean, and that tells them apart.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from callgym.formats.columns import Row

Floats: TypeAlias = NDArray[np.float64]
Group: TypeAlias = tuple[Floats, Floats]
"""Each column's values less their mean, and the advantages."""

_TOLERANCE = 2e-3
# TRL divides by the deviation plus 1e-4, which blows rounding errors up to about this.
_NOISE = 5e-3


@dataclass
class Layout:
    size: int
    """The number of rollouts in a group."""
    weights: dict[str, float]
    """By reward column."""
    is_confirmed: bool = False
    """Whether the advantages follow from these groups and weights."""
    doubtful: Sequence[str] = ()
    """Columns that are counted as rewards, though they may be extras."""

    def group_starts(self, batch: Sequence[Row]) -> list[bool]:
        """Whether each row is the first of its group."""
        by_place = self.is_confirmed and len(batch) % self.size == 0
        runs = [len(batch)] if by_place else _prompt_runs(batch)
        return [at % (run if run % self.size else self.size) == 0 for run in runs for at in range(run)]


def _prompt_runs(batch: Sequence[Row]) -> list[int]:
    """The lengths of the runs of rows with one prompt or task."""
    runs = [1]
    for before, row in pairwise(batch):
        if row["prompt"] == before["prompt"] or row.get("task_id") == before.get("task_id") is not None:
            runs[-1] += 1
        else:
            runs.append(1)
    return runs


def layout_of(batches: Sequence[Sequence[Row]], names: Sequence[str], *, are_rewards: bool) -> Layout:
    """The layout of some batches of a run. `names` are the columns that may be rewards or, with `are_rewards`, are."""
    runs = Counter(length for batch in batches for length in _prompt_runs(batch))
    usual = min(runs, key=lambda length: (-runs[length], length))
    tables = [np.array([[row[name] for name in (*names, "advantage")] for row in each], float) for each in batches]
    # A prompt may be drawn twice in a row, and an environment may give the members of a group unlike prompts.
    others = [size for size in range(2, max(map(len, batches)) + 1) if size != usual]
    for size in (usual, *others) if names else ():
        by_batch = [groups for groups in _groups(tables, size) if groups]
        groups = [group for each in by_batch for group in each]
        if not any(advantages.any() for _, advantages in groups):
            continue
        # Unless each group has its own scale, a whole batch is one multiple, which says far more.
        pooled = [(np.vstack([x for x, _ in each]), np.concatenate([a for _, a in each])) for each in by_batch]
        if weights := (whole := _weights(pooled, len(names))) or _weights(groups, len(names)):
            varies = np.abs(np.vstack([values for values, _ in groups])).max(axis=0) > 1e-9
            # A pair with its own scale shows only which of the two is better.
            return _completed(Layout(size, {}, size > 2 or bool(whole)), names, weights, varies.tolist(), are_rewards)
    return Layout(usual, dict.fromkeys(names, 1.0), False, () if are_rewards else names[1:])


def _completed(
    layout: Layout, names: Sequence[str], weights: list[float], varies: list[bool], are_rewards: bool
) -> Layout:
    """The layout with the columns after those that give the advantages. One that never varies in a group stays."""
    end = len(names) if are_rewards else next((at for at in range(len(weights), len(names)) if varies[at]), len(names))
    rest = [0.0 if varies[at] else 1.0 for at in range(len(weights), end)]
    layout.weights = dict(zip(names, weights + rest, strict=False))
    if not are_rewards:
        proven = max(at for at in range(end) if varies[at]) if layout.is_confirmed else 0
        layout.doubtful = names[proven + 1 : end]
    return layout


def _groups(tables: Sequence[Floats], size: int) -> list[list[Group]]:
    """Each table's groups of this size, without unscored rows. None if the advantages of one do not add up to 0."""
    found: list[list[Group]] = []
    # A table that evaluation has added to may hold groups of two sizes.
    for table in (table for table in tables if len(table) % size == 0):
        found.append([])
        for block in np.split(table, len(table) // size):
            scored = block[~np.isnan(block[:, :-1]).all(axis=1)]
            if len(scored) and np.isfinite(advantages := scored[:, -1]).all() and not np.isinf(scored).any():
                if abs(advantages.sum()) > _NOISE * size:
                    return []
                values = np.nan_to_num(scored[:, :-1])
                found[-1].append((values - values.mean(axis=0), advantages))
    return found if 2 * len(found) > len(tables) else []


def _weights(groups: Sequence[Group], count: int) -> list[float] | None:
    """Weights for the first columns from which the advantages follow: equal ones if they will do."""
    for used in range(count, 0, -1):
        if _follow(groups, [1.0] * used):
            return [1.0] * used
    return next((found for used in range(2, count + 1) if (found := _fitted(groups, used))), None)


def _fitted(groups: Sequence[Group], used: int) -> list[float] | None:
    """The only weights of the first columns that give the advantages, scaled so that the first is 1 or -1."""
    # With each group's advantages projected out, the right weights leave nothing.
    rest = np.vstack([x[:, :used] - np.outer(a, a @ x[:, :used]) / (a @ a or 1) for x, a in groups])
    scale = np.linalg.norm(np.vstack([values[:, :used] for values, _ in groups]), axis=0)
    if (varies := scale > 1e-9).sum() < 2 or sum(len(each) - 1 - each.any() for _, each in groups) <= varies.sum():
        return None
    _, sizes, directions = np.linalg.svd(rest[:, varies] / scale[varies], full_matrices=False)
    if sizes[-2] < _TOLERANCE:
        return None
    found = np.where(np.abs(directions[-1]) < 1e-5, 0, directions[-1]) / scale[varies]
    for sign in (1, -1):
        weights = np.ones(used)
        weights[varies] = sign * found / abs(found[found != 0][0])
        if _follow(groups, rounded := [float(f"{weight:.4g}") + 0.0 for weight in weights]):
            return rounded
    return None


def _follow(groups: Sequence[Group], weights: list[float]) -> bool:
    return all(_is_multiple(values[:, : len(weights)] @ weights, advantages) for values, advantages in groups)


def _is_multiple(totals: Floats, advantages: Floats) -> bool:
    spread: Any = np.linalg.norm(totals)
    if spread < 1e-6:
        return bool(np.abs(advantages).max() < _NOISE)
    size: Any = np.linalg.norm(advantages)
    return bool(size and np.linalg.norm(totals / spread - advantages / size) < _TOLERANCE + 1e-6 / spread)

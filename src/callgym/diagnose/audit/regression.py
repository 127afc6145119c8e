"""Whether a run ends clearly worse than it was, on tasks that can be compared."""

from typing import NamedTuple

import numpy as np
from scipy import special

from callgym.diagnose.audit.table import Table, numbered
from callgym.diagnose.audit.training import step_ranges
from callgym.diagnose.statistics import Floats, Integers, Mask

LEAST_FALL = 0.1
"""As a share of the measure's range, which is 1 for success."""
_CHANCE = 0.01
"""Of a finding from noise, over all the stretches that are compared."""
_FROM_MEMBERS = 30
_TASK_FALL, _TASK_SHARE, _TASK_CHANCE = 0.4, 0.1, 0.004
"""A fall on only some tasks must be this large on each, touch this share of them, and be this unlikely."""
_LEFT_ON_NEW_TASKS = 0.4
"""A curriculum keeps success in the middle of its range, so with no task in common only a fall to this share counts."""


class Fall(NamedTuple):
    """`before` and `after` mark the rollouts that were compared."""

    before: Mask
    after: Mask
    size: float
    p_value: float
    same_tasks: bool
    of_tasks: int | None = None
    """If only some tasks fell, how many were compared."""


def find_fall(table: Table, values: Floats) -> Fall | None:
    """The clearest fall of `values` from an earlier stretch of the run to its end, on all tasks or else on some."""
    known = np.isfinite(values)
    fifths, tenths = step_ranges(table, 5), step_ranges(table, 10)
    if len(fifths) < 2 or not known.any():
        return None
    low, high = np.quantile(values[known], [0.01, 0.99])
    if low == high:
        return None
    scaled = np.clip((values - low) / (high - low), 0, 1)
    pairs = [(before, fifths[-1]) for before in fifths[:-1]]
    if len(fifths) > 2:
        pairs.append((np.any(fifths[:-1], axis=0), fifths[-1]))
    if len(tenths) == 10:
        pairs += [(before, tenths[-1]) for before in fifths[:-1]]
    # In a short run a fifth is too few groups, so also take the last two, unless the run recovered in the last.
    late = np.any(fifths[-2:] if len(fifths) > 3 else fifths[-1:], axis=0) & known
    if len(fifths) > 3 and (last := fifths[-1] & known).any():
        if scaled[last].mean() > scaled[late].mean() + LEAST_FALL:
            late = last
        else:
            pairs += [(fifths[0] | fifths[1], late), (np.any(fifths[:-2], axis=0), late)]
    tasks, kinds = table.tasks.of, numbered(row.kind for row in table.rows)
    falls = (_on_like_tasks(table, scaled, before & known, after & known, tasks, kinds) for before, after in pairs)
    clear = [each for each in falls if each and each.size >= LEAST_FALL and each.p_value < _CHANCE / len(pairs)]
    # The finding quotes the plain means, so they must fall too.
    clear = [each for each in clear if values[each.after].mean() < values[each.before].mean()]
    if clear:
        return max(clear, key=lambda each: (each.same_tasks, each.size))
    return _on_some_tasks(table, scaled, known & (table.steps < table.steps[late].min()), late) if late.any() else None


def _on_some_tasks(table: Table, values: Floats, before: Mask, after: Mask) -> Fall | None:
    """The tasks that fell furthest, if they are too many for chance, and far more than those that rose as much."""
    tasks = table.tasks.of
    shared = ((np.bincount(tasks, before) > 0) & (np.bincount(tasks, after) > 0))[tasks]
    if not (used := (before | after) & shared).any():
        return None
    task, late, values = numbered(tasks[used]), after[used], values[used]
    stretch, visit = 2 * task + late, numbered(table.groups.of[used])

    def means(cells: Integers) -> Floats:
        return np.bincount(cells, values) / np.bincount(cells)

    falls = means(stretch)[::2] - means(stretch)[1::2]
    variance = np.bincount(task, (values - means(task)[task]) ** 2) / (np.bincount(task) - 1)
    # Members of a group may share their luck, which shows as visits that differ by more than their members do.
    between, repeats = ((means(visit)[visit] - means(stretch)[stretch]) ** 2).sum(), visit.max() - stretch.max()
    within = ((values - means(visit)[visit]) ** 2).sum() / max(len(values) - visit.max() - 1, 1)
    variance *= max(1.0, between / repeats / max(within, 1e-12)) if repeats > 0 else 1.0
    scores = falls / np.sqrt(np.maximum(variance, 1e-12) * (1 / np.bincount(stretch)).reshape(-1, 2).sum(axis=1))
    ranked, total = np.sort(scores[falls >= _TASK_FALL])[::-1], len(scores)
    counts = np.arange(1, len(ranked) + 1)
    # The chance that so many tasks reach each score, allowing for the several counts that are tried.
    chances = special.bdtrc(counts - 1, total, special.ndtr(-ranked)) * (1 + np.log(total))
    risen = np.searchsorted(np.sort(scores), -0.75 * ranked)
    chances[(counts < _TASK_SHARE * total) | (4 * risen > counts)] = 1
    if chances.min(initial=1) >= _TASK_CHANCE or falls.mean() <= 0:
        return None
    fallen = (falls >= _TASK_FALL) & (scores >= ranked[chances.argmin()])
    shown = np.zeros(len(tasks), bool)
    shown[used] = fallen[task]
    return Fall(before & shown, after & shown, float(falls[fallen].sum() / total), float(chances.min()), True, total)


def _on_like_tasks(
    table: Table, values: Floats, before: Mask, after: Mask, tasks: Integers, kinds: Integers
) -> Fall | None:
    """The fall on the tasks that both stretches hold or, where they hold few, on tasks of the same kinds."""
    if not before.any() or not after.any():
        return None
    paired = _fall(table, values, before, after, tasks, same_tasks=True)
    if paired and max(paired.before.sum() / before.sum(), paired.after.sum() / after.sum()) >= 0.5:
        return paired
    # Tasks that kept coming back, and then stopped, were replaced by another pool.
    if _recurring(table)[before].mean() >= 0.5:
        return paired
    fall = _fall(table, values, before, after, kinds, same_tasks=False)
    if fall is None or (paired and paired.size < fall.size / 2):
        return paired
    level = values[fall.after].mean()
    return fall if level <= _LEFT_ON_NEW_TASKS * (level + fall.size) else paired


def _recurring(table: Table) -> Mask:
    """Whether each rollout's task is also at another step."""
    tasks, one_step = table.tasks.of, np.zeros(table.tasks.count)
    one_step[tasks] = table.steps
    return (np.bincount(tasks, np.abs(table.steps - one_step[tasks]) > 0) > 0)[tasks]


def _fall(
    table: Table, values: Floats, before: Mask, after: Mask, strata: Integers, *, same_tasks: bool
) -> Fall | None:
    """A regression of the groups' means on being late, with a level for each stratum, and its one-sided t-test."""
    shared = ((np.bincount(strata, before) > 0) & (np.bincount(strata, after) > 0))[strata]
    before, after = before & shared, after & shared
    used = before | after
    _, first, groups = np.unique(table.groups.of[used], return_index=True, return_inverse=True)
    stratum, sizes = numbered(strata[used][first]), np.bincount(groups)
    freedom = len(first) - stratum.max(initial=0) - 2
    if freedom < 3:
        return None
    late, means = (
        each - (np.bincount(stratum, each) / np.bincount(stratum))[stratum]
        for each in (after[used][first].astype(np.float64), np.bincount(groups, values[used]) / sizes)
    )
    slope = (late * means).sum() / (late * late).sum()
    residual = ((means - slope * late) ** 2).sum() / freedom
    # A few groups may agree by luck, so their variance is at least what their members' own spread implies.
    within = values[used] - (np.bincount(groups, values[used]) / sizes)[groups]
    sampling = (within**2).sum() / max(used.sum() - len(first), 1) * (1 / sizes).mean()
    variance = max(residual, sampling, 1e-12)
    if same_tasks:
        # Between visits to one task, sampling is much of the noise, and the members measure it far more closely.
        freedom += min(used.sum() - len(first), _FROM_MEMBERS)
    p_value = special.stdtr(freedom, slope / np.sqrt(variance / (late * late).sum()))
    return Fall(before, after, float(-slope), float(p_value), same_tasks)

"""The figures over training, and the warning signs of a dark room: entropy, shaping, and length at the cap."""

import numpy as np

from callgym.diagnose.audit.advantage import AppliedReward, lengths
from callgym.diagnose.audit.result import StepRange, Training
from callgym.diagnose.audit.table import Table, column
from callgym.diagnose.statistics import Floats, Mask, is_clear_rise, of_known

_MAX_POINTS = 60
_MIN_ROLLOUTS = 8


def step_ranges(table: Table, count: int) -> list[Mask]:
    """The rollouts of each of `count` even stretches of the run, or of each step if there are fewer."""
    steps = table.steps
    distinct = np.unique(steps[np.isfinite(steps)])
    parts = np.array_split(distinct, min(count, len(distinct))) if len(distinct) else []
    return [(steps >= part[0]) & (steps <= part[-1]) for part in parts]


def dead_groups(applied: AppliedReward) -> tuple[Mask, Mask]:
    """The groups whose outcomes are all equal, and all that compare any. With no verdicts, it goes by the rewards."""
    table = applied.table
    if table.groups.compared.any():
        return table.groups.compared & ~table.groups.mixed, table.groups.compared
    compared = np.bincount(table.groups.of, np.isfinite(applied.totals)) > 1
    least, greatest = table.group_range(applied.totals, applied.totals)
    return compared & np.isclose(least, greatest, rtol=1e-9, atol=0), compared


def at_cap(table: Table) -> Floats:
    """Whether each rollout hit the cap. If the log does not say, the longest rollout is taken as the cap."""
    capped = column(row.capped for row in table.rows)
    varies = table.turns.min() < table.turns.max()
    return np.where(np.isfinite(capped), capped, table.turns == table.turns.max() if varies else np.nan)


def measure_training(table: Table, applied: AppliedReward) -> Training | None:
    """The figures over training, or None with under two steps. Each sign compares the run's three thirds."""
    ranges = step_ranges(table, _MAX_POINTS)
    if len(ranges) < 2:
        return None
    entropy, capped = column(row.entropy for row in table.rows), at_cap(table)
    shaping = np.where(table.success == 0, applied.totals, np.nan)
    mass, groups = applied.mass, table.groups.of
    all_fail = np.where(np.isfinite(table.success), mass * table.groups.all_fail[groups], np.nan)
    dead, compared = dead_groups(applied)
    length, unit = lengths(table)

    def point(within: Mask) -> StepRange:
        def mean(values: Floats) -> float | None:
            return of_known(np.mean, values[within])

        held, failed = np.unique(groups[within]), of_known(np.sum, all_fail[within])
        return StepRange(
            step=int(table.steps[within].min()),
            last_step=int(table.steps[within].max()),
            rollouts=int(within.sum()),
            success_rate=mean(table.success),
            reward=mean(applied.totals),
            components={name: mean(values) for name, values in applied.components.items()},
            length=mean(length),
            dead_share=float(dead[held].sum() / compared[held].sum()) if compared[held].any() else None,
            all_fail_share=failed / float(mass[within].sum()) if failed is not None and mass[within].any() else None,
            entropy=mean(entropy),
            shaping=mean(shaping),
            at_cap=mean(capped),
        )

    thirds = step_ranges(table, 3)
    falling = saturating = pinned = None
    if parts := _parts(entropy, thirds):
        falling = is_clear_rise(parts[2], parts[0]) and bool(parts[2].mean() < 0.8 * parts[0].mean())
    if (parts := _parts(shaping, thirds)) and (steps := _parts(table.steps + 0 * shaping, thirds)):
        saturating = is_clear_rise(parts[0], parts[2]) and _levels_off(parts, steps)
    if parts := _parts(capped, thirds):
        pinned = is_clear_rise(parts[0], parts[2]) and bool(parts[2].mean() >= 0.5)
    return Training([*map(point, ranges)], falling, saturating, pinned, unit)


def _levels_off(parts: list[Floats], steps: list[Floats]) -> bool:
    """Whether the later slope is under half of the earlier, and below it by over three standard errors."""
    early, late = 1 / np.diff([each.mean() for each in steps])
    means = np.array([each.mean() for each in parts])
    bend = np.array([-early, early + late, -late])
    error = np.sqrt(bend**2 @ [each.var() / len(each) for each in parts])
    return bool(bend @ means > max(3 * error, early * (means[1] - means[0]) / 2))


def _parts(values: Floats, thirds: list[Mask]) -> list[Floats] | None:
    parts = [values[within & np.isfinite(values)] for within in thirds]
    return parts if len(parts) == 3 and all(len(part) >= _MIN_ROLLOUTS for part in parts) else None

"""Success by the tasks' level, and by the parts that they were composed from."""

from collections import defaultdict
from typing import TypeVar

import numpy as np
from msgspec.structs import asdict

from callgym.diagnose.audit.result import Breakdown, PartBreakdown
from callgym.diagnose.audit.table import Table
from callgym.diagnose.statistics import Floats

Key = TypeVar("Key")

_MOST = 500
"""How many levels, or parts, are measured: those with the most rollouts. A log may name any number."""


def by_level_and_part(table: Table) -> tuple[dict[int, Breakdown], dict[str, PartBreakdown]]:
    """The levels in order, and the parts with the weakest first, over the scored rollouts that have a level."""
    of_level: defaultdict[int, list[int]] = defaultdict(list)
    of_part: defaultdict[str, list[int]] = defaultdict(list)
    for at, row in enumerate(table.rows):
        if row.level is not None and row.success is not None:
            of_level[row.level].append(at)
            for part in row.parts:
                of_part[part].append(at)
    level_rate: Floats = np.zeros(len(table))
    for positions in of_level.values():
        level_rate[positions] = table.success[positions].mean()
    levels = {level: _measure(table, of_level[level]) for level in sorted(_commonest(of_level))}
    parts = {
        part: PartBreakdown(
            **asdict(_measure(table, of_part[part])), level_rate=float(level_rate[of_part[part]].mean())
        )
        for part in _commonest(of_part)
    }
    # A part on too few tasks for an interval is often at 0% by chance, so it comes after the others.
    ranked = sorted(parts, key=lambda part: (parts[part].success_interval is None, parts[part].success_rate, part))
    return levels, {part: parts[part] for part in ranked}


def _commonest(positions: dict[Key, list[int]]) -> list[Key]:
    return sorted(positions, key=lambda key: -len(positions[key]))[:_MOST]


def _measure(table: Table, positions: list[int]) -> Breakdown:
    tasks, success = table.tasks, table.success[positions]
    wins, tries = (np.bincount(tasks.of[positions], each, tasks.count).astype(np.float64) for each in (success, None))
    rate = tasks.estimate(np.divide, wins, tries, informative=tries > 0).as_share()
    groups = np.unique(table.groups.of[positions])
    compared, mixed = int(table.groups.compared[groups].sum()), int(table.groups.mixed[groups].sum())
    share = mixed / compared if compared else None
    return Breakdown(rate.tasks, len(positions), float(success.mean()), rate.interval, compared, share)

"""Generated suites: the ids and levels of tasks that are drawn on demand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias, overload

from callgym.errors import CallgymError, suggestion
from callgym.sim.task import Task

Levels: TypeAlias = int | Sequence[int] | None

SPLITS = ("train", "test")
ALL_LEVELS = (1, 2, 3, 4, 5)
DEFAULT_SIZE = 200


class UnsuitableDraw(Exception):
    """Raised when random choices make no good task. They are then drawn again."""


def level_at(position: int) -> int:
    """The level of the task at a position of a composed suite. The levels take turns, so any prefix mixes them."""
    return ALL_LEVELS[position % len(ALL_LEVELS)]


def drawn_tasks(
    name: str, draw: Callable[[str, int, int], Task], split: str | None, size: int | None, seed: int, level: Levels
) -> tuple[Sequence[Task], Callable[[str], Task | None]]:
    """A suite's tasks, and the function that finds any task by id. `draw` takes a split, a seed and a position."""
    split = split or "train"
    if split not in SPLITS:
        raise CallgymError(f"Suite {name} has no split {split!r}.{suggestion(split, SPLITS)}")
    levels = ALL_LEVELS if level is None else level if isinstance(level, Sequence) else [level]
    if not levels or any(type(each) is not int or each not in ALL_LEVELS for each in levels):
        raise CallgymError(f"`level=` takes one or more of the numbers 1 to 5, not {level!r}.")
    offsets = sorted({ALL_LEVELS.index(each) for each in levels})

    @lru_cache(maxsize=20_000)
    def find_task(id: str) -> Task | None:
        parts = re.fullmatch(r"(train|test)-(0|-?[1-9][0-9]{0,19})-(0|[1-9][0-9]{0,11})", str(id))
        return replace(draw(parts[1], int(parts[2]), int(parts[3])), id=id) if parts else None

    def task_at(index: int) -> Task:
        rounds, turn = divmod(index, len(offsets))
        task = find_task(id := f"{split}-{seed}-{rounds * len(ALL_LEVELS) + offsets[turn]}")
        if task is None:
            raise CallgymError(f"{id} is past the limit of a generated suite's seed or size.")
        return task

    return _LazyTasks(task_at, range(DEFAULT_SIZE if size is None else size)), find_task


class _LazyTasks(Sequence[Task]):
    """Tasks that are drawn on first use, so that a suite of a million tasks loads at once."""

    def __init__(self, task_at: Callable[[int], Task], indexes: range) -> None:
        self._task_at, self._indexes = task_at, indexes

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | Sequence[Task]:
        if isinstance(index, slice):
            return _LazyTasks(self._task_at, self._indexes[index])
        return self._task_at(self._indexes[index])

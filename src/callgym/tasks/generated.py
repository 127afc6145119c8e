"""Generated suites: the ids and levels of tasks that are drawn on demand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TypeAlias, overload

from callgym.errors import CallgymError, suggestion
from callgym.sim.suite import TASKS_KEPT, WORLDS_KEPT
from callgym.sim.task import Task

Levels: TypeAlias = int | Sequence[int] | None
_Drawer: TypeAlias = Callable[[str, int], Callable[[int], Task]]
"""For a split and a seed, the function that draws the task at a position."""

SPLITS = ("train", "test")
ALL_LEVELS = (1, 2, 3, 4, 5)
DEFAULT_SIZE = 200


class UnsuitableDraw(Exception):
    """Raised when random choices make no good task. They are then drawn again."""


def level_list(level: Levels) -> list[int] | None:
    """One level or several, checked and in order. None stands for all."""
    if level is None:
        return None
    levels = level if isinstance(level, Sequence) else [level]
    if not levels or any(type(each) is not int or each not in ALL_LEVELS for each in levels):
        raise CallgymError(f"`level=` takes one or more of the numbers 1 to 5, not {repr(level)[:80]}.")
    return sorted(set(levels))


def level_at(position: int) -> int:
    """The level of the task at a position of a composed suite. The levels take turns, so any prefix mixes them."""
    return ALL_LEVELS[position % len(ALL_LEVELS)]


def drawn_tasks(
    name: str, drawer: _Drawer, split: str | None, size: int | None, seed: int, level: Levels
) -> tuple[Sequence[Task], Callable[[str], Task | None]]:
    """A suite's tasks, and the function that finds any task by id."""
    split = split or "train"
    if split not in SPLITS:
        raise CallgymError(f"Suite {name} has no split {split!r}.{suggestion(split, SPLITS)}")
    offsets = [ALL_LEVELS.index(each) for each in level_list(level) or ALL_LEVELS]

    @lru_cache(maxsize=WORLDS_KEPT)
    def tasks_of(split: str, seed: int) -> Callable[[int], Task]:
        draw = drawer(split, seed)
        return lru_cache(maxsize=TASKS_KEPT)(lambda at: replace(draw(at), id=f"{split}-{seed}-{at}"))

    def find_task(id: str) -> Task | None:
        parts = re.fullmatch(r"(train|test)-(0|-?[1-9][0-9]{0,19})-(0|[1-9][0-9]{0,11})", str(id))
        return tasks_of(parts[1], int(parts[2]))(int(parts[3])) if parts else None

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

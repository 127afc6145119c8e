"""Generated suites: each task is drawn at random from one seeded world, by the suite's task families in turn."""

import random
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeAlias, TypeVar, cast, overload

from callgym.errors import CallgymError, suggestion
from callgym.sim.api.service import Service
from callgym.sim.checks import Outcome
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.talk.report import Reasons
from callgym.sim.task import Task

Item = TypeVar("Item")

Levels: TypeAlias = int | Sequence[int] | None

SPLITS = ("train", "test")
ALL_LEVELS = (1, 2, 3, 4, 5)
DEFAULT_SIZE = 200
_MAX_DRAWS = 2000


class UnsuitableDraw(Exception):
    """Raised when random choices make no good task. They are then drawn again."""


@dataclass(frozen=True)
class TaskSampler:
    """The world and the seeded random choices from which a family makes one task. The world must not be changed."""

    world: World
    random: random.Random
    split: str
    variant: float = 1.0
    """A number from 0 to 1, fixed by the task's id. It picks a variant of the family without using up a draw."""

    def subject(self, items: Sequence[Item], key: str | None = "id") -> Item:
        """Draw the record that a task is about, from this split. A fifth of the values of `key` belong to `test`.

        With `key=None` the items are those values themselves, such as names.
        """
        for _ in range(40 if items else 0):
            item: Any = self.random.choice(items)
            if (zlib.crc32(str(item if key is None else item[key]).encode()) % 5 == 0) == (self.split == "test"):
                return cast(Item, item)
        raise UnsuitableDraw

    def one(self, items: Iterable[Item]) -> Item:
        """Draw one of the items. If there are none, the task is drawn again."""
        if not (choices := list(items)):
            raise UnsuitableDraw
        return self.random.choice(choices)

    def wording(self, *variants: str) -> str:
        return self.random.choice(variants)

    def require(self, condition: object) -> None:
        """Draw the task again unless the condition holds."""
        if not condition:
            raise UnsuitableDraw


Family = Callable[[TaskSampler], Task]
"""A function that makes one kind of task. The generator sets the task's id, and its `family` to this name."""


@dataclass(frozen=True)
class SuiteGenerator:
    """The definition of a generated suite. `load` makes the suite for a split, a size and a seed."""

    name: str
    services: Sequence[Service]
    build_world: Callable[[], World]
    """Returns the seeded world. It is called on every `load`, so it should be cached."""
    families: Sequence[Family]
    policy: str
    version: int = 2
    max_turns: int = 30
    reasons: Reasons = ()
    reports: bool = True
    """Whether each task ends with `final_report`."""

    def load(self, *, split: str | None = None, size: int | None = None, seed: int = 0) -> Suite:
        world = self.build_world()
        tasks, find_task = drawn_tasks(self.name, partial(self._draw, world), split, size, seed, None)
        return Suite(
            self.name,
            self.services,
            tasks,
            records=world,
            policy=self.policy,
            reasons=self.reasons,
            max_turns=self.max_turns,
            version=self.version,
            find_task=find_task,
        )

    def _draw(self, world: World, split: str, seed: int, position: int) -> Task:
        family = self.families[position % len(self.families)]
        key = f"{self.name}/{split}-{seed}-{position}"
        draw = TaskSampler(world, random.Random(key), split, zlib.crc32(key.encode()) / 2**32)
        for _ in range(_MAX_DRAWS):
            try:
                task = family(draw)
            except UnsuitableDraw:
                continue
            goal = [*task.checks, Outcome("done")] if self.reports and not task.has_report else task.goal
            return replace(task, family=family.__name__, goal=goal)
        raise CallgymError(f"Suite {self.name} has no records that suit a {family.__name__} task in the {split} split.")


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

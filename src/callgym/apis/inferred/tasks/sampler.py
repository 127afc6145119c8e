"""The seeded random choices from which a spec's tasks are drawn."""

import random
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from callgym.sim.state.world import World
from callgym.sim.task import Task
from callgym.tasks.generated import UnsuitableDraw

Item = TypeVar("Item")


@dataclass(frozen=True)
class TaskSampler:
    """The world and the seeded random choices from which a family makes one task. The world must not be changed."""

    world: World
    random: random.Random
    split: str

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

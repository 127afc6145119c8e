"""The builder with which every generated suite makes a task: add the reference's steps, then call `task`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from callgym.sim.api.service import Operation, Service
from callgym.sim.checks import Check, LikeReference
from callgym.sim.task import Do, Propose, Say, Step, Task, fill
from callgym.tasks.composer.draft import ResultPath
from callgym.tasks.composer.suite import read_distractors
from callgym.tasks.generated import TaskSampler
from callgym.values.walk import Place, nodes

__all__ = ["ResultPath", "TaskBuilder", "read_distractors"]


class TaskBuilder:
    """Builds one task. Each API has a subclass that sets the attributes below and adds its own lookups."""

    services: tuple[Service, ...]
    always_offered: Sequence[str] = ()
    """Tools that every task offers, so that an agent can look things up in its own way."""
    distractors: int | range | None = range(3, 7)
    """How many unneeded tools a task also offers: a number, a range to draw it from, or None for all tools."""
    distractor_pool: Sequence[str] = ()
    """The tools that distractors are drawn from, by default all. With a list, a new operation changes no task."""
    call_limits: range | None = range(3, 9)
    """How many calls a reference may have. A task outside this range is drawn again."""
    capitalizes = False
    """Whether to capitalize the instruction's first letter, for wordings that begin with a phrase such as "the ..."."""

    def __init__(self, draw: TaskSampler) -> None:
        self.draw, self.world = draw, draw.world
        self.operations, self.listed_tools = _tools_of(self.services)
        self.steps: list[Step] = []
        self.call_count = 0
        self.results: dict[str, Any] = {}
        """The results of the calls that have been run, by name."""
        self._id_places: dict[str, Place] = {}
        self._unsearched: Iterator[tuple[Place, Any]] = iter(())

    def do(self, tool: str, name: str | None = None, /, **arguments: Any) -> ResultPath:
        """Add a call without running it. Its result is known by `name`, or else by the call's position."""
        self.steps.append(Do(tool, arguments, name=name))
        self.call_count += 1
        return ResultPath(name or str(self.call_count - 1))

    def read(self, tool: str, name: str | None = None, /, **arguments: Any) -> Any:
        """Add a call that only reads, run it on the starting world, and return its result."""
        name = self.do(tool, name, **arguments).path
        result = self.results[name] = self.operations[tool].handler(self.world, **fill(arguments, self.results))
        self._unsearched = chain(self._unsearched, nodes(result, (name,)))
        return result

    def say(self, text: str) -> None:
        self.steps.append(Say(text))

    def has_seen(self, id: str) -> bool:
        """Whether a `read` has returned an object with this id."""
        # Results are large and most of their ids are never needed, so the search stops early and resumes later.
        while id not in self._id_places and (node := next(self._unsearched, None)):
            place, value = node
            if place[-1] == "id":
                self._id_places.setdefault(value, place[:-1])
        return id in self._id_places

    def seen(self, id: str, field: str = "id") -> str:
        """The placeholder for a field of the first object with this id that a `read` returned."""
        if not self.has_seen(id):
            raise LookupError(f"No read in the reference returns the id {id!r}.")
        return ResultPath(".".join(map(str, self._id_places[id]))).at(field)

    @property
    def used_tools(self) -> list[str]:
        return [step.tool for step in self.steps if isinstance(step, Do)]

    @property
    def is_withdrawn(self) -> bool:
        """Whether the reference ends with a proposal that the user rejects."""
        return bool(self.steps) and isinstance(self.steps[-1], Propose)

    def require_call_count(self) -> None:
        """Draw again if the reference is outside `call_limits`. A final rejected proposal counts as a call."""
        self.draw.require(self.call_limits is None or self.call_count + self.is_withdrawn in self.call_limits)

    def offered_tools(self, also: Iterable[str]) -> list[str] | None:
        """The needed tools and some distractors, sorted so that their order does not show which are which."""
        if self.distractors is None:
            return None
        count = self.distractors if isinstance(self.distractors, int) else self.draw.random.choice(self.distractors)
        needed = {*self.used_tools, *self.always_offered, *also}
        others = [name for name in self.distractor_pool or self.listed_tools if name not in needed]
        return sorted(needed.union(self.draw.random.sample(others, min(count, len(others)))))

    def task(self, instruction: str, closing: str, *checks: Check, also: Iterable[str] = (), **fields: Any) -> Task:
        """The finished task, whose goal is the reference's end state and `checks`.

        Args:
            instruction: The user's request.
            closing: The reference's last message to the user.
            checks: Further conditions, and fields that may differ from the reference's.
            also: More tools to offer: those of another correct solution, or of a task that this one must resemble.
            fields: Other fields of `Task`, such as `user` or `records`.
        """
        self.require_call_count()
        return Task(
            "",
            instruction[0].upper() + instruction[1:] if self.capitalizes else instruction,
            reference=[*self.steps, Say(closing)],
            goal=[LikeReference(), *checks],
            tools=self.offered_tools(also),
            **fields,
        )


@lru_cache(maxsize=32)
def _tools_of(services: tuple[Service, ...]) -> tuple[Mapping[str, Operation], Sequence[str]]:
    """The operations by name, and the sorted names of those that can be offered as tools."""
    operations = {name: operation for service in services for name, operation in service.operations.items()}
    return operations, sorted(name for name, operation in operations.items() if operation.listed)

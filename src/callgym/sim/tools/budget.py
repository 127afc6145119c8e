"""A budget for tools, and which tools a task has under it."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from callgym.errors import CallgymError
from callgym.rollout import Rollout
from callgym.sim.api.service import Operation
from callgym.sim.api.support_tools import HAND_OVER
from callgym.sim.checks import Called, NotCalled
from callgym.sim.task import Do, Propose, Task
from callgym.sim.tools.index import ToolIndex, name_words, summary
from callgym.sim.tools.tokens import tokens_of
from callgym.sim.user import ScriptedUser
from callgym.values.walk import leaves


class ToolBudget(NamedTuple):
    """The most that a task may offer, counting the tools that reach the user. `Suite.with_tools` describes it."""

    max_tools: int | None = None
    max_tool_tokens: int | None = None
    tool_search: bool = False

    def checked(self) -> "ToolBudget":
        for name, limit in zip(self._fields, self[:2], strict=False):
            if limit is not None and (type(limit) is not int or limit < 1):
                raise CallgymError(f"`{name}=` takes a whole number of at least 1, not {repr(limit)[:80]}.")
        if type(self.tool_search) is not bool:
            raise CallgymError(f"`tool_search=` is true or false, not {repr(self.tool_search)[:80]}.")
        return self

    @classmethod
    def of(cls, rollout: Rollout) -> "ToolBudget":
        """The budget that a rollout was played with."""
        stated = rollout.tool_budget or {}
        return cls(**{name: stated[name] for name in cls._fields if name in stated}).checked()

    @property
    def options(self) -> dict[str, Any]:
        """The settings that are stated, as keywords of `callgym.load`."""
        return {name: value for name, value in self._asdict().items() if value}

    def exceeded(self, tools: Collection[Operation]) -> dict[str, int]:
        """For each limit that some tools are over, the least that would hold them."""
        tokens = sum(map(tokens_of, tools)) if self.max_tool_tokens else 0
        sizes = zip(self._fields, (len(tools), tokens), self[:2], strict=False)
        return {name: size for name, size, limit in sizes if limit and size > limit}


NO_BUDGET = ToolBudget()


class OverBudgetError(CallgymError):
    """A task needs more tools than the budget allows. `least` has the smallest limits that would do."""

    def __init__(self, message: str, least: dict[str, int] | None = None) -> None:
        super().__init__(message)
        self.least = least or {}


def as_keywords(limits: dict[str, int]) -> str:
    return " and ".join(f"`{name}={value}`" for name, value in limits.items())


def needed_tools(task: Task, index: ToolIndex) -> tuple[set[str], str]:
    """The tools that a budget must keep. If the task does not tell exactly which they are, also a sentence on why."""
    tools = index.operations
    steps = [step for step in task.reference if isinstance(step, Do | Propose)]
    needed, why = {HAND_OVER, *(task.needed_tools or ()), *(step.tool for step in steps)}, ""
    for check in task.checks:
        if isinstance(check, Called | NotCalled):
            needed.update([check.tool] if isinstance(check.tool, str) else check.tool)
    needed.update(each.tool for each in (task.user.consents if isinstance(task.user, ScriptedUser) else ()))
    if task.needed_tools is None and not steps:
        needed, why = set(tools), " It keeps every tool, since it has no reference that shows which it needs."
    elif task.needed_tools is None and (task.user == "model" or _skips_a_look_up(task, steps, tools)):
        needed.update(name for name, each in tools.items() if not each.writes)
        why = " It keeps every tool that reads, since its reference may not show how its values are looked up."
    return needed.intersection(tools), why


def _skips_a_look_up(task: Task, steps: Iterable[Do | Propose], tools: dict[str, Operation]) -> bool:
    """Whether the reference, before any read, uses a word such as an id that neither the user nor the tool gives."""
    facts = task.user.facts if isinstance(task.user, ScriptedUser) else ""
    told = " ".join([task.instruction, task.policy or "", facts]).casefold()
    for step in steps:
        if (operation := tools.get(step.tool)) is None:
            continue
        known = f"{told} {operation.tool!r}".casefold()
        given = (str(value).casefold() for _, value in leaves(dict(step.arguments)) if type(value) in (str, int))
        if any(value not in known and " " not in value and "${" not in value for value in given):
            return True
        if not operation.writes:
            break
    return False


def filled(budget: ToolBudget, index: ToolIndex, needed: set[str], talk: Collection[Operation]) -> dict[str, Operation]:
    """The needed tools and as many others as fit, in the suite's order, which does not show which are which."""
    tools, chosen = index.operations, set(needed)
    places = (budget.max_tools or len(tools) + len(talk)) - len(talk) - len(needed)
    most = budget.max_tool_tokens
    room = most - sum(map(tokens_of, [*talk, *(tools[name] for name in needed)])) if most else 0
    for name in _look_alikes(index, needed):
        if not places:
            break
        if name not in chosen and (cost := tokens_of(tools[name]) if most else 0) <= room:
            chosen.add(name)
            places, room = places - 1, room - cost
    return {name: operation for name, operation in tools.items() if name in chosen}


def _look_alikes(index: ToolIndex, needed: set[str]) -> Iterator[str]:
    """Every tool: first the one most like each needed tool, then the next most like each, and so on."""
    own = (operation for name, operation in index.operations.items() if name in needed)
    rankings = [index.ranked(f"{name_words(each)} {summary(each)}") for each in own]
    return filter(None, chain(chain.from_iterable(zip_longest(*rankings)), index.operations))

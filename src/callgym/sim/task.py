"""A task: what the user wants, a way to do it, and how to tell that it was done."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

from callgym.errors import CallgymError
from callgym.sim.checks import Attempt, Check, EndingCheck, LikeReference
from callgym.sim.patterns import Pattern
from callgym.sim.state.collection import Records
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import to_text
from callgym.sim.state.world import World
from callgym.sim.user import ScriptedUser


@dataclass(frozen=True)
class Do:
    """A call in a reference solution.

    `${name.path}` in an argument is a value from the result of the earlier call of that `name`, or at that position
    among the calls, counting from 0: `${customer.id}`, `${0.items.1.price}`. `$${` is a literal `${`.
    """

    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    name: str | None = None


@dataclass(frozen=True)
class Say:
    """Words for the user in a reference solution. They may use earlier results, as `Do` does.

    Where the task has a report, the first is the question to a user who has answers, those before a write that needs
    a yes go with the request for it, and the last are the report's message.
    """

    text: str


@dataclass(frozen=True)
class Propose:
    """A call for which the reference asks approval, and which the user turns down with `reply`.

    The goal requires that the user was asked about it. The no covers every call of the tool, unless the reference also
    calls that tool: then it covers this call alone, and `reply` can ask for the other one.
    """

    tool: str
    arguments: Mapping[str, Any]
    reply: str


Step: TypeAlias = Do | Say | Propose


@dataclass(frozen=True, eq=False)
class Task:
    """One thing for an agent to do. Any change that the goal does not allow fails it."""

    id: str
    instruction: str
    """The user's first message or, where `user` is `model`, the private brief of whoever plays the user."""
    _: KW_ONLY
    reference: Sequence[Step] = ()
    goal: Sequence[Check] | Check = (LikeReference(),)
    policy: str | None = None
    """The system message, in place of the suite's."""
    tools: Sequence[str] | None = None
    """The tools on offer, if not all."""
    needed_tools: Sequence[str] | None = None
    """Those that a budget must keep, beside the reference's and the checks'."""
    barred_tools: Sequence[str] | None = None
    """If given, a budget or a search offers any of the suite's tools but these, and not only those of `tools`."""
    records: Records | None = None
    """Added to the suite's world, in place of any with the same ids."""
    user: ScriptedUser | Literal["model"] | None = None
    """With none, and no check on the report, the agent's first message without a call ends the episode."""
    family: str | None = None
    metrics: Callable[[Attempt], dict[str, float]] | None = None
    """Figures to keep beside the verdict, such as a benchmark's own score."""
    level: int | None = None
    """Its difficulty, from 1 to 5."""
    parts: Sequence[str] = ()
    """What it was composed from, such as `act:cancel_order` and `feature:branch`."""
    world: World | None = None
    """The world that it is set in, in place of the suite's."""

    @property
    def checks(self) -> Sequence[Check]:
        return self.goal if isinstance(self.goal, Sequence) else [self.goal]

    @property
    def has_report(self) -> bool:
        """Whether it offers `final_report` and `request_approval`, and ends with the first."""
        return (
            isinstance(self.user, ScriptedUser)
            or any(isinstance(check, EndingCheck) for check in self.checks)
            or any(isinstance(step, Propose) for step in self.reference)
        )

    @property
    def question(self) -> int | None:
        """The position in the reference of the words that ask the scripted user for what they know."""
        if not (isinstance(self.user, ScriptedUser) and self.user.facts):
            return None
        return next((at for at, step in enumerate(self.reference[:-1]) if isinstance(step, Say)), None)


class UnresolvedError(CallgymError):
    """A `${...}` that names no earlier result, or nothing in it."""


PLACEHOLDER = re.compile(r"\$(\$?)\{([^{}]*)\}")


def fill(value: Any, results: Mapping[str, Any]) -> Any:
    """A value with each `${...}` replaced. One that is a whole string keeps the type of what it names."""
    if isinstance(value, str):
        if "${" not in value:
            return value
        if (whole := PLACEHOLDER.fullmatch(value)) and not whole[1]:
            return _look_up(whole[2], results)
        return PLACEHOLDER.sub(lambda found: found[0][1:] if found[1] else to_text(_look_up(found[2], results)), value)
    if isinstance(value, Mapping):
        return {name: fill(item, results) for name, item in value.items()}
    if isinstance(value, list | tuple):
        items = [fill(item, results) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value.mapped(lambda inner: fill(inner, results)) if isinstance(value, Pattern) else value


def _look_up(expression: str, results: Mapping[str, Any]) -> Any:
    name, *path = expression.strip().split(".")
    if name not in results:
        raise UnresolvedError(f"${{{expression}}} names no earlier call that succeeded.")
    value = value_at(results[name], tuple(path))
    if value is ABSENT:
        raise UnresolvedError(f"${{{expression}}} is not in that call's result.")
    return value

"""Reading one entry of a task file's `tasks`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from callgym.errors import CallgymError
from callgym.sim.task import Do, Propose, Say, Step, Task
from callgym.sim.user import Consent, ScriptedUser
from callgym.tasks.task_file_goal import CheckEntry, read_goal

Records = dict[str, list[dict[str, Any]] | dict[Any, dict[str, Any]]]
Term = str | float | list[str | float]


class _Strict(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class _Step(_Strict):
    call: str | None = None
    arguments: dict[str, Any] | None = None
    name: str | None = None
    say: str | None = None
    propose: str | None = None
    reply: str | None = None


class _Consent(_Strict):
    tool: str
    terms: list[Term] = []
    """Accepted and ignored, like `when` and `patience`, so that files that have them still load."""


class _Answer(_Strict):
    say: str
    when: Term | None = None


class _User(_Strict):
    consents: list[str | _Consent] = []
    answers: list[str | _Answer] = []
    patience: Annotated[int, Meta(ge=0)] = 2


class Defaults(_Strict, kw_only=True):
    """The keys of an entry that the top of the file may set for all entries."""

    tools: list[str] | None = None
    user: _User | Literal["model"] | None = None
    family: str | None = None
    split: str | None = None
    level: Annotated[int, Meta(ge=1, le=5)] | None = None


class _Counts(_Strict):
    train: Annotated[int, Meta(ge=0)] = 0
    test: Annotated[int, Meta(ge=0)] = 0


class Entry(Defaults, kw_only=True):
    """A task as it is written or, with `parameters`, a family of tasks."""

    id: str | int
    instruction: str | Annotated[list[str], Meta(min_length=1)]
    reference: list[_Step] = []
    goal: list[CheckEntry] | None = None
    policy: str | None = None
    needed_tools: list[str] | None = None
    records: Records | None = None
    parameters: Annotated[dict[str, Any], Meta(min_length=1, max_length=50)] | None = None
    count: Annotated[int, Meta(ge=1)] | _Counts | None = None


def read_task(given: Entry, folder: Path) -> Task:
    """The task that an entry with no parameters describes. Its `holds` checks import from `folder`."""
    if not isinstance(given.instruction, str) or given.count is not None:
        raise CallgymError("Only an entry with `parameters` takes a `count`, or a list of instructions.")
    if not given.goal and not given.reference:
        raise CallgymError("It needs a goal, or a reference for the goal to follow.")
    return Task(
        str(given.id),
        given.instruction,
        reference=[_step(step) for step in given.reference],
        goal=read_goal(given.goal or [], folder),
        policy=given.policy,
        tools=given.tools,
        needed_tools=given.needed_tools,
        records=given.records,
        user=_user(given.user) if isinstance(given.user, _User) else given.user,
        family=given.family,
        level=given.level,
    )


def _user(given: _User) -> ScriptedUser:
    return ScriptedUser(
        [Consent(each if isinstance(each, str) else each.tool) for each in given.consents],
        answers=[each if isinstance(each, str) else each.say for each in given.answers],
    )


def _step(given: _Step) -> Step:
    match given:
        case _Step(propose=str(tool), reply=str(reply), call=None, name=None, say=None) if tool and reply:
            return Propose(tool, given.arguments or {}, reply)
        case _Step(call=str(tool), say=None, propose=None, reply=None):
            return Do(tool, given.arguments or {}, name=given.name)
        case _Step(say=str(text)) if given == _Step(say=text):
            return Say(text)
    raise CallgymError(
        "Each step of a reference is either `call`, with its `arguments`; or `say`; or `propose`, with its "
        "`arguments` and the user's `reply`."
    )

"""Reading a task file: a suite written in YAML. docs/tasks.md describes the format."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from callgym.errors import CallgymError, suggestion
from callgym.files.documents import read_document, shaped
from callgym.sim.api.service import Service
from callgym.sim.checks import LikeReference
from callgym.sim.domain import unix_seconds
from callgym.sim.state.world import DEFAULT_NOW, World
from callgym.sim.suite import Suite
from callgym.sim.talk.report import Reasons, named_reasons
from callgym.sim.task import Do, Propose, Say, Step, Task
from callgym.sim.user import Consent, ScriptedUser
from callgym.tasks.composer.suite import without_report
from callgym.tasks.task_file_goal import CheckEntry, read_goal

Records = dict[str, list[dict[str, Any]] | dict[Any, dict[str, Any]]]
Term = str | float | list[str | float]


class _Strict(Struct, forbid_unknown_fields=True):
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


class _Task(_Strict):
    id: str | int
    instruction: str
    reference: list[_Step] = []
    goal: list[CheckEntry] | None = None
    policy: str | None = None
    tools: list[str] | None = None
    records: Records | None = None
    user: _User | Literal["model"] | None = None
    family: str | None = None
    split: str | None = None
    level: Annotated[int, Meta(ge=1, le=5)] | None = None


class _File(_Strict):
    tasks: Annotated[list[_Task], Meta(min_length=1)]
    format: int = 1
    name: str | None = None
    services: list[str] | str = []
    world: str | None = None
    policy: str | None = None
    reasons: list[str] | dict[str, str] | None = None
    records: Records | None = None
    now: str | int | None = None
    max_turns: Annotated[int, Meta(ge=1)] = 40
    version: int = 1


def read_suite(
    path: Path, split: str | None, *, load_suite: Callable[[str], Suite], load_service: Callable[..., Service]
) -> Suite:
    """The suite in a task file. The two loaders resolve the names under its `world` and `services`.

    Every reference is run at once, so that a mistake shows here and not in the middle of a run.
    """
    document = read_document(path)
    if isinstance(document, dict) and isinstance(document.get("format"), int) and document["format"] > 1:
        raise CallgymError(f"{path}: it has format {document['format']}, which needs a newer callgym.")
    given = shaped(document, _File, path)
    try:
        suite = _suite(given, path, split, load_suite, load_service)
        for task in suite.tasks:
            _require_working_reference(suite, task)
    except CallgymError as error:
        raise CallgymError(f"{path}: {error}") from None
    return suite


def _require_working_reference(suite: Suite, task: Task) -> None:
    """Refuse a reference whose write fails: its goal would be "change nothing". A read is allowed to fail."""
    solution = suite.solution(task.id)
    follows_reference = any(isinstance(check, LikeReference) for check in task.checks)
    for call, result in zip(solution.calls, solution.results, strict=True):
        if result.failure == "schema" or (not result.ok and call.writes and follows_reference):
            raise CallgymError(f"Task {task.id}: Its reference's call of {call.tool} fails. {result.text[:300]}")


def _suite(
    given: _File,
    path: Path,
    split: str | None,
    load_suite: Callable[[str], Suite],
    load_service: Callable[..., Service],
) -> Suite:
    splits = {task.split for task in given.tasks if task.split}
    if split is not None and split not in splits:
        raise CallgymError(f"No task has the split {split!r}.{suggestion(split, splits)}")
    names = [given.services] if isinstance(given.services, str) else given.services
    if bool(names) == bool(given.world):
        raise CallgymError("Give either `services`, or `world` with the name of a built-in suite to start from.")
    now = DEFAULT_NOW if given.now is None else unix_seconds(given.now)
    records: Any = given.records or {}
    policy, data_hash = given.policy, None
    reasons: Reasons | None = given.reasons
    tasks = [_task(task, path.parent) for task in given.tasks]
    named = named_reasons(check for task in tasks for check in task.checks)
    if given.world:
        base = load_suite(given.world)
        services, policy = list(base.services.values()), policy or base.policy
        if policy and not given.policy:
            plain = without_report(policy)
            tasks = [task if task.has_report or task.policy else replace(task, policy=plain) for task in tasks]
        reasons = reasons or (base.reasons if named and not given.policy else None)
        # The file's tasks change with that world, though the file and its version stay as they are.
        data_hash = "/".join(filter(None, (f"{base.name}-{base.version}", base.data_hash)))
        records = base.world.starting_with(records)
        records.now = base.world.now if given.now is None else now
    else:
        services = [load_service(name, beside=path.parent) for name in names]
        if initial := {name: held for each in services for name, held in each.initial_records.items()}:
            collections = [collection for each in services for collection in each.collections.values()]
            records = World(collections, initial, now=now).starting_with(records).records()
    return Suite(
        given.name or path.stem,
        services,
        [task for task, written in zip(tasks, given.tasks, strict=True) if split in (None, written.split)],
        records=records,
        policy=policy,
        reasons=reasons or named,
        now=now,
        max_turns=given.max_turns,
        version=given.version,
        data_hash=data_hash,
    )


def _task(given: _Task, folder: Path) -> Task:
    try:
        if not given.goal and not given.reference:
            raise CallgymError("It needs a goal, or a reference for the goal to follow.")
        reference = [_step(step) for step in given.reference]
        goal = read_goal(given.goal or [], folder)
    except CallgymError as error:
        raise CallgymError(f"Task {given.id}: {error}") from None
    return Task(
        str(given.id),
        given.instruction,
        reference=reference,
        goal=goal,
        policy=given.policy,
        tools=given.tools,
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

"""Reading a task file: a suite written in YAML. docs/tasks.md describes the format."""

import hashlib
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from callgym.errors import CallgymError, suggestion
from callgym.files.documents import read_document, shaped
from callgym.sim.api.service import Service
from callgym.sim.checks import LikeReference
from callgym.sim.domain import unix_seconds
from callgym.sim.state.collection import Records as WorldRecords
from callgym.sim.state.world import DEFAULT_NOW
from callgym.sim.suite import Suite
from callgym.sim.talk.report import Reasons, named_reasons
from callgym.sim.task import Task
from callgym.tasks.composer.suite import without_report
from callgym.tasks.families import Family, with_families
from callgym.tasks.task_file_entry import Defaults, Entry, Records, read_task
from callgym.tasks.task_file_world import as_stored, load_services, starting_records


class _File(Defaults, kw_only=True):
    tasks: Annotated[list[Entry], Meta(min_length=1)]
    format: int = 1
    name: str | None = None
    services: list[str] | str | None = None
    world: str | None = None
    policy: str | None = None
    reasons: list[str] | dict[str, str] | None = None
    records: Records | None = None
    now: str | int | None = None
    max_turns: Annotated[int, Meta(ge=1)] = 40
    version: int = 1


def read_suite(
    path: Path,
    split: str | None,
    size: int | None,
    seed: int,
    *,
    load_suite: Callable[[str], Suite],
    load_service: Callable[..., Service],
) -> Suite:
    """The suite in a task file. The two loaders resolve the names under its `world` and `services`.

    Every reference is run at once, so that a mistake shows here and not in the middle of a run. `size` and `seed` are
    for its families.
    """
    document = read_document(path)
    if isinstance(document, dict) and isinstance(document.get("format"), int) and document["format"] > 1:
        raise CallgymError(f"{path}: it has format {document['format']}, which needs a newer callgym.")
    given = shaped(document, _File, path)
    for entry in given.tasks:
        for key in Defaults.__struct_fields__:
            if getattr(entry, key) is None:
                setattr(entry, key, getattr(given, key))
    names = [given.services] if isinstance(given.services, str) else given.services or []
    with _place(path):
        if bool(names) == bool(given.world):
            raise CallgymError("Give either `services`, or `world` with the name of a built-in suite to start from.")
        records = given.records or {}

        @cache
        def base(as_written: bool) -> tuple[Suite | list[Service], WorldRecords]:
            if given.world:
                return load_suite(given.world), records
            services, left = load_services(names, {} if as_written else records, path.parent, load_service)
            return services, records if as_written else left

        @cache
        def make(split: str | None, as_written: bool) -> Suite:
            return _suite(given, path, split, size, seed, *base(as_written), as_written=as_written)

        has_records = bool(records) or any(entry.records for entry in given.tasks)
        # All splits decide together, so that a task has one world however the file is loaded.
        cause = has_records and not any(each.parameters for each in given.tasks) and _misfit(partial(make, None))
        suite = make(split, bool(cause))
    if cause:
        warnings.warn(
            f"{path}: {cause} So the file's records are used as they are written, beside those that were invented for "
            "the spec, which may change. Correct them, and write all that the tasks need under `records`.",
            stacklevel=2,
        )
    return suite


@contextmanager
def _place(place: object) -> Iterator[None]:
    try:
        yield
    except CallgymError as error:
        raise CallgymError(f"{place}: {error}") from None


def _misfit(make: Callable[[bool], Suite]) -> str | None:
    """Why a file works only with its records as they are written, added to a spec's invented ones, if that is so."""
    try:
        suite, cause = make(False), "A reference relies on an invented record."
        if not any(each.stored_form for each in suite.services.values()) or not (failed := _failed_calls(suite)):
            return None
    except CallgymError as error:
        failed, cause = None, str(error)
    with suppress(CallgymError):
        left = _failed_calls(make(True))
        return cause if failed is None or left < failed else None
    return None


def _failed_calls(suite: Suite) -> set[tuple[str, int]]:
    return {(task.id, at) for task in suite.tasks for at, call in enumerate(suite.solution(task).calls) if not call.ok}


def _suite(
    given: _File,
    path: Path,
    split: str | None,
    size: int | None,
    seed: int,
    base: Suite | list[Service],
    added: WorldRecords,
    *,
    as_written: bool,
) -> Suite:
    """The file's suite, on the suite or the services that it names, with some records added to theirs."""
    written, families = [], []
    for entry in given.tasks:
        with _place(f"Task {entry.id}"):
            if entry.parameters:
                families.append(Family(entry, path.parent))
            else:
                written.append((entry.split, read_task(entry, path.parent)))
    if families:
        # So that a run with no `split=` trains on no task that is held out.
        written = [(label or "train", task) for label, task in written]
    splits = {label for label, _ in written if label} | {label for family in families for label in family.counts}
    split = split or ("train" if families and "train" in splits else "test" if families else None)
    if split is not None and split not in splits:
        raise CallgymError(f"No task has the split {split!r}.{suggestion(split, splits)}")

    now = DEFAULT_NOW if given.now is None else unix_seconds(given.now)
    policy, plain_policy, data_hash = given.policy, None, None
    reasons: Reasons | None = given.reasons
    outlines = [*(task for _, task in written), *(family.outline for family in families)]
    named = named_reasons(check for task in outlines for check in task.checks)
    services = list(base.services.values()) if isinstance(base, Suite) else base
    store = partial(as_stored, [] if as_written else services)
    records: Any
    if isinstance(base, Suite):
        policy = policy or base.policy
        plain_policy = without_report(policy) if policy and not given.policy else None
        reasons = reasons or (base.reasons if named and not given.policy else None)
        # The file's tasks change with that world, though the file and its version stay as they are.
        data_hash = "/".join(filter(None, (f"{base.name}-{base.version}", base.data_hash)))
        records = base.world.starting_with(store(base.world, added))
        records.now = base.world.now if given.now is None else now
    else:
        records = starting_records(services, added, now, store)
    if families:
        if not reasons and any("${" in name for name in named):
            raise CallgymError("A family draws a `reason`, so the file needs its list of `reasons`.")
        # What an id stands for follows from the entry and the records, whatever the count.
        drawn_from = [added if isinstance(base, Suite) else records, [family.template for family in families]]
        digest = hashlib.blake2b(msgspec.json.encode(drawn_from), digest_size=8).hexdigest()
        data_hash = "/".join(filter(None, (data_hash, digest)))
    make = partial(
        Suite,
        given.name or path.stem,
        services,
        records=records,
        policy=policy,
        reasons=reasons or named,
        now=now,
        max_turns=given.max_turns,
        version=given.version,
        data_hash=data_hash,
    )
    empty = make()

    def settled(task: Task) -> Task:
        """A task with the policy and the records that it has in this world."""
        own_policy = task.policy or (None if task.has_report else plain_policy)
        return replace(task, policy=own_policy, records=task.records and store(empty.world, task.records))

    for at, (label, task) in enumerate(written):
        with _place(f"Task {task.id}"):
            written[at] = label, settled(task)
    tasks = [task for label, task in written if split in (None, label)]
    if families:
        suite = with_families(make, [task for _, task in written], tasks, families, settled, split, size, seed)
    else:
        suite = make(tasks)
    for task in tasks:
        _require_working_reference(suite, task)
    return suite


def _require_working_reference(suite: Suite, task: Task) -> None:
    """Refuse a reference whose write fails: its goal would be "change nothing". A read is allowed to fail."""
    solution = suite.solution(task.id)
    follows_reference = any(isinstance(check, LikeReference) for check in task.checks)
    for call, result in zip(solution.calls, solution.results, strict=True):
        if result.failure == "schema" or (not result.ok and call.writes and follows_reference):
            raise CallgymError(f"Task {task.id}: Its reference's call of {call.tool} fails. {result.text[:300]}")

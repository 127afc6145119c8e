"""Calls that work on a suite's services, found with no knowledge of them.

They come from the references of other tasks, and from schemas filled with values that the world holds.
"""

import contextlib
import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from inflection import underscore

from callgym.errors import CallgymError
from callgym.rollout import Change
from callgym.runner.mutations import neighbours
from callgym.runner.reference import CallStep, ReferenceRun
from callgym.sim.api.service import Operation
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.values.schemas import branches, schemas_at
from callgym.values.walk import Place, leaves

ValuesByName = dict[str, list[Any]]
"""Values by the name of the argument or field that held them."""

_TASKS_READ = 40
_RECORDS_READ = 30
_MAX_KEPT = 40
_GUESSES_PER_TASK = 30
_GUESSES_PER_SUITE = 300
_MAX_DEPTH = 5
_FORMATS = {"date": "2026-02-03", "date-time": "2026-02-03T10:00:00Z", "email": "stray@example.com"}


class CallPool:
    """The calls that have worked on a suite's services, and the values seen in them and in its worlds."""

    def __init__(self, suite: Suite, seed: int) -> None:
        self.working: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
        """The arguments of calls that succeeded, by tool."""
        self._guesses: Counter[str] = Counter()
        self._arguments: ValuesByName = defaultdict(list)
        self._fields: ValuesByName = defaultdict(list)
        self._ids: dict[str, list[str]] = {}
        self._world: World | None = None
        self.tried_unknown: set[tuple[str, str]] = set()
        """The tools and arguments that have been given a value which names nothing."""
        self.stray_writes: Counter[str] = Counter()
        """How many stray writes were found for each tool that was tried."""
        for position in range(min(len(suite.tasks), _TASKS_READ)):
            # A task that cannot be solved is reported when its turn comes.
            with contextlib.suppress(Exception):
                for call in suite.solution(suite.tasks[position], seed=seed).calls:
                    if call.ok:
                        self.add_call(CallStep(call.tool, call.arguments))
                        _gather(self._arguments, call.arguments)

    def add_call(self, step: CallStep) -> None:
        working = self.working[step.tool]
        if len(working) < _MAX_KEPT and step.arguments not in working:
            working.append(step.arguments)

    def add_records(self, changes: Iterable[Change]) -> None:
        """Add the ids and fields of newly created records, so that later calls can refer to them."""
        for change in changes:
            if change.kind == "added" and change.id not in (ids := self._ids.setdefault(change.collection, [])):
                ids.append(change.id)
                _gather(self._fields, change.after)

    def for_task(self, reference: ReferenceRun) -> "CallSampler":
        """Add the records of a task's world, and return the task's sampler."""
        world = reference.start
        if reference.task.world is not self._world:
            # Another world's ids name nothing here, so a wrong call made with one would only be refused.
            self._world = reference.task.world
            self._ids.clear()
            self._fields.clear()
        for collection in world.collections:
            if not collection.bookkeeping and not self._ids.get(collection.name):
                records = list(itertools.islice(world[collection], _RECORDS_READ))
                self._ids[collection.name] = [collection.id_of(record) for record in records]
                for record in records:
                    _gather(self._fields, record)
        return CallSampler(self, reference)

    def may_guess(self, tool: str) -> bool:
        """Count one guess at a tool, and say whether it is within the limit. No guess works for some tools."""
        self._guesses[tool] += 1
        return self._guesses[tool] <= _GUESSES_PER_SUITE

    def candidates(self, name: str, tool: str) -> list[list[Any]]:
        """Groups of values for an argument: from other calls, the ids that its name suggests, and records' fields."""
        stem = tool.rpartition("_")[2] if name == "id" else underscore(name).removesuffix("s").removesuffix("_id")
        stem = stem.rpartition("_")[2].rstrip("sy")
        named = (ids for collection, ids in self._ids.items() if stem and stem in collection.partition(".")[2])
        fields = (self._fields.get(each) for each in dict.fromkeys([name, name.removesuffix("s")]))
        return [group for group in (self._arguments.get(name), *named, *fields) if group]

    def sibling_ids(self, value: str, world: World) -> list[str]:
        """The known ids of the collection in which `value` is an id."""
        for collection, ids in self._ids.items():
            with contextlib.suppress(CallgymError):
                if value in world[collection]:
                    return ids
        return []


class CallSampler:
    """Draws calls and wrong values for one task, the same ones every time."""

    def __init__(self, pool: CallPool, reference: ReferenceRun) -> None:
        self.pool, self._reference = pool, reference
        self._rng = random.Random(f"{reference.task.id}/{reference.seed}")
        self._own: ValuesByName = defaultdict(list)
        for step in reference.call_steps.values():
            _gather(self._own, step.arguments)

    def calls(self, operation: Operation, wanted: int) -> Iterator[CallStep]:
        """Calls that may work: one about the task's own records, some that have worked before, and then guesses."""
        known = self.pool.working[operation.name]
        yield self._guess(operation, own=1.0)
        for arguments in self._rng.sample(known, min(len(known), wanted + 3)):
            yield CallStep(operation.name, arguments)
        for _ in range(_GUESSES_PER_TASK):
            if not self.pool.may_guess(operation.name):
                return
            yield self._guess(operation, own=0.4)

    def wrong_values(self, operation: Operation, path: Place, value: Any) -> list[Any]:
        """Wrong values for one place in a call. The likeliest to be accepted come first."""
        schemas = schemas_at(operation.signature.parameters, path)
        groups = [[choice for schema in schemas for choice in schema.get("enum", ()) if choice is not None]]
        if not groups[0] and isinstance(value, str):
            name = _name(path)
            groups = [self._own[name], self.pool.sibling_ids(value, self._reference.start)]
            groups += self.pool.candidates(name, operation.name)[:1]
        found: list[Any] = []
        for group in groups:
            others = (each for each in self._rng.sample(group, min(len(group), 2)) if each != value)
            found += itertools.islice((each for each in others if type(each) is type(value) and each not in found), 1)
        return found + neighbours(value, self._rng)

    def _guess(self, operation: Operation, own: float) -> CallStep:
        guessed = self._value("", operation.signature.parameters, operation.name, own, 0)
        # An argument with no effect on the call could only get it refused.
        arguments = {name: value for name, value in guessed.items() if operation.compare.get(name) != "ignored"}
        return CallStep(operation.name, arguments)

    def _value(self, name: str, union: Any, tool: str, own: float, depth: int) -> Any:
        rng = self._rng
        schema = next((option for option in branches(union) if option.get("type") != "null"), {})
        if listed := [each for each in schema.get("enum", [schema.get("const")]) if each is not None]:
            return rng.choice(listed)
        kind = schema.get("type", "object" if "properties" in schema or not depth else "string")
        kind = kind if isinstance(kind, str) else kind[0]
        if kind == "object":
            properties, names = schema.get("properties", {}), list(schema.get("required", ()))
            if optional := [each for each in properties if each not in names]:
                names += rng.sample(optional, min(len(optional), rng.choice((0, 1, 1, 2))))
            names = names if depth < _MAX_DEPTH else []
            return {each: self._value(each, properties.get(each), tool, own, depth + 1) for each in names}
        if kind == "array":
            return [self._value(name, schema.get("items"), tool, own, depth + 1)] if depth < _MAX_DEPTH else []
        if kind == "boolean":
            return rng.random() < 0.5
        wanted = str if kind == "string" else int | float
        groups = [self._own[name]] if self._own[name] and rng.random() < own else self.pool.candidates(name, tool)
        if groups and rng.random() < max(own, 0.85):
            value = rng.choice(rng.choice(groups))
            if isinstance(value, wanted):
                return value
            if kind == "integer" and isinstance(value, str) and value.isdecimal():
                return int(value)
        if kind != "string":
            return int(schema.get("minimum", 0)) + rng.choice((1, 2, 100))
        text = f"stray{rng.randrange(1000)}"
        return _FORMATS.get(schema.get("format", ""), f"{text}@example.com" if "email" in name else text)


def _name(path: Place) -> str:
    return next((part for part in reversed(path) if isinstance(part, str)), "")


def _gather(by_name: ValuesByName, source: Any) -> None:
    for path, value in leaves(source):
        values = by_name[_name(path)]
        if value is not None and not isinstance(value, bool) and len(values) < _MAX_KEPT and value not in values:
            values.append(value)

"""A suite from any OpenAPI spec: its service, seeded records, and generated read-then-write tasks."""

import hashlib
import random
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.tasks.families import Families
from callgym.apis.inferred.tasks.sampler import Family, TaskSampler
from callgym.apis.inferred.tasks.seeding import seeded_world, stored_form
from callgym.errors import CallgymError
from callgym.files.documents import read_document
from callgym.openapi import read_spec
from callgym.sim.state.collection import Records
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Task
from callgym.tasks.generated import UnsuitableDraw, drawn_tasks

__all__ = ["from_openapi"]

VERSION = 1

_POLICY = (
    "You operate {title} through its tools. Do what the user asks, and change nothing else. Look up whatever you need, "
    "and never guess an id. Use values exactly as they are given, and leave out optional fields that the user does not "
    "mention. When you have finished, say so briefly."
)
_TRIES, _SUCCESSES, _MOST_DRAWS = 150, 3, 2000
_MAX_TURNS = 30


def from_openapi(
    spec: str | Path | Mapping[str, Any],
    *,
    name: str | None = None,
    records: Records | str | Path | None = None,
    overrides: Mapping[str, Callable[..., Any]] | None = None,
) -> "SpecSuite":
    """A spec as a stateful service, in a suite of generated tasks. `print(suite.inferred)` tells what is simulated.

    Args:
        spec: An OpenAPI 3.0 or 3.1 file, or a mapping such as FastAPI's `app.openapi()`.
        name: Of the suite and its service. By default the file's stem, or `api`.
        records: Starting records by resource, or a JSON or YAML file of them. Other resources get invented ones.
        overrides: Your own handlers, by operationId or by route, such as `POST /orders/{id}/cancel`.
    """
    parsed = read_spec(spec)
    simulation = Simulation(parsed, name or re.sub(r"[./]", "-", parsed.name), overrides or {})
    own = read_document(records) if isinstance(records, str | Path) else records or {}
    try:
        if not isinstance(own, Mapping):
            raise CallgymError("Records are a mapping from each resource's name to a list of its records.")
        world = seeded_world(simulation, own)
    except CallgymError as error:
        raise CallgymError(f"{records}: {error}" if isinstance(records, str | Path) else str(error)) from None
    simulation.service.initial_records = held = world.records()
    simulation.service.stored_form = partial(stored_form, simulation)
    data_hash = hashlib.blake2b(msgspec.json.encode([parsed.document, held]), digest_size=8).hexdigest()
    suite = SpecSuite(simulation, _SpecGenerator(simulation, world), data_hash)
    if isinstance(spec, str | Path) and name is None and records is None and not overrides:
        suite.source = {"name": str(Path(spec).expanduser().resolve())}
    return suite


class _SpecGenerator:
    """Draws each task from one of the families that suit the spec, in turn. With few records, they differ by split."""

    def __init__(self, simulation: Simulation, world: World) -> None:
        self.name, self.world, families = simulation.service.name, world, Families(simulation).all
        self.families = cache(lambda split: [each for each in families if _suits(each, world, split)])

    def draw(self, split: str, seed: int, position: int) -> Task:
        if not (families := self.families(split)):
            raise CallgymError(f"No task can be made for the {split} split of {self.name}.")
        family = families[position % len(families)]
        draw = TaskSampler(self.world, random.Random(f"{self.name}/{split}-{seed}-{position}"), split)
        for _ in range(_MOST_DRAWS):
            with suppress(UnsuitableDraw):
                return replace(family(draw), family=family.__name__)
        raise CallgymError(f"Suite {self.name} has no records that suit a {family.__name__} task in the {split} split.")


def _suits(family: Family, world: World, split: str) -> bool:
    """Whether the family succeeds often enough that drawing a task will not run out of tries."""
    draw, successes = TaskSampler(world, random.Random(0), split), 0
    for _ in range(_TRIES):
        try:
            family(draw)
        except UnsuitableDraw:
            continue
        successes += 1
        if successes == _SUCCESSES:
            return True
    return False


class SpecSuite(Suite):
    """The suite that `from_openapi` returns. It has no tasks if the spec has nothing to read and then write."""

    def __init__(
        self,
        simulation: Simulation,
        generator: _SpecGenerator,
        data_hash: str,
        *,
        split: str | None = None,
        size: int | None = None,
        seed: int = 0,
    ) -> None:
        tasks, find_task = drawn_tasks(
            generator.name, lambda *of: partial(generator.draw, *of), split, size, seed, None
        )
        super().__init__(
            generator.name,
            simulation.service,
            tasks if generator.families(split or "train") else (),
            records=generator.world,
            policy=_POLICY.format(title=simulation.summary.title),
            max_turns=_MAX_TURNS,
            version=VERSION,
            data_hash=data_hash,
            find_task=find_task,
        )
        self._made_from = (simulation, generator, data_hash)
        self.service = simulation.service
        self.inferred = simulation.summary

    def load(self, *, split: str | None = None, size: int | None = None, seed: int = 0) -> "SpecSuite":
        """The same world with other tasks. The options are those of `callgym.load`."""
        suite = SpecSuite(*self._made_from, split=split, size=size, seed=seed)
        suite.policy, suite.limits, suite.max_turns = self.policy, self.limits, self.max_turns
        suite.source = self.source and {**self.source, "split": split, "size": size, "seed": seed}
        return suite

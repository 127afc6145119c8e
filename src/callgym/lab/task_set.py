"""The tasks on which the learner is trained and tested, and the environments that it can be trained in."""

import copy
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

from callgym.errors import CallgymError
from callgym.lab.demonstrations import Decision, demonstrate
from callgym.lab.episode_tree import Node
from callgym.sim.api.service import Operation, Service
from callgym.sim.checks import Attempt, Called, EndingCheck, Holds, Judged, Said
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Do, Propose, Task
from callgym.tasks.catalogue import BENCHMARKS, GENERATED, load

TRAIN_TASKS, VALIDATION_TASKS, HELD_OUT_TASKS = 32, 24, 32

_MAX_DRAWN = 600
_MAX_MISSES = 100
_SPARE_TURNS = 3
_FAULT_SEEDS = 4
_KEPT_GROUPS = 2000
"""How many groups of episodes are remembered, which bounds the memory of a long run."""


@dataclass(frozen=True)
class EnvConfig:
    """An environment: its fault profile, and whether it answers writes and forgets them, as a mock does."""

    faults: str | None = None
    stateless: bool = False


DEFAULT_ENV = EnvConfig()


class DemonstratedTask(NamedTuple):
    task: Task
    demonstration: list[Decision]
    turns: int


class TaskSet:
    """A suite's tasks that need a write and that the learner can solve, without the checks on what is said.

    A built-in composed suite gives level 1 unless told otherwise, and its held-out tasks come from another world of
    `train`.
    """

    def __init__(self, name: str, data: tuple[Path, ...] = (), levels: tuple[int, ...] = ()) -> None:
        self._is_composed = name in GENERATED
        self._levels = levels or ((1,) if self._is_composed else None)
        has_splits = self._is_composed or name in BENCHMARKS
        load_split = partial(load, name, data=data, size=_MAX_DRAWN, level=self._levels)
        self.suite = load_split(split="train" if has_splits else None)
        self.suite.require_forks()
        self.examined = self.reached = 0
        if has_splits:
            known = self._demonstrated(self.suite.tasks, TRAIN_TASKS + VALIDATION_TASKS)
            # The shortest tasks of a composed `test` often ask for other acts, which this learner has never tried.
            others = load_split(split="train", seed=1) if self._is_composed else load_split(split="test")
            asked = {demo.task.instruction for demo in known}
            unseen = (task for task in others.tasks if task.instruction not in asked)
            self.test = self._demonstrated(unseen, HELD_OUT_TASKS)
        else:
            wanted = TRAIN_TASKS + VALIDATION_TASKS + HELD_OUT_TASKS
            known, self.test = _split(self._demonstrated(self.suite.tasks, wanted), HELD_OUT_TASKS / wanted)
        self.train, self.validation = _split(known, VALIDATION_TASKS / (TRAIN_TASKS + VALIDATION_TASKS))
        if not (self.train and self.validation and self.test):
            raise CallgymError(
                f"Only {self.reached} of the {self.examined} tasks of {name} that were examined suit the learner, "
                "which is too few to train on some and hold others out. A task suits it if it has a reference that "
                "writes, and each argument is in the schema, the user's first message or an earlier result."
            )
        self.max_turns = max(demo.turns for demo in self.train) + _SPARE_TURNS
        self._roots: dict[tuple[Task, EnvConfig, int], Node] = {}
        self._groups = 0
        self._mock: Suite | None = None

    def _demonstrated(self, tasks: Iterable[Task], wanted: int) -> list[DemonstratedTask]:
        """The shortest `wanted` of twice as many usable tasks, since the learner gets only a few hundred episodes."""
        demos: list[DemonstratedTask] = []
        for number, task in enumerate(tasks):
            if len(demos) == 2 * wanted or (number == _MAX_MISSES and not demos):
                break
            self.examined += 1
            if any(isinstance(step, Propose) for step in task.reference):
                continue
            task = _without_speech(task)
            solution = self.suite.solution(task)
            steps = [step for step in solution.steps if isinstance(step, Do)]
            if solution.world.diff() and (decisions := demonstrate(Node(self.suite.start(task)), steps)):
                demos.append(DemonstratedTask(task, decisions, len(steps) + 1))
        self.reached += len(demos)
        return sorted(demos, key=lambda demo: len(demo.demonstration))[:wanted]

    def root(self, task: Task, env: EnvConfig, draw: int) -> Node:
        """The root of a task's episode tree. `draw` picks the seed of the faults, if there are any."""
        self._groups += 1
        if self._groups > _KEPT_GROUPS:
            self.prune()
        key = task, env, draw % _FAULT_SEEDS if env.faults else 0
        if key not in self._roots:
            suite, seed = self.suite, zlib.crc32(f"{task.id}/{key[2]}".encode())
            if env.stateless:
                suite = self._mock = self._mock or _stateless(suite)
                task = _judged_on_calls(task, self.suite, seed)
            episode = suite.start(task, seed=seed, faults=env.faults, max_turns=self.max_turns)
            self._roots[key] = Node(episode)
        return self._roots[key]

    def prune(self) -> None:
        """Forget the episodes played so far, to free their memory."""
        self._roots.clear()
        self._groups = 0

    def describe(self) -> dict[str, Any]:
        return {
            "suite": self.suite.name,
            "levels": self._levels,
            "examined": self.examined,
            "within_reach": self.reached,
            "train": len(self.train),
            "validation": len(self.validation),
            "held_out": len(self.test),
            "held_out_from": "another world of `train`" if self._is_composed else None,
            "held_out_families": dict(Counter(demo.task.family or "-" for demo in self.test).most_common()),
            "max_turns": self.max_turns,
        }


load_task_set = lru_cache(maxsize=2)(TaskSet)


def _split(demos: list[DemonstratedTask], share: float) -> tuple[list[DemonstratedTask], list[DemonstratedTask]]:
    """Split off a share by a hash of the id, since a file's last tasks are often unlike its first."""
    mixed = sorted(demos, key=lambda demo: zlib.crc32(demo.task.id.encode()))
    cut = len(mixed) - round(share * len(mixed))
    return mixed[:cut], mixed[cut:]


def _without_speech(task: Task) -> Task:
    kept = [check for check in task.checks if not isinstance(check, Said | EndingCheck | Judged)]
    kept = [check for check in kept if not (isinstance(check, Holds) and check.kind == "said")]
    return replace(task, goal=kept, user=None, metrics=None)


def _stateless(suite: Suite) -> Suite:
    services: list[Service] = [copy.copy(service) for service in suite.services.values()]
    for service in services:
        service.operations = {name: _forgetful(operation) for name, operation in service.operations.items()}
    return Suite(f"{suite.name} (stateless)", services, records=suite.world, policy=suite.policy)


def _forgetful(operation: Operation) -> Operation:
    @wraps(operation.handler)
    def handler(world: World, /, **arguments: Any) -> Any:
        return operation.handler(world.fork(), **arguments)

    return replace(operation, handler=handler) if operation.writes else operation


def _judged_on_calls(task: Task, suite: Suite, seed: int) -> Task:
    """The task for a mock, which has no state to judge: the reference's writes must succeed, and no others."""
    solution = suite.solution(task, seed=seed)
    writes = [call for call in solution.calls if call.writes and call.ok]

    def wrote_nothing_else(attempt: Attempt) -> bool:
        return len({(call.tool, call.arguments) for call in attempt.calls if call.writes and call.ok}) <= len(writes)

    made = [Called(call.tool, call.arguments) for call in writes]
    return replace(task, reference=solution.steps, goal=[*made, Holds(wrote_nothing_else, kind="not_called")])

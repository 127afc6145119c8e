"""The suite of a spec, whose tasks are composed from parts that are made for it."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, overload

from callgym.apis.inferred.seeding.own import Fields
from callgym.apis.inferred.seeding.worlds import task_world
from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.tasks.acts import Acts
from callgym.apis.inferred.tasks.finders import Finders
from callgym.apis.inferred.tasks.guide import Guide, is_open
from callgym.apis.inferred.tasks.rivals import find_rivals
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Task
from callgym.tasks.composer import Composer, Parts
from callgym.tasks.composer.draft import Setting
from callgym.tasks.composer.levels import LEVELS, Level
from callgym.tasks.composer.suite import NoTask
from callgym.tasks.generated import Levels, drawn_tasks, level_at

VERSION = 2

_POLICY = (
    "You operate {title} through its tools.\n- Never guess an id. Use values exactly as they are given, with no change "
    "of unit. Set no field that the user does not mention, and lose nothing that a record holds."
)
_ALL_TOOLS_UP_TO = 24
_PATIENCE, _DRAWS_A_STEP = 30, 15
_GROUP = "all_that_match"
_DELETES_TO_OTHERS = 0.15


@dataclass(frozen=True, eq=False, kw_only=True)
class _SpecComposer(Composer):
    """A composer for parts that nobody has tried: it asks for less where they cannot make what a level asks for."""

    listed: Sequence[str]
    # A link is often sent as a number under the bare name of its resource, as in `{"server": 4711}`.
    _least_id = 1000

    def policy_and_reasons(self) -> tuple[str, dict[str, str]]:
        return self._policy, self.index.reasons

    def drawer(self, split: str, seed: int) -> Callable[[int], Task]:
        """What draws a world's tasks. Where it can draw the first, it gives one at every position."""
        draw = self._drawer(split, seed)
        first = cache(lambda: draw(0))

        def task_at(position: int) -> Task:
            try:
                return draw(position) if position else first()
            except NoTask:
                return replace(first(), level=level_at(position))

        return task_at

    def _draw(self, setting: Setting, split: str, seed: int, position: int) -> Task:
        task = super()._draw(setting, split, seed, position)
        # An audit has more to say of `delete` than of each tool's own.
        family, *parts = (each.partition(" of ")[0] for each in (task.family or "", *task.parts))
        return replace(task, family=family, parts=tuple(sorted(set(parts))))

    def _recipe(self, level: int, attempt: int) -> Level:
        """The level's own at first. Then it allows more calls, then fewer requests, and at last hard parts."""
        recipe, steps = LEVELS[level], (attempt - _PATIENCE) // _DRAWS_A_STEP
        # Few of a spec's resources may have groups, and their tools would then make most of the writes.
        shapes = [each for each in recipe.shapes if each != _GROUP]
        recipe = recipe._replace(shapes=shapes + [_GROUP] * (_GROUP in recipe.shapes))
        if level == 2 and self.distractors is None:
            # In a small API, little but a create with a copied value takes three calls.
            recipe = recipe._replace(calls=range(LEVELS[1].calls.start, recipe.calls.stop))
        if steps < 0:
            return recipe
        requests, hardness = max(recipe.requests - steps, 1), recipe.hardness if steps < 4 else 2
        return recipe._replace(requests=requests, calls=range(recipe.calls.stop + steps + 1), hardness=hardness)

    def _offered(self, task: Task, draw: random.Random) -> Sequence[str] | None:
        barred = self._barred(task)
        if self.distractors is None:
            return [name for name in self.listed if name not in barred] if barred else None
        return [name for name in super()._offered(task, draw) or () if name not in barred]


@dataclass(eq=False)
class Definition:
    """What all the suites of one spec share."""

    simulation: Simulation
    given: dict[Resource, list[Fields]]
    """The user's own records, which every world has."""
    world: World
    """The world of a sandbox."""
    data_hash: str

    @cached_property
    def composer(self) -> _SpecComposer | None:
        """None if no request can be made of any tool."""
        simulation, guide = self.simulation, Guide(self.simulation, self.given)
        parts = _parts(guide)
        if not any(each.role == "act" for each in parts):
            return None
        rivals, operations = find_rivals(guide), guide.operations
        listed = [name for name, operation in operations.items() if operation.listed]
        working = [name for name in listed if name not in simulation.tools or not simulation.tools[name].failure]

        def has_no_rivals(task: Task) -> bool:
            writes = {name for name in task.tools or () if operations[name].writes}
            return all(writes.isdisjoint(rivals.get(name, ())) for name in writes)

        return _SpecComposer(
            simulation.service.name,
            [simulation.service],
            parts,
            lambda seed: (task_world(simulation, self.given, seed), seed.partition("-")[0]),
            _POLICY.format(title=simulation.shapes.spec.title),
            distractors=working if len(listed) > _ALL_TOOLS_UP_TO else None,
            suits=has_no_rivals,
            rivals=rivals,
            listed=listed,
        )


def _parts(guide: Guide) -> Parts:
    parts, holders, member_lists = Parts(), defaultdict[Resource, Any](list), defaultdict[Resource, Any](list)
    for resource in guide.kinds:
        for name, link in resource.links.items():
            if not link.many and name not in resource.scope_fields:
                holders[link.target].append((resource, name))
        for tool in guide.of(resource, "list_members"):
            if is_open(tool) and guide.shows(tool, tool.plan.listed.key):
                member_lists[tool.plan.listed].append(tool)
    for resource in guide.kinds:
        Finders(guide, resource).add_to(parts, holders[resource], member_lists[resource])
    resources: dict[object, Resource] = {kind: resource for resource, kind in guide.kinds.items()}
    for finder in (each for each in parts if each.role == "finder"):
        guide.plainest.setdefault(resources[finder.about], [finder])
    writes = [tool for tool in guide.tools if tool.plan.writes]
    acts, deletes = [Acts(guide, tool) for tool in writes], sum(tool.plan.action == "delete" for tool in writes)
    # A delete is the easiest request to make, and many APIs have one for each resource.
    delete_weight = min(_DELETES_TO_OTHERS * (len(writes) - deletes) / max(deletes, 1), 1) or 1
    for each in acts:
        each.add_to(parts, acts, delete_weight)
    return parts


class _TasksIfAny(Sequence[Task]):
    """Drawn tasks, or none if not even the first can be drawn. That is found out on first use."""

    def __init__(self, tasks: Sequence[Task], first: Callable[[], object]) -> None:
        self._all, self._first = tasks, first

    @cached_property
    def _tasks(self) -> Sequence[Task]:
        try:
            self._first()
        except NoTask:
            return ()
        return self._all

    def __len__(self) -> int:
        return len(self._tasks)

    @overload
    def __getitem__(self, index: int) -> Task: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Task]: ...
    def __getitem__(self, index: int | slice) -> Task | Sequence[Task]:
        return self._tasks[index]


class SpecSuite(Suite):
    """The suite that `from_openapi` returns. It has no tasks if the spec has nothing to read and then write."""

    def __init__(
        self,
        definition: Definition,
        *,
        split: str | None = None,
        size: int | None = None,
        seed: int = 0,
        level: Levels = None,
    ) -> None:
        service, composer = definition.simulation.service, definition.composer

        def no_drawer(*_: object) -> Callable[[int], Task]:
            raise NoTask(f"{service.name} has no tasks, since its spec has nothing to read and then write.")

        tasks, find_task = drawn_tasks(
            service.name, composer.drawer if composer else no_drawer, split, size, seed, level
        )
        policy, reasons = composer.policy_and_reasons() if composer else (None, {})
        super().__init__(
            service.name,
            service,
            _TasksIfAny(tasks, lambda: find_task(f"{split or 'train'}-{seed}-0")),
            records=definition.world,
            policy=policy,
            reasons=reasons,
            max_turns=Composer.max_turns,
            version=VERSION,
            data_hash=definition.data_hash,
            find_task=find_task,
        )
        self._definition = definition
        self.service = service
        self.inferred = definition.simulation.summary()

    def load(
        self, *, split: str | None = None, size: int | None = None, seed: int = 0, level: Levels = None
    ) -> "SpecSuite":
        """The same service with other tasks. The options are those of `callgym.load`."""
        suite = SpecSuite(self._definition, split=split, size=size, seed=seed, level=level)
        suite.policy, suite.limits, suite.max_turns = self.policy, self.limits, self.max_turns
        suite.budget = self.budget
        if self.source:
            kept = {name: value for name, value in self.source.items() if name != "level"}
            suite.source = kept | {"split": split, "size": size, "seed": seed} | ({"level": level} if level else {})
        return suite

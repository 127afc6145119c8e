"""The readiness gate: whether a service that was inferred from a spec, and its tasks, are fit to train on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from callgym.apis.inferred.service import Simulation, SpecService
from callgym.apis.inferred.service.corrections import LEAVE_OUT, line
from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.apis.inferred.service.naming import is_id, snake
from callgym.diagnose.check_result import CheckResult
from callgym.diagnose.finding import Finding
from callgym.sim.patterns import shown
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import same, to_text
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Do, Task

# A large API always has a few parts that no spec explains, and tasks keep off those. More than this share is a fault.
_TOLERATED = 0.25
_MOST_OF_ONE_TOOL, _MOST_OF_ONE_KIND, _SAMPLE = 0.6, 0.8, 40
_KINDS = {"replace": "update", "act": "action"} | {
    f"{x}_members": "change of members" for x in ("add", "remove", "set")
}


class _Flaw(NamedTuple):
    summary: str
    change: str
    is_certain: bool = False
    """Whether it fails the gate however rare such flaws are."""


def check_readiness(suite: Suite, result: CheckResult) -> None:
    """Add the gate's findings. Where the user wrote the tasks, only what those tasks use is judged."""
    for service in suite.services.values():
        if not isinstance(service, SpecService):
            continue
        simulation, is_composed = service.simulation, suite.inferred is not None
        used = set() if is_composed else {x.tool for task in suite.tasks for x in task.reference if isinstance(x, Do)}
        writes = [each for each in simulation.tools.values() if each.plan.writes and (is_composed or each.name in used)]
        failed = [_unread(simulation, each.name, is_used=not is_composed) for each in writes if each.failure]
        _add(result, "write_not_read_back", failed, len(writes))
        result.tried["inferred_writes"] += len(writes)
        if is_composed:
            world = (suite.tasks[0].world if suite.tasks else None) or suite.world
            written = {resource for x in writes if not x.failure for resource in (x.resource, x.plan.listed)}
            resources = [each for each in simulation.resources if each in written and each.key]
            _add(
                result,
                "records_alike",
                [x for each in resources for x in _alike(simulation, world, each)],
                len(resources),
            )
            dangling = [x for each in resources for x in _dangling(simulation, world, each)]
            _add(result, "dangling_link", dangling, len(dangling) + sum(len(each.links) for each in resources))
            _add(result, "one_kind_of_task", list(_one_kind(simulation, suite)), 1)


def _add(result: CheckResult, code: str, flaws: Sequence[_Flaw], among: int) -> None:
    for summary, change, is_certain in flaws:
        fails = is_certain or len(flaws) > _TOLERATED * among
        finding = Finding(code, "high" if fails else "low", f"{summary} {change}", change=change)
        (result.findings if fails else result.notes).append(finding)


def _unread(simulation: Simulation, name: str, *, is_used: bool) -> _Flaw:
    tool = simulation.tools[name]
    route = tool.plan.endpoint.route
    change = f"Override it, or leave it out: `{line(route, LEAVE_OUT)}`"
    if tool.likely:
        change = f"Say which field that sets, or null for none: `{line(route, {'fields': tool.likely})}`"
    return _Flaw(f"{name}: {tool.failure.rstrip('.')}.", change, is_used or bool(tool.likely))


def _alike(simulation: Simulation, world: World, resource: Resource) -> Iterator[_Flaw]:
    """Records that only their ids tell apart give no request that needs a look-up."""
    records = list(world[simulation.records.collections[resource]])
    ignored = {*resource.timestamps, *resource.scope_fields, *([resource.key] if is_id(resource.key) else [])}
    distinct = {to_text({name: value for name, value in each.items() if name not in ignored}) for each in records}
    has_content = any(name not in ignored and not simulation.shapes.constant(x) for name, x in resource.inputs.items())
    if len(distinct) < 2 and (has_content or not records):
        count = len(records)
        cause = (
            f"all {count} records are alike but for their ids"
            if count > 1
            else f"there is {'one' if count else 'no'} record"
        )
        yield _Flaw(f"{resource.name}: {cause}.", "Give `records` that differ, or correct its `id`.", count > 1)


def _dangling(simulation: Simulation, world: World, resource: Resource) -> Iterator[_Flaw]:
    records = list(world[simulation.records.collections[resource]])
    for name in unlinked(simulation.shapes, resource):
        held = sum(bool(each.get(name)) for each in records)
        if held or name in resource.inputs:
            count = f", in {held} of {len(records)} records" if held else ""
            change = f"Name its resource, or null for none: `{line(resource.path, {'links': {name: None}})}`"
            yield _Flaw(f"{resource.name}: {name} looks like a link, and leads to no resource{count}.", change)
    for name, link in resource.links.items():
        keys = [(each, key) for each in records for key in as_list(each.get(name))]
        if lost := [key for each, key in keys if simulation.records.linked(world, resource, each, link, key) is None]:
            cause = f"{len(lost)} of {len(keys)} values of {name}, such as {shown(lost[0])}, lead to no record"
            yield _Flaw(f"{resource.name}: {cause} of {link.target.name}.", "Correct its `records` or `links`.", True)


def _one_kind(simulation: Simulation, suite: Suite) -> Iterator[_Flaw]:
    # A sample of its own, so that checking one task, or one level, does not decide it.
    tasks = suite.load(size=_SAMPLE).tasks if hasattr(suite, "load") else suite.tasks
    steps = (step.tool for task in tasks for step in task.reference if isinstance(step, Do))
    tools = Counter(name for name in steps if simulation.plans[name].writes)
    kinds: Counter[str] = Counter()
    for name, count in tools.items():
        kinds[_KINDS.get(action := str(simulation.plans[name].action), action)] += count
    idle = sum(plan.endpoint.method != "GET" and name not in tools for name, plan in simulation.plans.items())
    change = f"{idle} of the spec's writes get no task. `callgym infer` lists those that a correction can add."
    change = change if idle else "Write tasks of your own for an API that does so little."
    if not tools:
        yield _Flaw("No task can be made, since nothing can be looked up and then changed.", change)
    for counts, most, what in (tools, _MOST_OF_ONE_TOOL, "a call of"), (kinds, _MOST_OF_ONE_KIND, "of the kind"):
        for name, count in counts.most_common(1):
            if count > most * counts.total():
                yield _Flaw(f"In {len(tasks)} tasks, {count} of {counts.total()} writes are {what} {name}.", change)
                return


def unnamed_losses(suite: Suite, task: Task, seed: int) -> Iterator[str]:
    """What a task's reference erases by leaving it out of a request, though the instruction does not speak of it."""
    solution, words = suite.solution(task, seed=seed), snake(task.instruction)
    for call in solution.calls:
        service = suite.operations[call.tool].service if call.tool in suite.operations else None
        plan = service.simulation.plans[call.tool] if isinstance(service, SpecService) else None
        if plan is None or plan.action not in ("update", "replace"):
            continue
        assert isinstance(service, SpecService)
        collection = service.simulation.records.collections[plan.resource].name
        sent = msgspec.json.decode(call.arguments)
        omitted = [name for name, each in plan.params.items() if value_at(sent, each.place) is ABSENT]
        for change in (
            each for each in call.changes or () if each.collection == collection and each.before and each.after
        ):
            before, after = change.before or {}, change.after or {}
            lost = [x for x in omitted if before.get(x) not in (None, "", [], {}) and not same(before[x], after.get(x))]
            if lost := [x for x in lost if snake(x) not in words and x not in plan.sets]:
                correction = line(plan.endpoint.route, {"replaces": False})
                yield (
                    f"Its goal demands that {call.tool} erase {', '.join(lost)}, which the request never names. "
                    f"Send the old values in the reference or, if the API keeps them, say `{correction}`"
                )

"""The readiness gate: whether a service that was inferred from a spec, and its tasks, are fit to train on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from callgym.apis.inferred.service import Simulation, SpecService
from callgym.apis.inferred.service.corrections import LEAVE_OUT, line
from callgym.apis.inferred.service.inference import LEFT_OUT
from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Plan, Resource, as_list
from callgym.apis.inferred.service.naming import is_id, snake
from callgym.apis.inferred.tasks.suite import SpecSuite
from callgym.diagnose.check_result import CheckResult
from callgym.diagnose.finding import Finding
from callgym.rollout import Change, ReferenceCall
from callgym.sim.patterns import shown
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import same, to_text
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Do, Task
from callgym.values.walk import nodes

# A large API always has a few parts that no spec explains, and tasks keep off those. More than this share is a fault.
_TOLERATED = 0.25
_MOST_OF_ONE_KIND, _SAMPLE = 0.85, 30
_KINDS: dict[str | None, str] = {
    "create": "creates",
    "update": "updates",
    "replace": "updates",
    "delete": "deletes",
    "act": "actions",
    "add_members": "additions to a list",
    "set_members": "updates",
    "remove_members": "removals from a list",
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
    # A sample of its own, so that checking one task does not decide it. At level 1 a task is one request.
    tasks = suite.load(size=_SAMPLE, level=1).tasks if isinstance(suite, SpecSuite) else suite.tasks
    plans = [{simulation.plans[step.tool] for step in task.reference if isinstance(step, Do)} for task in tasks]
    kinds = Counter(kind for used in plans for kind in {_KINDS[x.action] for x in used if x.action in _KINDS})
    idle = sum(x.endpoint.method != "GET" and not x.action and x.reason != LEFT_OUT for x in simulation.plans.values())
    change = f"{idle} of the spec's writes are not simulated. Correct or override some, or write tasks of your own."
    change = change if idle else "Give it more records, or write tasks of your own."
    if not kinds:
        yield _Flaw("No task can be made, since nothing can be looked up and then changed.", change)
    for kind, count in kinds.most_common(1):
        if count > _MOST_OF_ONE_KIND * kinds.total():
            yield _Flaw(f"Of {kinds.total()} requests that change something, {count} are {kind}.", change)


def unnamed_losses(suite: Suite, task: Task, seed: int) -> Iterator[str]:
    """What a task's reference erases by leaving it out of a request, though the instruction does not speak of it."""
    solution, words = suite.solution(task, seed=seed), snake(task.instruction)
    for change in (each for each in solution.world.diff() if each.before and each.after):
        before, after = change.before or {}, change.after or {}
        lost = [x for x, old in before.items() if old not in ("", [], {}) and not same(old, after.get(x))]
        updates = []
        for call in solution.calls:
            if plan := _plan_on(suite, call, change):
                given = [x for x, each in plan.params.items() if value_at(call.arguments, each.place) is not ABSENT]
                given += [*plan.sets, *([plan.members.field] if plan.members else [])]
                lost = [name for name in lost if name not in given and snake(name) not in words]
                updates += [(call.tool, plan)] * (plan.action in ("update", "replace"))
        for tool, plan in updates:
            if erased := [name for name in lost if name in plan.params]:
                correction = line(plan.endpoint.route, {"replaces": False})
                yield (
                    f"Its goal demands that {tool} erase {', '.join(erased)}, which the request never names. "
                    f"Send the old values in the reference or, if the API keeps them, say `{correction}`"
                )


def _plan_on(suite: Suite, call: ReferenceCall, change: Change) -> Plan | None:
    """The plan of a call that is an inferred write to the changed record."""
    service = suite.operations[call.tool].service
    if not isinstance(service, SpecService) or not (plan := service.simulation.plans[call.tool]).writes:
        return None
    is_its_kind = service.simulation.records.collections[plan.resource].name == change.collection
    given = {str(value) for _, value in nodes(call.arguments, ())}
    return plan if is_its_kind and (not plan.resource.key or change.id.rpartition(":")[2] in given) else None

"""The readiness gate: whether a service that was inferred from a spec, and its tasks, are fit to train on."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from callgym.apis.inferred.service import Simulation, SpecService
from callgym.apis.inferred.service.corrections import LEAVE_OUT, line
from callgym.apis.inferred.service.inference import LEFT_OUT
from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.apis.inferred.service.naming import is_id
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.tasks.suite import SpecSuite
from callgym.apis.inferred.unshown import needed_but_unshown
from callgym.diagnose.check_result import CheckResult
from callgym.diagnose.finding import Finding
from callgym.sim.patterns import shown
from callgym.sim.state.frozen import to_text
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.task import Do, Task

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
        simulation, is_composed = service.simulation, isinstance(suite, SpecSuite)
        used = set() if is_composed else {name for task in suite.tasks for name in _tools_of(task)}
        writes = [each for each in simulation.tools.values() if each.plan.writes and (is_composed or each.name in used)]
        result.tried["inferred_writes"] += len(writes)
        failed = [_unread(each, is_used=not is_composed) for each in writes if each.failure]
        _add(result, "write_not_read_back", failed, len(writes))
        working = [each for each in writes if not each.failure]
        result.notes += [note for each in working for note in _needed_but_unshown(each)]
        if isinstance(suite, SpecSuite):
            _check_records(simulation, suite, working, result)
            _add(result, "one_kind_of_task", list(_one_kind(simulation, suite)), 1)


def _tools_of(task: Task) -> list[str]:
    return [step.tool for step in task.reference if isinstance(step, Do)]


def _check_records(simulation: Simulation, suite: Suite, writes: Sequence[Tool], result: CheckResult) -> None:
    """Judge the records of the resources that are written, in a world that tasks start from."""
    world = (suite.tasks[0].world if suite.tasks else None) or suite.world
    written = {resource for each in writes for resource in (each.resource, each.plan.listed)}
    resources = [each for each in simulation.resources if each in written and each.key]
    alike = [flaw for each in resources for flaw in _alike(simulation, world, each)]
    _add(result, "records_alike", alike, len(resources))
    dangling = [flaw for each in resources for flaw in _dangling(simulation, world, each)]
    _add(result, "dangling_link", dangling, len(dangling) + sum(len(each.links) for each in resources))


def _add(result: CheckResult, code: str, flaws: Sequence[_Flaw], among: int) -> None:
    for summary, change, is_certain in flaws:
        fails = is_certain or len(flaws) > _TOLERATED * among
        finding = Finding(code, "high" if fails else "low", f"{summary} {change}", change=change)
        (result.findings if fails else result.notes).append(finding)


def _unread(tool: Tool, *, is_used: bool) -> _Flaw:
    change = f"Override it, or leave it out: `{line(tool.plan.endpoint.route, LEAVE_OUT)}`"
    if tool.likely:
        change = _say_which(tool, tool.likely)
    return _Flaw(f"{tool.name}: {tool.failure.rstrip('.')}.", change, is_used or bool(tool.likely))


def _needed_but_unshown(tool: Tool) -> Iterator[Finding]:
    """A note, since only the user knows whether a field of quite another name shows the parameter."""
    if names := needed_but_unshown(tool):
        change = _say_which(tool, dict.fromkeys(names))
        summary = f"{tool.name}: it needs {', '.join(names)}, which no response shows. {change}"
        yield Finding("write_not_read_back", "low", summary, change=change)


def _say_which(tool: Tool, fields: Mapping[str, str | None]) -> str:
    return f"Say which field that sets, or null for none: `{line(tool.plan.endpoint.route, {'fields': fields})}`"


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


def _kinds_of_requests(simulation: Simulation, suite: SpecSuite) -> Counter[str]:
    """Counted in a sample of its own, so that checking one task does not decide it. A level-1 task is one request."""
    kinds = Counter[str]()
    for task in suite.load(size=_SAMPLE, level=1).tasks:
        actions = [simulation.plans[name].action for name in _tools_of(task)]
        kinds.update(dict.fromkeys((_KINDS[each] for each in actions if each in _KINDS), 1))
        # Drawing is slow, so stop when no kind could be too common even if the whole sample had it.
        others = kinds.total() - max(kinds.values(), default=0)
        if _MOST_OF_ONE_KIND * (_SAMPLE + others) >= _SAMPLE:
            break
    return kinds


def _one_kind(simulation: Simulation, suite: SpecSuite) -> Iterator[_Flaw]:
    kinds = _kinds_of_requests(simulation, suite)
    idle = sum(x.endpoint.method != "GET" and not x.action and x.reason != LEFT_OUT for x in simulation.plans.values())
    change = f"{idle} of the spec's writes are not simulated. Correct or override some, or write tasks of your own."
    change = change if idle else "Give it more records, or write tasks of your own."
    if not kinds:
        yield _Flaw("No task can be made, since nothing can be looked up and then changed.", change)
    for kind, count in kinds.most_common(1):
        if count > _MOST_OF_ONE_KIND * kinds.total():
            yield _Flaw(f"Of {kinds.total()} requests that change something, {count} are {kind}.", change)

"""Goals that demand a loss: a reference on an inferred service erases a field that the request never names."""

from collections.abc import Iterator

from callgym.apis.inferred.service import SpecService
from callgym.apis.inferred.service.corrections import line
from callgym.apis.inferred.service.model import Plan
from callgym.apis.inferred.service.naming import snake
from callgym.rollout import Change, ReferenceCall
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import same
from callgym.sim.suite import Suite
from callgym.sim.task import Task
from callgym.values.walk import nodes


def unnamed_losses(suite: Suite, task: Task, seed: int) -> Iterator[str]:
    """What a task's reference erases by leaving it out of a request, though the instruction does not speak of it."""
    if not any(isinstance(each, SpecService) for each in suite.services.values()):
        return
    solution, words = suite.solution(task, seed=seed), snake(task.instruction)
    for change in solution.world.diff().changed:
        before, after = change.before or {}, change.after or {}
        writes = [(call, plan) for call in solution.calls if (plan := _plan_on(suite, call, change))]
        meant = {name for call, plan in writes for name in _fields_set(call, plan)}
        lost = [name for name, old in before.items() if old not in ("", [], {}) and not same(old, after.get(name))]
        lost = [name for name in lost if name not in meant and snake(name) not in words]
        for call, plan in writes:
            if plan.action == "replace" and (erased := [name for name in lost if name in plan.params]):
                correction = line(plan.endpoint.route, {"replaces": False})
                yield (
                    f"Its goal demands that {call.tool} erase {', '.join(erased)}, which the request never names. "
                    f"Send the old values in the reference or, if the API keeps them, say `{correction}`"
                )


def _fields_set(call: ReferenceCall, plan: Plan) -> list[str]:
    given = [name for name, param in plan.params.items() if value_at(call.arguments, param.place) is not ABSENT]
    return [*given, *plan.sets, *([plan.members.field] if plan.members else [])]


def _plan_on(suite: Suite, call: ReferenceCall, change: Change) -> Plan | None:
    """The plan of a call that is an inferred write to the changed record."""
    service = suite.operations[call.tool].service
    if not isinstance(service, SpecService) or not (plan := service.simulation.plans[call.tool]).writes:
        return None
    is_its_kind = service.simulation.records.collections[plan.resource].name == change.collection
    given = {str(value) for _, value in nodes(call.arguments, ())}
    return plan if is_its_kind and (not plan.resource.key or change.id.rpartition(":")[2] in given) else None

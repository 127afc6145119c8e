"""Which simulated operations a change reaches, and which tasks call those."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from callgym.fidelity.conformance import accepted_shape, simulated_endpoints
from callgym.fidelity.shapes import Shape, covers
from callgym.fidelity.simulator import run_scenarios
from callgym.fidelity.spec_diff import Change, Usage
from callgym.fidelity.vendor import Vendor
from callgym.openapi import Spec
from callgym.openapi.schemas import kind_of
from callgym.sim.suite import Suite
from callgym.sim.task import Do

_REMOVALS = ("field_removed", "field_renamed", "parameter_removed", "parameter_renamed", "operation_removed")


class Impact:
    """Finds the operations that a change reaches.

    It reads the simulator's actual responses, since by the spec alone almost any response may hold almost any object.
    """

    def __init__(self, vendor: Vendor, old: Spec) -> None:
        self._parameters: dict[str, dict[str, Shape]] = defaultdict(dict)
        self._responses: dict[str, dict[str, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
        exchanges = run_scenarios(vendor).exchanges
        for name, endpoint in simulated_endpoints(vendor, old).items():
            self._parameters[endpoint.route][name] = accepted_shape(vendor.service.operations[name])
            root = f"{endpoint.route} response"
            whole = Shape(old, [endpoint.response(endpoint.success)])
            for where in (root, *(each["x-name"] for each in (whole.items or whole).objects if "x-name" in each)):
                self._responses[where].setdefault(name, [])
            for exchange in exchanges.get(name, ()):
                if vendor.succeeded(exchange.response):
                    shape = Shape(old, [endpoint.response(exchange.response.status)])
                    for where, _, value in shape.objects_of(vendor.payload(name, exchange), root):
                        self._responses[where][name].append(value)

    def mark(self, change: Change, usage: Usage) -> None:
        reached: dict[str, bool] = defaultdict(bool)
        for route, path in usage.sites:
            for name, accepted in self._parameters.get(route, {}).items():
                if (stale := _accepts_old_form(change, usage, accepted, path)) is not None:
                    reached[name] |= stale
        if usage.in_response:
            holder, _, field = change.where.rpartition(".")
            if change.where.endswith(" response"):
                holder, field = change.where, ""
            for name, values in self._responses.get(holder, {}).items():
                reached[name] |= any(_is_old(change, usage, value[field]) for value in values if field in value)
        change.operations = sorted(reached)
        change.stale = [name for name in change.operations if reached[name] and change.breaking]


def _accepts_old_form(change: Change, usage: Usage, accepted: Shape, path: tuple[str, ...]) -> bool | None:
    """Whether the simulator still accepts a parameter's old form. None if its parent parameter is not simulated."""
    if not path:
        return change.kind in ("operation_removed", "status_changed")
    for part in path[:-1]:
        if part not in accepted.fields:
            return None
        accepted = accepted.fields[part].items or accepted.fields[part]
    if change.kind == "parameter_required":
        return path[-1] not in accepted.required
    if (ours := accepted.fields.get(path[-1])) is None or usage.now is None:
        return ours is not None and change.kind in _REMOVALS
    if change.kind == "enum_removed":
        return any(each not in (*(usage.now.choices or ()), "") for each in (ours.items or ours).choices or ())
    return not any(covers(usage.now.kinds, [kind]) for kind in ours.kinds | (ours.items or ours).kinds)


def _is_old(change: Change, usage: Usage, value: Any) -> bool:
    if usage.now is None or value is None:
        return change.kind in _REMOVALS
    if isinstance(value, list) and "array" not in usage.now.kinds:
        return any(_is_old(change, usage, item) for item in value)
    if change.kind == "enum_removed":
        return value not in (usage.now.choices or ())
    return not covers(usage.now.kinds, [kind_of(value)])


def callers(suites: Iterable[Suite]) -> dict[str, set[str]]:
    """For each operation, the families whose references call it. A task of no family stands for itself."""
    found: dict[str, set[str]] = defaultdict(set)
    for suite in suites:
        # A task of several acts has the first for its family, which would be charged with the calls of the others.
        for task in (each for each in suite.tasks if sum(part.startswith("act:") for part in each.parts) < 2):
            for step in task.reference:
                if isinstance(step, Do):
                    found[step.tool].add(f"{suite.name}/{task.family or task.id}")
    return found

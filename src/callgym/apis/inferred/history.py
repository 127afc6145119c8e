"""Giving an inferred service the records that existed before a recording."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, cast

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.layouts import nested
from callgym.apis.inferred.service.model import Plan, Resource, as_list
from callgym.apis.inferred.service.wire import SpecWire
from callgym.fidelity.traffic import Exchange
from callgym.fidelity.vendor import ReplayState
from callgym.sim.api.replies import ToolError
from callgym.sim.state.diff import ABSENT, value_at
from callgym.values.walk import leaves, objects


class History:
    """Seeds one replay with the records that its requests name or list.

    What the recording may have made is never seeded, since the simulator must make it too. That is whatever an
    earlier write showed, and whatever refers to a record that one made.
    """

    def __init__(self, simulation: Simulation, state: ReplayState) -> None:
        self._simulation, self._records, self._state = simulation, simulation.records, state
        self._written: set[str | tuple[str, int]] = set()
        """The texts in the responses to writes so far, and the numbers, each with its field's name."""
        self._seeded: set[tuple[Resource, str]] = set()

    def seed(self, exchange: Exchange) -> None:
        service = self._simulation.service
        # The simulator gives its own answer to a request that it cannot read, or whose parent is missing.
        with contextlib.suppress(ToolError):
            operation, arguments = cast(SpecWire, service.wire).decode(exchange.request, service.operations)
            plan = self._simulation.plans[operation.name]
            if operation.listed:
                self._seed_for(plan, arguments, exchange)
        if _writes(exchange):
            for name, value in (pair for each in objects(exchange.answer) for pair in each.items()):
                self._written |= {x if type(x) is str else (name, x) for x in as_list(value) if type(x) in (str, int)}

    def _seed_for(self, plan: Plan, arguments: Mapping[str, Any], exchange: Exchange) -> None:
        records, world, status = self._records, self._state.world, exchange.response.status
        values = [self._state.ids.get(str(arguments[name]), arguments[name]) for name in plan.form.path]
        is_last_absent = status == 404 or (plan.creates and status == 201)
        for position, location in enumerate(plan.parents[: -1 if is_last_absent else None]):
            if location and location.resource.key:
                fixed = records.scope(world, location, values) | {location.resource.key: values[position]}
                self._add(location.resource, fixed, plan)
        if status >= 300 or plan.location is None:
            return
        resource, scope = plan.resource, records.scope(world, plan.location, values)
        for name, param in plan.params.items():
            if link := resource.links.get(name):
                shared = records.shared_scope(resource, scope, link.target)
                for key in (x for x in as_list(value_at(arguments, param.place)) if type(x) in (str, int) and x != ""):
                    self._add(link.target, {**shared, link.target.key: key}, plan)
        if plan.action == "list" and plan.shown_at is not None:
            for item in as_list(value_at(exchange.answer, plan.shown_at)):
                key = resource.shown_in(value_at(item, plan.item_at), resource.key)
                if type(key) in (str, int):
                    self._add(resource, {**scope, resource.key: key}, plan)

    def _add(self, resource: Resource, fixed: Mapping[str, Any], plan: Plan) -> None:
        state, key, id = self._state, fixed[resource.key], resource.id_of(fixed)
        table = state.world[self._records.collections[resource]]
        is_made = key in self._written or (resource.key, key) in self._written or key in state.ids.values()
        if is_made or id in table or (resource, id) in self._seeded or not fixed.keys() >= {*resource.scope_fields}:
            return
        self._seeded.add((resource, id))
        real = self._first_shown(resource, key)
        if any(state.ids.get(each, each) != each for _, each in leaves(real)):
            return
        given = {name: value_at(real, resource.places.get(name, (name,))) for name in resource.fields}
        is_subject = plan.location is not None and plan.resource is resource
        unshown = {*resource.derived, *((*plan.sets, *plan.stamps) if is_subject else ())}
        given = {name: value for name, value in given.items() if value is not ABSENT and name not in unshown}
        table.add(self._records.completed(state.world, resource, given | dict(fixed)))
        # Numeric ids repeat across resources.
        state.seeded.add(str(real.get("url") or real.get("id") or key))

    def _first_shown(self, resource: Resource, key: Any) -> dict[str, Any]:
        """A record as the recording first shows it, less what requests have set by then. Empty if it never does."""
        known = {resource.places.get(name, (name,))[0] for name in resource.fields}
        sent: set[tuple[str, ...]] = set()
        for later in self._state.exchanges[self._state.position :]:
            if _writes(later):
                sent |= {tuple(re.findall(r"[^\[\]]+", "[".join(place))) for place, _ in _fields(later.sent)}
            for each in objects(later.answer):
                if str(resource.shown_in(each, resource.key)) == str(key) and len(known & each.keys()) > len(each) / 2:
                    return nested({place: value for place, value in _fields(each) if not _is_set(place, sent)})
        return {}


def _writes(exchange: Exchange) -> bool:
    return exchange.request.method not in ("GET", "HEAD")


def _fields(value: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The place and value of each field at any depth. A list is one value."""
    for name, inner in value.items():
        yield from _fields(inner, (*above, name)) if inner and isinstance(inner, dict) else [((*above, name), inner)]


def _is_set(place: tuple[str, ...], sent: set[tuple[str, ...]]) -> bool:
    """Whether a request set this field, or one inside it or around it. The request may wrap its fields."""
    ends = (each[start:] for each in sent for start in range(len(each)))
    return any(end[: len(place)] == place[: len(end)] for end in ends)

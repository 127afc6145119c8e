"""The user's own starting records: checking them against the spec, and putting them in their stored form."""

from collections.abc import Mapping, Sequence
from typing import Any

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.errors import CallgymError, suggestion
from callgym.sim.patterns import shown
from callgym.sim.state.collection import Records
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.world import World

Fields = dict[str, Any]


def own_records(simulation: Simulation, own: Records) -> dict[Resource, list[Fields]]:
    by_name = {each.name: each for each in simulation.resources}
    found: dict[Resource, list[Fields]] = {}
    for name, given in own.items():
        if (resource := by_name.get(str(name).removeprefix(f"{simulation.service.name}."))) is None:
            raise CallgymError(f"The spec has no resource {name!r}.{suggestion(str(name), by_name)}")
        if isinstance(given, str | int | float | None):
            raise CallgymError(f"The records of {name} must be a list, or a mapping by key.")
        pairs = given.items() if isinstance(given, Mapping) else ((None, each) for each in given)
        found[resource] = []
        for position, (key, record) in enumerate(pairs, 1):
            try:
                found[resource].append(_own_record(simulation, resource, key, record))
            except ValueError as error:
                raise CallgymError(f"Record {position} of {name}: {error}") from None
    return found


def _own_record(simulation: Simulation, resource: Resource, key: Any, record: Any) -> Fields:
    """Convert a user's record from the form that a response shows to the stored form."""
    if not isinstance(record, Mapping):
        raise ValueError("it is not a mapping of fields.")
    needed = [*resource.scope_fields, *([resource.key] if resource.key else [])]
    known = {*resource.fields, *resource.inputs, *resource.links, *needed}
    fields, holders = {}, {place[0] for place in resource.places.values()}
    lifted = {name: x for name, place in resource.places.items() if (x := value_at(record, place)) is not ABSENT}
    record = {name: value for name, value in record.items() if name not in holders} | lifted
    for name, value in ({resource.key: key, **record} if key is not None else record).items():
        if name not in known:
            raise ValueError(f"the spec gives it no field {name!r}.{suggestion(str(name), known)}")
        if link := resource.links.get(name):
            keys = [each.get(link.target.key, each) if isinstance(each, dict) else each for each in as_list(value)]
            fields[name] = keys if isinstance(value, list) or link.many else next(iter(keys), None)
        elif name not in resource.derived:
            fitted = simulation.shapes.fit(value, resource.fields.get(name))
            if fitted is ABSENT and value is not None:
                raise ValueError(f"by the spec, its {name} cannot be {shown(value)}.")
            fields[name] = value if isinstance(value, dict | list | None) else fitted
    if missing := [name for name in needed if fields.get(name) is None]:
        raise ValueError(f"it lacks {missing[0]!r}.")
    return fields


def stored_form(simulation: Simulation, world: World, own: Records) -> Records:
    """Records to add to a world, converted from the form that responses show."""
    records = simulation.records
    given = own_records(simulation, own)
    whole = {kind: [records.completed(world, kind, record) for record in each] for kind, each in given.items()}
    stored = {records.collections[kind].name: each for kind, each in whole.items()}
    require_links(simulation, world.starting_with(stored), whole)
    return stored


def require_links(simulation: Simulation, world: World, given: Mapping[Resource, Sequence[Fields]]) -> None:
    for resource in given:
        _require_links(simulation, world, resource, given)


def _require_links(
    simulation: Simulation, world: World, resource: Resource, given: Mapping[Resource, Sequence[Fields]]
) -> None:
    for position, record in enumerate(given[resource], 1):
        for name, link in resource.links.items():
            for key in as_list(record.get(name)):
                is_key = key is not None and not isinstance(key, dict)
                if is_key and simulation.records.linked(world, resource, record, link, key) is None:
                    hint = "" if link.target in given else f" Give the records of {link.target.name} too."
                    flaw = f"its {name} {shown(key)} is not in {link.target.name}"
                    raise CallgymError(f"Record {position} of {resource.name}: {flaw}.{hint}")

"""The records that a spec's world starts with: the user's own, and invented ones for the other resources."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Link, Resource, as_list
from callgym.apis.inferred.service.records import is_within
from callgym.apis.inferred.tasks.samples import DAY, Sampler
from callgym.errors import CallgymError, suggestion
from callgym.sim.patterns import shown
from callgym.sim.state.collection import Records
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.world import DEFAULT_NOW, World

Fields = dict[str, Any]

# How many records each resource gets. A spec with many resources gets fewer.
_RECORDS, _FEWER_RECORDS, _MANY_RESOURCES = 30, 12, 40


def seeded_world(simulation: Simulation, own: Records) -> World:
    seeding = _Seeding(simulation, own)
    collections = simulation.records.collections
    empty = World(collections.values())
    complete = simulation.records.completed
    held = {collections[kind].name: [complete(empty, kind, x) for x in each] for kind, each in seeding.held.items()}
    world = World(collections.values(), held)
    for resource in seeding.given:
        _require_links(simulation, world, resource, seeding.given, world[collections[resource]])
    return world


def stored_form(simulation: Simulation, world: World, own: Records) -> Records:
    """Records to add to a world, checked and converted from the form that responses show."""
    given, records = _own_records(simulation, own), simulation.records
    stored = {
        records.collections[kind].name: [records.completed(world, kind, record) for record in each]
        for kind, each in given.items()
    }
    for resource in given:
        added = stored[records.collections[resource].name]
        _require_links(simulation, world.starting_with(stored), resource, given, added)
    return stored


class _Seeding:
    def __init__(self, simulation: Simulation, own: Records) -> None:
        self._records, self._shapes = simulation.records, simulation.shapes
        self._count = _RECORDS if len(simulation.resources) <= _MANY_RESOURCES else _FEWER_RECORDS
        self.given = _own_records(simulation, own)
        self.held: dict[Resource, list[Fields]] = {}
        for resource in simulation.resources:
            self.held[resource] = self.given[resource] if resource in self.given else self._invent(resource)
        for resource in simulation.resources:
            draw = random.Random(f"links of {resource.name}")
            for position, record in enumerate(() if resource in self.given else self.held[resource]):
                self._link(resource, record, position, draw)

    def _invent(self, resource: Resource) -> list[Fields]:
        if not resource.key:
            return []
        draw, made = random.Random(resource.name), dict[str, Fields]()
        for position, scope in enumerate(self._scopes(resource, draw)):
            record = self._fields(resource, draw, position) | scope
            if not resource.client_keyed or resource.key == "id" or resource.key not in record:
                record[resource.key] = self._key(resource, record, draw)
            made.setdefault(resource.id_of(record), record)
        return list(made.values())

    def _key(self, resource: Resource, record: Fields, draw: random.Random) -> Any:
        """A key for a new record. If the key is a word, such as a login, the sampled word is kept."""
        sampled = record.get(resource.key)
        is_word = isinstance(sampled, str) and not resource.key.lower().endswith("id")
        if is_word and all(self._shapes.allows(each, sampled) for each in resource.key_schemas):
            return sampled
        return self._records.key_like(resource, resource.key_schemas, draw.randrange(1000, 100_000), draw)

    def _scopes(self, resource: Resource, draw: random.Random) -> Iterator[Fields]:
        """The parent keys of each new record. The first parents get a few records each, so lists are not empty."""
        named = [at for at, step in enumerate(resource.scope) if step.parent]
        free = {
            step.field: Sampler(self._shapes, "", random.Random(0)).value(step.field.removesuffix("_2"), step.schema)
            for step in resource.scope
            if not step.parent
        }
        if not named or (location := resource.scope[named[-1]].parent) is None:
            yield from [free] * self._count
            return
        for parent in self.held[location.resource][: self._count * 2 // 3]:
            values = [*map(parent.get, location.scope_fields), parent[location.resource.key]]
            if None not in values:
                yield from [free | dict(zip(resource.scope_fields, values, strict=False))] * draw.randint(2, 3)

    def _fields(self, resource: Resource, draw: random.Random, position: int) -> Fields:
        sampler, record = Sampler(self._shapes, resource.noun, draw), {}
        made_at = DEFAULT_NOW - (100 - position) * 2 * DAY + draw.randrange(DAY)
        for name, schema in resource.fields.items():
            is_own = name not in resource.links and name not in resource.derived
            # What the service fills in later, such as `closed_at`, would contradict the rest if it were drawn.
            is_later = resource.inputs and name not in resource.inputs and self._shapes.is_nullable(schema)
            if name in resource.timestamps:
                record[name] = self._records.timestamp(resource, name, made_at + resource.timestamps[name] * DAY)
            elif is_own and not is_later and not self._shapes.flat(schema).get("writeOnly"):
                record[name] = self._accepted(resource, name, sampler)
        return {name: value for name, value in record.items() if value is not None}

    def _accepted(self, resource: Resource, name: str, sampler: Sampler) -> Any:
        """A value that a request could have sent, if possible. A request's schema is often the stricter one."""
        shown_as, sent_as = resource.fields[name], resource.inputs.get(name)
        if sent_as and self._shapes.kinds(sent_as) == self._shapes.kinds(shown_as):
            value = sampler.value(name, sent_as)
            if not isinstance(value, dict | list) and self._shapes.fit(value, shown_as) is not ABSENT:
                return value
        return sampler.value(name, shown_as)

    def _link(self, resource: Resource, record: Fields, position: int, draw: random.Random) -> None:
        for name, link in resource.links.items():
            if name in record or (name not in resource.fields and not link.owns):
                continue
            shared, key = self._records.shared_scope(resource, record, link.target), link.target.key
            targets = self.held[link.target]
            # The last third is left unused, and so can be deleted. A record links only to older ones of its kind.
            targets = targets[: position // 2] if link.target is resource else targets[: (len(targets) * 2 + 2) // 3]
            if targets := [each for each in targets if is_within(each, shared)]:
                chosen = draw.sample(targets, min(len(targets), draw.randint(1, 2) if link.many else 1))
                record[name] = [each[key] for each in chosen] if link.many else chosen[0][key]
                record |= _ancestor_links(resource, link, chosen[0])


def _ancestor_links(resource: Resource, link: Link, parent: Fields) -> Fields:
    """The links to a parent's own parents, which a record under that parent shares."""
    above = {each.target: parent[name] for name, each in link.target.links.items() if each.owns and name in parent}
    owners = resource.links.items() if link.owns else ()
    return {name: above[each.target] for name, each in owners if each.owns and each.target in above}


def _own_records(simulation: Simulation, own: Records) -> dict[Resource, list[Fields]]:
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
    fields = {}
    for name, value in ({resource.key: key, **record} if key is not None else record).items():
        if name not in known:
            raise ValueError(f"the spec gives it no field {name!r}.{suggestion(str(name), known)}")
        if link := resource.links.get(name):
            keys = [each.get(link.target.key, each) if isinstance(each, dict) else each for each in as_list(value)]
            fields[name] = keys if isinstance(value, list) else keys[0]
        elif name not in resource.derived:
            fitted = simulation.shapes.fit(value, resource.fields.get(name))
            if fitted is ABSENT and value is not None:
                raise ValueError(f"by the spec, its {name} cannot be {shown(value)}.")
            fields[name] = value if isinstance(value, dict | list | None) else fitted
    if missing := [name for name in needed if fields.get(name) is None]:
        raise ValueError(f"it lacks {missing[0]!r}.")
    return fields


def _require_links(
    simulation: Simulation, world: World, resource: Resource, given: Mapping[Resource, Any], records: Any
) -> None:
    for position, record in enumerate(records, 1):
        for name, link in resource.links.items():
            for key in as_list(record.get(name)):
                is_key = key is not None and not isinstance(key, dict)
                if is_key and simulation.records.linked(world, resource, record, link, key) is None:
                    hint = "" if link.target in given else f" Give the records of {link.target.name} too."
                    flaw = f"its {name} {shown(key)} is not in {link.target.name}"
                    raise CallgymError(f"Record {position} of {resource.name}: {flaw}.{hint}")

"""A resource's records in a world: finding, showing, completing and removing them."""

import datetime
import random
import string
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from callgym.apis.inferred.service.actions import first_state
from callgym.apis.inferred.service.layouts import nested
from callgym.apis.inferred.service.model import Link, Location, Members, Param, Resource, as_list
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import SCALARS, Shapes
from callgym.sim.api.replies import ToolError
from callgym.sim.api.service import Service
from callgym.sim.patterns import shown
from callgym.sim.state.collection import Collection
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.frozen import Record, same
from callgym.sim.state.world import World

Seen = dict[tuple[int, int], tuple[object, dict[str, Any]]]
"""The records that one response has shown so far, by identity and depth. Many of a page link to the same few."""

_TEXT = {"type": "string"}
_ALIASES = ("slug", "login", "username", "email")
_EMBED_DEPTH = 2
"""How deep a response shows linked records. Below that they have their keys alone."""


class Records:
    def __init__(self, shapes: Shapes, resources: Sequence[Resource], service: Service) -> None:
        self.shapes, self.resources = shapes, resources
        self.collections: dict[Resource, Collection] = {
            each: service.collection(
                each.name,
                key=each.id_fields[0] if len(each.id_fields) == 1 else each.id_fields,
                # As text, since a key is often a number in one schema and a string in the next.
                indexes={f"{name} as text": _texts_of(name) for name in {*each.links, *each.scope_fields}},
                bookkeeping=[*each.timestamps, *each.stamps],
                unordered=[name for name, link in each.links.items() if link.many],
            )
            for each in resources
        }
        self._referrers: dict[Resource, list[tuple[Resource, str]]] = {each: [] for each in resources}
        for each in resources:
            for name, link in each.links.items():
                self._referrers[link.target].append((each, name))

    def scope(self, world: World, location: Location, values: Sequence[Any]) -> dict[str, Any]:
        """The fields that a path's parameters fix. Each parent that it names must exist."""
        fixed = {}
        for position, step in enumerate(location.scope):
            fixed[step.field] = values[position]
            if step.parent and (key := step.parent.resource.key):
                fixed[step.field] = self.require(world, step.parent, values[: position + 1])[key]
        return fixed

    def find(self, world: World, resource: Resource, fixed: Mapping[str, Any]) -> Record | None:
        record = world.get(self.collections[resource], resource.id_of(fixed))
        return record if record is not None and is_within(record, fixed) else None

    def sole(self, world: World, resource: Resource, fixed: Mapping[str, Any]) -> Record:
        """The record of which each parent has one from the start. It is stored only while it differs from a new one."""
        return self.find(world, resource, fixed) or self._as_new(world, resource, fixed)

    def _as_new(self, world: World, resource: Resource, fixed: Mapping[str, Any]) -> Record:
        stamps = {name: self.timestamp(resource, name, 0) for name in resource.timestamps}
        return Record(self.completed(world, resource, {**stamps, **fixed}))

    def change(self, world: World, resource: Resource, record: Record, fields: Mapping[str, Any]) -> Record:
        """Store a new version of a record, unless it is the same."""
        changed, lists = _stored(resource, fields), self.collections[resource].unordered
        first = self._at_start(world, resource, record) if lists or not resource.key else None
        # A goal would take another order of the same links for a change that nobody asked for.
        for name in lists:
            if first and sorted(map(str, as_list(first.get(name)))) == sorted(map(str, changed[name])):
                changed[name] = as_list(first.get(name))
        if not same(changed, dict(record)):
            moved = [name for name, moves in resource.timestamps.items() if moves]
            stamps = {name: self.timestamp(resource, name, world.now) for name in moved}
            record = world[self.collections[resource]].put(changed | stamps)
        if not resource.key and first is None:
            new = self._as_new(world, resource, {name: record[name] for name in resource.scope_fields})
            if all(same(record.get(x), new.get(x)) for x in {*record, *new} - {*resource.timestamps, *resource.stamps}):
                self.remove(world, resource, record)
        return record

    def _at_start(self, world: World, resource: Resource, record: Record) -> Record | None:
        """The version of a record that was stored when the episode began."""
        collection, id = self.collections[resource], resource.id_of(record)
        versions = (before for name, at, before, _ in world.written() if at == id and name == collection.name)
        return next(versions, world.get(collection, id))

    def members(self, world: World, resource: Resource, owner: Mapping[str, Any], members: Members) -> list[Record]:
        target, name, is_inverse = members
        if is_inverse:
            return self._linking(world, target, name, resource, owner)
        found = (self.linked(world, resource, owner, resource.links[name], key) for key in as_list(owner.get(name)))
        return [each for each in found if each is not None]

    def require(self, world: World, location: Location, values: Sequence[Any]) -> Record:
        """The record at a path whose last parameter is its key."""
        resource = location.resource
        record = self.find(world, resource, {**self.scope(world, location, values), resource.key: values[-1]})
        if record is None:
            raise ToolError(f"There is no {resource.noun} with {resource.key} {shown(values[-1])}.", status=404)
        return record

    def within(self, world: World, resource: Resource, fixed: Mapping[str, Any]) -> Iterator[Record]:
        table = world[self.collections[resource]]
        if not fixed:
            return table.scan()
        name, value = [*fixed.items()][-1]
        index = f"{name} as text"
        found = table.scan(index, str(value)) if index in table.collection.indexes else table.scan()
        return (record for record in found if is_within(record, fixed))

    def shared_scope(self, resource: Resource, record: Mapping[str, Any], target: Resource) -> dict[str, Any]:
        """The parents that a record has in common with those that it may link to. It may be one of them itself."""
        shared = {}
        own = [
            *((step.parent and step.parent.resource, step.field) for step in resource.scope),
            (resource, resource.key),
        ]
        for (parent, name), theirs in zip(own, target.scope, strict=False):
            if parent is not (theirs.parent and theirs.parent.resource):
                break
            shared[theirs.field] = record.get(name)
        return shared

    def linked(
        self, world: World, resource: Resource, record: Mapping[str, Any], link: Link, key: Any
    ) -> Record | None:
        return self.find(world, link.target, {**self.shared_scope(resource, record, link.target), link.target.key: key})

    def aliased(
        self, world: World, target: Resource, shared: Mapping[str, Any], param: Param, word: Any
    ) -> Record | None:
        """The one record with this slug, login or email, if a parameter's description says that it takes those."""
        about = f"{param.name} {self.shapes.flat(param.schema).get('description')}".lower()
        for name in (each for each in target.fields if snake(each) in _ALIASES and snake(each) in about):
            if len(found := list(self.within(world, target, {**shared, name: word}))) == 1 and name in found[0]:
                return found[0]
        return None

    def show(
        self, world: World, resource: Resource, record: Mapping[str, Any], depth: int = 0, seen: Seen | None = None
    ) -> dict[str, Any]:
        """The fields that responses hold, with linked records in place of their keys where the spec has them so."""
        seen = {} if seen is None else seen
        if (known := seen.get((id(record), depth))) is None:
            known = seen[id(record), depth] = (record, self._view(world, resource, record, depth, seen))
        return known[1]

    def _view(
        self, world: World, resource: Resource, record: Mapping[str, Any], depth: int, seen: Seen
    ) -> dict[str, Any]:
        view = {name: value for name, value in record.items() if name in resource.fields}
        embedded = {name: name for name, link in resource.links.items() if link.embedded and name in resource.fields}
        for name, source in (embedded | resource.mirrors).items():
            link, value = resource.links[source], record.get(source)
            if value is not None:
                whole = [self._embed(world, resource, record, link, key, depth, seen) for key in as_list(value)]
                view[name] = whole if isinstance(value, list) else whole[0]
        for name, (child, through) in resource.children.items() if depth < _EMBED_DEPTH else ():
            found = self._linking(world, child, through, resource, record)
            is_whole = "object" in self.shapes.kinds(self.shapes.item(resource.fields[name]))
            view[name] = [
                self.show(world, child, each, depth + 1, seen) if is_whole else each[child.key] for each in found
            ]
        return nested({resource.places.get(x, (x,)): value for x, value in view.items()}) if resource.places else view

    def _embed(
        self, world: World, resource: Resource, record: Mapping[str, Any], link: Link, key: Any, depth: int, seen: Seen
    ) -> Any:
        if isinstance(key, dict):
            return key
        found = self.linked(world, resource, record, link, key) if depth < _EMBED_DEPTH else None
        return {link.target.key: key} if found is None else self.show(world, link.target, found, depth + 1, seen)

    def _linking(
        self, world: World, holder: Resource, name: str, target: Resource, record: Mapping[str, Any]
    ) -> list[Record]:
        """The records whose field links to this one."""
        found = world[self.collections[holder]].where(f"{name} as text", str(record[target.key]))
        return [each for each in found if is_within(record, self.shared_scope(holder, each, target))]

    def dependents(self, world: World, resource: Resource, record: Record) -> Iterator[tuple[Resource, str, Record]]:
        """The records that link to this one, each with its resource and the field."""
        for holder, name in self._referrers[resource]:
            for each in self._linking(world, holder, name, resource, record):
                if each is not record:
                    yield holder, name, each

    def remove(self, world: World, resource: Resource, record: Record) -> None:
        """Remove a record, everything nested under it, and its key from lists of links."""
        table = world[self.collections[resource]]
        if resource.id_of(record) in table:
            table.remove(resource.id_of(record))
            for holder, name, each in list(self.dependents(world, resource, record)):
                if holder.links[name].owns:
                    self.remove(world, holder, each)
                elif holder.links[name].many and (now := world.get(self.collections[holder], holder.id_of(each))):
                    kept = [key for key in now[name] if str(key) != str(record[resource.key])]
                    self.change(world, holder, now, {**now, name: kept})

    def new_key(self, world: World, resource: Resource, schemas: Sequence[Any], fixed: Mapping[str, Any]) -> Any:
        """An unused key. Integers are random, so that a goal can tell a new id from a count."""
        table = world[self.collections[resource]]
        for _ in range(100):
            digits = table.new_id("1", length=7, alphabet=string.digits)
            key = self.key_like(resource, schemas, int(digits), random.Random(digits))
            if resource.id_of({**fixed, resource.key: key}) not in table:
                return key
        raise ToolError(f"No unused {resource.key} is left for a new {resource.noun}.", status=409)

    def key_like(self, resource: Resource, schemas: Sequence[Any], number: int, draw: random.Random) -> Any:
        """A key that suits the field's schema and the path parameter's, if any does."""
        shapes, schemas = self.shapes, [each for each in schemas if self.shapes.kinds(each)] or [_TEXT]
        text = f"{resource.noun[:3]}_{''.join(draw.choices(string.ascii_lowercase + string.digits, k=10))}"
        candidates = [text, str(uuid.UUID(int=draw.getrandbits(128), version=4)), number, str(number), text[4:]]
        candidates += [f"{text}@example.com", f"10.{number // 65536 % 256}.{number // 256 % 256}.{number % 256}"]
        candidates += [draw.randint(1, 10**digits) for digits in (4, 3, 2)]
        candidates += [shapes.scalar(each, (), draw) for each in schemas]
        suited = (x for x in candidates if all(shapes.fit(x, each) is not ABSENT for each in schemas[1:]))
        return shapes.scalar(schemas[0], suited, draw)

    def timestamp(self, resource: Resource, name: str, now: int) -> Any:
        schema = resource.fields.get(name) or resource.inputs[name]
        moment = datetime.datetime.fromtimestamp(now, datetime.UTC)
        return self.shapes.scalar(schema, (f"{moment:%Y-%m-%dT%H:%M:%SZ}", f"{moment:%Y-%m-%d}", now), random.Random(0))

    def completed(self, world: World, resource: Resource, given: Mapping[str, Any]) -> dict[str, Any]:
        """A record with what the service supplies."""
        record = dict(given)
        for name, schema in resource.fields.items():
            if name not in record and name not in resource.derived:
                record[name] = self.unset(world, resource, given, name, schema)
        return _stored(resource, record)

    def unset(self, world: World, resource: Resource, record: Mapping[str, Any], name: str, schema: Any) -> Any:
        """What a field holds when nothing has set it."""
        shapes, link = self.shapes, resource.links.get(name)
        if name in resource.timestamps:
            return self.timestamp(resource, name, world.now)
        if name in resource.states:
            return resource.states[name][0]
        if (default := None if link else shapes.default(schema)) is not None or shapes.is_nullable(schema):
            return default
        if link and not link.many and name in resource.required:
            # Such as the author, who is whoever holds the token: always the same one.
            first = next(self.within(world, link.target, self.shared_scope(resource, record, link.target)), None)
            return first and first[link.target.key]
        if link:
            return None
        if name in resource.required and (state := first_state(shapes, name, schema)) is not None:
            return state
        is_list = shapes.kinds(schema) == {"array"} and not shapes.flat(schema).get("minItems")
        is_fixed = shapes.constant(schema) is not None
        return shapes.blank(schema) if name in resource.required or is_list or is_fixed else None

    def bad_field(self, resource: Resource, fields: Mapping[str, Any]) -> str | None:
        """A message about the first scalar that the resource's schema rejects, since no response could show it."""
        for name, value in fields.items():
            schema = None if name in resource.links else resource.fields.get(name)
            is_scalar = isinstance(value, str | int | float) and self.shapes.kinds(schema) <= SCALARS
            if is_scalar and self.shapes.fit(value, schema) is ABSENT:
                return f"{name} of a {resource.noun} cannot be {shown(value)}"
        return None


def _stored(resource: Resource, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The one stored form of some fields, so that goals see no difference between null, empty and left out."""
    stored = {name: value for name, value in fields.items() if value is not None}
    return stored | {name: [] for name, link in resource.links.items() if link.many and name not in stored}


def is_within(record: Mapping[str, Any], fixed: Mapping[str, Any]) -> bool:
    return all(str(record.get(name)) == str(value) for name, value in fixed.items())


def _texts_of(name: str) -> Any:
    return lambda record: [str(each) for each in as_list(record.get(name)) if each is not None]

"""A spec's seeded worlds."""

import random
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from callgym.apis.inferred.seeding.own import Fields, require_links
from callgym.apis.inferred.seeding.samples import DAY, Sampler, TaskSampler
from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Link, Location, Resource
from callgym.apis.inferred.service.naming import is_id, snake
from callgym.apis.inferred.service.records import is_within
from callgym.apis.inferred.service.shapes import SCALARS, Shapes
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.world import DEFAULT_NOW, World

# How many records each resource gets. A spec with many resources gets fewer.
_RECORDS, _FEWER_RECORDS, _MANY_RESOURCES = 30, 12, 40
_LABEL = re.compile(r"(.*_)?(name|title|subject|email|login|slug)")
_FROM_THE_START = re.compile(r"((friendly|display|full)_)?name|title|description|status|state|amount|price|ur[il]")
_TRIES, _LOOK_ALIKES, _SUFFIXES = 4, 0.15, (" 2", " II", " (old)")


def seeded_world(
    simulation: Simulation, given: Mapping[Resource, list[Fields]], seed: str = "", count: int | None = None
) -> World:
    """A world with the `given` records, and about `count` invented ones of each other resource.

    The empty seed gives the world of sandboxes and task files. Stored files may name its records, so keep it as it is.
    """
    return _Seeding(simulation, given, seed, count).world()


def task_world(simulation: Simulation, given: Mapping[Resource, list[Fields]], seed: str) -> World:
    """A world to train in: its labels differ though some look alike, and its lists are long enough to choose from."""
    return _TaskSeeding(simulation, given, seed, None).world()


def scope_under(shapes: Shapes, location: Location, parent: Mapping[str, Any]) -> Fields | None:
    """The values of a path's parameters below a record of its last parent. One with no resource has a fixed value."""
    sampler = Sampler(shapes, "", random.Random(0))
    free = {x.field: sampler.value(x.field.removesuffix("_2"), x.schema) for x in location.scope if not x.parent}
    above = last_parent(location)
    values = [*map(parent.get, above.scope_fields), parent[above.resource.key]] if above else []
    return None if None in values else free | dict(zip(location.scope_fields, values, strict=False))


def last_parent(location: Location) -> Location | None:
    return next((step.parent for step in reversed(location.scope) if step.parent), None)


class _Seeding:
    _sampler, _most_links, _children = Sampler, 2, (2, 3)

    def __init__(
        self, simulation: Simulation, given: Mapping[Resource, list[Fields]], seed: str, count: int | None
    ) -> None:
        self._simulation, self._given, self._seed = simulation, given, seed
        self._records, self._shapes = simulation.records, simulation.shapes
        self._count = count or (_RECORDS if len(simulation.resources) <= _MANY_RESOURCES else _FEWER_RECORDS)
        self._named_by = {(x.listed, x.member_key) for x in simulation.plans.values() if x.members}
        self.held: dict[Resource, list[Fields]] = {}
        # A record whose key is a link, as a membership's is, needs the others first.
        for resource in sorted(simulation.resources, key=_has_linked_key):
            self.held[resource] = given[resource] if resource in given else self._invent(resource)
        for resource in simulation.resources:
            draw = random.Random(f"{seed}links of {resource.name}")
            for position, record in enumerate(() if resource in given else self.held[resource]):
                self._link(resource, record, position, draw)

    def world(self) -> World:
        collections, complete = self._records.collections, self._records.completed
        empty = World(collections.values())
        records = {collections[kind].name: [complete(empty, kind, x) for x in each] for kind, each in self.held.items()}
        world = World(collections.values(), records)
        require_links(self._simulation, world, self._given)
        return world

    def _invent(self, resource: Resource) -> list[Fields]:
        draw, made = random.Random(f"{self._seed}{resource.name}"), dict[str, Fields]()
        if not resource.key:
            has_members = any(link.many for link in resource.links.values())
            return [dict(scope) for scope in self._scopes(resource)] if has_members else []
        names = self._invented(resource)
        for scope in self._scopes(resource):
            for _ in range(
                draw.randint(*self._children) if last_parent(Location(resource, resource.scope)) else self._count
            ):
                record = self._record(resource, names, draw, made, scope)
                if (key := self._key(resource, record, made, draw)) is not None:
                    record[resource.key] = key
                    made.setdefault(resource.id_of(record), record)
        return list(made.values())

    def _record(
        self, resource: Resource, names: Sequence[str], draw: random.Random, made: Mapping[str, Fields], scope: Fields
    ) -> Fields:
        return self._fields(resource, names, draw, len(made)) | scope

    def _parents(self, resource: Resource) -> list[Fields]:
        """The records that get children. Only the first do, so that lists are not tiny."""
        return self.held[resource][: self._count * 2 // 3]

    def _key(self, resource: Resource, record: Fields, made: Mapping[str, Fields], draw: random.Random) -> Any:
        """A key for a new record. If the key is a word, such as a login, the sampled word is kept."""
        key = resource.key
        if link := resource.links.get(key):
            targets = self._targets(resource, record, link, self.held.get(link.target, ()))
            return draw.choice(targets)[link.target.key] if targets else None
        sampled = record.get(key)
        is_word = isinstance(sampled, str) and not is_id(key) and resource.id_of(record) not in made
        if is_word and all(self._shapes.allows(each, sampled) for each in resource.key_schemas):
            return sampled
        return self._records.key_like(resource, resource.key_schemas, draw.randrange(1000, 100_000), draw)

    def _scopes(self, resource: Resource) -> Iterator[Fields]:
        """The parents' keys for new records."""
        location = Location(resource, resource.scope)
        above = last_parent(location)
        for parent in self._parents(above.resource) if above else [{}]:
            if (scope := scope_under(self._shapes, location, parent)) is not None:
                yield scope

    def _invented(self, resource: Resource) -> list[str]:
        """The fields that get a drawn value."""
        shapes, found = self._shapes, []
        nowhere = {*unlinked(shapes, resource), *resource.outside}
        for name, schema in resource.fields.items():
            is_own = name not in {*resource.links, *resource.derived, *resource.stamps, *resource.timestamps}
            is_needed = name in resource.required and not shapes.is_nullable(schema)
            # In a large spec, optional objects would make up most of the time to build and of each result.
            is_bulk = self._count < _RECORDS and not shapes.kinds(shapes.item(schema)) & SCALARS
            is_later = is_bulk or self._is_later(resource, name)
            is_used = name in resource.states or (resource, name) in self._named_by
            if (
                is_own
                and not shapes.flat(schema).get("writeOnly")
                and (is_needed or is_used or not (is_later or name in nowhere))
            ):
                found.append(name)
        return found

    def _is_later(self, resource: Resource, name: str) -> bool:
        """Whether the service fills a field in later, as with `closed_at`. A drawn value would contradict the rest."""
        return bool(resource.inputs) and name not in resource.inputs and self._shapes.is_nullable(resource.fields[name])

    def _fields(self, resource: Resource, names: Iterable[str], draw: random.Random, position: int) -> Fields:
        sampler = self._sampler(self._shapes, resource.noun, draw)
        made_at = DEFAULT_NOW - (100 - position) * 2 * DAY + draw.randrange(DAY)
        record = {name: self._value(resource, name, sampler, draw) for name in names}
        for name, moves in resource.timestamps.items():
            record[name] = (
                self._records.timestamp(resource, name, made_at + moves * DAY) if name in resource.fields else None
            )
        return {name: value for name, value in record.items() if value is not None}

    def _value(self, resource: Resource, name: str, sampler: Sampler, draw: random.Random) -> Any:
        """A value that a request could have sent, if possible. A request's schema is often the stricter one."""
        shown_as, sent_as = resource.fields[name], resource.inputs.get(name)
        if (states := resource.states.get(name)) and not self._shapes.flat(shown_as).get("enum"):
            return draw.choice(states)
        if (resource, name) in self._named_by and name != resource.key:
            other = self._records.key_like(resource, [shown_as], draw.randrange(1000, 100_000), draw)
            # So that it is not taken for the record's id.
            return self._shapes.scalar(shown_as, [f"{resource.noun}:{other}"] * (snake(name) == "uri") + [other], draw)
        if sent_as and self._shapes.kinds(sent_as) & SCALARS:
            value = sampler.value(name, sent_as)
            if not isinstance(value, dict | list) and (fitted := self._shapes.fit(value, shown_as)) is not ABSENT:
                return value if isinstance(fitted, dict) else fitted
        return sampler.value(name, shown_as)

    def _targets(self, resource: Resource, record: Fields, link: Link, among: Iterable[Fields]) -> list[Fields]:
        shared = self._records.shared_scope(resource, record, link.target)
        return [each for each in among if is_within(each, shared)]

    def _link(self, resource: Resource, record: Fields, position: int, draw: random.Random) -> None:
        for name, link in resource.links.items():
            is_shown = name in resource.fields or name in resource.mirrors.values() or name not in resource.inputs
            if name in record or not (is_shown or link.owns):
                continue
            targets, key = self.held[link.target], link.target.key
            # A record links only to older ones of its kind. The last third is left unused, and so can be deleted.
            is_own_kind = link.target is resource
            targets = self._targets(resource, record, link, targets[: position // 2] if is_own_kind else targets)
            if targets := targets if is_own_kind else targets[: (len(targets) * 2 + 2) // 3]:
                most = self._most_links if resource.key else 4
                chosen = draw.sample(targets, min(len(targets), draw.randint(most - 1, most) if link.many else 1))
                record[name] = [each[key] for each in chosen] if link.many else chosen[0][key]
                record |= _ancestor_links(resource, link, chosen[0])


class _TaskSeeding(_Seeding):
    _sampler, _most_links, _children = TaskSampler, 3, (3, 6)

    def _is_later(self, resource: Resource, name: str) -> bool:
        # No task speaks of a nested object, and those that hold others make long results.
        inner = self._shapes.properties(self._shapes.item(resource.fields[name])).values()
        if any(map(self._shapes.properties, inner)):
            return True
        return super()._is_later(resource, name) and not _FROM_THE_START.fullmatch(snake(name))

    def _parents(self, resource: Resource) -> list[Fields]:
        """A few, from anywhere among those that links lead to. All resources choose the same, so that they can link."""
        held = self.held[resource][: (len(self.held[resource]) * 2 + 2) // 3]
        chosen = random.Random(f"{self._seed}parents in {resource.name}").sample(range(len(held)), len(held))
        return [held[at] for at in sorted(chosen[: self._count // 4])]

    def _record(
        self, resource: Resource, names: Sequence[str], draw: random.Random, made: Mapping[str, Fields], scope: Fields
    ) -> Fields:
        record = super()._record(resource, names, draw, made, scope)
        labels = [x for x in names if _LABEL.fullmatch(snake(x)) and isinstance(record.get(x), str) and x not in scope]
        labels = [each for each in labels if "enum" not in self._shapes.flat(resource.fields[each])]
        for _ in range(_TRIES):
            if any(each.get(name) == record.get(name) for each in made.values() for name in labels):
                record |= self._fields(resource, labels, draw, len(made))
        if resource.key in labels:
            record[resource.key] = str(record.get(resource.key)).lower().replace(" ", "-")
        siblings = [each for each in made.values() if is_within(each, scope)]
        if labels and siblings and labels[0] != resource.key and draw.random() < _LOOK_ALIKES:
            name, model = labels[0], str(draw.choice(siblings).get(labels[0]))
            like = model + draw.choice(_SUFFIXES)
            is_valid = all(self._shapes.allows(each.get(name), like) for each in (resource.fields, resource.inputs))
            if " " in model and is_valid and all(each.get(name) != like for each in made.values()):
                record[name] = like
        return record


def _has_linked_key(resource: Resource) -> bool:
    return resource.key in resource.links or any(
        x.parent and _has_linked_key(x.parent.resource) for x in resource.scope
    )


def _ancestor_links(resource: Resource, link: Link, parent: Fields) -> Fields:
    """The links to a parent's own parents, which a record under that parent shares."""
    above = {each.target: parent[name] for name, each in link.target.links.items() if each.owns and name in parent}
    owners = resource.links.items() if link.owns else ()
    return {name: above[each.target] for name, each in owners if each.owns and each.target in above}

"""The trial: running each inferred operation on a small world, to see that what it writes can be read back."""

import random
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from callgym.apis.inferred.seeding.samples import Sampler
from callgym.apis.inferred.seeding.worlds import last_parent, scope_under, seeded_world
from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.inputs import plain
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.apis.inferred.service.naming import is_id, is_secret
from callgym.apis.inferred.service.shapes import HOLDERS
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.unshown import judge_unshown
from callgym.sim.api.arguments import parse_arguments
from callgym.sim.execution import execute
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import Record, to_text
from callgym.sim.state.world import World

_RECORDS, _SUBJECTS = 4, 3


class _Failed(Exception):
    """Raised with what went wrong."""


class _Crashed(Exception):
    """Raised when a handler fails with anything but a refusal."""


def run_trial(simulation: Simulation) -> None:
    """Set each tool's `proven`, `failure` and `likely`. Reads go first, since those that pass then judge the writes."""
    trial = _Trial(simulation)
    for tool in sorted(simulation.tools.values(), key=lambda each: each.plan.writes):
        if tool.name not in simulation.overridden:
            trial.run(tool)


class _Trial:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation, self._records, self._shapes = simulation, simulation.records, simulation.shapes
        self._start = seeded_world(simulation, {}, "trial", _RECORDS)
        self._readers: dict[Resource, list[Tool]] = {}

    def run(self, tool: Tool) -> None:
        plan = tool.plan
        try:
            tool.failure = self._failure(tool)
        except _Crashed as crash:
            # An episode that it crashed in would go unscored, so no agent may be offered it.
            tool.failure = str(crash)
            self._simulation.withdraw(tool.name, tool.failure)
            return
        if not plan.writes and not tool.failure:
            self._readers.setdefault(plan.listed, []).append(tool)
        if plan.params and plan.action != "act":
            judge_unshown(self._simulation, tool)

    def _failure(self, tool: Tool) -> str:
        """What goes wrong on each of a few records, or nothing if the tool passes on one."""
        plan, failure = tool.plan, f"no {tool.resource.noun} could be made to try it on"
        write = self._members if plan.members else self._delete if plan.action == "delete" else self._write
        for subject in islice(self._subjects(tool), _SUBJECTS):
            try:
                (write if plan.writes else self._read)(tool, subject)
            except _Failed as failed:
                failure = str(failed)
            else:
                return ""
        return failure

    def _subjects(self, tool: Tool) -> Iterator[Record]:
        """Records to try a tool on. For a sole record, or where there is none yet, just the keys of its parents."""
        resource, world = tool.resource, self._start
        found = [each for each in world[self._records.collections[resource]] if tool.reaches(each)]
        plan = tool.plan
        before = {x: [v for v in resource.states.get(x, [None]) if v != value] for x, value in plan.sets.items()}
        state = {name: values[0] for name, values in (before | plan.only_from).items() if values}
        for record in reversed(found) if plan.action == "delete" else found:
            yield Record({name: value for name, value in (record | state).items() if value is not None})
        if not found and (not resource.key or plan.action in ("create", "list")):
            above = last_parent(tool.location)
            for parent in world[self._records.collections[above.resource]] if above else [Record()]:
                if (scope := scope_under(self._shapes, tool.location, parent)) is not None:
                    yield Record(scope) if resource.key else Record(self._records.sole(world, resource, scope) | state)

    def _world(self, tool: Tool, subject: Mapping[str, Any]) -> World:
        """A fork in which the subject is as given."""
        if tool.resource.key and tool.resource.key not in subject:
            return self._start.fork()
        return self._start.starting_with({self._records.collections[tool.resource].name: [subject]})

    def _call(self, world: World, tool: Tool, arguments: Mapping[str, Any]) -> Any:
        operation, given = self._simulation.service.operations[tool.name], parse_arguments(to_text(dict(arguments)))
        if not operation.validator.is_valid(given):
            raise _Failed(
                f"no valid request could be made for it: {operation.validator.problems(given)[0].message[:200]}"
            )
        try:
            result = execute(world, operation, given)
        except Exception as error:
            raise _Crashed(f"the handler of {tool.name} crashed with {type(error).__name__}") from error
        world.commit()
        if not result.ok:
            raise _Failed(f"it refused the request that was made for it: {result.text[:200]}")
        return result.body

    def _look(self, world: World, tool: Tool, record: Mapping[str, Any], owner: Mapping[str, Any] | None = None) -> Any:
        """A record as a read or a list shows it, or None."""
        resource, plan = tool.plan.listed, tool.plan
        arguments = (
            tool.member_arguments(owner, [record]) if owner and plan.member_params else tool.arguments(owner or record)
        )
        views = tool.shown(self._call(world, tool, arguments | tool.showing(record)))
        keys = [resource.shown_in(view, resource.key) for view in views]
        if not tool.listing:
            is_another = any(key not in (ABSENT, None) and not _is_same(record.get(resource.key), key) for key in keys)
            return None if is_another else next(iter(views), {})
        if resource.key not in resource.fields:
            # All that can be seen is that the list has entries.
            return views[-1] if views else None
        return dict(zip(map(str, keys), views, strict=True)).get(str(record.get(resource.key)))

    def _read(self, tool: Tool, subject: Record) -> None:
        plan = tool.plan
        held = self._records.members(self._start, tool.resource, subject, plan.members) if plan.members else [subject]
        if not held or (tool.resource.key and tool.resource.key not in subject):
            if plan.action != "read_member":
                self._call(self._start.fork(), tool, tool.arguments(subject) | tool.showing({}))
        elif self._look(self._start.fork(), tool, held[0], subject if plan.members else None) is None:
            raise _Failed(f"it does not show a {plan.listed.noun} that is there")

    def _views(self, world: World, resource: Resource, record: Mapping[str, Any]) -> Iterator[tuple[Tool, Any]]:
        """The record as one read and one list show it. None stands for a record that is not found."""
        usable = [each for each in self._readers.get(resource, ()) if not each.plan.members and each.reaches(record)]
        for reader in {each.plan.action: each for each in reversed(usable)}.values():
            try:
                yield reader, self._look(world, reader, record)
            except _Failed:
                yield reader, None if reader.plan.action == "read" else ABSENT

    def _write(self, tool: Tool, subject: Record) -> None:
        """Create, update or act, with a new value for each field that a response shows."""
        resource, is_new = tool.resource, tool.plan.action == "create"
        sampler = Sampler(self._shapes, resource.noun, random.Random(tool.name))
        shown = [name for name in tool.optional if resource.shows(name) and (name != resource.key or not is_id(name))]
        values = {name: self._new_value(tool, name, subject, sampler, is_new) for name in (*tool.needed, *shown)}
        needed = {name: subject.get(name) if values[name] is None else values[name] for name in tool.needed}
        needed = {x: self._shapes.blank(tool.plan.params[x].schema) if v is None else v for x, v in needed.items()}
        optional = {name: values[name] for name in shown if values[name] is not None}
        if failure := self._set_some(tool, subject, needed, optional):
            raise failure
        if unread := [x for x in needed if resource.shows(x) and x not in tool.proven and not is_secret(x)]:
            raise _Failed(f"what it is sent as {tool.plan.params[unread[0]].name} is not read back")
        if not tool.proven and not is_new and not tool.plan.sets and not tool.plan.unshown and not tool.plan.creates:
            raise _Failed("nothing that it was sent was read back")

    def _set_some(
        self, tool: Tool, subject: Record, needed: Mapping[str, Any], optional: Mapping[str, Any]
    ) -> _Failed | None:
        """Set all the fields at once or, since some may exclude others, each half. Gives a failure if all fail."""
        try:
            self._set(tool, subject, {**needed, **optional})
        except _Failed as failure:
            items = list(optional.items())
            halves = [items[: len(items) // 2], items[len(items) // 2 :]] if len(items) > 1 else [[]] * len(items)
            tries = [self._set_some(tool, subject, needed, dict(half)) for half in halves]
            return None if None in tries else next(iter(tries), failure)
        return None

    def _new_value(self, tool: Tool, name: str, subject: Record, sampler: Sampler, is_new: bool) -> Any:
        resource, schema = tool.resource, tool.plan.params[name].schema
        if not (link := resource.links.get(name)):
            return sampler.sendable(
                resource, name, schema, None if is_new and name != resource.key else subject.get(name)
            )
        shared = self._records.shared_scope(resource, subject, link.target)
        keys = [each[link.target.key] for each in self._records.within(self._start, link.target, shared)]
        if name == resource.key:
            scope = {field: subject[field] for field in resource.scope_fields}
            keys = [x for x in keys if not self._records.find(self._start, resource, {**scope, name: x})]
        fresh = [each for each in keys if each not in as_list(subject.get(name))] or keys
        return (fresh[:1] if link.many else fresh[0]) if fresh else None

    def _set(self, tool: Tool, subject: Record, fields: Mapping[str, Any]) -> None:
        resource, world = tool.resource, self._world(tool, subject)
        collection = self._records.collections[resource]
        answer = tool.shown(self._call(world, tool, tool.arguments(subject, fields)))
        added = [after for name, _, before, after in world.written() if name == collection.name and not before]
        if tool.plan.action == "create" and not added:
            raise _Failed(f"it stores no {resource.noun}")
        record = added[0] if tool.plan.action == "create" else world.get(collection, resource.id_of(subject))
        found = dict(self._views(world, resource, record or subject))
        for reader, view in found.items():
            # A list may leave out what the write has just closed or archived.
            if view is None and (reader.plan.action == "read" or tool.plan.action == "create"):
                raise _Failed(f"afterwards, {reader.name} does not show the {resource.noun}")
        # An API that cannot read a record again shows it only in the write's own answer.
        views = [view for view in found.values() if isinstance(view, dict)] or answer
        for name, value in {**fields, **tool.plan.sets}.items():
            if any(self._agrees(world, resource, record or subject, name, value, view) for view in views):
                tool.proven.add(name)
            elif name in tool.plan.sets and value is not None:
                raise _Failed(f"its {name} was not read back")

    def _agrees(self, world: World, resource: Resource, record: Record, name: str, sent: Any, view: Any) -> bool:
        shown, link = resource.shown_in(view, name), resource.links.get(name)
        if link is None:
            schema = resource.inputs.get(name)
            return _is_same(sent, shown) or _is_same(plain(self._shapes, sent, schema), shown)
        keys = link.keys_in(shown)
        if not _is_same(as_list(sent), keys):
            return False
        target = self._records.linked(world, resource, record, link, keys[0]) if keys else None
        reads = [each for each in self._readers.get(link.target, ()) if each.plan.action == "read"]
        try:
            return target is not None and all(
                self._look(world, x, target) is not None for x in reads[:1] if x.reaches(target)
            )
        except _Failed:
            return False

    def _delete(self, tool: Tool, subject: Record) -> None:
        resource, world = tool.resource, self._world(tool, subject)
        self._call(world, tool, tool.arguments(subject))
        if resource.key in resource.fields and any(
            isinstance(view, dict) for _, view in self._views(world, resource, subject)
        ):
            raise _Failed(f"the {resource.noun} is still shown afterwards")

    def _members(self, tool: Tool, owner: Record) -> None:
        plan, world, members = tool.plan, self._world(tool, owner), tool.plan.members
        assert members is not None
        target, removes = members.target, plan.action == "remove_members"
        held = self._records.members(world, tool.resource, owner, members)
        others = self._records.within(world, target, self._records.shared_scope(tool.resource, owner, target))
        if not (choices := held if removes else [each for each in others if each not in held and each != owner]):
            raise _Failed(f"no {target.noun} could be made to try it with")
        self._call(world, tool, tool.member_arguments(owner, choices[:1]))
        if (is_there := self._is_member(world, tool, owner, choices[0])) is None:
            raise _Failed(f"no operation shows these {target.name}")
        if is_there == removes:
            raise _Failed(f"the change to these {target.name} was not read back")
        kept = [each for each in held if each != choices[0] and plan.action != "set_members"][:1]
        if any(self._is_member(world, tool, owner, each) is False for each in kept):
            raise _Failed(f"it loses another of these {target.name}")
        tool.proven.add(members.field)

    def _is_member(self, world: World, tool: Tool, owner: Record, member: Record) -> bool | None:
        """Whether a read shows that a record is a member. None if no read can."""
        assert tool.plan.members is not None
        target, field, is_inverse = tool.plan.members
        for reader in self._readers.get(target, ()):
            if reader.plan.members == tool.plan.members and reader.resource is tool.resource and reader.reaches(owner):
                try:
                    return self._look(world, reader, member, owner) is not None
                except _Failed:
                    return False
        holder, record, other, key = (
            (target, member, owner, tool.resource.key) if is_inverse else (tool.resource, owner, member, target.key)
        )
        for _, view in self._views(world, holder, record):
            if isinstance(view, dict) and holder.shows(field):
                shown = holder.shown_in(view, field)
                return any(
                    _is_same(other[key], value_at(x, (key,)) if isinstance(x, dict) else x) for x in as_list(shown)
                )
        return None


def _is_same(sent: Any, shown: Any) -> bool:
    """Whether a response shows all that was sent. It may give a number as text, or a name as `{"name": ...}`."""
    if isinstance(sent, dict):
        return isinstance(shown, dict) and all(_is_same(value, shown.get(name)) for name, value in sent.items())
    if isinstance(sent, list):
        shown = shown.get("data", shown.get("items")) if isinstance(shown, dict) else shown
        return isinstance(shown, list) and len(sent) == len(shown) and all(map(_is_same, sent, shown))
    if isinstance(shown, dict):
        return any(_is_same(sent, shown[name]) for name in HOLDERS if name in shown)
    return shown is not ABSENT and (shown == sent or to_text(shown) == to_text(sent))

"""Listing, adding and removing the members of a record."""

from collections.abc import Sequence
from typing import Any

from callgym.apis.inferred.service.handlers import Handler
from callgym.apis.inferred.service.inputs import Arguments, invalid
from callgym.apis.inferred.service.model import Members, Plan, as_list
from callgym.apis.inferred.service.records import Records
from callgym.sim.api.replies import ToolError
from callgym.sim.patterns import shown
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import Record
from callgym.sim.state.world import World


class MemberHandler(Handler):
    """Adding a member twice, or removing one from a list that lacks it, changes nothing."""

    def __init__(self, records: Records, plan: Plan, root: str) -> None:
        super().__init__(records, plan, root)
        assert plan.members is not None
        self._members: Members = plan.members

    def list_members(self, world: World, arguments: Arguments) -> Any:
        owner = self._current(world, arguments)
        return self._page(world, self._held(world, owner), arguments, self._shared(owner))

    def read_member(self, world: World, arguments: Arguments) -> Any:
        owner = self._current(world, arguments)
        return self._shown(world, self._required(world, owner, arguments), of=self._members.target)

    def add_members(self, world: World, arguments: Arguments) -> Any:
        owner = self._current(world, arguments)
        return self._set(world, arguments, owner, [*self._held(world, owner), *self._named(world, owner, arguments)])

    def remove_members(self, world: World, arguments: Arguments) -> Any:
        owner, is_in_path = self._current(world, arguments), self._plan.member_params[0].place[0] in self._form.path
        gone = [self._required(world, owner, arguments)] if is_in_path else self._named(world, owner, arguments)
        return self._set(world, arguments, owner, [each for each in self._held(world, owner) if each not in gone])

    def set_members(self, world: World, arguments: Arguments) -> Any:
        owner = self._current(world, arguments)
        return self._set(world, arguments, owner, self._named(world, owner, arguments))

    def _shared(self, owner: Record) -> dict[str, Any]:
        return self._records.shared_scope(self._resource, owner, self._members.target)

    def _held(self, world: World, owner: Record) -> list[Record]:
        return self._records.members(world, self._resource, owner, self._members)

    def _required(self, world: World, owner: Record, arguments: Arguments) -> Record:
        member = self._named(world, owner, arguments)[0]
        if member not in self._held(world, owner):
            raise ToolError(f"That {self._members.target.noun} is not among them.", status=404)
        return member

    def _named(self, world: World, owner: Record, arguments: Arguments) -> list[Record]:
        """The records that the request names, each of which must exist."""
        params, target, by = self._plan.member_params, self._members.target, self._plan.member_key
        given = [(each, x) for each in params if (x := value_at(arguments, each.place)) not in (ABSENT, None)]
        if not given:
            raise invalid(f"{params[0].name} is required.")
        found: dict[str, Record] = {}
        for param, value in given:
            is_in_path = param.place[0] in self._form.path
            is_joined = isinstance(value, str) and param.name.endswith("s") and not is_in_path
            for each in map(str.strip, value.split(",")) if is_joined else as_list(value):
                key = each.get(by) if isinstance(each, dict) else each
                member = found.get(str(key)) or self._find(world, owner, key)
                member = member or self._records.aliased(world, target, self._shared(owner), param, key)
                if member is None or key is None:
                    message = f"There is no {target.noun} with {by} {shown(key)}."
                    raise ToolError(message, status=404) if is_in_path else invalid(message)
                found[str(key)] = member
        return list(found.values())

    def _find(self, world: World, owner: Record, key: Any) -> Record | None:
        target, by = self._members.target, self._plan.member_key
        fixed = {**self._shared(owner), by: key}
        if by == target.key:
            return self._records.find(world, target, fixed)
        return next(self._records.within(world, target, fixed), None)

    def _set(self, world: World, arguments: Arguments, owner: Record, wanted: Sequence[Record]) -> Any:
        """Make these the members, and give the response."""
        target, name, is_inverse = self._members
        by_key = {each[target.key]: each for each in wanted}
        if is_inverse:
            held = {each[target.key]: each for each in self._held(world, owner)}
            for key, member in (held | by_key).items():
                if (key in held) != (key in by_key):
                    self._link_back(world, member, owner[self._resource.key], joins=key in by_key)
        else:
            owner = self._records.change(world, self._resource, owner, {**owner, name: list(by_key)})
        if self._plan.lists_members:
            path = {name: arguments[name] for name in self._form.path}
            return self._page(world, self._held(world, owner), path, self._shared(owner))
        return self._shown(world, owner)

    def _link_back(self, world: World, member: Record, owner_key: Any, *, joins: bool) -> None:
        """Set or clear the field by which a member names its owner."""
        target, name, _ = self._members
        value = owner_key if joins else None
        if target.links[name].many:
            value = [each for each in as_list(member.get(name)) if str(each) != str(owner_key)] + as_list(value)
        elif not joins and name in target.required and not self._shapes.is_nullable(target.fields.get(name)):
            raise invalid(f"The {name} of a {target.noun} cannot be null.")
        self._records.change(world, target, member, {**member, name: value})

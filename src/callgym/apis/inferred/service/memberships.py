"""Inferring the operations that add records to another and remove them, as in `PUT /teams/{id}/users/{user_id}`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from callgym.apis.inferred.service.corrections import Corrections, Entry
from callgym.apis.inferred.service.layouts import has_id, list_place, ok_schema, request_params, schema_at
from callgym.apis.inferred.service.links import KEY_KINDS, PEOPLE, Targets
from callgym.apis.inferred.service.model import READS, Action, Link, Location, Members, Param, Place, Plan, Resource
from callgym.apis.inferred.service.naming import PARAM, is_id, role, singular, snake, unused
from callgym.apis.inferred.service.paths import Group
from callgym.apis.inferred.service.plans import record_shown_at
from callgym.apis.inferred.service.resources import Resources
from callgym.apis.inferred.service.shapes import Shapes
from callgym.sim.api.schema import Schema

_ON_ALL: dict[str, Action] = {
    "GET": "list_members",
    "POST": "add_members",
    "PUT": "add_members",
    "DELETE": "remove_members",
}
_ON_ONE: dict[str, Action] = {**_ON_ALL, "GET": "read_member"}
_VERB = re.compile(r"(add|remove)(?:_(.+))?")


@dataclass
class _Club:
    """The operations that may be about one list of members."""

    group: Group
    word: str
    owner: Location
    actions: dict[Plan, Action] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    """The corrections to its paths."""


class Memberships:
    """Plans the operations that no resource has claimed, where they list, add or remove another's records."""

    def __init__(self, shapes: Shapes, resources: Resources, targets: Targets, corrections: Corrections) -> None:
        self._shapes, self._resources, self._targets, self._corrections = shapes, resources, targets, corrections
        self._planned: dict[object, tuple[Location, Members]] = {}

    def plan(self, groups: Sequence[Group], created: set[Resource]) -> None:
        """`created` are the resources whose records some operation makes."""
        clubs: dict[tuple[Place, str], _Club] = {}
        for group in groups:
            parts = tuple(each for each in group.segments if each != "relationships")
            verb = _VERB.fullmatch(snake(group.word))
            word = (verb[2] or "".join(parts[-2:-1])) if verb else group.word
            above = parts[: -2 if verb and not verb[2] else -1]
            own = self._resources.at.get(group.segments)
            is_taken = own is not None and len(own.scope) == group.segments.count(PARAM)
            if is_taken or word == PARAM or parts[-1:] == (PARAM,) or not (owner := self._owner(group)):
                continue
            club = clubs.setdefault((above, singular(word)), _Club(group, snake(word), owner))
            club.entries.append(self._corrections.of_path(group.segments))
            for plan in (each for each in group.plans if each.action is None):
                action = _action(plan, group, verb[1] if verb else "")
                club.actions |= {plan: action} if action else {}
        # A list that nothing changes can then be the other side of one that is changed.
        for club in sorted(clubs.values(), key=lambda club: set(club.actions.values()) <= {"list_members"}):
            self._plan_club(club, created)

    def _owner(self, group: Group) -> Location | None:
        """The record that the path names last. A path without parameters, such as `/me/albums`, has a sole owner."""
        if PARAM in group.segments:
            end = max(at for at, part in enumerate(group.segments) if part == PARAM)
            owner = self._resources.parents.get(group.segments[:end])
            return owner if owner and len(owner.scope) + 1 == group.segments.count(PARAM) else None
        sole = Resource("", group.noun, group.path, "", {}, frozenset(), "")
        return Location(sole, ())

    def _plan_club(self, club: _Club, created: set[Resource]) -> None:
        listing = next(
            (plan for plan, action in club.actions.items() if action == "list_members" and self._item(plan, club)), None
        )
        item = self._item(listing, club) if listing else {}
        if (target := self._target(club, item)) is None:
            return
        usable = {plan: action for plan, action in club.actions.items() if self._takes(plan, action, club, target)}
        reads = [action for action in usable.values() if action in READS]
        # New members need a read that shows them. A list that nothing changes must not be one that new records join.
        may_invent = bool(reads) and (len(reads) < len(usable) or target not in created)
        if not usable or (found := self._members(club, target, item, may_invent=may_invent)) is None:
            return
        for entry in (each for each in club.entries if each.members):
            self._corrections.applied(entry)
        for plan, action in usable.items():
            (plan.location, plan.members), plan.action, plan.reason = found, action, ""
            schema = ok_schema(plan.endpoint)
            plan.shown_at = list_place(self._shapes, schema, singular(club.word))
            if plan.shown_at is not None:
                plan.item_at, plan.lists_members = self._holder(club, self._item(plan, club), target), True
            else:
                plan.shown_at = record_shown_at(
                    self._shapes, plan, target if action == "read_member" else plan.resource
                )

    def _item(self, plan: Plan, club: _Club) -> Schema:
        """The schema of the entries that an operation lists, or an empty one."""
        schema = ok_schema(plan.endpoint)
        place = list_place(self._shapes, schema, singular(club.word))
        return {} if place is None else self._shapes.item(schema_at(self._shapes, schema, place))

    def _holder(self, club: _Club, item: Schema, target: Resource) -> Place:
        """Where an entry holds the member, if it is not the member itself."""
        known = self._shapes.properties(item)
        inner = [name for name, each in known.items() if target.key in self._shapes.properties(each)]
        named = sorted(inner, key=lambda name: (snake(name) != singular(club.word), snake(name) != target.noun))
        return () if target.key in known else tuple(named[:1])

    def _target(self, club: _Club, item: Schema) -> Resource | None:
        owner, noun, targets = club.owner.resource, singular(club.word), self._targets
        if named := [self._corrections.resource(x, x.members, self._resources.at) for x in club.entries if x.members]:
            return named[0]
        if held := self._field(club):
            return owner.children[held][0] if held in owner.children else owner.links[held].target
        known = self._shapes.properties(item)
        inner = (
            []
            if has_id(known)
            else [(each, snake(name)) for name, each in known.items() if snake(name) in (noun, "item")]
        )
        for schema, word in [*inner, (item, noun)]:
            if found := targets.shaped_like(owner, schema, word):
                return found
        params = [
            x.name for plan in club.actions for x in request_params(self._shapes, plan.form, noun) if is_id(x.name)
        ]
        params += [plan.form.path[-1] for plan in club.group.each.values()]
        words = [noun, *map(role, params), *(["user"] * (noun in PEOPLE or "username" in params))]
        return next((each for word in words for each in targets.named(owner, word) if each.has_own_path), None)

    def _field(self, club: _Club) -> str | None:
        """The owner's own field for these members."""
        owner = club.owner.resource
        names = [*(name for name, link in owner.links.items() if link.many), *owner.children]
        is_next = len(club.group.segments) < 2 or PARAM in club.group.segments[-3:]
        return next((name for name in names if role(name) == singular(club.word) and is_next), None)

    def _takes(self, plan: Plan, action: Action, club: _Club, target: Resource) -> bool:
        """Whether an operation can be simulated. If so, this notes how its request names members."""
        shapes, form = self._shapes, plan.form
        params = request_params(shapes, form, "")
        if action == "list_members":
            return target.key in shapes.properties(
                schema_at(shapes, item := self._item(plan, club), self._holder(club, item, target))
            )
        if len(form.path) > club.group.segments.count(PARAM):
            named = [Param(form.path[-1], (form.path[-1],), form.schemas[form.path[-1]], True)]
        else:
            named = sorted((x for x in params if self._names_members(x, club, target)), key=lambda x: not x.required)
        if not named or any(each.required and each not in named for each in params) or ok_schema(plan.endpoint) is None:
            return False
        said = [*shapes.properties(shapes.item(named[0].schema)), singular(named[0].name).rpartition("_")[2]]
        scalars = {snake(name): name for name, each in target.fields.items() if shapes.kinds(each) & KEY_KINDS}
        keys = [scalars[snake(name)] for name in said if snake(name) in scalars and name != "type"]
        plan.member_params, plan.member_key = named, target.key if target.key in keys or not keys else keys[0]
        return True

    def _names_members(self, param: Param, club: _Club, target: Resource) -> bool:
        item = self._shapes.item(param.schema)
        known = self._shapes.properties(item)
        is_key = self._shapes.kinds(item) & KEY_KINDS or not known.keys().isdisjoint((target.key, "uri"))
        nouns = (singular(club.word), target.noun, target.noun.rpartition("_")[2])
        word = re.sub(
            f"_?({re.escape(snake(target.key))}|uri|username)$", "", role(param.name).removeprefix("selected_")
        )
        return bool(is_key) and word in ("", "data", "body", *nouns) and len(known) <= 4

    def _members(
        self, club: _Club, target: Resource, item: Schema, *, may_invent: bool
    ) -> tuple[Location, Members] | None:
        """Where the members are stored: as for another path that has the same ones, or else in a link."""
        keys = list(self._sharing(club, target, item))
        found = next((self._planned[key] for key in keys if key in self._planned), None)
        if found is None:
            if (members := self._link(club, target, may_invent=may_invent)) is None:
                return None
            found = club.owner, members
        elif not found[1].is_inverse:
            _drop_summary(club)
        _, name, is_inverse = found[1]
        if is_inverse and name in target.scope_fields:
            return None
        self._planned |= dict.fromkeys([*keys, (target if is_inverse else club.owner.resource, name)], found)
        return found

    def _link(self, club: _Club, target: Resource, *, may_invent: bool) -> Members | None:
        """The link that stores the members: the owner's, each member's, or a new one that no response shows."""
        owner = club.owner.resource
        held, back = self._field(club), _link_back(target, owner, club.word)
        if held in owner.children:
            return Members(target, owner.children[held][1], is_inverse=True)
        if back and (not held or (target.links[back].many and (target, back) in self._planned)):
            if held:
                # The two sides must agree, so one is worked out from the other.
                owner.children[held] = (target, back)
                del owner.links[held]
            return Members(target, back, is_inverse=True)
        if held:
            return Members(target, held, is_inverse=False)
        if may_invent and not any(role(name) == singular(club.word) for name in owner.inputs):
            return Members(target, self._new_field(club, target), is_inverse=False)
        return None

    def _sharing(self, club: _Club, target: Resource, item: Schema) -> Iterable[object]:
        """The keys under which another path with the same members would have been planned."""
        yield club.group.segments
        for entry, partner in self._corrections.partners(club.group.segments):
            if (parts := self._corrections.parts(partner)) in self._planned:
                self._corrections.applied(entry)
                yield parts
        if club.owner.resource.key and self._holder(club, item, target):
            # A schema for the entries of just this list tells that two paths lead to it.
            yield club.owner.resource, self._shapes.flat(item).get("x-name", club.word), target

    def _new_field(self, club: _Club, target: Resource) -> str:
        owner = club.owner.resource
        if not owner.key:
            owner.name = self._resources.name_for(club.group)
            self._resources.all.append(owner)
        _drop_summary(club)
        name = unused(club.word, {*owner.fields, *owner.inputs, *owner.links})
        owner.links[name] = Link(target, many=True, is_of_members=True)
        return name


def _drop_summary(club: _Club) -> None:
    """Stop showing the members in another form, such as a page or a count, where invented values would disagree."""
    owner = club.owner.resource
    for name in [name for name in owner.fields if snake(name) == club.word and name not in owner.links]:
        del owner.fields[name]


def _action(plan: Plan, group: Group, verb: str) -> Action | None:
    """What an operation would do to members. `verb` is `add` or `remove` where the path ends in one."""
    if verb and plan.endpoint.method != "GET":
        return "add_members" if verb == "add" else "remove_members"
    # A PUT adds only where it is the one way to add, and a DELETE beside it removes.
    only_adds = "DELETE" in group.whole and "POST" not in group.whole and not group.each
    if plan is group.whole.get("PUT") and not only_adds:
        return "set_members"
    if plan is group.whole.get("PATCH") and "relationships" in group.segments:
        return "set_members"
    return (_ON_ONE if plan in group.each.values() else _ON_ALL).get(plan.endpoint.method)


def _link_back(target: Resource, owner: Resource, word: str) -> str | None:
    """The field by which each member names its owner: `team_id` or `teams`, for `/teams/{id}/users`."""
    if target is owner:
        return "parent" if word.startswith(("sub", "child")) and "parent" in target.links else None
    is_plain = singular(word) in (target.noun, target.noun.rpartition("_")[2], "member")
    return next(
        (x for x, link in target.links.items() if link.target is owner and role(x) == owner.noun and is_plain), None
    )

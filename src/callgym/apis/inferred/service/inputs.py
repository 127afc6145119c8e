"""What a request gives, as the fields that a record stores. Requests that mean the same must give the same fields."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from callgym.apis.inferred.service.model import Link, Plan, as_list
from callgym.apis.inferred.service.records import Records, is_within
from callgym.apis.inferred.service.shapes import SCALARS, Shapes
from callgym.sim.api.replies import ToolError
from callgym.sim.patterns import shown
from callgym.sim.state.diff import ABSENT, value_at
from callgym.sim.state.frozen import Record, same
from callgym.sim.state.world import World

Arguments = Mapping[str, Any]

_UTC_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[Tt](\d\d:\d\d:\d\d)(?:\.0+|(\.\d+))?(?:[Zz]|[+-]00:00)")


def invalid(message: str) -> ToolError:
    """A validation error. The wire gives it the spec's status for a bad request."""
    return ToolError(message, invalid=True)


class Inputs:
    """Reads the requests of one operation."""

    def __init__(self, records: Records, plan: Plan) -> None:
        self._records, self._shapes, self._plan, self._resource = records, records.shapes, plan, plan.resource
        self._is_form = not any("json" in media for media in plan.endpoint.bodies)

    def sent(self, arguments: Arguments) -> dict[str, Any]:
        """The request's values as it gives them, by the fields that store them."""
        resource = self._resource
        taken = {*self._plan.form.schemas, *resource.fields, *resource.links, resource.key}
        sent = {name: value for name, value in arguments.items() if name not in taken}
        sent |= {name: value_at(arguments, each.place) for name, each in self._plan.params.items()}
        return {name: value for name, value in sent.items() if value is not ABSENT and name not in resource.derived}

    def for_new(self, world: World, arguments: Arguments, fixed: Mapping[str, Any]) -> dict[str, Any]:
        """The fields of a new record, of which the path has `fixed` some. Its key may be missing."""
        resource, defaults = self._resource, self._defaults
        given = self._checked(world, fixed, defaults | self.sent(arguments), fixed)
        fields = {name: self._plain(name, value) for name, value in given.items() if value is not None}
        # Null means the same as nothing, unless it is sent in place of a default and responses can show it.
        for name in [each for each in defaults if each in given and each not in fields]:
            fields[name] = None if self._can_be_null(name) else defaults[name]
        fields |= fixed
        if (link := resource.links.get(resource.key)) and resource.key in fixed:
            fields[resource.key] = self._key(world, fields, resource.key, link, fixed[resource.key])
        return fields

    def changed(self, world: World, arguments: Arguments, record: Record) -> dict[str, Any]:
        """All the fields of a record after an update."""
        resource, sent, replaces = self._resource, self.sent(arguments), self._plan.action == "replace"
        for name in [name for name, value in sent.items() if value is None and not self._can_be_null(name)]:
            if name in resource.required:
                raise invalid(f"The {name} of a {resource.noun} cannot be null.")
            if name not in resource.links and name not in resource.states:
                sent[name] = self._cleared(world, record, name)
        sent = {name: self._cleared(world, record, name) for name in cleared_by(self._records, self._plan)} | sent
        # A client that sends back what it was shown changes nothing, even where it was shown a blank or a whole record.
        view = self._records.show(world, resource, record)
        sent = {name: value for name, value in sent.items() if not self._is_echo(view, name, value)}
        fixed = {name: record[name] for name in (*resource.scope_fields, resource.key) if name}
        fields = dict(record)
        for name, value in self._checked(world, record, sent, fixed).items():
            fields[name] = self._plain(name, value if replaces else _merged(record.get(name), value))
        return fields

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        defaults = {name: self._shapes.default(each.schema) for name, each in self._plan.params.items()}
        kept = {name: x for name, x in defaults.items() if x is not None and name not in self._resource.links}
        return {name: x for name, x in kept.items() if not self._records.bad_field(self._resource, {name: x})}

    def _can_be_null(self, name: str) -> bool:
        return name not in self._resource.fields or self._shapes.is_nullable(self._resource.fields[name])

    def _cleared(self, world: World, record: Record, name: str) -> Any:
        """What a field would hold had nothing set it."""
        if name in self._defaults:
            return self._defaults[name]
        return self._records.unset(world, self._resource, record, name, self._resource.fields[name])

    def _is_echo(self, view: Mapping[str, Any], name: str, value: Any) -> bool:
        held = self._resource.shown_in(view, name) if name in self._resource.fields else ABSENT
        return held is not ABSENT and same(self._shapes.fit(held, self._resource.fields[name]), value)

    def _plain(self, name: str, value: Any) -> Any:
        param = self._plan.params.get(name)
        return plain(self._shapes, value, param.schema if param else None)

    def _checked(
        self, world: World, record: Mapping[str, Any], sent: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The fields that the path does not fix. Each link is the key of a record, and each value can be shown."""
        fields = {}
        for name, given in sent.items():
            value = self._typed(world, record, name, given)
            if name not in fixed:
                fields[name] = self._showable(name, value)
            elif value is not None and not is_within({name: value}, {name: fixed[name]}):
                raise invalid(f"{name} is {shown(fixed[name])} here, and changing it is not simulated.")
        return fields

    def _typed(self, world: World, record: Mapping[str, Any], name: str, value: Any) -> Any:
        link, schema = self._resource.links.get(name), self._resource.fields.get(name)
        if value is None:
            return None
        # Forms have no null, and take an empty string for it.
        if value == "" and self._is_form:
            is_text = not (link or self._records.bad_field(self._resource, {name: value}))
            if not is_text or self._shapes.is_nullable(schema):
                return None
        if link:
            keys = list(dict.fromkeys(self._key(world, record, name, link, each) for each in as_list(value)))
            return keys if link.many or isinstance(value, list) else keys[0]
        if isinstance(value, int | float | str) and self._shapes.kinds(schema) <= SCALARS:
            # A decimal may be sent as a number or as text.
            return value if (fitted := self._shapes.fit(value, schema)) is ABSENT else fitted
        return value

    def _showable(self, name: str, value: Any) -> Any:
        if name == self._resource.key and (value == "" or isinstance(value, bool | dict | list)):
            raise invalid(f"The {name} of a {self._resource.noun} cannot be {shown(value)}.")
        if problem := self._records.bad_field(self._resource, {name: value}):
            # A word that the request offers, such as `now` for a time, is no mistake of the caller's.
            options = self._shapes.options(self._plan.params[name].schema) if name in self._plan.params else ()
            if any(value in each.get("enum", ()) for each in options):
                problem = f"value {shown(value)} of {name} is not simulated"
            raise invalid(f"The {problem}.")
        return value

    def _key(self, world: World, record: Mapping[str, Any], name: str, link: Link, given: Any) -> Any:
        """The key of the record that a link names, as that record holds it."""
        target, key = link.target, link.target.key
        if isinstance(given, dict) and (given := given.get(key)) is None:
            raise invalid(f"{name}: give the {key} of a {target.noun}. Any other way to name one is not simulated.")
        found = self._records.linked(world, self._resource, record, link, given)
        if found is None and (param := self._plan.params.get(name)):
            shared = self._records.shared_scope(self._resource, record, target)
            found = self._records.aliased(world, target, shared, param, given)
        if found is None:
            raise invalid(f"{name}: there is no {target.noun} with {key} {shown(given)}.")
        return found[key]


def cleared_by(records: Records, plan: Plan) -> list[str]:
    """The fields that a request loses if it leaves them out. Hidden fields cannot be sent back, so they stay."""
    if plan.action != "replace":
        return []
    resource, flat = plan.resource, records.shapes.flat
    kept = {resource.key, *resource.timestamps, *resource.derived, *resource.scope_fields, *resource.states}
    names = [name for name in plan.params if name in resource.fields and name not in kept]
    return [name for name in names if not flat(resource.fields[name]).get("writeOnly")]


def plain(shapes: Shapes, value: Any, schema: Any) -> Any:
    """The one form of a value: an object has its defaults and no needless null, and a time in UTC ends in `Z`."""
    if isinstance(value, list):
        return [plain(shapes, each, shapes.item(schema)) for each in value]
    if isinstance(value, dict):
        known = shapes.properties(schema)
        # The defaults of one option of a union are not those of another.
        is_union = sum(bool(each.get("properties")) for each in shapes.options(schema)) > 1
        defaults = {name: x for name, each in known.items() if not is_union and (x := shapes.default(each)) is not None}
        kept = {name: x for name, x in (defaults | value).items() if x is not None or name in defaults}
        return {name: plain(shapes, each, known.get(name)) for name, each in kept.items()}
    is_time = isinstance(value, str) and shapes.of_kind(schema, "string").get("format") == "date-time"
    if is_time and (time := _UTC_TIME.fullmatch(value)):
        short = f"{time[1]}T{time[2]}{(time[3] or '').rstrip('0')}Z"
        return short if shapes.allows(schema, short) else value
    return value


def _merged(held: Any, patch: Any) -> Any:
    """Apply a JSON merge patch (RFC 7396): objects merge, and anything else replaces. `plain` drops the nulls."""
    if not isinstance(patch, dict) or not isinstance(held, dict):
        return patch
    return {**held, **{name: _merged(held.get(name), value) for name, value in patch.items()}}

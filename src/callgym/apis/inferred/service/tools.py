"""An inferred operation from its caller's side: the arguments for some stored values, and the records in a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any

from callgym.apis.inferred.service.arguments import is_nonce
from callgym.apis.inferred.service.layouts import nested
from callgym.apis.inferred.service.listing import Listing
from callgym.apis.inferred.service.model import Location, Param, Place, Plan, Resource, as_list
from callgym.apis.inferred.service.shapes import SCALARS, Shapes, examples
from callgym.sim.state.diff import ABSENT, value_at


@dataclass(eq=False)
class Tool:
    """An operation with an inferred action. Values go in as records store them, and may be `${...}` placeholders."""

    name: str
    plan: Plan
    shapes: Shapes
    listing: Listing | None
    proven: set[str] = field(default_factory=set)
    """The fields that read back when the trial set them through this tool."""
    failure: str = ""
    """What went wrong in the trial."""
    likely: dict[str, str] = field(default_factory=dict)
    """For each parameter that did not read back, the field that it may be meant to set."""

    @property
    def resource(self) -> Resource:
        return self.plan.resource

    @property
    def location(self) -> Location:
        assert self.plan.location is not None
        return self.plan.location

    @property
    def needed(self) -> list[str]:
        """The fields that a request must give, apart from those that its path or its schema fixes."""
        params, fixed = self.plan.params, self._fixed
        return [name for name, x in params.items() if x.required and name not in fixed and not self._constant(x)]

    @property
    def optional(self) -> list[str]:
        params, fixed = self.plan.params, {*self._fixed, *self.resource.timestamps, *self.resource.derived}
        return [name for name, x in params.items() if not x.required and name not in fixed and not self._constant(x)]

    @property
    def settable(self) -> list[str]:
        return [*self.needed, *self.optional]

    @property
    def _fixed(self) -> tuple[str, ...]:
        return (*self.location.scope_fields, *([] if self.plan.action == "create" else [self.resource.key]))

    def _constant(self, param: Param) -> bool:
        """Whether a parameter is a tag such as `type`. One value of several, as in `status=stopped`, is none."""
        name = next(name for name, each in self.plan.params.items() if each is param)
        others = self.shapes.flat(self.resource.fields.get(name)).get("enum", ())
        return self.shapes.constant(param.schema) is not None and (len(others) < 2 or name == "type")

    def reaches(self, record: Mapping[str, Any]) -> bool:
        """Whether a record has every field that the path needs."""
        return all(record.get(name) is not None for name in self.location.scope_fields)

    def arguments(self, record: Mapping[str, Any], fields: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The arguments that set some fields of a record. For a list or a create, `record` gives just the parents."""
        form, values = self.plan.form, dict[Place, Any]()
        for argument, name in zip(form.path, (*self.location.scope_fields, self.resource.key), strict=False):
            values[argument,] = self._fitted(record.get(name), form.schemas[argument])
        for name in filter(is_nonce, form.required):
            values[name,] = self.shapes.scalar(form.schemas[name], ["request-1"], Random(0))
        for name, param in self.plan.params.items():
            is_in_path = len(param.place) == 1 and param.name in form.path
            is_address = name == self.resource.key and len(form.path) == len(self.location.scope)
            if fields and name in fields:
                values[param.place] = self._sent(fields[name], param, name)
            elif name in self._fixed and not is_in_path and (param.required or is_address):
                values[param.place] = self._sent(record.get(name), param, name)
            elif param.required and self._constant(param):
                values[param.place] = self.shapes.constant(param.schema)
        return nested(values)

    def showing(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """The query that a list needs so as to show a record: what it requires, and any filter with a default."""
        form, shapes, found = self.plan.form, self.shapes, dict[str, Any]()
        for name, stored in self.listing.filters.items() if self.listing else ():
            schema, held = form.schemas[name], as_list(record.get(stored))[:1]
            default = shapes.default(schema)
            if held and (name in form.required or default not in (None, "all", *held)):
                value = self._fitted(held[0], shapes.item(schema))
                found[name] = [value] if shapes.of_kind(schema, "array") else value
        for role, name in self.listing.roles.items() if self.listing else ():
            if name in form.required:
                first = [shapes.default(form.schemas[name]), {"size": 20, "page": 1, "offset": 0}.get(role)]
                found[name] = shapes.scalar(form.schemas[name], [*first, record.get(self.plan.listed.key)], Random(0))
        return found

    def member_arguments(self, owner: Mapping[str, Any], members: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """The arguments that name some members. Unless the tool `takes_many`, only the first is sent."""
        by, values = self.plan.member_key, dict[Place, Any]()
        for param in (x for at, x in enumerate(self.plan.member_params) if x.required or not at):
            keys = [self._reference(each.get(by), self.shapes.item(param.schema), by) for each in members]
            is_list = self.shapes.of_kind(param.schema, "array")
            values[param.place] = (
                keys if is_list else ",".join(map(str, keys)) if len(keys) > 1 and self.takes_many else keys[0]
            )
        return self.arguments(owner) | nested(values)

    @property
    def takes_many(self) -> bool:
        first = self.plan.member_params[0]
        is_joined = first.name.endswith("s") and self.shapes.kinds(first.schema) == {"string"}
        return bool(self.shapes.of_kind(first.schema, "array")) or (is_joined and first.name not in self.plan.form.path)

    def _sent(self, value: Any, param: Param, name: str) -> Any:
        if not (link := self.resource.links.get(name)) or value is None:
            return self._fitted(value, param.schema)
        keys = [self._reference(each, self.shapes.item(param.schema), link.target.key) for each in as_list(value)]
        return keys if self.shapes.of_kind(param.schema, "array") or not keys else keys[0]

    def _reference(self, key: Any, schema: Any, by: str) -> Any:
        """A key as a request gives it: alone, or in an object such as `{"id": ..., "type": ...}`."""
        shapes = self.shapes
        if shapes.kinds(schema) & SCALARS or not shapes.kinds(schema) or isinstance(key, dict):
            return self._fitted(key, schema)
        known, option = shapes.properties(schema), shapes.of_kind(schema, "object")
        flats = {name: shapes.flat(known.get(name)) for name in option.get("required", ()) if name != by}
        tags = {
            name: [*x.get("enum", ()), *examples(x), shapes.blank(x)][0]
            for name, x in flats.items()
            if not x.get("readOnly")
        }
        return {by: self._fitted(key, known.get(by)), **tags}

    def _fitted(self, value: Any, schema: Any) -> Any:
        is_kept = isinstance(value, dict | list | None) or (isinstance(value, str) and value.startswith("${"))
        fitted = value if is_kept else self.shapes.fit(value, schema)
        return value if fitted is ABSENT else fitted

    def shown(self, body: Any) -> list[Any]:
        """The records that a result shows. `Resource.shown_in` reads their fields."""
        if self.plan.shown_at is None:
            return []
        found = (value_at(each, self.plan.item_at) for each in as_list(value_at(body, self.plan.shown_at)))
        return [each for each in found if isinstance(each, dict) and each]

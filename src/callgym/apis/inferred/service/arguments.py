"""An operation's path, query and body as one set of a tool's arguments, and back."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import jsonschema_rs

from callgym.apis.inferred.service.naming import is_id, letters, unused
from callgym.apis.inferred.service.shapes import Shapes
from callgym.openapi import Endpoint, Parameter, Spec, json_schema
from callgym.sim.api.arguments import Validator, dotted
from callgym.sim.api.schema import Schema
from callgym.sim.state.diff import ABSENT

PRESENTATION = ("expand", "fields", "include", "embed")
"""Parameters that only ask for more or less of a record. They are taken and ignored."""
_CREDENTIAL = re.compile("(api|access|auth|oauth)(key|token|version)")
_INLINE_DEPTH = 3
"""How many levels of `$ref` are inlined in a tool's schema. Chat templates do not follow references."""


def ambient_parameters(spec: Spec) -> set[str]:
    """The query parameters that a client adds to its requests, such as a key or a version. They are ignored."""
    endpoints = spec.endpoints.values()
    counts = Counter(x.name for each in endpoints for x in each.parameters if x.place == "query" and x.required)
    everywhere = {name for name, count in counts.items() if count > max(0.8 * len(endpoints), 4) and not is_id(name)}
    return everywhere | {name for name in counts if _CREDENTIAL.fullmatch(letters(name))}


def is_nonce(name: str) -> bool:
    """Whether a parameter only tells one request from its retry. Any value is as good as another."""
    return letters(name) in ("idempotencykey", "idempotencytoken", "clienttoken", "clientrequesttoken")


class ToolArguments:
    """One operation's arguments. Each body field is an argument; a body without fields is the argument `body`."""

    def __init__(self, shapes: Shapes, endpoint: Endpoint, ambient: Collection[str]) -> None:
        self._shapes, self.endpoint = shapes, endpoint
        self.schemas: dict[str, Schema] = {}
        self.required: list[str] = []
        self.path = endpoint.path_names
        self.query: dict[str, Parameter] = {}
        self.fields: dict[str, str] = {}
        """The argument for each of the body's fields."""
        self.whole: str | None = None
        self._also: dict[str, Schema] = {}
        for each in sorted(endpoint.parameters, key=lambda each: each.place != "path"):
            if (each.place == "query" and each.name not in ambient) or (
                each.place == "path" and each.name in self.path
            ):
                schema = {**each.schema, "description": each.description} if each.description else each.schema
                name = self._add(each.name, each.place, schema, each.required)
                if each.place == "query":
                    self.query[name] = each
        body = shapes.flat(endpoint.body)
        self.is_open = body.get("additionalProperties", False) is not False and bool(shapes.properties(body))
        """Whether the body expressly takes fields that it does not list."""
        self.is_closed = body.get("additionalProperties") is False
        if known := shapes.properties(body):
            for name, schema in known.items():
                if not shapes.flat(schema).get("readOnly"):
                    # The path has given it already.
                    is_required = name in body.get("required", ()) and name not in self.path
                    self.fields[name] = self._add(name, "body", schema, is_required)
        elif endpoint.body is not None and not self.is_closed:
            self.whole = self._add("body", "request", endpoint.body, endpoint.body_required)

    def _add(self, name: str, place: str, schema: Schema, is_required: bool) -> str:
        name = unused(f"{place}_{name}", self.schemas) if name in self.schemas else name
        self.schemas[name] = schema
        self.required += [name] if is_required else []
        return name

    def retype(self, name: str, kind: str) -> None:
        """Show a path's parameter with another JSON type. Its own is still accepted."""
        self._also[name] = own = self.schemas[name]
        self.schemas[name] = {"type": kind} | ({"description": own["description"]} if "description" in own else {})

    def tool_schema(self, hidden: Collection[str] = ()) -> Schema:
        return self._schema(hidden, _INLINE_DEPTH)

    def compile(self) -> Schema:
        """Build the body's validator, and return the schema of all arguments. Raises `ValueError` if it is invalid."""
        schema = self._schema((), None)
        Validator(schema)
        body = json_schema(self._shapes.spec, self.endpoint.body, "request")
        self._validator = jsonschema_rs.validator_for(body, validate_formats=True)
        return schema

    def _schema(self, hidden: Collection[str], depth: int | None) -> Schema:
        known = {name: each for name, each in self.schemas.items() if name not in hidden or name in self.required}
        known |= {x: {"anyOf": [known[x], own]} for x, own in self._also.items() if depth is None}
        whole = json_schema(self._shapes.spec, {"type": "object", "properties": known}, "request", depth=depth)
        # Added afterwards, since a path's parameter is needed even where its schema is marked readOnly.
        return whole | {"required": self.required, "additionalProperties": self.is_open}

    @cached_property
    def inlined_body(self) -> Schema:
        """The body's schema, for giving types to the strings of a form."""
        return json_schema(self._shapes.spec, self.endpoint.body or {}, "request", depth=_INLINE_DEPTH)

    def body_of(self, arguments: Mapping[str, Any]) -> Any:
        if self.whole:
            return arguments.get(self.whole, ABSENT)
        body = {name: arguments[given] for name, given in self.fields.items() if given in arguments}
        for name in self._shapes.flat(self.endpoint.body).get("required", ()):
            if name in self.path and name in self.fields and name not in body:
                fitted = self._shapes.fit(arguments[name], self.schemas[self.fields[name]])
                body[name] = arguments[name] if fitted is ABSENT else fitted
        return body | {name: value for name, value in arguments.items() if name not in self.schemas}

    def body_error(self, body: Any) -> str | None:
        """The first error in the whole body, if any. It covers `oneOf` and formats, which argument checks do not."""
        if body is ABSENT or not (self.fields or self.whole) or (not body and not self.endpoint.body_required):
            return None
        error = next(self._validator.iter_errors(body), None)
        return f"{dotted(tuple(error.instance_path)) or 'The body'}: {error.message[:300]}." if error else None

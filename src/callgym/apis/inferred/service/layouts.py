"""Where in a request's or a response's body the record, its fields or the list is."""

import re
from collections.abc import Container, Iterator, Mapping
from typing import Any

from callgym.apis.inferred.service.arguments import PRESENTATION, ToolArguments, is_nonce
from callgym.apis.inferred.service.model import Param, Place
from callgym.apis.inferred.service.naming import is_id, role, singular, snake
from callgym.apis.inferred.service.shapes import Shapes
from callgym.openapi import Endpoint
from callgym.sim.api.schema import Schema

_RECORD_KEYS = ("data", "result", "item", "record", "payload", "response", "resource", "object")
_LIST_KEYS = ("data", "items", "results", "result", "entries", "value", "values", "records", "content", "embedded")
_ENVELOPE_FIELD = re.compile(
    r"_?(meta|metadata|links|included|jsonapi|status|success|ok|message|msg|(status_)?code|errors?|warnings"
    r"|timestamp|(request|trace)_id|object|href|ur[il]|start|end)"
)
_PAGING = re.compile(r".*(total|count|pag(e|ing|ination)|next|prev|cursor|marker|limit|offset|more|size|skip).*")


def ok_schema(endpoint: Endpoint) -> Schema | None:
    """The schema of a success: empty where the spec does not describe it, and None where it is not JSON."""
    documented = endpoint.documents(endpoint.success)
    if documented == "default" and len(endpoint.responses) > 1:
        return {}
    if documented is None or not endpoint.responses[documented]:
        return {}
    return endpoint.response(endpoint.success)


def has_id(names: Mapping[str, Any]) -> bool:
    return any(is_id(name) and not role(name) for name in names)


def record_place(shapes: Shapes, schema: Schema | None, noun: str, fields: Container[str] | None = None) -> Place:
    """Where a body holds its record: `("data",)` for `{"data": {...}, "meta": ...}`, or empty if it is not wrapped.

    For a request, `fields` are those of the record, since `{"address": {...}}` may be one of them.
    """
    known = shapes.properties(schema)
    if has_id(known):
        return ()
    main = [name for name in known if not _ENVELOPE_FIELD.fullmatch(snake(name)) or snake(name) == noun]
    objects = [name for name in main if shapes.properties(known[name]) and name not in (fields or ())]
    for name in objects:
        word, is_alone, is_record = snake(name), len(main) == 1, has_id(shapes.properties(known[name]))
        is_named = f"_{word}".endswith(f"_{noun}") or noun.endswith(f"_{word}")
        is_shown = fields is None and is_record and (is_alone or is_named or word == "data")
        if is_shown or (is_alone and (is_named or word in _RECORD_KEYS)):
            return (name, *(record_place(shapes, known[name], noun, fields) if word in _RECORD_KEYS else ()))
    return ()


def list_place(shapes: Shapes, schema: Schema | None, noun: str, depth: int = 0) -> Place | None:
    """Where a response holds a list of objects. None where it is not such a list."""
    if array := shapes.of_kind(schema, "array"):
        kinds = shapes.kinds(array.get("items"))
        return () if "object" in kinds or not kinds else None
    known = shapes.of_kind(schema, "object").get("properties", {})
    if has_id(known) or depth > 1:
        return None
    for name, each in known.items():
        if _ENVELOPE_FIELD.fullmatch(snake(name)) and singular(name) != noun:
            continue
        others = [snake(other) for other in known if other != name]
        is_page = all(_PAGING.fullmatch(other) or _ENVELOPE_FIELD.fullmatch(other) for other in others)
        is_named = snake(name) in _LIST_KEYS or singular(name) == noun
        # An object with one list among many fields is a record, unless something in it speaks of pages.
        is_likely = is_page or (is_named and any(map(_PAGING.fullmatch, others)))
        if is_likely and (place := list_place(shapes, each, noun, depth + 1)) is not None:
            return (name, *place)
    return None


def entry_place(shapes: Shapes, item: Schema, noun: str) -> Place:
    """Where each entry of a list holds its record: `("product",)` for `[{"product": {...}}]`."""
    return record_place(shapes, item, noun) if len(shapes.properties(item)) == 1 else ()


def schema_at(shapes: Shapes, schema: Schema | None, place: Place) -> Schema:
    for name in place:
        schema = shapes.properties(schema)[name]
    return schema or {}


def spread(shapes: Shapes, schema: Schema, place: Place = ()) -> Iterator[Param]:
    """A record's fields, with JSON:API's `attributes` and `relationships` among them."""
    known = shapes.properties(schema)
    # Of several ways to make a request, the first will do.
    required = shapes.of_kind(schema, "object").get("required", ())
    is_nested = not place and known.keys() <= {"id", "type", "attributes", "relationships", "links", "meta", "lid"}
    for name, inner in known.items():
        if is_nested and name in ("attributes", "relationships") and shapes.properties(inner):
            yield from (
                each._replace(name=f"{name}_{each.name}") if each.name in known else each
                for each in spread(shapes, inner, (name,))
            )
        elif place == ("relationships",) and (data := shapes.properties(inner).get("data")):
            yield Param(name, (*place, name, "data"), data, name in required)
        elif place != ("relationships",):
            yield Param(name, (*place, name), inner, name in required)


def request_params(shapes: Shapes, form: ToolArguments, noun: str, fields: Container[str] = ()) -> list[Param]:
    """What a request may give, apart from its path: the fields of the record in its body, and then its query."""
    body = form.endpoint.body
    known, found = shapes.properties(body), []
    named = (name for name in known if snake(name) == noun and name not in fields and shapes.properties(known[name]))
    at = record_place(shapes, body, noun, fields) or tuple(named)[:1]
    inside = [each._replace(place=(*at, *each.place)) for each in spread(shapes, schema_at(shapes, body, at))]
    beside = [each for each in spread(shapes, body or {}) if at and each.required and each.name != at[0]]
    for param in (*inside, *beside):
        first, *rest = param.place
        if first in form.fields and not shapes.flat(param.schema).get("readOnly"):
            found.append(param._replace(place=(form.fields[first], *rest)))
    if form.whole:
        found.append(Param(form.whole, (form.whole,), form.schemas[form.whole], form.whole in form.required))
    found += [Param(each.name, (name,), each.schema, each.required, True) for name, each in form.query.items()]
    return [
        each for each in found if (each.name not in PRESENTATION or each.name in fields) and not is_nonce(each.name)
    ]


def nested(values: Mapping[Place, Any]) -> dict[str, Any]:
    """The object that has each value at its place."""
    whole: dict[str, Any] = {}
    for place, value in values.items():
        holder = whole
        for name in place[:-1]:
            holder = holder.setdefault(name, {})
        holder[place[-1]] = value
    return whole

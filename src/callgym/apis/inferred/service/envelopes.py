"""Filling the envelope: the fields of a response around its record, its list or its error message."""

import math
import re
from collections.abc import Mapping
from typing import Any

from callgym.apis.inferred.service.listing import Page
from callgym.apis.inferred.service.model import Place
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import Shapes
from callgym.sim.state.diff import ABSENT

Facts = Mapping[str, tuple[Any, ...]]
"""Candidate values for an envelope's fields, by a regex on the field's name."""

SUCCESS: Facts = {"success|ok|deleted": (True,), "status": ("success", "ok")}

_MAX_DEPTH = 3
_NESTED_KEYS = re.compile(r"errors?|details?|fault|(response_)?meta(data)?|links|cursors?|pag(e|ing|ination)(_info)?")


def wrapped(shapes: Shapes, schema: Any, place: Place, content: Any, facts: Facts) -> Any:
    """A response with the content at its place, and the facts in the envelope's matching fields."""
    value = _around(shapes, schema, place, content, facts)
    fitted = shapes.fit(value, schema)
    return shapes.blank(schema) if fitted is ABSENT else fitted


def _around(shapes: Shapes, schema: Any, place: Place, content: Any, facts: Facts) -> Any:
    if not place:
        return content
    inner = _around(shapes, shapes.properties(schema)[place[0]], place[1:], content, facts)
    return {**fields_for(shapes, schema, facts, skipped=place[0]), place[0]: inner}


def fields_for(shapes: Shapes, schema: Any, facts: Facts, *, skipped: str = "", depth: int = 0) -> dict[str, Any]:
    """The fields of an object, at any depth, that match one of the facts, with their values."""
    found = {}
    for name, inner in shapes.properties(schema).items():
        if name == skipped:
            continue
        values = (value for pattern, each in facts.items() if re.fullmatch(pattern, snake(name)) for value in each)
        value = next((each for each in values if _is_valid(shapes, each, inner)), None)
        if value is None and depth < _MAX_DEPTH and _NESTED_KEYS.fullmatch(snake(name)):
            array = shapes.of_kind(inner, "array")
            value = fields_for(shapes, array.get("items") or inner, facts, depth=depth + 1) or None
            value = [value] if array and value else value
        if value is not None:
            found[name] = value
    return found


def _is_valid(shapes: Shapes, value: Any, schema: Any) -> bool:
    return shapes.fit(value, schema) == value if isinstance(value, list) else shapes.allows(schema, value)


def page_facts(page: Page, link: str | None) -> Facts:
    has_more = page.start + len(page.records) < page.total
    cursors = [*(page.next_arguments or {}).values()]
    return {
        **SUCCESS,
        r"total|count|total_(count|items|results|elements|records|size)": (page.total,),
        r"pages|total_pages|page_count|last_page": (math.ceil(page.total / page.size) if page.size else 0,),
        r"has_(more|next)(_page)?|more": (has_more,),
        r"limit|per_page|size|page_size": (page.size,),
        r"offset|skip|start": (page.start,),
        r"page|current_page|(page_)?number": (page.number,),
        r"number_of_elements": (len(page.records),),
        r"first": (page.start == 0,),
        r"last": (not has_more,),
        r"empty": (not page.records,),
        r"next|next_(page_)?(ur[li]|link)": (link, *cursors) if link else (),
        r"(next_|end_)?cursor|after|next_(marker|offset|page|token|page_token)": (*cursors, *map(str, cursors)),
    }


def error_facts(message: str, status: int, code: str) -> Facts:
    return {
        r"message|msg|details?|errors?|error_(message|description)|description|reason": (message, [message]),
        r"(error_|status_|http_)?(code|status)": (status, code, str(status)),
        r"title|type": (code,),
    }

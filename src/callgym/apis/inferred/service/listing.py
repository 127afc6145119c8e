"""A list operation: the filters, order and pages that its parameters' names imply."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from callgym.apis.inferred.service.arguments import ToolArguments
from callgym.apis.inferred.service.model import Resource, as_list
from callgym.apis.inferred.service.naming import singular, snake
from callgym.apis.inferred.service.shapes import SCALARS, Shapes, converted
from callgym.sim.api.replies import ToolError
from callgym.sim.patterns import shown
from callgym.sim.state.frozen import Record, to_text

DEFAULT_SIZE = 20
MAX_SORT_CHARACTERS = 500

_ROLES = {
    "size": r"limit|per_page|(page_)?size|page_limit|max_(results|items)|top|take|count",
    "offset": r"(page_)?offset|skip|start|start_(at|index)",
    "page": r"page|page_(number|num|no|index)",
    "cursor": r"(page_|next_|start_)?cursor|marker|(page_|starting_)?after|(next_)?(page|next|continuation)_token|page",
    "search": r"q|query|search|search_term|keywords?|filter_term",
    "sort": r"sort|sort_by|order_by|ordering",
    "direction": r"order|direction|sort_(order|dir|direction)",
}
_COUNTS = ("size", "offset", "page")
_SIGNS = {"<": "_lt", ">": "_gt", "<=": "_lte", ">=": "_gte"}
_BOUNDS: dict[str, Callable[[Any, Any], Any]] = {
    r"min_(.+)|(.+)_(?:min|gte|from|since)": operator.ge,
    r"max_(.+)|(.+)_(?:max|lte|to|until)": operator.le,
    r"(.+)_(?:gt|after)": operator.gt,
    r"(.+)_(?:lt|before)": operator.lt,
}


class Page(NamedTuple):
    records: list[Record]
    total: int
    start: int
    size: int
    number: int
    next_arguments: Mapping[str, Any] | None
    """The arguments that change for the next page, if there is one."""


class Listing:
    def __init__(self, shapes: Shapes, form: ToolArguments, resource: Resource) -> None:
        self._shapes, self._form, self._resource = shapes, form, resource
        self.roles: dict[str, str] = {}
        """The argument for each role."""
        self.filters: dict[str, str] = {}
        """The field that each argument must equal."""
        self._bounds: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {}
        stored = {name: each for name, each in resource.fields.items() if name not in resource.derived}
        stored |= {name: {} for name in resource.links if name not in stored and name in resource.inputs}
        self._fields = {
            snake(name): name
            for name, each in stored.items()
            if name in resource.links or shapes.kinds(shapes.of_kind(each, "array").get("items") or each) & SCALARS
        }
        for name, parameter in form.query.items():
            word = snake(re.sub(r"[<>]=?$", lambda sign: _SIGNS[sign[0]], parameter.name)).removeprefix("filter_")
            self._assign(name, word, shapes.kinds(parameter.schema))
        if "sort" not in self.roles and not resource.timestamps:
            self.roles.pop("direction", None)

    @property
    def supported(self) -> set[str]:
        return {*self.roles.values(), *self.filters, *self._bounds}

    def _assign(self, name: str, word: str, kinds: frozenset[str]) -> None:
        if "object" in kinds:
            return
        is_number = bool(kinds & {"integer", "number"})
        field = self._field(word)
        for role, pattern in _ROLES.items():
            suits = is_number if role in _COUNTS else role == "cursor" or not is_number
            is_own = field and word in ("size", "count", "start", "direction", "order")
            if re.fullmatch(pattern, word) and suits and role not in self.roles and not is_own:
                # A query in a language of its own is no plain word to look for.
                if role != "search" or not re.search("language|qualifier|syntax", self._form.query[name].description):
                    self.roles[role] = name
                return
        if field:
            self.filters[name] = field
            return
        for pattern, holds in _BOUNDS.items():
            if (found := re.fullmatch(pattern, word)) and (field := self._field(found[found.lastindex or 0])):
                self._bounds[name] = (field, holds)

    def _field(self, word: str) -> str | None:
        forms = (word, singular(word), f"{word}_id", word.removesuffix("_id"), f"{word}s", f"{word}_at", f"{word}_ids")
        return next((self._fields[each] for each in forms if each in self._fields), None)

    def size(self, arguments: Mapping[str, Any]) -> int | None:
        """The page size, or None if the list has no pages."""
        size = self._count(arguments, "size")
        if size is None and self.roles.keys() & {"offset", "page", "cursor"}:
            return DEFAULT_SIZE
        return size

    def _count(self, arguments: Mapping[str, Any], role: str) -> int | None:
        """A size, an offset or a page's number. Its schema may allow a word too, as in `limit=all`."""
        given = self._given(arguments, role)
        if (number := _number(given)) is None and given is not None and self.roles[role] in arguments:
            raise ToolError(f"The value {shown(given)} of {self.roles[role]} is not simulated.", invalid=True)
        return None if number is None else max(int(number), 0)

    def _given(self, arguments: Mapping[str, Any], role: str) -> Any:
        return self._value(arguments, self.roles[role]) if role in self.roles else None

    def _value(self, arguments: Mapping[str, Any], name: str) -> Any:
        given = arguments.get(name)
        return self._shapes.default(self._form.schemas[name]) if given is None else given

    def page(self, records: Iterable[Record], arguments: Mapping[str, Any], later: Callable[[Any], set[str]]) -> Page:
        """The requested page. For a cursor whose record was deleted, `later` gives the ids of the newer records."""
        found = self._ordered(self._matching(list(records), arguments), arguments)
        size = self.size(arguments)
        size = len(found) if size is None else size
        first = self._first_page()
        number = max(self._count(arguments, "page") or 0, first)
        start = (self._count(arguments, "offset") or 0) + (number - first) * size
        key = self._resource.key
        if cursor := self._given(arguments, "cursor"):
            keys = [str(each[key]) for each in found]
            if str(cursor) in keys:
                start = keys.index(str(cursor)) + 1
            else:
                ids = later(cursor)
                start = next((at for at, each in enumerate(found) if self._resource.id_of(each) in ids), len(found))
        held, next_arguments = found[start : start + size], None
        if held and start + size < len(found):
            steps = {"cursor": held[-1][key], "offset": start + size, "page": number + 1}
            used = sorted(steps.keys() & self.roles.keys(), key=lambda role: (self.roles[role] not in arguments, role))
            next_arguments = {self.roles[role]: self._as_argument(role, steps[role]) for role in used[:1]}
        return Page(held, len(found), start, size, number, next_arguments)

    def _as_argument(self, role: str, value: Any) -> Any:
        return str(value) if "string" in self._shapes.kinds(self._form.schemas[self.roles[role]]) else value

    def _first_page(self) -> int:
        schema = self._shapes.flat(self._form.schemas.get(self.roles.get("page", "")))
        return 0 if schema.get("default", schema.get("minimum")) == 0 else 1

    def _matching(self, records: list[Record], arguments: Mapping[str, Any]) -> list[Record]:
        for name, field in self.filters.items():
            wanted = self._value(arguments, name)
            is_any = wanted == "all" and "all" in self._shapes.flat(self._form.schemas[name]).get("enum", ())
            if wanted not in (None, []) and not is_any:
                is_joined = isinstance(wanted, str) and name.endswith("s") and not field.endswith("s")
                texts = _texts(wanted.split(",") if is_joined else wanted)
                records = [each for each in records if not texts.isdisjoint(_texts(each.get(field)))]
        for name, (field, holds) in self._bounds.items():
            if (bound := self._value(arguments, name)) is not None:
                rank = _rank(bound)
                records = [each for each in records if each.get(field) is not None and holds(_rank(each[field]), rank)]
        if words := self._given(arguments, "search"):
            text, fields = str(words).casefold(), self._fields.values()
            records = [each for each in records if any(text in str(each.get(name, "")).casefold() for name in fields)]
        return records

    def _ordered(self, records: list[Record], arguments: Mapping[str, Any]) -> list[Record]:
        asked, direction = self._given(arguments, "sort"), str(self._given(arguments, "direction")).lower()
        if len(str(asked)) > MAX_SORT_CHARACTERS:
            raise ToolError(f"Sorting by {shown(asked)} is not simulated.", invalid=True)
        terms = asked if isinstance(asked, list) else re.split(r",(?!asc|desc)", str(asked or ""))
        if not any(terms) and direction.startswith("desc"):
            records.reverse()
        for term in map(str, reversed([each for each in terms if each])):
            word = re.sub(r"[ :,_](asc|desc)$", "", term.lower() if term.isupper() else term, flags=re.IGNORECASE)
            if (field := self._field(snake(word))) is None:
                if self.roles["sort"] in arguments:
                    raise ToolError(f"Sorting by {shown(term)} is not simulated.", invalid=True)
                continue
            descends = term.startswith("-") or term.lower().endswith("desc") or direction.startswith("desc")
            records.sort(key=lambda each: _rank(each.get(field)), reverse=descends)
        return records


def _texts(value: Any) -> set[str]:
    return {to_text(each).removesuffix(".0") for each in as_list(value)}


def _number(value: Any) -> float | None:
    """A value as a number, if it is one. Many APIs write a decimal as text."""
    number = converted(value) if isinstance(value, str) else value
    return number if isinstance(number, int | float) else None


def _rank(value: Any) -> tuple[int, float, str]:
    """A sort key for values of any type: numbers, then texts, then missing values."""
    if (number := _number(value)) is not None:
        return 0, number, ""
    return 1 + (value is None), 0, to_text(value)

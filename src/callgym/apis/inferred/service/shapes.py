"""Values for a spec's schemas: validating a scalar, generating one, and fitting a record to a response."""

import contextlib
import itertools
import random
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import jsonschema_rs
import msgspec
from rstr.xeger import Xeger

from callgym.openapi import Spec, flatten, json_schema, kinds_of
from callgym.openapi.schemas import merged_branches
from callgym.sim.api.schema import Schema
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.frozen import freeze, to_text

SCALARS = frozenset({"string", "integer", "number", "boolean"})
HOLDERS = ("name", "id", "value", "slug", "key", "code", "ref", "sha")
"""The fields in which a response's object may hold what a request gave as one word."""

_ANYTHING: Schema = {}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,18})(\.[0-9]{1,15})?")
_MAX_DEPTH = 8
_MAX_LENGTH = 10_000
_KEYWORDS = (
    *("type", "enum", "format", "pattern", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
)
_FORMATS = {
    "date": "2026-01-15",
    "date-time": "2026-01-15T09:00:00Z",
    "time": "09:00:00Z",
    "duration": "PT1H",
    "email": "someone@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class _Shape:
    """What is known of one schema. Each fact is worked out on first use."""

    def __init__(self, spec: Spec, flat: Schema) -> None:
        self._spec, self.flat = spec, flat

    @cached_property
    def options(self) -> list[Schema]:
        return merged_branches(self._spec, self.flat)

    @cached_property
    def kinds(self) -> frozenset[str]:
        return kinds_of(self._spec, self.flat)

    @cached_property
    def by_kind(self) -> dict[str, Schema]:
        return {kind: option for option in reversed(self.options) for kind in kinds_of(self._spec, option)}

    @cached_property
    def properties(self) -> dict[str, Schema]:
        found: dict[str, Schema] = {}
        for option in self.options:
            found |= {name: each for name, each in option.get("properties", {}).items() if name not in found}
        return found

    @cached_property
    def is_nullable(self) -> bool:
        return any(option.get("nullable") for option in self.options)

    @cached_property
    def allows(self) -> Callable[[Any], bool]:
        choices = []
        for option in self.options:
            rules = json_schema(self._spec, {key: option[key] for key in _KEYWORDS if key in option})
            choices.append(rules | ({"type": sorted(found)} if (found := kinds_of(self._spec, option)) else {}))
        return _validator(to_text({"anyOf": choices}))


@lru_cache(maxsize=10_000)
def _validator(schema: str) -> Callable[[Any], bool]:
    try:
        return jsonschema_rs.validator_for(msgspec.json.decode(schema), validate_formats=True).is_valid
    except ValueError:
        # An operation that takes such a schema is left out. One that only returns it is still of use.
        return lambda _: True


class Shapes:
    """Answers questions about a spec's schemas. Results are cached by identity, so pass only the spec's own objects."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self._shapes: dict[int, _Shape] = {}
        self._by_flat: dict[int, _Shape] = {}
        self._held: list[Any] = []
        self._blanks: dict[tuple[int, int], Any] = {}

    def _shape(self, schema: Any) -> _Shape:
        schema = schema or _ANYTHING
        if (shape := self._shapes.get(id(schema))) is None:
            # The schema is held, so that its id is not reused. Many `$ref`s lead to one flattened schema.
            self._held.append(schema)
            flat = flatten(self.spec, schema) or _ANYTHING
            shape = self._shapes[id(schema)] = self._by_flat.setdefault(id(flat), _Shape(self.spec, flat))
        return shape

    def flat(self, schema: Any) -> Schema:
        return self._shape(schema).flat

    def options(self, schema: Any) -> list[Schema]:
        """A union's members, each merged with the keywords that they share; or else the schema alone."""
        return self._shape(schema).options

    def kinds(self, schema: Any) -> frozenset[str]:
        return self._shape(schema).kinds

    def of_kind(self, schema: Any, kind: str) -> Schema:
        """The first option of this JSON type, or an empty schema."""
        return self._shape(schema).by_kind.get(kind, _ANYTHING)

    def item(self, schema: Any) -> Schema:
        """The schema of a list's items, or the schema itself if it is no list."""
        array = self.of_kind(schema, "array")
        return array.get("items", _ANYTHING) if array else schema or _ANYTHING

    def properties(self, schema: Any) -> Mapping[str, Schema]:
        """The properties of every option."""
        return self._shape(schema).properties

    def is_nullable(self, schema: Any) -> bool:
        return self._shape(schema).is_nullable

    def constant(self, schema: Any) -> Any:
        """The one value that a schema allows, such as a `type` tag. None if it allows more."""
        listed = self.flat(schema).get("enum", ())
        return listed[0] if len(listed) == 1 else None

    def allows(self, schema: Any, value: Any) -> bool:
        """Whether a string, number or boolean is valid."""
        return self._shape(schema).allows(value)

    def scalar(self, schema: Any, candidates: Iterable[Any], draw: random.Random) -> Any:
        """The first candidate that is valid, or else a generated string, number or boolean that is."""
        last = None
        for last in itertools.chain(candidates, *(_valid_guesses(option, draw) for option in self.options(schema))):
            if isinstance(last, str | int | float) and self.allows(schema, last):
                break
        return last

    def blank(self, schema: Any, depth: int = 0) -> Any:
        """The emptiest valid value: null, the default, zero, or an object of its required fields."""
        key = (id(self.flat(schema)), depth)
        if key not in self._blanks:
            self._blanks[key] = freeze(self._blank(schema, depth))
        return self._blanks[key]

    def _blank(self, schema: Any, depth: int) -> Any:
        if self.is_nullable(schema) or depth > _MAX_DEPTH:
            return None
        if (default := self.default(schema)) is not None:
            return default
        kinds = self.kinds(schema)
        if kinds & SCALARS or not kinds:
            return self.scalar(schema, ("", 0, False), random.Random(0))
        if "object" in kinds:
            option = self.of_kind(schema, "object")
            known = option.get("properties", {})
            return {name: self.blank(known.get(name), depth + 1) for name in option.get("required", ())}
        option = self.of_kind(schema, "array")
        return [self.blank(option.get("items"), depth + 1) for _ in range(min(option.get("minItems", 0), 100))]

    def default(self, schema: Any) -> Any:
        """A schema's default, or None if it has none or the default is invalid."""
        if (default := self.flat(schema).get("default")) is None:
            return None
        if isinstance(default, dict | list):
            return None if self.kinds(schema) and self.kinds(schema) <= SCALARS else default
        return default if self.allows(schema, default) else None

    def fit(self, value: Any, schema: Any) -> Any:
        """A value converted to a schema, with missing fields left blank. `ABSENT` if it cannot be converted."""
        shape = self._shape(schema)
        if not (kinds := shape.kinds):
            return value
        if value is None:
            return None if shape.is_nullable else ABSENT
        if isinstance(value, dict):
            return self._fit_object(value, schema) if "object" in kinds else self.fit(value.get("id"), schema)
        if isinstance(value, list):
            option = self.of_kind(schema, "array")
            # A request's list may come back as a page: `{"object": "list", "data": [...]}`.
            page = next(
                (x for x in ("data", "items") if not option and self.of_kind(shape.properties.get(x), "array")), None
            )
            if page:
                return self._fit_object({page: value}, schema)
            items = [fitted for item in value if (fitted := self.fit(item, option.get("items"))) is not ABSENT]
            return items if option and len(items) >= option.get("minItems", 0) else ABSENT
        if shape.allows(value):
            return value
        if (other := converted(value)) is not None and shape.allows(other):
            return other
        # A request often names a thing that the response spells out: "bug" comes back as {"name": "bug"}.
        known = self.of_kind(schema, "object").get("properties", {})
        holder = next((name for name in HOLDERS if name in known and self.allows(known[name], value)), None)
        return ABSENT if holder is None else self._fit_object({holder: value}, schema)

    def _fit_object(self, value: Mapping[str, Any], schema: Any) -> dict[str, Any]:
        options = [each for each in self.options(schema) if "object" in self.kinds(each)] or [_ANYTHING]
        option = max(options, key=lambda each: self._match_score(value, each)) if len(options) > 1 else options[0]
        known, required = option.get("properties", {}), option.get("required", ())
        fitted = {}
        for name, inner in known.items():
            if self._shape(inner).flat.get("writeOnly"):
                continue
            item = self.fit(value[name], inner) if name in value else ABSENT
            if item is not ABSENT:
                fitted[name] = item
            elif name in required or self._shows_null(inner) or (name == "type" and self.constant(inner)):
                fitted[name] = self.blank(inner)
        others = option.get("additionalProperties", not known)
        for name, given in value.items():
            kept = name not in known and (others is not False or name in required)
            if kept and (item := self.fit(given, others)) is not ABSENT:
                fitted[name] = item
        return fitted | {name: "" for name in required if name not in known and name not in fitted}

    def _shows_null(self, schema: Any) -> bool:
        """Whether a missing field is shown as null. Validators reject it if only part of an `allOf` allows it."""
        if not self.flat(schema).get("nullable"):
            return False
        written = self.spec.resolve(schema)
        return "allOf" not in written or bool(written.get("nullable"))

    def _match_score(self, value: Mapping[str, Any], option: Schema) -> int:
        """How well an object matches an option. Shared fields add, and a wrong enum value, such as a tag, subtracts."""
        shared = [(value[name], inner) for name, inner in option.get("properties", {}).items() if name in value]
        refused = sum("enum" in self.flat(inner) and self.fit(item, inner) is ABSENT for item, inner in shared)
        return len(shared) - refused * len(value)


def converted(value: str | float) -> str | float | None:
    """The same as a number or a string, since an id or an amount is often one type here and the other there."""
    if not isinstance(value, str):
        return None if isinstance(value, bool) else str(value)
    return msgspec.json.decode(value) if _NUMBER.fullmatch(value) else None


def examples(option: Schema) -> list[Any]:
    listed = option.get("examples")
    return [*([option["example"]] if "example" in option else ()), *(listed if isinstance(listed, list) else ())]


def _valid_guesses(option: Schema, draw: random.Random) -> Iterator[Any]:
    yield from option.get("enum") or ()
    if isinstance(pattern := option.get("pattern"), str):
        maker = Xeger(_StableRandom(draw.random()))
        # A spec's patterns are ECMAScript's, and Python cannot read them all.
        with contextlib.suppress(Exception):
            for _ in range(20):
                yield maker.xeger(pattern)
    yield from examples(option)
    yield _FORMATS.get(option.get("format", ""))
    bounds = [option.get(key) for key in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")]
    numbers = [each for each in bounds if isinstance(each, int | float) and not isinstance(each, bool)]
    step = option.get("multipleOf") or 1
    for bound in numbers:
        yield from (bound, (bound // step + 1) * step, bound - step, sum(numbers) / len(numbers))
    yield from (0, False, "".join(draw.choices("abcdefghjk", k=min(option.get("minLength", 1), _MAX_LENGTH))))


class _StableRandom(random.Random):
    """A generator that makes rstr's output short and the same in every process. rstr draws from unordered sets."""

    def choice(self, seq: Any) -> Any:
        readable = [each for each in seq if isinstance(each, str) and each.isalnum()]
        return super().choice(sorted(readable or seq, key=str))

    def randint(self, a: int, b: int) -> int:
        return min(super().randint(min(a + 4, b), min(a + 10, b)), _MAX_LENGTH)

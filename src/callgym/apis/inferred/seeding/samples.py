"""Invented values that suit a field's name and its schema."""

import datetime
import itertools
import random
import re
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from callgym.apis.inferred.service.actions import states_of
from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import SCALARS, Shapes, examples
from callgym.sim.api.schema import Schema
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.frozen import to_text
from callgym.sim.state.world import DEFAULT_NOW
from callgym.tasks import people

DAY = 86_400

_PERSONS = re.compile(
    r"(.*_)?(user|customer|member|person|employee|author|owner|contact|patient|client|student|teacher|doctor|guest"
    r"|account|agent|driver|hero|vet|collaborator|cardholder)"
)
_KINDS = ("Amber", "Coastal", "Copper", "Harvest", "Maple", "Midnight", "Northern", "Quiet", "Silver", "Summer")
_THINGS = ("Atlas", "Beacon", "Canyon", "Compass", "Falcon", "Harbor", "Lantern", "Meadow", "Orchard", "Summit")
_VERBS = ("Review", "Renew", "Prepare", "Archive", "Confirm", "Schedule", "Translate", "Inspect", "Order", "Publish")
_OBJECTS = ("contract", "budget", "shipment", "roster", "handbook", "forecast", "survey", "permit", "invoice", "menu")
_MONTHS = ("January", "March", "April", "June", "August", "September", "November")
_MONEY = "price|amount|total|cost|balance|fee|salary"
_HIGHEST = {"month": 12, "day": 28, "hour": 23, "rating|stars": 5, "prefix_length": 24}
_SMALL_OBJECT = 8


class Sampler:
    """Invents the values of one record, so that its name, email and address belong together."""

    _kinds: Sequence[str] = _KINDS
    _things: Sequence[str] = _THINGS

    def __init__(self, shapes: Shapes, noun: str, draw: random.Random) -> None:
        self._shapes, self._draw = shapes, draw
        first, last = draw.choice(people.FIRST_NAMES), draw.choice(people.LAST_NAMES)
        thing = f"{draw.choice(self._kinds)} {draw.choice(self._things)}"
        name = f"{first} {last}" if _PERSONS.fullmatch(noun) else thing
        slug, home = name.lower().replace(" ", "-"), people.address(draw)
        job = f"{draw.choice(_VERBS)} the {draw.choice(_MONTHS)} {draw.choice(_OBJECTS)}"
        self._texts = {
            r"(first|given)_?name": first,
            r"(last|family|sur)_?name": last,
            r"user_?name|login|slug|handle|owner|org|tenant|namespace": slug,
            r"company(_name)?|organi[sz]ation": draw.choice(people.customers("")).company,
            r"name|label": name,
            r"e?mail(_address)?": f"{first}.{last}@example.com".lower(),
            r"phone(_number)?|mobile": f"+120255501{draw.randrange(100):02}",
            r"title|subject|summary": job,
            r"description|notes?|body|text|content|message|comment|reason|bio": f"{job} for {thing}.",
            r"ur[li]|link|website|homepage": f"https://example.com/{slug}",
            r"street|address(_?1)?|line_?1": home["address1"],
            r"city": home["city"],
            r"zip(_code)?|post(al)?_?code": home["zip"],
            r"address_2|line_?2": home["address2"],
            r"country(_code)?": "US",
            r"currency": draw.choice(("usd", "eur", "gbp")),
            r"colou?r": f"{draw.getrandbits(24):06x}",
            r"time_?zone": "UTC",
            r"locale|language": "en",
            r"status|state": draw.choice(("active", "pending", "closed")),
            r"sku|code|reference|number": f"{slug[:3].upper()}-{draw.randrange(1000, 10_000)}",
            r"[gs]?id|uuid|token|key|sha|hash|secret|password": f"{draw.getrandbits(48):012x}",
        }
        self._texts = self._more_texts(noun, f"{first} {last}", job, home) | self._texts
        self._patterns = tuple(self._texts)

    def _more_texts(self, noun: str, person: str, job: str, home: dict[str, str]) -> dict[str, str]:
        return {}

    def sendable(self, resource: Resource, name: str, schema: Any, other_than: Any = None) -> Any:
        """A new value for a field, which a request's schema and the record's both allow. None if none is found."""
        shapes, shown_as = self._shapes, resource.fields.get(name)
        listed = shapes.flat(schema).get("enum") or resource.states.get(name) or states_of(shapes, name, shown_as)
        drawn = (self.value(name, each) for each in (schema, shown_as or schema, schema, schema))
        for value in itertools.chain(self._draw.sample(listed, len(listed)), drawn, (True, False)):
            is_scalar = isinstance(value, str | int | float)
            is_valid = shapes.allows(schema, value) if is_scalar else shapes.fit(value, schema) is not ABSENT
            is_valid = is_valid and (not is_scalar or shapes.fit(value, shown_as) is not ABSENT)
            is_new = value not in (None, "", [], {}) and to_text(value) != to_text(other_than)
            if is_valid and is_new and (not isinstance(value, bool) or "boolean" in shapes.kinds(schema)):
                return value
        return None

    def value(self, name: str, schema: Any, depth: int = 0) -> Any:
        """A value for a field. None for an object that is too large or too deep to be worth inventing."""
        shapes, draw = self._shapes, self._draw
        kinds = shapes.kinds(schema)
        # Forms have no null, so a union may allow the empty string in its place.
        options = [x for x in shapes.options(schema) if shapes.kinds(x) & SCALARS and x.get("enum") != [""]]
        if options or not kinds:
            option = options[0] if options else {}
            return shapes.scalar(schema, self._candidates(snake(name), option), draw)
        if depth > 2:
            return None
        if array := shapes.of_kind(schema, "array"):
            count = min(max(draw.randint(1, 2), array.get("minItems", 0)), array.get("maxItems", 100), 100)
            items = [self.value(name, array.get("items"), depth + 1) for _ in range(count)]
            return [each for at, each in enumerate(items) if each is not None and each not in items[:at]]
        option = shapes.of_kind(schema, "object")
        known = option.get("properties", {})
        if not known and not depth and self._shapes.kinds(option.get("additionalProperties")) == {"string"}:
            return {draw.choice(_OBJECTS): self.value("reference", option["additionalProperties"], 1)}
        if len(known) > _SMALL_OBJECT:
            known = {field: inner for field, inner in known.items() if field in option.get("required", ())}
        if len(known) > _SMALL_OBJECT:
            return None
        needed = option.get("required", list(known))
        known = {field: inner for field, inner in known.items() if not depth or field in needed}
        fields = {field: self.value(field, inner, depth + 1) for field, inner in known.items()}
        return {field: value for field, value in fields.items() if value is not None}

    def _candidates(self, word: str, option: Schema) -> Iterator[Any]:
        draw, kinds, format = self._draw, self._shapes.kinds(option), option.get("format")
        moment = DEFAULT_NOW + draw.randint(-60, 60) * DAY + draw.randint(0, 8) * 3600
        moment -= draw.randint(18, 70) * 365 * DAY if _ends_with(word, ".*(birth|born|dob).*") else 0
        if listed := states_of(self._shapes, word, option):
            yield draw.choice(listed)
        elif kinds == {"boolean"}:
            yield word not in ("deleted", "livemode") and draw.random() < 0.5
        elif kinds and "string" not in kinds:
            yield from self._numbers(word, option, moment)
        elif format == "uuid":
            yield str(uuid.UUID(int=draw.getrandbits(128), version=4))
        elif format == "date" or (not format and _ends_with(word, "date|on")):
            yield f"{datetime.datetime.fromtimestamp(moment, datetime.UTC):%Y-%m-%d}"
        elif format == "date-time" or word.endswith("_at"):
            yield f"{datetime.datetime.fromtimestamp(moment, datetime.UTC):%Y-%m-%dT%H:%M:%SZ}"
        else:
            if format == "decimal" or _ends_with(word, _MONEY):
                yield f"{draw.randint(1, 900)}.{draw.randrange(10)}{draw.randint(1, 9)}"
            word = {"email": "email", "uri": "url", "url": "url", "phone-number": "phone"}.get(format or "", word)
            yield from (self._texts[pattern] for pattern in _matching(word, self._patterns))
            if "pattern" not in option:
                yield from examples(option) if format or re.search("type|version|method|locale", word) else ()
                yield f"{draw.choice(_KINDS)}-{draw.choice(_THINGS)}".lower()

    def _numbers(self, word: str, option: Schema, moment: int) -> Iterator[float]:
        draw = self._draw
        if option.get("format") == "unix-time" or word.endswith(("_at", "timestamp")):
            yield moment
        if word.endswith("year"):
            yield draw.randint(1995, 2025)
        is_money = re.search(_MONEY, word)
        low = int(option.get("minimum", 1))
        high = int(min(option.get("maximum", float("inf")), max(low, 0) + (9000 if is_money else 40)))
        step = option.get("multipleOf", 1)
        whole = draw.randint(min(max(low, 1), high), high) // step * step
        if is_money and "integer" not in self._shapes.kinds(option):
            yield whole / 20
        yield whole


class TaskSampler(Sampler):
    """A sampler with more words, for tasks and their worlds. The sandbox's world must stay as it is."""

    _kinds = (*_KINDS, "Autumn", "Bright", "Cedar", "Crimson", "Eastern", "Golden", "Granite", "Indigo", "Polar")
    _things = (*_THINGS, "Anchor", "Bridge", "Comet", "Delta", "Garden", "Heron", "Island", "Otter", "Willow")

    def _more_texts(self, noun: str, person: str, job: str, home: dict[str, str]) -> dict[str, str]:
        draw = self._draw
        return {
            r"(customer|contact|holder|owner|author|recipient|sender|legal)_name": person,
            r"topic|purpose|headline|agenda|comments|memo|remarks|details|instructions|prompt": job,
            r"resource_type|object_type": noun,
            r"region|province": home["state"],
            r"domain(_name)?|host_?name": f"{draw.choice(self._things).lower()}{draw.randrange(10, 100)}.example.com",
            r"ip(_address)?": f"192.0.2.{draw.randrange(1, 255)}",
            r"department|team|category": draw.choice(people.TEAMS),
            r"job_title": draw.choice(("Analyst", "Designer", "Engineer", "Manager", "Recruiter")),
            r"tag_name|release": f"v{draw.randint(1, 9)}.{draw.randrange(20)}.{draw.randrange(10)}",
        }

    def _candidates(self, word: str, option: Schema) -> Iterator[Any]:
        # Only its description says what a field such as `to` holds.
        if word in ("to", "from", "caller", "recipient", "sender") and "enum" not in option:
            word = "phone" if "phone" in str(option.get("description")).lower() else "email"
        yield from super()._candidates(word, option)
        if "pattern" in option and word.endswith(("name", "slug")):
            words = self._draw.choice(self._kinds).lower(), self._draw.choice(self._things).lower()
            yield from ("-".join(words), "_".join(words), "_".join(words).upper(), "".join(words))

    def _numbers(self, word: str, option: Schema, moment: int) -> Iterator[float]:
        if most := next((most for end, most in _HIGHEST.items() if _ends_with(word, end)), None):
            yield self._draw.randint(1, most)
        if word.endswith(("_ms", "bytes")):
            yield self._draw.randint(60, 400) * 1000
        yield from super()._numbers(word, option, moment)


@cache
def _matching(word: str, patterns: tuple[str, ...]) -> list[str]:
    return [pattern for pattern in patterns if _ends_with(word, pattern)]


@cache
def _ends_with(word: str, pattern: str) -> bool:
    return re.search(f"(^|_)({pattern})$", word) is not None

"""Invented values that suit a field's name and its schema."""

import datetime
import random
import re
import uuid
from collections.abc import Iterator
from functools import cache
from typing import Any

from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import SCALARS, Shapes, examples
from callgym.sim.api.schema import Schema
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
_SMALL_OBJECT = 8


class Sampler:
    """Invents the values of one record, so that its name, email and address belong together."""

    def __init__(self, shapes: Shapes, noun: str, draw: random.Random) -> None:
        self._shapes, self._draw = shapes, draw
        first, last = draw.choice(people.FIRST_NAMES), draw.choice(people.LAST_NAMES)
        thing = f"{draw.choice(_KINDS)} {draw.choice(_THINGS)}"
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
            r"id|token|key|sha|hash|secret|password": f"{draw.getrandbits(48):012x}",
        }

    def value(self, name: str, schema: Any, depth: int = 0) -> Any:
        """A value for a field. None for an object that is too large or too deep to be worth inventing."""
        shapes, draw = self._shapes, self._draw
        kinds = shapes.kinds(schema)
        if kinds & SCALARS or not kinds:
            option = next((each for each in shapes.options(schema) if shapes.kinds(each) & SCALARS), {})
            return shapes.scalar(schema, self._candidates(snake(name), option), draw)
        if depth > 2:
            return None
        if array := shapes.of_kind(schema, "array"):
            count = min(max(draw.randint(1, 2), array.get("minItems", 0)), array.get("maxItems", 100), 100)
            items = [self.value(name, array.get("items"), depth + 1) for _ in range(count)]
            return [each for at, each in enumerate(items) if each is not None and each not in items[:at]]
        option = shapes.of_kind(schema, "object")
        known = option.get("properties", {})
        if len(known) > _SMALL_OBJECT:
            return None
        fields = {field: self.value(field, inner, depth + 1) for field, inner in known.items()}
        return {field: value for field, value in fields.items() if value is not None}

    def _candidates(self, word: str, option: Schema) -> Iterator[Any]:
        draw, kinds, format = self._draw, self._shapes.kinds(option), option.get("format")
        moment = DEFAULT_NOW + draw.randint(-60, 60) * DAY + draw.randint(0, 8) * 3600
        moment -= draw.randint(18, 70) * 365 * DAY if re.search("birth|born|dob", word) else 0
        when = datetime.datetime.fromtimestamp(moment, datetime.UTC)
        if listed := option.get("enum"):
            yield draw.choice(listed)
        elif kinds == {"boolean"}:
            yield word not in ("deleted", "livemode") and draw.random() < 0.5
        elif kinds and "string" not in kinds:
            yield from self._numbers(word, option, moment)
        elif format == "uuid":
            yield str(uuid.UUID(int=draw.getrandbits(128), version=4))
        elif format == "date" or (not format and re.search(r"(^|_)(date|on)$", word)):
            yield f"{when:%Y-%m-%d}"
        elif format == "date-time" or word.endswith("_at"):
            yield f"{when:%Y-%m-%dT%H:%M:%SZ}"
        else:
            if format == "decimal" or _ends_with(word, _MONEY):
                yield f"{draw.randint(1, 900)}.{draw.randrange(10)}{draw.randint(1, 9)}"
            word = {"email": "email", "uri": "url"}.get(format or "", word)
            yield from (text for pattern, text in self._texts.items() if _ends_with(word, pattern))
            if "pattern" not in option:
                yield from examples(option)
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


@cache
def _ends_with(word: str, pattern: str) -> bool:
    return re.search(f"(^|_)({pattern})$", word) is not None

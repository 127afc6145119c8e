"""A spec's resources, fields and values in a person's words, and which fields a person would speak of."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.service.naming import PARAM, is_id, role, segments, singular, snake
from callgym.tasks.generated import UnsuitableDraw

TECHNICAL = 0.1
"""The appeal of a field such as a URL."""
_LABELS = (
    r"((friendly|display|full)_)?name|title|subject",
    r"(.*_)?(name|title|email|login|username|sku|slug|nickname|alias|label|topic)",
    r"(.*_)?(description|summary|notes?|body|text|content|message|comment|reason|memo|bio)",
    r"(.*_)?(code|reference|number|phone|address|domain)|to|from",
)
_PROSE = re.compile(_LABELS[2])
_MEANINGFUL = re.compile(
    "|".join(_LABELS)
    + r"|(.*_)?(status|state|amount|price|quantity|priority|role|city|currency|colou?r|date|size)|due_.*"
)
_TECHNICAL = re.compile(r"(.*_)?(ur[il]s?|href|method|version|etag|sha|hash|fingerprint|callback|object|at|timestamp)")
_NO_NOUN = re.compile(r"search|query|list|all|index|find|me|my|user|api|rest|v?\d.*")
_SETTINGS = re.compile(r"(settings?|config(uration)?|preferences?|profile|policy|permissions?)$")
_PREPOSITION = re.compile(r"(.* )?(to|from|in|on|by|for|of)")
_CONTAINER = re.compile(
    r"(.*_)?(account|repo(sitory)?|org(ani[sz]ation)?|project|folder|workspace|list|group|team|space|environment"
    r"|channel|database|cluster|zone|queue|board|collection|store|site|network|domain|conference)"
)
_LONGEST_OBJECT = 100


def in_words(name: str) -> str:
    return snake(name).replace("_", " ") or name


def field_words(name: str) -> str:
    """What a field is called. A name such as `to` or `created_by` is no noun, and so is quoted."""
    words = in_words(name)
    return f"{quoted(words)} field" if _PREPOSITION.fullmatch(words) else words


def link_words(name: str) -> str:
    """What a link is called, without `id`: "owner" for `owner_id`, and "tags" for `tag_ids`."""
    return field_words(role(name) + "s" * snake(name).endswith("s") if is_id(name) and role(name) else name)


def under(parent: Resource, otherwise: str) -> str:
    """The preposition before a parent: a record is in a project, but of a customer."""
    return "in" if _CONTAINER.fullmatch(parent.noun) else otherwise


def quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def value_words(value: Any) -> str:
    """A value as a request gives it. A large object has no place in a sentence."""
    words = quoted(value)
    if isinstance(value, dict | list) and len(words) > _LONGEST_OBJECT:
        raise UnsuitableDraw("the value is too large for words")
    return words


def listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def described(name: str, words: str) -> str:
    """The words after a noun that give one of its fields."""
    if label_rank(name) == 0:
        return f"named {words}" if snake(name).endswith("name") else f"titled {words}"
    return f"{name.lower()} {words}" if name.lower() in ("to", "from") else f"with the {in_words(name)} {words}"


@cache
def label_rank(name: str) -> int | None:
    """How well a text field tells a record from others, with 0 the best. None if it does not."""
    return next((rank for rank, pattern in enumerate(_LABELS) if re.fullmatch(pattern, snake(name))), None)


def is_prose(name: str) -> bool:
    return _PROSE.fullmatch(snake(name)) is not None


@cache
def appeal(name: str, kinds: frozenset[str]) -> float:
    """How likely a request is to speak of a field, beside the record's other fields."""
    if _TECHNICAL.fullmatch(snake(name)):
        return TECHNICAL
    return 0.5 if "boolean" in kinds else 8 if _MEANINGFUL.fullmatch(snake(name)) else 1


def nouns(resources: Sequence[Resource]) -> dict[Resource, str]:
    """What to call each resource. Of several with one noun, each gets the word before it in its path."""
    plain = {each: _noun(each) for each in resources}
    counts = Counter(plain.values())
    for resource, noun in plain.items():
        before = _last_words(resource)[-2:-1]
        if before and (counts[noun] > 1 or not resource.key) and singular(before[0]) not in noun:
            plain[resource] = f"{singular(before[0]) if resource.key else before[0]}_{noun}"
    return {
        resource: in_words(noun) + " settings" * (not resource.key and not _SETTINGS.search(noun))
        for resource, noun in plain.items()
    }


def _noun(resource: Resource) -> str:
    *before, last = _last_words(resource) or [resource.schema_stem or resource.noun]
    if not resource.key:
        return last
    # In `/phone_numbers/local`, the last word only says which kind.
    if before and singular(last) == last == resource.noun and singular(before[-1]) != before[-1]:
        return f"{last}_{singular(before[-1])}"
    return singular(last) if _NO_NOUN.fullmatch(resource.noun) and resource.noun != "user" else resource.noun


def _last_words(resource: Resource) -> list[str]:
    """The words of a resource's path that follow its last parameter."""
    parts = list(segments(resource.path))
    parts = parts[len(parts) - parts[::-1].index(PARAM) :] if PARAM in parts else parts
    return [word for word in map(snake, parts) if word and not _NO_NOUN.fullmatch(word)]

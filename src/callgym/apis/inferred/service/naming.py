"""Normalising paths and names, so that `petId`, `pet-id` and `pet_id` are equal."""

import re
from collections.abc import Container
from functools import cache

import inflection

PARAM = "{}"

# Words that tell apart the schemas of one thing: `UserRead`, `simple-user`, `User--Full`.
_DECORATIONS = {
    *("base", "basic", "brief", "compact", "detail", "details", "dto", "full", "mini", "minimal", "model", "nested"),
    *("nullable", "object", "out", "output", "private", "public", "read", "ref", "reference", "response", "schema"),
    *("short", "simple", "simplified", "summary"),
}
_ID = re.compile(r"(^|_)(uu|gu|[gsu])?ids?$")
_SECRET = re.compile(r"(^|_)(password|passphrase|secret|token|(private|api)_key|encrypted_value|pin|cvc)$")


@cache
def snake(name: str) -> str:
    return re.sub(r"[\W_]+", "_", inflection.underscore(re.sub(r"IDs\b", "Ids", name))).strip("_")


@cache
def letters(name: str) -> str:
    """A name without case or separators, in which `CallbackURL` is `callback_url`."""
    return snake(name).replace("_", "")


@cache
def singular(name: str) -> str:
    # The library reads `address` and `media` as plurals, and `caches` as that of `cach`.
    word = snake(name)
    if word.endswith("caches"):
        return word[:-1]
    return word if word.endswith(("ss", "media", "data")) else inflection.singularize(word)


@cache
def stem(schema_name: str, noun: str = "") -> str:
    """The noun in a schema's name: `user` for `UserRead`. Words of the path's own noun are kept."""
    words = snake(schema_name).partition("_with_")[0].split("_")
    kept = (word for word in words if word not in _DECORATIONS or word in noun.split("_"))
    return singular("_".join(kept) or schema_name)


@cache
def is_id(name: str) -> bool:
    """Whether a name is that of an id or of several: `id`, `gid`, `AccountSid`, `tag_ids`."""
    return _ID.search(snake(name)) is not None


@cache
def role(name: str) -> str:
    """What a field or a path names, in the singular: `tag` for `tagIds` and for `tags`. Empty for a bare `id`."""
    return singular(_ID.sub("", snake(name)))


def is_secret(name: str) -> bool:
    """Whether a parameter is one that no API shows again."""
    return _SECRET.search(snake(name)) is not None


def segments(path: str) -> tuple[str, ...]:
    """A path's segments, with `{}` for each parameter, so that `/pets/{id}` and `/pets/{petId}/` are one."""
    parts = [each for each in re.split(r"/|(?<=\}):(?=\w+$)", path.removesuffix(".json")) if each]
    return tuple(PARAM if re.fullmatch(r"\{[^{}]+\}", each) else each for each in parts)


def unused(name: str, taken: Container[str]) -> str:
    """The name, with a number after it if need be."""
    count, found = 1, name
    while found in taken:
        count += 1
        found = f"{name}_{count}"
    return found

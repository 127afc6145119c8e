"""The learner's parser: the values in the request and in tool results, grouped by field, with their features."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias

import msgspec

Scalar: TypeAlias = str | int | float

_TOKEN = re.compile(r'"[^"\n]{1,200}"|[#@]?\w+(?:[.@/+-]\w+)*|[^\w\s]')
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"[A-Za-z_]+[12]?|last4")
_LABEL = re.compile(r"[a-z_ ]{1,20}")
_LONGEST_SPAN = 3


class Candidate(NamedTuple):
    """A value that could be an argument, and the features that tell it from others of its field."""

    value: Scalar
    traits: tuple[str, ...]
    overlap: int
    """How many of the request's words its record holds."""


@lru_cache(maxsize=100_000)
def stems(text: str) -> frozenset[str]:
    """A text's words, cut to four letters so that "monthly" matches "month"."""
    return frozenset(word[:4] if word.isalpha() else word for word in _WORD.findall(text.lower()))


def kind_of(value: object) -> str:
    return "string" if isinstance(value, str) else "number"


class Request:
    """The user's words. A value is a word, a quotation, or a few names and numbers in a row; its field is its shape."""

    def __init__(self, text: str) -> None:
        self.stems = stems(text)
        self._fields: dict[tuple[str, str], list[Candidate]] = {}
        tokens = ["", "", *_TOKEN.findall(text), "", ""]
        shapes = [_shape(token) for token in tokens]
        self.codes = tuple(token for token in tokens if len(token) > 2 and _shape(token) in ("CAPS", "digits", "code"))
        """Tokens that may be one end of a value, as in "the order ending in 9784"."""
        for start in range(2, len(tokens) - 2):
            for end in range(start + 1, start + _LONGEST_SPAN + 1):
                span = shapes[start:end]
                if not span[-1] or (len(span) > 1 and not set(span) <= {"Name", "CAPS", "digits"}):
                    break
                value = " ".join(tokens[start:end]).strip('"')
                before, after = tokens[start - 1].lower(), tokens[end].lower()
                traits = f"after {before}", f"before {after}", f"after {shapes[start - 2]} {shapes[start - 1]}"
                traits_of_end = f"before {shapes[end]} {shapes[end + 1]}", f"length {len(value)}"
                is_number = span == ["digits"] and len(value) < 19
                for each in (value, int(value)) if is_number else (value,):
                    field = kind_of(each), "user." + " ".join(span)
                    self._fields.setdefault(field, []).append(Candidate(each, traits + traits_of_end, 0))
        self.fields = tuple(self._fields)

    def values(self, field: tuple[str, str]) -> list[Candidate]:
        return self._fields.get(field, [])


def _shape(token: str) -> str:
    if len(token) > 2 and token[0] == '"':
        return "quotation"
    if not any(character.isalnum() for character in token):
        return ""
    if token.isdecimal():
        return "digits"
    if token.isalpha():
        return "CAPS" if token.isupper() and len(token) > 1 else "Name" if token[0].isupper() else "word"
    return "email" if "@" in token[1:] else "#tag" if token[0] in "#@" else "code"


class _Leaf(NamedTuple):
    path: str
    value: Scalar | bool
    record: list[int]
    """The first and last leaf of the object that holds it."""


class Document:
    """A tool's result as a flat list of values. A value's field is the tool and the path to it."""

    def __init__(self, tool: str, text: str) -> None:
        try:
            body = msgspec.json.decode(text)
        except (msgspec.DecodeError, RecursionError):
            body = text
        self.leaves: list[_Leaf] = []
        self._add(body, tool, [0, 1])
        self.positions: dict[tuple[str, str], list[int]] = {}
        for position, (path, value, _) in enumerate(self.leaves):
            if not isinstance(value, bool):
                self.positions.setdefault((kind_of(value), path), []).append(position)
        self.fields = tuple(self.positions)

    def _add(self, value: Any, path: str, record: list[int]) -> None:
        if isinstance(value, dict):
            record = [len(self.leaves), 0]
            for key, item in value.items():
                # An id that serves as a key would make a field of its own for every record.
                self._add(item, f"{path}.{key}" if _NAME.fullmatch(key) else path, record)
            record[1] = len(self.leaves)
        elif isinstance(value, list):
            for item in value:
                self._add(item, path, record)
        elif value is not None and value != "":
            self.leaves.append(_Leaf(path, value, record))

    @cached_property
    def stems(self) -> list[frozenset[str]]:
        return [stems(str(leaf.value)) for leaf in self.leaves]


_document = lru_cache(maxsize=4096)(Document)


class ToolResult:
    """A tool's result, with features for the words that it shares with the request."""

    def __init__(self, request: Request, tool: str, text: str) -> None:
        self._request, self._document = request, _document(tool, text)
        self.fields = self._document.fields
        self._overlaps = {
            position: f"{'all' if words <= request.stems else 'part'} of {self._document.leaves[position].path} echoes"
            for position, words in enumerate(self._document.stems)
            if not words.isdisjoint(request.stems)
        }
        self.cues = tuple(dict.fromkeys(self._overlaps.values()))
        self._values: dict[tuple[str, str], list[Candidate]] = {}

    def values(self, field: tuple[str, str]) -> list[Candidate]:
        if field not in self._values:
            self._values[field] = list(self._describe(self._document.positions.get(field, [])))
        return self._values[field]

    def _describe(self, positions: list[int]) -> Iterator[Candidate]:
        leaves = self._document.leaves
        for rank, position in enumerate(positions):
            path, value, (first, last) = leaves[position]
            overlapping = [at for at in range(first, last) if at in self._overlaps]
            traits = [f"rank {min(rank, 3)}", f"echoes itself {position in self._overlaps}"]
            if str(value).startswith(self._request.codes) or str(value).endswith(self._request.codes):
                traits.append("one end is named")
            traits += dict.fromkeys(self._overlaps[at] for at in overlapping)
            traits += [
                f"{leaf.path} is {leaf.value}"
                for leaf in leaves[first:last]
                if leaf.record is leaves[position].record and leaf.path != path and _is_label(leaf.value)
            ]
            words = self._request.stems & frozenset().union(*(self._document.stems[at] for at in overlapping))
            yield Candidate(value, tuple(traits), len(words))


def _is_label(value: object) -> bool:
    return isinstance(value, bool) or (isinstance(value, str) and _LABEL.fullmatch(value) is not None)


parse_request = lru_cache(maxsize=4096)(Request)
parse_result = lru_cache(maxsize=20_000)(ToolResult)

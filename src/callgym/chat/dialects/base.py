"""What the dialects share: finding where JSON ends, and reading a call as JSON or as tagged parameters."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import msgspec

from callgym.chat.messages import Message, is_object, malformed_call

Tools: TypeAlias = Sequence[Mapping[str, Any]] | None

NAME = r"[\w.-]{1,200}+"

# It stops at anything that JSON has only inside strings. Every marker is such a thing, which keeps reading linear.
_TO_BRACKET = re.compile(r'(?:[\s\d,:.+Ee-]++|"(?:[^"\\]++|\\.)*+"|true|false|null)*+([\[\]{}])')


class Read(NamedTuple):
    """What a stretch of text holds, and where it ends. A call has a `name`, `arguments` as text, and maybe an `id`."""

    calls: list[Message]
    end: int
    words: str = ""
    thought: str = ""


def json_end(text: str, at: int) -> int:
    """Where the object or array that starts at `at` ends, by its brackets. Zero if it does not."""
    depth = 0
    while found := _TO_BRACKET.match(text, at):
        depth, at = depth + (1 if found[1] in "[{" else -1), found.end()
        if depth <= 0:
            return at
    return 0


def malformed(text: str, at: int, closer: re.Pattern[str], name: str | None = None, *, after: int = 0) -> Read:
    """A malformed call from `at` through the next closer, or else to the end."""
    end = found.end() if (found := closer.search(text, max(at + 1, after))) else len(text)
    return Read([malformed_call(text[at:end], name)], end)


def json_call(text: str, at: int, head: re.Pattern[str], tail: re.Pattern[str], closer: re.Pattern[str]) -> Read:
    """A call written as a head with the group `name`, a JSON object, and a tail."""
    if not (opened := head.match(text, at)):
        return malformed(text, at, closer)
    end = json_end(text, opened.end())
    if end and (closed := tail.match(text, end)) and is_object(arguments := text[opened.end() : end]):
        named = {key: value for key, value in opened.groupdict().items() if value}
        return Read([{**named, "arguments": arguments}], closed.end())
    return malformed(text, at, closer, opened["name"], after=opened.end())


class Tagged(NamedTuple):
    """A call written as a head with the group `name`, parameters with the groups `key` and `value`, and a tail."""

    head: re.Pattern[str]
    parameter: re.Pattern[str]
    tail: re.Pattern[str]
    closer: re.Pattern[str]

    def read(self, text: str, at: int, value_of: Callable[[str, re.Match[str]], Any]) -> Read:
        """The call at `at`. `value_of` gets the tool's name and a parameter."""
        if not (opened := self.head.match(text, at)):
            return malformed(text, at, self.closer)
        name, end, arguments = opened["name"], opened.end(), {}
        while found := self.parameter.match(text, end):
            arguments[found["key"].strip()], end = value_of(name, found), found.end()
        # A value that runs to the end of the text was cut off.
        if end < len(text) and (closed := self.tail.match(text, end)):
            return Read([{"name": name, "arguments": msgspec.json.encode(arguments).decode()}], closed.end())
        return malformed(text, at, self.closer, name, after=end)

"""The dialects in which models write tool calls as text. To add one, write its file and list it in `DIALECTS`."""

import re
from typing import Protocol

from callgym.chat.dialects import hermes, qwen_xml
from callgym.chat.messages import Message


class Dialect(Protocol):
    """What a dialect's module defines."""

    MARKER: str
    """The text that starts a call, valid or not."""
    SIGNATURE: re.Pattern[str]
    """Matches the start of a call in this dialect and in no other. Several dialects may share a marker."""

    def read(self, text: str) -> tuple[str, list[Message]]:
        """The words around the calls, and each call's `name` and `arguments` text, in linear time. Never raises."""


DIALECTS: tuple[Dialect, ...] = (hermes, qwen_xml)
MARKERS = tuple(dialect.MARKER for dialect in DIALECTS)

_ANY_CALL = re.compile(
    r"\[TOOL_(?:CALLS|REQUEST)\]|<\|?(?:function|tool|invoke|python_tag|action)[\w|]*[ =>]|<.tool\u2581call"
    r"|to=functions\.|functools\[|```tool_(?:code|call)|^Action(?: Input)?: ?(?:[\w.]+ ?(?:[\[({]|$)|\{)"
    r"|^\[?[\w.]+\(\w+=.*\)\]?$"
    r'|^\[?\{\s*"(?:name|tool|tool_name|function|action)"\s*:[^{]{1,200}"(?:arguments|parameters|args|\w*input)"'
    r"""|["']name["']\s*:\s*["'][\w.-]+["']\s*,\s*["'](?:arguments|parameters)["']\s*:""",
    re.MULTILINE,
)


def dialect_of(text: str) -> Dialect | None:
    """The dialect whose signature is in the text, else the first whose marker is."""
    marked = [dialect for dialect in DIALECTS if dialect.MARKER in text]
    return next((dialect for dialect in marked if dialect.SIGNATURE.search(text)), marked[0]) if marked else None


def looks_like_a_call(text: str) -> re.Match[str] | None:
    """Finds what seems to be a call in any model's dialect, also in those that callgym cannot read."""
    return _ANY_CALL.search(text)

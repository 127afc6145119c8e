"""The dialects in which models write tool calls as text. To add one, write its file and list it in `DIALECTS`."""

import re
from typing import Protocol

from callgym.chat.dialects import deepseek, dsml, glm, harmony, hermes, kimi, llama, mistral, qwen_xml
from callgym.chat.dialects.base import Read, Tools
from callgym.chat.messages import Message


class Dialect(Protocol):
    """What a dialect's module defines."""

    @property
    def MARKERS(self) -> tuple[str, ...]:
        """The texts that start a call, valid or not. Several dialects may share one."""

    @property
    def SIGNATURE(self) -> re.Pattern[str]:
        """Matches the start of a call in this dialect and in no other."""

    def read(self, text: str, at: int, tools: Tools) -> Read:
        """What starts at the marker at `at`, in time linear in what it takes. Never raises."""


DIALECTS: tuple[Dialect, ...] = (hermes, llama, qwen_xml, glm, mistral, deepseek, dsml, kimi, harmony)
VERL_FORMATS: dict[str, Dialect] = {
    "hermes": hermes,
    "qwen3_coder": qwen_xml,
    "glm": glm,
    "kimi": kimi,
    "deepseek_v4": dsml,
    "gpt-oss": harmony,
}
"""The values of verl's `multi_turn.format` that callgym reads itself."""
MARKERS = tuple(dict.fromkeys(marker for dialect in DIALECTS for marker in dialect.MARKERS))
MARKER = re.compile("|".join(map(re.escape, MARKERS)))

_SHARING = {marker: [dialect for dialect in DIALECTS if marker in dialect.MARKERS] for marker in MARKERS}
_ANY_CALL = re.compile(
    r"\[TOOL_(?:CALLS|REQUEST)\]|<\|?(?:function|tool|invoke|python_tag|action)[\w|]*[ =>]|<.tool\u2581call"
    r"|to=functions\.|functools\[|```tool_(?:code|call)|^Action(?: Input)?: ?(?:[\w.]+ ?(?:[\[({]|$)|\{)"
    r"|<.DSML.|^\[?[\w.]+\(\w+=.*\)\]?$"
    r'|^\[?\{\s*"(?:name|tool|tool_name|function|action)"\s*:[^{]{1,200}"(?:arguments|parameters|args|\w*input)"'
    r"""|["']name["']\s*:\s*["'][\w.-]+["']\s*,\s*["'](?:arguments|parameters)["']\s*:""",
    re.MULTILINE,
)


def dialect_at(marker: re.Match[str]) -> Dialect:
    """The dialect whose signature is at a match of `MARKER`, else the first that has that marker."""
    dialects = _SHARING[marker[0]]
    for dialect in dialects:
        if dialect.SIGNATURE.match(marker.string, marker.start()):
            return dialect
    return dialects[0]


def is_malformed(call: Message) -> bool:
    """Whether a call is one that a dialect could not parse."""
    return bool(call.get("function", call)["arguments"].startswith(MARKERS))


def looks_like_a_call(text: str) -> re.Match[str] | None:
    """Finds what seems to be a call in any model's dialect, also in those that callgym cannot read."""
    return _ANY_CALL.search(text)

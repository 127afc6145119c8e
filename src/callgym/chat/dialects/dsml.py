"""DSML, the dialect of DeepSeek V3.2 and later: `invoke` tags around `parameter` tags that say if they hold a string.

V4.1 puts a space before each tag's name. The `DSML` in each tag is one token, which decoding may have dropped.
"""

import re
from typing import Any

from callgym.chat.dialects.base import NAME, Read, Tagged, Tools
from callgym.chat.dialects.values import literal, typed

_TOKEN = "\uff5cDSML\uff5c"
_TAG = f"(?:{_TOKEN})? ?"
_CALLS = f"{_TAG}(?:function_|tool_?)?calls>"
_END = rf"</{_TAG}invoke>(?:\s*+</{_CALLS})?"

MARKERS = (f"<{_TOKEN}", "<function_calls>\n<invoke ", "<tool_calls>\n<invoke ", "< calls>\n< invoke ")
SIGNATURE = re.compile(rf'(?:<{_CALLS}\s*+)?<{_TAG}invoke name="(?P<name>{NAME})"\s*+>')

_CALL = Tagged(
    head=re.compile(rf"\s*+{SIGNATURE.pattern}"),
    parameter=re.compile(
        rf'\s*+<{_TAG}parameter name="(?P<key>[^"<>]++)"(?: string="(?P<string>true|false)")?\s*+>'
        rf"(?P<value>.*?)(?:</{_TAG}parameter>|\Z)",
        re.DOTALL,
    ),
    tail=re.compile(rf"\s*+{_END}"),
    closer=re.compile(f"{_END}|</{_CALLS}"),
)


def read(text: str, at: int, tools: Tools) -> Read:
    def value_of(tool: str, found: re.Match[str]) -> Any:
        if found["string"] is None:
            return typed(found["value"], tool, found["key"], tools)
        return found["value"] if found["string"] == "true" else literal(found["value"].strip())[1]

    calls, end, *_ = _CALL.read(text, at, value_of)
    # With the token dropped, only the first call of a block has a marker.
    while _CALL.head.match(text, end):
        more, end, *_ = _CALL.read(text, text.index("<", end), value_of)
        calls += more
    return Read(calls, end)

"""The dialect of GLM-4.5 and later: a name, then `<arg_key>` and `<arg_value>` tags, between `<tool_call>` tags."""

import re

from callgym.chat.dialects.base import NAME, Read, Tagged, Tools
from callgym.chat.dialects.values import typed

MARKERS = ("<tool_call>",)
SIGNATURE = re.compile(rf"<tool_call>\s*+{NAME}\s*+(?:<arg_key>|</tool_call>)")

_CALL = Tagged(
    head=re.compile(rf"<tool_call>\s*+(?P<name>{NAME})"),
    parameter=re.compile(
        r"\s*+<arg_key>(?P<key>[^<>]++)</arg_key>\s*+<arg_value>(?P<value>.*?)(?:</arg_value>|\Z)", re.DOTALL
    ),
    tail=re.compile(r"\s*+</tool_call>"),
    closer=re.compile("</tool_call>"),
)


def read(text: str, at: int, tools: Tools) -> Read:
    return _CALL.read(text, at, lambda tool, found: typed(found["value"], tool, found["key"].strip(), tools))

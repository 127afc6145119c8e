"""The dialect of Qwen3-Coder, and of Qwen3.5 and later: `<function=NAME>` around `<parameter=KEY>` tags.

As in vLLM and SGLang, the `<tool_call>` around it and a `</parameter>` may be missing.
"""

import re

from callgym.chat.dialects.base import NAME, Read, Tagged, Tools
from callgym.chat.dialects.values import typed

MARKERS = ("<tool_call>", "<function=")
SIGNATURE = re.compile(rf"<tool_call>\s*<function=|<function={NAME}>\s*<")

_CALL = Tagged(
    head=re.compile(rf"(?:<tool_call>\s*+)?<function=(?P<name>{NAME})>"),
    parameter=re.compile(
        r"\s*+<parameter=(?P<key>[^<>]++)>\n?(?P<value>.*?)\n?"
        r"(?:</parameter>|(?=<parameter=|</function>\s*+(?:</tool_call>|\Z))|\Z)",
        re.DOTALL,
    ),
    tail=re.compile(r"\s*+(?:</function>(?:\s*+</tool_call>)?|</tool_call>)"),
    closer=re.compile(r"</function>(?:\s*+</tool_call>)?|</tool_call>"),
)


def read(text: str, at: int, tools: Tools) -> Read:
    return _CALL.read(text, at, lambda tool, found: typed(found["value"], tool, found["key"].strip(), tools))

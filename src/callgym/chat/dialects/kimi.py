"""The dialect of Kimi K2: an id such as `functions.NAME:0`, then a JSON object, between special tokens."""

import re

from callgym.chat.dialects.base import NAME, Read, Tools, json_call

MARKERS = ("<|tool_calls_section_begin|>", "<|tool_call_begin|>")
SIGNATURE = re.compile(
    r"(?:<\|tool_calls_section_begin\|>\s*+)?<\|tool_call_begin\|>\s*+"
    rf"(?P<id>(?:functions\.)?(?P<name>{NAME}):\d{{1,9}})\s*+<\|tool_call_argument_begin\|>\s*+"
)

_END = r"<\|tool_call_end\|>(?:\s*+<\|tool_calls_section_end\|>)?"
_TAIL = re.compile(rf"\s*+(?:{_END}|\Z)")
_CLOSER = re.compile(rf"{_END}|<\|tool_calls_section_end\|>")


def read(text: str, at: int, tools: Tools) -> Read:
    return json_call(text, at, SIGNATURE, _TAIL, _CLOSER)

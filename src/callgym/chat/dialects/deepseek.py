"""The dialect of DeepSeek V3 and R1, with the arguments in a code block, and of V3.1, with them bare."""

import re

from callgym.chat.dialects.base import NAME, Read, Tools, json_call


def token(words: str) -> str:
    """One of DeepSeek's tokens, which have wide bars around them and low blocks for spaces."""
    return "<\uff5c" + words.replace(" ", "\u2581") + "\uff5c>"


MARKERS = (token("tool calls begin"), token("tool call begin"))
SIGNATURE = re.compile(
    rf"(?:{MARKERS[0]}\s*+)?{MARKERS[1]}\s*+(?:function{token('tool sep')}(?={NAME}\s*+```))?"
    rf"(?P<name>{NAME})\s*+(?:{token('tool sep')}|```(?:json)?)\s*+"
)

_END = rf"{token('tool call end')}(?:\s*+{token('tool calls end')})?"
_TAIL = re.compile(rf"\s*+(?:```\s*+)?(?:{_END}|\Z)")
_CLOSER = re.compile(f"{_END}|{token('tool calls end')}")


def read(text: str, at: int, tools: Tools) -> Read:
    return json_call(text, at, SIGNATURE, _TAIL, _CLOSER)

"""Mistral's dialect: after `[TOOL_CALLS]`, a JSON list of calls or, from tokenizer v11, `NAME[ARGS]` and an object."""

import re

from callgym.chat.dialects.bare import json_calls
from callgym.chat.dialects.base import NAME, Read, Tools, json_call, json_end, malformed

MARKERS = ("[TOOL_CALLS]",)
SIGNATURE = re.compile(rf"\[TOOL_CALLS\]\s*+(?:\[?\s*+\{{|{NAME}(?:\[ARGS\]|\[CALL_ID\]|\{{))")

_HEAD = re.compile(rf"\[TOOL_CALLS\]\s*+(?P<name>{NAME})(?:\[CALL_ID\](?P<id>{NAME}))?(?:\[ARGS\]\s*+|(?=\{{))")
_IN_A_SENTENCE = re.compile(rf" (?=\w){NAME}(?!\s*+[(\[{{])")
_NOTHING = re.compile("")
_NEXT = re.compile(r"(?=\[TOOL_CALLS\])")


def read(text: str, at: int, tools: Tools) -> Read:
    if _HEAD.match(text, at):
        return json_call(text, at, _HEAD, _NOTHING, _NEXT)
    start = at + len("[TOOL_CALLS]")
    if _IN_A_SENTENCE.match(text, start):
        return Read([], start, words=text[at:start])
    if (end := json_end(text, start)) and (calls := json_calls(text[start:end])):
        return Read(calls, end)
    return malformed(text, at, _NEXT, after=end)

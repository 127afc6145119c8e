"""Llama's calls that have a marker: JSON or Python after `<|python_tag|>`, and `<function=NAME>` around an object."""

import re

from callgym.chat.dialects import bare
from callgym.chat.dialects.base import NAME, Read, Tools, json_call, malformed

MARKERS = ("<|python_tag|>", "<|python_start|>", "<function=")
SIGNATURE = re.compile(rf"<\|python_(?:tag|start)\|>\s*+(?:[\[{{]|{NAME}\(|<function=)|<function={NAME}>\s*+\{{")

_FUNCTION = re.compile(rf"(?:<\|python_tag\|>\s*+)?<function=(?P<name>{NAME})>\s*+")
_FUNCTION_TAIL = re.compile(r"\s*+(?:</function>|\Z)")
_FUNCTION_END = re.compile("</function>")
_END = re.compile(r"<\|(?:python_end|eom_id|eot_id)\|>|(?=<\|python_(?:tag|start)\|>)")
_TAIL = re.compile(r"\s*+<\|(?:python_end|eom_id|eot_id)\|>")
_BUILT_IN = re.compile(r"\s*+(\w{1,200}+)(?:\.call)?(?=\()")


def read(text: str, at: int, tools: Tools) -> Read:
    if text.startswith("<function=", at) or _FUNCTION.match(text, at):
        return json_call(text, at, _FUNCTION, _FUNCTION_TAIL, _FUNCTION_END)
    start = text.index(">", at) + 1
    for way in (bare.json_sequence, bare.pythonic):
        if (found := way(text, start)).calls:
            return Read(found.calls, tail.end() if (tail := _TAIL.match(text, found.end)) else found.end)
    stop, end = closer.span() if (closer := _END.search(text, start)) else (len(text), len(text))
    body = text[start:stop].strip()
    if single := _BUILT_IN.match(body):
        body = f"[{single[1]}{body[single.end() :]}]"
        if (found := bare.pythonic(body, 0)).end == len(body):
            return Read(found.calls, end)
    return malformed(text, at, _END, bare.first_name(body))

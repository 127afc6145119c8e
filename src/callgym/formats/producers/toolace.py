"""ToolACE's calls: `[Tool name(key="value", other=[1, 2]), ...]`. Names may hold spaces, so they are not Python."""

import json
import re

from callgym.chat.dialects.values import python_as_json
from callgym.chat.messages import Message

_NAME = re.compile(r"\s*+((?:[^\n(),=\[\]]|\([\w ]++\)(?=[^,\]]))++)\(")
_KEY = re.compile(r"""\s*+["']?([^\s=,()"'][^\n=,()"']*+)["']?\s*+=""")
_CLOSE, _NEXT = re.compile(r"\s*+\)"), re.compile(r"\s*+,")


def bracketed_calls(text: str) -> list[Message] | None:
    """The calls, if the whole text is such a list."""
    text = text.strip()
    if not text.startswith("[") or not text[:-1].rstrip().endswith(")") or not text.endswith("]"):
        return None
    calls, at = [], 1
    while name := _NAME.match(text, at):
        arguments, at = {}, name.end()
        while key := _KEY.match(text, at):
            value, at = python_as_json(text, key.end())
            try:
                arguments[key[1].strip()] = json.loads(value)
            except (ValueError, RecursionError):
                return None
            at = comma.end() if (comma := _NEXT.match(text, at)) else at
        if not (close := _CLOSE.match(text, at)):
            return None
        calls.append({"name": name[1].strip(), "arguments": json.dumps(arguments, ensure_ascii=False)})
        if not (comma := _NEXT.match(text, close.end())):
            return calls if text[close.end() :].strip() == "]" else None
        at = comma.end()
    return None

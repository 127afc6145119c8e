"""ToolACE's calls: `[Tool name(key="value", other=[1, 2]), ...]`. Names may hold spaces, so they are not Python."""

import json
import re

from callgym.chat.messages import Message

_TOKEN = re.compile(r"""\s*+("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[\[\]{}(),:]|[^\s"'\[\]{}(),:]++)""", re.DOTALL)
_NAME = re.compile(r"\s*+((?:[^\n(),=\[\]]|\([\w ]++\)(?=[^,\]]))++)\(")
_KEY = re.compile(r"""\s*+["']?([^\s=,()"'][^\n=,()"']*+)["']?\s*+=""")
_CLOSE, _NEXT = re.compile(r"\s*+\)"), re.compile(r"\s*+,")
_AS_JSON = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]"}


def bracketed_calls(text: str) -> list[Message] | None:
    """The calls, if the whole text is such a list."""
    text = text.strip()
    if not text.startswith("[") or not text[:-1].rstrip().endswith(")") or not text.endswith("]"):
        return None
    calls, at = [], 1
    while name := _NAME.match(text, at):
        arguments, at = {}, name.end()
        while key := _KEY.match(text, at):
            try:
                arguments[key[1].strip()], at = _value(text, key.end())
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


def _value(text: str, at: int) -> tuple[object, int]:
    """The literal that starts at a position, in JSON's or Python's spelling, and where it ends."""
    parts, depth = [], 0
    while found := _TOKEN.match(text, at):
        token, at = found[1], found.end()
        depth += (token in "[{(") - (token in "]})")
        parts.append(_string(token) if token[0] in "\"'" else _AS_JSON.get(token, token))
        if depth <= 0:
            break
    return json.loads("".join(parts), strict=False), at


def _string(token: str) -> str:
    """A quoted text as JSON. An escape that JSON lacks keeps its backslash, as in Python."""

    def escaped(found: re.Match[str]) -> str:
        mark = found[0]
        return {'"': '\\"', "\\'": "'"}.get(mark) or (mark if mark[1] in '"\\/bfnrtu' else "\\" + mark)

    return '"' + re.sub(r'\\.|"', escaped, token[1:-1], flags=re.DOTALL) + '"'

"""Calls with no marker: Llama's JSON and Python, and what is left of others when special tokens are dropped.

They look like answers, so they count only as the whole of a turn, and only if they name a known tool.
"""

import re
from typing import Literal

import msgspec

from callgym.chat.dialects.base import NAME, Read, Tools, json_end
from callgym.chat.dialects.values import python_as_json, tool_named
from callgym.chat.messages import Message, is_object, malformed_call

_GLUED = re.compile(rf"\s*+(?:functions\.(?P<kimi>{NAME}):\d++\s*+|(?P<name>{NAME}))(?=\{{)")
_START = re.compile(
    r'\s*+(?:\[?\s*+\{\s*+(?:"(?:type|id)"\s*+:\s*+"[^"]{0,80}"\s*+,\s*+){0,2}'
    rf'(?:"name"\s*+:\s*+"({NAME})"\s*+,\s*+"(?:parameters|arguments)"|"(?:parameters|arguments)"\s*+:\s*+\{{)'
    rf"|\[\s*+({NAME})\(\s*+(?:\)|{NAME}\s*+=)|functions\.({NAME}):\d++\s*+\{{|({NAME})\{{\s*+[\"}}])"
)
_NEXT_OBJECT = re.compile(r"\s*+[;,]?\s*+(?=\{)")


class _Call(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: msgspec.Raw = msgspec.Raw()
    parameters: msgspec.Raw = msgspec.Raw()
    id: str | None = None
    type: Literal["function"] = "function"


_decode = msgspec.json.Decoder(list[_Call] | _Call).decode


def may_be_calls(text: str) -> bool:
    return _START.match(text) is not None


def is_llamas(text: str) -> bool:
    """Whether the text starts like one of Llama's calls, and not like what is left of another's."""
    return may_be_calls(text) and not _GLUED.match(text)


def first_name(text: str) -> str | None:
    """The name in what starts like a call with no marker."""
    return next(filter(None, found.groups()), None) if (found := _START.match(text)) else None


def leading(text: str) -> Read:
    """The whole calls with which the text starts."""
    if not may_be_calls(text):
        return Read([], 0)
    if _GLUED.match(text):
        return _glued(text)
    return found if (found := json_sequence(text, 0)).calls else pythonic(text, 0)


def read(text: str, tools: Tools, was_run: bool) -> list[Message]:
    """The calls that the whole text is, or none. `was_run` says that a log has a result after it."""
    if not may_be_calls(text):
        return []
    (calls, end, *_), name = leading(text), first_name(text)
    is_known = was_run or any(tool_named(each, tools) for each in [name or "", *(call["name"] for call in calls)])
    if calls and not text[end:].strip().strip(";"):
        return calls if is_known or not (tools or _GLUED.match(text)) else []
    # Whole calls with words after them are an explanation. A broken one is a mistake, and no goodbye.
    return [malformed_call(f"<|python_tag|>{text.strip()}", name)] if was_run or (is_known and not calls) else []


def json_calls(text: str) -> list[Message]:
    """The calls in one JSON object or list, or none if any is not a call."""
    try:
        given = _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return []
    calls = [
        {"name": call.name, "arguments": bytes(call.arguments or call.parameters).decode()}
        | ({"id": call.id} if call.id else {})
        for call in (given if isinstance(given, list) else [given])
    ]
    return calls if all(call["arguments"].startswith("{") for call in calls) else []


def json_sequence(text: str, at: int) -> Read:
    """The calls in JSON values that follow each other from `at`."""
    calls: list[Message] = []
    start = at
    while (end := json_end(text, start)) and (more := json_calls(text[start:end])):
        calls += more
        if not (following := _NEXT_OBJECT.match(text, end)):
            return Read(calls, end)
        start = following.end()
    return Read([], at)


def pythonic(text: str, at: int) -> Read:
    """The calls in a Python list such as `[f(a=1), g()]` at `at`."""
    written, end = python_as_json(text, at, calls=True)
    return Read(calls, end) if (calls := json_calls(written)) else Read([], at)


def _glued(text: str) -> Read:
    """Names, each with its JSON object straight after it."""
    calls, at = [], 0
    while (head := _GLUED.match(text, at)) and (end := json_end(text, head.end())):
        if not is_object(arguments := text[head.end() : end]):
            break
        calls.append({"name": head["kimi"] or head["name"], "arguments": arguments})
        at = end
    return Read(calls, at)

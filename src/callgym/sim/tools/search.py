"""The two tools that stand for all others: `search_tools` finds them, and `call_tool` calls one.

Many servers, every MCP client and TRL let a model call only the tools of its prompt, and a trainer cannot change that
prompt within an episode. So the list of tools stays as it is, and a found tool is called through `call_tool`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from callgym.chat.messages import argument_text
from callgym.rollout import CALL_TOOL, REQUEST_APPROVAL, SEARCH_TOOLS, TALK_TOOLS, Call
from callgym.sim.api.arguments import parse_arguments
from callgym.sim.api.replies import Result, ToolError
from callgym.sim.api.service import Operation, Service
from callgym.sim.execution import refusal, schema_refusal
from callgym.sim.state.frozen import Record, freeze, to_text
from callgym.sim.tools.index import LONGEST_QUERY, ToolIndex, name_words, summary
from callgym.sim.tools.tokens import tokens_of

MATCHES, RESULT_TOKENS = 5, 2000
"""A search names this many tools, and defines those that fit in this many tokens. The best is always defined."""

_TOOLS = Service("tools")
_OWN = (SEARCH_TOOLS, CALL_TOOL, *TALK_TOOLS)
_QUERY_WORDS, _MOST_FREE = 10, 50


def _tool(name: str, description: str, properties: dict[str, Any]) -> Operation:
    parameters = {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}
    # The episode answers these itself, so the handler is never called.
    return Operation(_TOOLS, name, print, False, description, parameters)


_SEARCH = _tool(
    SEARCH_TOOLS,
    f"Find the tools for one action. Gives the best matches with their parameters; use them with {CALL_TOOL}. Those "
    "under `more` did not fit: search for the name of one to see its parameters.",
    {"query": {"type": "string", "description": "An action and its object in a few words, or a tool's name."}},
)
_CALL = _tool(
    CALL_TOOL,
    f"Call a tool that {SEARCH_TOOLS} found.",
    {"name": {"type": "string"}, "arguments": {"type": "object", "description": "By that tool's parameters."}},
)
FINDERS = {SEARCH_TOOLS: _SEARCH, CALL_TOOL: _CALL}


def answer(index: ToolIndex, operation: Operation, arguments: dict[str, Any]) -> Result:
    """The result of a search, or of a `call_tool` that stands for no call of another tool."""
    if not operation.validator.is_valid(arguments):
        return schema_refusal(operation, arguments)
    if operation is _CALL:
        message = f"{CALL_TOOL} is for the tools that a search finds. Call those of your own list directly."
        return refusal(_TOOLS.wire, ToolError(message), "schema")
    defined, others = _matches(index, arguments["query"])
    body = Record(tools=freeze([each.tool["function"] for each in defined]))
    if others:
        body = Record(body, more=freeze([{"name": each.name, "summary": summary(each)} for each in others]))
    return Result(True, None, body, to_text(body))


def _matches(index: ToolIndex, query: str) -> tuple[list[Operation], list[Operation]]:
    """The best matches: those whose definitions are shown, and the others."""
    defined, others, room = list[Operation](), list[Operation](), RESULT_TOKENS
    for name in index.ranked(query[:LONGEST_QUERY])[:MATCHES]:
        if (cost := tokens_of(operation := index.operations[name])) <= room or not defined:
            defined.append(operation)
            room -= cost
        else:
            others.append(operation)
    return defined, others


def free_searches(tools: int) -> int:
    """How many searches a task with so many tools may take, before they cost a reward or a turn."""
    return min(2 + 2 * tools, _MOST_FREE)


def query_for(index: ToolIndex, tool: str) -> str:
    """A query whose result defines a tool: plain words where those find it, else its name."""
    operation = index.operations[tool]
    # A description may be no more than a route.
    plain = " ".join(summary(operation).lower().split()[:_QUERY_WORDS]) if "/" not in summary(operation) else ""
    queries = re.split("[,:;(]", plain)[0].strip(), plain, name_words(operation)
    return next((query for query in queries if operation in _matches(index, query)[0]), tool)


def definitions_found(calls: Iterable[Call]) -> Iterator[dict[str, Any]]:
    """The definitions that some calls' searches gave, each with a `name`."""
    for call in calls:
        if call.tool == SEARCH_TOOLS and call.ok is not False and call.result:
            yield from _definitions(call.result)


@lru_cache(maxsize=256)
def _definitions(result: str) -> list[dict[str, Any]]:
    with suppress(msgspec.DecodeError, RecursionError):
        found = msgspec.json.decode(result, type=dict[str, list[dict[str, Any]]]).get("tools", [])
        return [each for each in found if isinstance(each.get("name"), str)]
    return []


class _Inner(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    arguments: msgspec.Raw = msgspec.Raw(b"{}")


def wrapped(tool: str, text: str) -> str:
    """The arguments of the `call_tool` that stands for a call. Text that is no JSON object goes as a string."""
    try:
        return argument_text(_Inner(tool, msgspec.Raw(text) if parse_arguments(text) else msgspec.Raw(b"{}")))
    except ValueError:
        return argument_text({"name": tool, "arguments": text})


def unwrapped(tool: str, text: str) -> tuple[str, str]:
    """The tool and the arguments that a call stands for. A request for approval may list calls in either form."""
    if tool == REQUEST_APPROVAL and CALL_TOOL in text:
        with suppress(ValueError):
            if isinstance(listed := (request := parse_arguments(text)).get("calls"), list):
                return tool, argument_text(request | {"calls": [_unwrapped_entry(each) for each in listed]})
    if tool == CALL_TOOL:
        with suppress(ValueError, msgspec.DecodeError, RecursionError):
            inner = msgspec.json.decode(text, type=_Inner)
            if inner.name not in _OWN:
                given = bytes(inner.arguments)
                # Models often send the object as text, and null for none.
                is_text = given.startswith(b'"') or given == b"null"
                return inner.name, (msgspec.json.decode(given) or "{}") if is_text else given.decode()
    return tool, text


def _unwrapped_entry(entry: Any) -> Any:
    if not isinstance(entry, Mapping) or entry.get("name") != CALL_TOOL:
        return entry
    tool, text = unwrapped(CALL_TOOL, argument_text(entry.get("arguments")))
    return {**entry, "name": tool, "arguments": parse_arguments(text)}

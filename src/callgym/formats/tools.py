"""Tool schemas and reference calls, from the forms in which other systems write them."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from callgym.errors import CallgymError
from callgym.rollout import ReferenceCall
from callgym.sim.api.arguments import parse_arguments
from callgym.values.walk import without

Tools = list[dict[str, Any]]


def chat_tools(given: Any) -> Tools:
    """Tool schemas in OpenAI's form, from that, Anthropic's or MCP's. MCP's annotations are kept beside them."""
    given = given.get("tools") if isinstance(given, Mapping) else given
    if not isinstance(given, list | tuple):
        raise CallgymError("the tools must be a list of schemas.")
    tools = []
    for tool in given:
        function = {"name": tool} if isinstance(tool, str) else isinstance(tool, dict) and tool.get("function", tool)
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise CallgymError("each tool must be an object with a name.")
        schema = function.get("parameters") or function.get("input_schema") or function.get("inputSchema") or {}
        schema = _unpadded(schema)
        described = {"name": function["name"], "description": function.get("description") or "", "parameters": schema}
        tools.append({"type": "function", "function": described})
        if hints := function.get("annotations") or (isinstance(tool, dict) and tool.get("annotations")):
            tools[-1]["annotations"] = hints
    return tools


def _unpadded(schema: Any) -> Any:
    """A schema that may have been saved through a data set: as JSON text, or with the others' fields as nulls."""
    if isinstance(schema, str):
        with suppress(ValueError):
            schema = parse_arguments(schema)
    if not isinstance(schema, dict):
        return {}
    properties = schema.get("properties")
    is_padded = None in schema.values() or (isinstance(properties, dict) and None in properties.values())
    return without(schema) if is_padded else schema


def reference_calls(given: Any) -> list[ReferenceCall]:
    """A reference from a list of calls, each with a name and its arguments as an object or as JSON text."""
    if not isinstance(given, list | tuple):
        raise CallgymError("a reference must be a list of calls.")
    calls = []
    for call in given:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(name := function.get("name") or function.get("tool"), str):
            raise CallgymError('each reference call must be like {"name": ..., "arguments": {...}}.')
        arguments: Any = next(filter(None, map(function.get, ("arguments", "kwargs", "input", "args"))), {})
        try:
            arguments = parse_arguments(arguments) if isinstance(arguments, str) else dict(arguments)
        except (TypeError, ValueError):
            raise CallgymError(f"the arguments of the reference call {name!r} are not a JSON object.") from None
        calls.append(ReferenceCall(name, arguments))
    return calls

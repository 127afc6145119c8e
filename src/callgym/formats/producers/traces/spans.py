"""Spans, and what their attributes say of a model's or a tool's call under each convention."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from callgym.chat.messages import argument_text
from callgym.errors import CallgymError
from callgym.formats.columns import Row, as_number, sampling_settings
from callgym.formats.producers.traces.messages import Said, ToolUse, first, result_text, said_in, unpacked
from callgym.formats.tools import Tools, chat_tools

Kind: TypeAlias = Literal["model", "tool", "agent", "other"]
Event: TypeAlias = tuple[str, Row]

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "completion", "llm", "generation"), "model"),
    **dict.fromkeys(("dogenerate", "dostream"), "model"),
    **dict.fromkeys(("execute_tool", "tool", "toolcall"), "tool"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow", "agent"), "agent"),
    **dict.fromkeys(("embeddings", "embedding", "doembed", "create_agent", "rerank", "reranker"), "other"),
}
_KIND_KEYS = (
    "ai.operationId",
    "gen_ai.operation.name",
    "openinference.span.kind",
    "traceloop.span.kind",
    "llm.request.type",
    "langfuse.observation.type",
)
_ADK = "gcp.vertex.agent."
_INPUTS = ("langfuse.observation.input", "input.value", "traceloop.entity.input")
_OUTPUTS = ("langfuse.observation.output", "output.value", "traceloop.entity.output")
_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
)
_MODELS = ("gen_ai.request.model", "llm.model_name", "ai.model.id", "langfuse.observation.model.name")
_FINISH = ("gen_ai.response.finish_reasons", "gen_ai.completion.0.finish_reason", "ai.response.finishReason")
_PARAMETERS = ("llm.invocation_parameters", "langfuse.observation.model.parameters")
_BLOCK_TYPES = (
    "text",
    "input_text",
    "output_text",
    "image",
    "image_url",
    "thinking",
    "function",
    "tool_use",
    "tool_result",
)
_BLOCK_KEYS = ("text", "image", "toolUse", "toolResult", "reasoningContent")
_SPEAKERS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


@dataclass(eq=False)
class Span:
    """A span, or one of Langfuse's observations. Times are in nanoseconds."""

    id: str
    parent: str | None
    name: str
    start: int
    end: int
    attributes: Row
    events: list[Event] = field(default_factory=list)
    error: str | None = None
    """The status's message, which may be empty, if the span failed. It may hold a key, so it is never shown."""

    def kind(self) -> Kind:
        attributes = self.attributes
        for key in _KIND_KEYS:
            if key in attributes and (kind := _KINDS.get(str(attributes[key]).rpartition(".")[2].lower())):
                # ADK adds a span for parallel calls as a whole.
                return "other" if "(merged" in self.name else kind
        if "gen_ai.tool.name" in attributes or f"{_ADK}tool_call_args" in attributes:
            return "tool"
        if self.name.startswith(("agent_run", "invoke_agent", "agent run")):
            return "agent"
        signs = (f"{_ADK}llm_request", "gen_ai.input.messages", "gen_ai.prompt.0.content", "request_data")
        return "model" if any(map(attributes.__contains__, signs)) else "other"


class ModelCall:
    """A span of a model's call. `inputs` and `outputs` are None where they were not captured."""

    def __init__(self, span: Span) -> None:
        self.span, self._attributes = span, span.attributes
        # Logfire keeps a span's events in an attribute.
        held = unpacked(span.attributes.get("events"))
        self._events = span.events + [(each.get("event.name"), each) for each in _objects(held)]
        self._parameters = _object(first(span.attributes, *_PARAMETERS))
        self.inputs = _captured(self._requests(), "user")
        self.outputs = _captured(self._responses(), "assistant")
        if self.inputs and self.inputs[0].role != "system":
            self.inputs[:0] = said_in(span.attributes.get("gen_ai.system_instructions"), "system")
        if self.outputs and _count(span.attributes.get("gen_ai.request.choice.count") or self._parameters.get("n")) > 1:
            del self.outputs[1:]

    def _requests(self) -> Iterator[Any]:
        attributes = self._attributes
        yield from map(attributes.get, ("gen_ai.input.messages", "ai.prompt.messages", f"{_ADK}llm_request"))
        yield [_event_message(body, _SPEAKERS[name]) for name, body in self._events if name in _SPEAKERS]
        yield [_with_blocks(each) for each in _nested(attributes, "gen_ai.prompt.")]
        yield _nested(attributes, "llm.input_messages.")
        yield from map(attributes.get, ("gen_ai.prompt", "request_data", *_INPUTS))

    def _responses(self) -> Iterator[Any]:
        attributes = self._attributes
        yield from map(attributes.get, ("gen_ai.output.messages", f"{_ADK}llm_response"))
        text = first(attributes, "ai.response.text", "ai.response.object", "ai.result.text")
        calls = unpacked(first(attributes, "ai.response.toolCalls", "ai.result.toolCalls"))
        yield None if text is None and calls is None else {"role": "assistant", "content": text, "tool_calls": calls}
        choices = [body for name, body in self._events if name == "gen_ai.choice" and not _count(body.get("index"))]
        yield [_event_message(choice, "assistant") for choice in choices]
        yield [_with_blocks({"role": "assistant"} | each) for each in _nested(attributes, "gen_ai.completion.")]
        yield _nested(attributes, "llm.output_messages.")
        yield from map(attributes.get, ("gen_ai.completion", "response_data", *_OUTPUTS))

    @cached_property
    def tools(self) -> Tools | None:
        """The tools on offer, if the span lists them and all are functions."""
        attributes = self._attributes
        offers = (
            *(unpacked(attributes.get(key)) for key in ("gen_ai.tool.definitions", "ai.prompt.tools")),
            [each["tool"].get("json_schema") for each in _nested(attributes, "llm.tools.") if "tool" in each],
            _nested(attributes, "llm.request.functions."),
            _object(_object(attributes.get(f"{_ADK}llm_request")).get("config")).get("tools"),
            _object(attributes.get("model_request_parameters")).get("function_tools"),
            _object(first(attributes, *_INPUTS)).get("tools"),
            self._parameters.get("tools"),
            [result.result for each in self.inputs or () for result in each.results if is_schema(result)],
        )
        for offer in filter(None, offers):
            with suppress(CallgymError, AttributeError, TypeError):
                if tools := chat_tools([schema for each in unpacked(offer) for schema in _schemas(unpacked(each))]):
                    return tools
        return None

    @property
    def model(self) -> str | None:
        return name if isinstance(name := first(self._attributes, *_MODELS), str) else None

    @property
    def tokens(self) -> int | None:
        usage = _object(self._attributes.get("langfuse.observation.usage_details"))
        return _count(first(self._attributes, *_TOKENS) or first(usage, "output", "completion_tokens")) or None

    @property
    def settings(self) -> Row | None:
        asked = {key.removeprefix("gen_ai.request."): value for key, value in self._attributes.items()}
        return sampling_settings(self._parameters | asked)

    @property
    def is_cut_off(self) -> bool:
        reason = str(first(self._attributes, *_FINISH, "llm.finish_reason")).lower()
        return "length" in reason or "max_tokens" in reason


def tool_run(span: Span) -> ToolUse:
    """What a tool's span says of its call."""
    attributes, events = span.attributes, dict(span.events)
    name = first(attributes, "gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
    id = first(attributes, "gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
    keys = ("gen_ai.tool.call.arguments", "ai.toolCall.args", "tool_arguments", f"{_ADK}tool_call_args", *_INPUTS)
    arguments = first(attributes, *keys) or events.get("gen_ai.tool.message", {}).get("content")
    keys = ("gen_ai.tool.call.result", "ai.toolCall.result", "tool_response", f"{_ADK}tool_response", *_OUTPUTS)
    result = first(attributes, *keys)
    return ToolUse(
        str(name or span.name.removeprefix("execute_tool ")),
        None if id is None else argument_text(id),
        None if arguments is None else argument_text(arguments),
        result_text(unpacked(events.get("gen_ai.choice", {}).get("message")) if result is None else result),
        span.error is not None or "error.type" in attributes,
    )


def is_schema(result: ToolUse) -> bool:
    """Whether a tool's message is really a tool on offer, as Langfuse's handler for LangChain logs them."""
    if result.id or not (result.result or "").startswith("{"):
        return False
    tool = _object(result.result)
    return tool.get("type") == "function" or {"name", "input_schema"} <= tool.keys()


def _captured(values: Iterator[Any], role: str) -> list[Said] | None:
    """The first of these copies of some messages that has content. Many hold only roles when capture is off."""
    bare, damage = None, None
    for value in values:
        try:
            found = said_in(value, role)
        except CallgymError as error:
            damage = damage or error
            continue
        if any(each.text or any(use.arguments or use.result for use in each.calls + each.results) for each in found):
            return found
        bare = bare or found
    if damage:
        raise damage
    # A model may say nothing, or call a tool with no arguments. The inputs show whether capture was on.
    return (bare or None) if role == "assistant" else None


def _event_message(body: Row, role: str) -> Row:
    body = _object(body.get("gen_ai.event.content")) or body
    inner = first(body, "message", "content")
    if isinstance(inner, dict) and ("message" in body or "parts" in inner):
        return {"role": role, "tool_calls": body.get("tool_calls")} | inner
    return _with_blocks({"role": role, **body, "content": inner})


def _with_blocks(message: Row) -> Row:
    """The message with its content decoded, if that is a list of blocks saved as text."""
    content = unpacked(message.get("content"))
    if isinstance(content, list) and content and all(map(_is_block, content)):
        is_data = message.get("role") == "tool" and not any(
            "toolResult" in each or "function" in each for each in content
        )
        return message if is_data else message | {"content": content}
    return message


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    return value.get("type") in _BLOCK_TYPES or (len(value) == 1 and next(iter(value)) in _BLOCK_KEYS)


def _nested(attributes: Row, prefix: str) -> list[Row]:
    """The list of objects that was flattened into keys such as `prefix.0.role`."""
    root: Row = {}
    for key in (key for key in attributes if key.startswith(prefix)):
        *path, last = key.removeprefix(prefix).split(".")
        node = root
        for step in path:
            node = node.setdefault(step, {}) if isinstance(node, dict) else {}
        if path and path[0].isdecimal() and isinstance(node, dict):
            node[last] = attributes[key]
    return [_with_lists(root[key]) for key in sorted(filter(str.isdecimal, root), key=int)]


def _with_lists(node: Any, key: str = "") -> Any:
    if not isinstance(node, dict) or key in ("content", "arguments"):
        return node
    if node and all(map(str.isdecimal, node)):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value, key) for key, value in node.items()}


def _schemas(tool: Row) -> Iterator[Row]:
    for each in first(tool, "function_declarations", "functionDeclarations") or [tool.get("function", tool)]:
        schema = _object(first(each, "parameters", "parameters_json_schema", "input_schema", "inputSchema"))
        # Gemini's own kind of schema, with types in capitals, is not JSON Schema.
        is_json_schema = str(schema.get("type", "object")).islower()
        yield {
            "name": each.get("name"),
            "description": each.get("description"),
            "parameters": is_json_schema and schema,
        }


def _object(value: Any) -> Row:
    return found if isinstance(found := unpacked(value), dict) else {}


def _objects(value: Any) -> list[Row]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _count(value: Any) -> int:
    with suppress(CallgymError):
        return int(as_number(value, "") or 0)
    return 0

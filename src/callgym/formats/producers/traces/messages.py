"""Messages as spans hold them: in the GenAI conventions' form, or in that of a provider or a framework."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from callgym.chat.messages import argument_text
from callgym.errors import CallgymError
from callgym.formats.columns import Row
from callgym.formats.files import BrokenJsonError, decoded
from callgym.formats.responses import chat_messages, has_items
from callgym.redaction import redacted_settings

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_SYSTEM_KEYS = ("system", "system_instruction", "systemInstruction", "instructions")
_HOLDERS = ("messages", "contents", "message", "input", "prompt", "output", "generations", "kwargs")
_CALLS = frozenset({"toolcall", "tooluse", "functioncall"})
_HOSTED_CALLS = frozenset({"servertoolcall", "servertooluse", "mcptooluse"})
_RESULTS = frozenset({"toolcallresponse", "toolresult", "functionresponse", "functionresult"})
_THOUGHTS = frozenset({"reasoning", "thinking", "redactedthinking", "reasoningcontent"})
_ENVELOPE = re.compile(r'\[\{"(?:role|parts|content)"|\{"(?:messages|model|contents?|choices|id)"')
_HIDDEN = (None, "__REDACTED__", "<elided>")


@dataclass
class ToolUse:
    """As much of a call and its result as one place in a trace gives. None is what was not captured."""

    name: str | None
    id: str | None = None
    arguments: str | None = None
    result: str | None = None
    failed: bool = False


@dataclass
class Said:
    """One message."""

    role: str
    text: str = ""
    thought: str = ""
    calls: list[ToolUse] = field(default_factory=list)
    results: list[ToolUse] = field(default_factory=list)


def first(values: Row, *keys: str) -> Any:
    """The value of the first key that has one which was not masked."""
    for key in keys:
        if key in values and values[key] not in _HIDDEN:
            return values[key]
    return None


def unpacked(value: Any) -> Any:
    """The value that a text of JSON spells, also where it was encoded twice. Anything else stays as it is."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = decoded(value.encode())
        except BrokenJsonError:
            break
    return value


def said_in(value: Any, role: str) -> list[Said]:
    """The messages in a request, a response, a list or a single message. Bare content has the given role."""
    found = unpacked(value)
    if isinstance(found, str) and _ENVELOPE.match(found):
        raise CallgymError("a span's messages are cut off. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT.")
    return list(_messages(found, role))


def _messages(value: Any, role: str) -> Iterator[Said]:
    if value in _HIDDEN or value in ("", [], {}):
        return
    if isinstance(value, list):
        items = chat_messages(value) if has_items(value) else value
        if role != "user" and all(isinstance(item, dict) and _is_part(item) for item in items):
            items = [{"role": role, "parts": items}]
        for item in items:
            yield from _messages(unpacked(item), role)
    elif not isinstance(value, dict):
        yield Said(role, str(value))
    elif _role(value) or "parts" in value or "tool_calls" in value:
        yield _message(value, _role(value) or role)
    else:
        yield from _inside(value, role)


def _inside(value: Row, role: str) -> Iterator[Said]:
    """The messages in an object that is not one itself."""
    if isinstance(choices := first(value, "choices", "candidates"), list):
        yield from _messages(choices[:1], role)
    elif value.get("type") == "constructor" and isinstance(value.get("id"), list):
        yield from _messages({"type": value["id"][-1], **value["kwargs"]}, role)
    elif key := next((key for key in _HOLDERS if _holds(value, key, role)), None):
        config = first(value, "config") or {}
        for system in (first(value, *_SYSTEM_KEYS), first(config, *_SYSTEM_KEYS)) if role == "user" else ():
            yield from (Said("system", each.text) for each in _messages(system, "system"))
        yield from _messages(value[key], role)
    elif isinstance(content := value.get("content"), dict) and "parts" in content:
        yield _message(content, _role(content) or role)
    elif "content" in value or "toolCalls" in value or "function_call" in value:
        yield _message(value, role)
    elif _part(value)[0] in _CALLS:
        yield _message({"parts": [value]}, role)
    else:
        # It may be all the arguments of a function that calls the model.
        yield Said(role, argument_text(redacted_settings(value)))


def _holds(value: Row, key: str, role: str) -> bool:
    # A response may repeat its request.
    if key in ("input", "prompt"):
        return role == "user" and isinstance(value.get(key), list | dict | str)
    return isinstance(value.get(key), list | dict) and (key, role) != ("output", "user")


def _role(message: Row) -> str | None:
    if isinstance(role := message.get("role"), str):
        return _ROLES.get(role.lower().removeprefix("messagerole."), "user")
    # LangChain's types are such as `ai` and `AIMessageChunk`.
    kind = str(message.get("type")).lower().removesuffix("chunk").removesuffix("message")
    return _ROLES.get(kind) if "content" in message else None


def _is_part(item: Row) -> bool:
    return not _role(item) and not any(key in item for key in ("parts", "message", "kwargs", "tool_calls"))


def _message(message: Row, role: str) -> Said:
    said, more = Said(role), message.get("additional_kwargs") or {}
    content = first(message, "parts", "contents", "blocks", "content")
    if isinstance(content, list) and content and all(map(_is_openai_call, content)):
        # Koog writes a turn's calls as the content of a tool's message.
        return Said("assistant", calls=[*map(_call, content)])
    if role == "tool" and not any(_part(part)[0] in _RESULTS for part in _listed(unpacked(content))):
        id = first(message, "tool_call_id", "toolCallId") or more.get("tool_call_id") or message.get("id")
        said.results.append(_result({**message, "id": id}, content))
        return said
    for part in _listed(unpacked(content) if role == "tool" else content):
        _add_part(said, part)
    listed = [*_listed(first(message, "tool_calls", "toolCalls")), *_listed(message.get("invalid_tool_calls"))]
    listed = listed or _listed(message.get("function_call") or first(more, "tool_calls", "function_call"))
    # A framework may give the provider's blocks and its own list of the same calls.
    said.calls = [_call(unpacked(call)) for call in listed] or said.calls
    if isinstance(thought := first(message, "reasoning_content", "reasoning"), str):
        said.thought = thought
    return said


def _is_openai_call(item: Any) -> bool:
    return isinstance(item, dict) and isinstance(item.get("function"), dict) and "arguments" in item["function"]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in _HIDDEN else [value]


def _plain(name: Any) -> str:
    return str(name).lower().replace("_", "").replace("-", "")


def _part(part: Any) -> tuple[str, Row]:
    """A part's kind and its fields. Gemini and Bedrock give the kind as a key, and the others as `type`."""
    if not isinstance(part, dict):
        return "text", {"text": part}
    part = part.get("message_content", part)
    for key, inner in part.items():
        if isinstance(inner, dict) and (kind := _plain(key)) in _CALLS | _RESULTS | _THOUGHTS:
            return kind, inner
    if isinstance(kind := first(part, "type", "block_type"), str):
        return _plain(kind), part
    if isinstance(part.get("text"), str):
        return "reasoning" if part.get("thought") else "text", part
    media = next((key for key in part if _plain(key) in ("inlinedata", "filedata", "image", "document")), None)
    return ("text", {"text": argument_text(part)}) if media is None else ("file", part)


def _add_part(said: Said, part: Any) -> None:
    kind, fields = _part(part)
    text = first(fields, "text", "content", "thinking", "refusal")
    if kind in _CALLS or kind in _HOSTED_CALLS:
        said.calls.append(_call(fields))
    elif kind in _RESULTS or kind.endswith(("toolresult", "toolcallresponse")):
        keys = ("response", "result", "output", "content", "server_tool_call_response")
        said.results.append(_result(fields, first(fields, *keys)))
    elif kind in _THOUGHTS:
        said.thought += text if isinstance(text, str) else ""
    elif words := _words(kind, text):
        said.text = f"{said.text}\n{words}" if said.text else words


def _words(kind: str, text: Any) -> str:
    if kind in ("text", "inputtext", "outputtext", "refusal"):
        return "" if text is None else argument_text(text)
    return f"[{kind}]"


def _id(fields: Row) -> str | None:
    id = first(fields, "toolCallId", "tool_use_id", "toolUseId", "call_id", "tool_call_id", "id")
    return argument_text(id) if id else None


def _call(call: Any) -> ToolUse:
    call = call.get("tool_call", call)
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments = first(function, "arguments", "args", "input", "server_tool_call")
    name = first(function, "name", "toolName")
    return ToolUse(str(name or ""), _id(call), None if arguments is None else argument_text(arguments))


def _result(fields: Row, content: Any) -> ToolUse:
    failed = fields.get("status") == "error" or first(fields, "is_error", "isError") is True
    # Vercel's SDK wraps a result with its kind.
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        failed, content = failed or str(content["type"]).startswith("error"), content["value"]
    return ToolUse(first(fields, "name", "toolName"), _id(fields), result=result_text(content), failed=failed)


def result_text(content: Any) -> str | None:
    """A tool's result as text, without the blocks around it."""
    if isinstance(content, list) and content and all(isinstance(each, dict) for each in content):
        texts = [first(each, "text", "content") for each in content]
        is_plain = all(each.keys() <= {"type", "text"} or each.get("type") == "text" for each in content)
        if is_plain and all(isinstance(text, str) for text in texts):
            return "\n".join(texts)
    return None if content in _HIDDEN else argument_text(content)

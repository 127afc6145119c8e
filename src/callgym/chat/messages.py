"""Converting an agent's turn to the plain OpenAI chat message that an episode stores."""

import json
import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeAlias

import msgspec

from callgym.errors import CallgymError

Message: TypeAlias = dict[str, Any]
"""One message in OpenAI's chat format."""

RESPONSE_ITEMS = "response_items"
"""The field of a message that holds its items as the Responses API gave them."""

_SIGNED = frozenset(
    ("reasoning_details", "thinking_blocks", "extra_content", "provider_specific_fields", RESPONSE_ITEMS)
)
"""Where OpenRouter, LiteLLM and Gemini put signed reasoning, on a message or a call. They need it back untouched."""

_NAME = re.compile(r'"name"\s*:\s*"([^"]{1,200})"')
_encode = msgspec.json.Encoder().encode
_decode_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def valid_text(text: str) -> str:
    """The text with lone surrogates replaced. A model that is cut off inside a character leaves one."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def argument_text(arguments: Any) -> str:
    """A call's arguments as JSON text. Text is returned unchecked."""
    if isinstance(arguments, str):
        return valid_text(arguments)
    try:
        return "{}" if arguments is None else _encode(arguments).decode()
    except UnicodeEncodeError:
        return valid_text(json.dumps(arguments, ensure_ascii=False, default=str))
    except (TypeError, RecursionError) as error:
        raise CallgymError(f"A call's arguments must be JSON values or JSON text: {error}.") from None


def token_count(given: object) -> int | None:
    """A turn's length as a server or trainer gave it, or None if it is not a count that a rollout can store."""
    if given is None or isinstance(given, bool) or not isinstance(given, Integral):
        return None
    return int(given) if 0 <= int(given) < 2**63 else None


def tool_call(id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def malformed_call(text: str, name: str | None = None) -> dict[str, str]:
    """A call that could not be parsed. Its arguments are its whole text, marker included, so never valid JSON."""
    return {"name": name or (found[1] if (found := _NAME.search(text)) else ""), "arguments": text}


def is_object(arguments: str) -> bool:
    """Whether a call's arguments are a JSON object. No text at all is the empty one."""
    try:
        _decode_object(arguments or "{}")
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
    return True


def assistant_message(given: Any, calls_so_far: int) -> Message:
    """An assistant message from a string, a mapping or the OpenAI client's object. Calls with no id get one."""
    if isinstance(given, str):
        given = {"content": given}
    elif hasattr(given, "model_dump"):
        given = given.model_dump(exclude_none=True)
    if not isinstance(given, Mapping) or given.get("role", "assistant") != "assistant":
        raise CallgymError(f"A turn must be an assistant message or a string, not {str(given)[:80]}.")
    content, calls = given.get("content"), given.get("tool_calls") or []
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    if not isinstance(content, str | None):
        raise CallgymError("A message's content must be text or null.")
    if not isinstance(calls, list | tuple) or not all(isinstance(call, Mapping) for call in calls):
        raise CallgymError("A message's tool_calls must be a list of objects.")
    message: Message = {"role": "assistant", "content": valid_text(content) if content else None if calls else ""}
    # Servers want a model's reasoning back, under whichever name they gave it.
    for key in ("reasoning", "reasoning_content"):
        if isinstance(given.get(key), str):
            message[key] = valid_text(given[key])
    _keep_signed(given, message)
    for position, call in enumerate(calls, calls_so_far):
        function = call["function"] if isinstance(call.get("function"), Mapping) else call
        id, name = valid_text(str(call.get("id") or f"call_{position}")), valid_text(str(function.get("name") or ""))
        kept = tool_call(id, name, argument_text(function.get("arguments")))
        _keep_signed(call, kept)
        message.setdefault("tool_calls", []).append(kept)
    return message


def _keep_signed(given: Mapping[str, Any], kept: dict[str, Any]) -> None:
    for key in () if _SIGNED.isdisjoint(given) else sorted(_SIGNED.intersection(given)):
        if given[key] and isinstance(given[key], list | dict):
            kept[key] = json.loads(argument_text(given[key]), parse_constant=lambda _: None)

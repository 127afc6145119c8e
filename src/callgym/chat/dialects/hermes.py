"""The dialect of Hermes and Qwen: one JSON object between `<tool_call>` tags, read as vLLM's `hermes` parser reads it.

The last closing tag may be missing. The object needs `name` and `arguments`, and arguments in a string are not decoded.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from callgym.chat.dialects.base import Read, Tools, json_end
from callgym.chat.messages import Message, malformed_call

MARKERS = ("<tool_call>",)
SIGNATURE = re.compile(r"<tool_call>\s*\{")

_TAIL = re.compile(r"\s*+(?:</tool_call>|\Z)")
_HOW_TO_CALL = """\
To use one, write this, and wait for its result:
<tool_call>
{"name": "the_tool", "arguments": {"a_parameter": "its value"}}
</tool_call>"""


class _Body(msgspec.Struct):
    name: str
    arguments: msgspec.Raw


_decode = msgspec.json.Decoder(_Body).decode


def read(text: str, at: int, tools: Tools) -> Read:
    """A malformed call leaves the others valid, as when vLLM streams."""
    start = at + len("<tool_call>")
    stop = found if (found := text.find("</tool_call>", start)) >= 0 else len(text)
    end = min(stop + len("</tool_call>"), len(text))
    if call := _call(text[start:stop]):
        return Read([call], end)
    # The closing tag may be inside a string.
    if (last := json_end(text, start)) and (tail := _TAIL.match(text, last)) and (call := _call(text[start:last])):
        return Read([call], tail.end())
    return Read([malformed_call(text[at:stop])], end)


def _call(body: str) -> Message | None:
    try:
        call = _decode(body)
    except (msgspec.DecodeError, RecursionError):
        return None
    return {"name": call.name, "arguments": bytes(call.arguments).decode()}


def with_tools(messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> list[Message]:
    """The opening messages with the tools in the system one, for a trainer that gives its chat template none."""
    schemas = "\n".join(msgspec.json.encode(tool).decode() for tool in tools)
    offer = f"You have these tools:\n<tools>\n{schemas}\n</tools>\n\n{_HOW_TO_CALL}"
    policy = [message["content"] for message in messages if message["role"] == "system"]
    others = [dict(message) for message in messages if message["role"] != "system"]
    return [{"role": "system", "content": "\n\n".join([*policy, offer])}, *others]


def as_user_message(replies: Sequence[Message]) -> list[Message]:
    """A turn's results, or the user's reply, as one user message."""
    texts = [
        f"<tool_response>\n{reply['content']}\n</tool_response>" if reply["role"] == "tool" else reply["content"]
        for reply in replies
    ]
    return [{"role": "user", "content": "\n".join(texts)}] if texts else []

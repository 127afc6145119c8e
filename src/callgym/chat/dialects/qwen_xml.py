"""The dialect of Qwen3-Coder: `<function=NAME>` and `<parameter=KEY>` tags between `<tool_call>` tags."""

import re

from callgym.chat.messages import Message, argument_text, malformed_call

MARKER = "<tool_call>"
SIGNATURE = re.compile(r"<tool_call>\s*<function=")

_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
_NAME = re.compile(r"\s*<function=([^<>]+)>")
_PARAMETER = re.compile(r"<parameter=([^<>]+)>\n?(.*?)\n?(?:</parameter>|\Z)", re.DOTALL)


def read(text: str) -> tuple[str, list[Message]]:
    parts = _CALL.split(text)
    return "".join(parts[::2]), [_call(body) for body in parts[1::2]]


def _call(body: str) -> Message:
    if not (name := _NAME.match(body)) or not body.rstrip().endswith("</function>"):
        return malformed_call(MARKER + body)
    return {"name": name[1], "arguments": argument_text(dict(_PARAMETER.findall(body)))}

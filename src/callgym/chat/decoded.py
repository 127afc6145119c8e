"""Splitting a conversation that was decoded as one text, with no special tokens, into its messages and tools."""

import re
from typing import Any

import msgspec

from callgym.chat.dialects import deepseek, dsml, glm
from callgym.chat.dialects.base import NAME
from callgym.chat.dialects.values import literal
from callgym.chat.messages import Message
from callgym.chat.results import RESULT, RESULT_START

# A result is matched first and whole, so that a line of it which reads `user` starts no message.
_RESULT_OR_ROLE = re.compile(
    r"<tool_response>.*?(?:</tool_response>|\Z)|(?:\A|\n|(?<=</tool_call>)|(?<=</tool_response>))(system|user|assistant)\n",
    re.DOTALL,
)
_LLAMA_REPLY = re.compile(r"(?:user\n\n(?P<user>.*?)|ipython\n\n(.*?))(?:assistant\n\n|(?=ipython\n\n)|\Z)", re.DOTALL)
_FROM_A_TOOL = rf"functions\.{NAME} to=assistantcommentary"
_HARMONY_RESULT = re.compile(
    rf"{_FROM_A_TOOL}(.*?)(?={_FROM_A_TOOL}|assistant(?:analysis|commentary|final| to=)|\Z)", re.DOTALL
)
_TOOLS = re.compile(r"<tools>\s*+(?=\{|<function>)")
_FIELD = re.compile(r"^<(\w++)>(.*)</\1>$", re.MULTILINE)


def split_messages(text: str, role: str) -> list[Message]:
    """The messages in a decoded text. It starts as `role`, until a line names another or a result begins."""
    found, start = [], 0
    if role == "assistant" and (replies := _replies_without_role_lines(text)):
        for reply in replies.finditer(text):
            if turn := text[start : reply.start()].strip():
                found.append({"role": role, "content": turn})
            found.append({"role": reply.lastgroup or "tool", "content": reply[reply.lastindex or 0]})
            start = reply.end()
        return [*found, {"role": role, "content": last}] if (last := text[start:].strip()) else found
    for mark in _RESULT_OR_ROLE.finditer(text):
        if mark[1]:
            found.append({"role": role, "content": text[start : mark.start()].strip()})
            role, start = mark[1], mark.end()
    found.append({"role": role, "content": text[start:].strip()})
    return [message for message in found if message["content"]]


def _replies_without_role_lines(text: str) -> re.Pattern[str] | None:
    """What matches the results, under a template whose roles have no line of their own once its tokens are dropped."""
    if "\nassistant\n" in text and "\nuser\n" in text and "<tool_response>" in text:
        return None
    if "}ipython\n\n" in text or ")]ipython\n\n" in text:
        return _LLAMA_REPLY
    if "}functions." in text and " to=assistantcommentary" in text:
        return _HARMONY_RESULT
    before = text[: first.start()].rstrip() if (first := RESULT_START.search(text)) else ""
    return (
        RESULT
        if before.endswith(">") and any(each.SIGNATURE.search(before) for each in (glm, deepseek, dsml))
        else None
    )


def listed_tools(prompt: str) -> list[Any] | None:
    """The schemas between a prompt's `<tools>` tags: lines of JSON, or Qwen3-Coder's tags."""
    if not (opened := _TOOLS.search(prompt)) or (end := prompt.find("</tools>", opened.end())) < 0:
        return None
    listed = prompt[opened.end() : end]
    if listed.startswith("<function>"):
        return [_tagged_tool(each) for each in listed.split("\n</function>") if "<name>" in each]
    try:
        return msgspec.json.Decoder().decode_lines(listed)
    except (msgspec.DecodeError, RecursionError):
        return None


def _tagged_tool(text: str) -> dict[str, Any]:
    head, *parameters = text.split("\n<parameter>")
    each = [_fields(parameter.partition("\n</parameter>")[0]) for parameter in parameters]
    properties = {fields.pop("name", ""): fields for fields in each}
    rest = _fields(text.rpartition("\n</parameter>")[2].partition("\n</parameters>")[0]) if each else {}
    return {**_fields(head), "parameters": {**rest, "type": "object", "properties": properties}}


def _fields(text: str) -> dict[str, Any]:
    return {key: value if key in ("name", "description") else literal(value)[0] for key, value in _FIELD.findall(text)}

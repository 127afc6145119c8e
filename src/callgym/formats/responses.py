"""Converting the items and tools of OpenAI's Responses API to their chat forms."""

from collections.abc import Iterable
from typing import Any

from callgym.chat.messages import Message, argument_text, tool_call
from callgym.errors import CallgymError
from callgym.formats.conversations import text_of
from callgym.formats.tools import Tools, chat_tools
from callgym.rollout import Stop

# The server runs these itself, so the item holds the result too, under this key.
_HOSTED = {
    "mcp_call": "output",
    "web_search_call": "results",
    "file_search_call": "results",
    "code_interpreter_call": "outputs",
    "image_generation_call": None,
}
_ARGUMENTS = ("action", "actions", "operation", "queries", "code", "input", "revised_prompt")


def chat_messages(items: Iterable[Any] | str) -> list[Message]:
    """Chat messages for `Rollout.from_messages`. Chat messages among the items stay as they are.

    The model's items in a row are one turn. A built-in tool is named by its type, as in `web_search`. Items that are
    neither words, calls nor results, such as `mcp_list_tools`, are left out.
    """
    chat = _Chat()
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if not isinstance(item, dict) or not (item.get("type") or "role" in item or "id" in item):
            raise CallgymError("each Responses item must be an object with a type or a role.")
        chat.add(item)
    return [message for block in chat.blocks for message in block]


def has_items(value: Any) -> bool:
    """Whether it is a list with an item that only the Responses API has, and so is not just chat messages."""
    return isinstance(value, list) and any(isinstance(item, dict) and _is_item(item) for item in value)


def function_tools(tools: Any) -> Tools | None:
    """The chat schemas of the tools, or None unless all are functions, since a call to another would seem unknown."""
    if not tools or not isinstance(tools, list):
        return None
    flat = [each for tool in tools for each in (tool["tools"] if tool.get("type") == "namespace" else [tool])]
    return chat_tools(flat) if all(tool.get("type", "function") == "function" for tool in flat) else None


def with_instructions(request: dict[str, Any]) -> list[Any]:
    """The items of a request's input, after those of its instructions. Either may be plain text."""
    items: list[Any] = []
    for key, role in ("instructions", "system"), ("input", "user"):
        given = request.get(key) or []
        items += [{"role": role, "content": given}] if isinstance(given, str) else given
    return items


def response_stop(response: dict[str, Any]) -> Stop | None:
    """Why a Response ended early, if it did."""
    if response.get("error") or response.get("status") in ("failed", "cancelled"):
        return "error"
    return "length" if (response.get("incomplete_details") or {}).get("reason") == "max_output_tokens" else None


def _is_item(item: dict[str, Any]) -> bool:
    if "role" not in item:
        kind = str(item.get("type"))
        is_call = kind in _HOSTED or (kind.endswith(("_call", "_call_output")) and "call_id" in item)
        return is_call or (kind == "reasoning" and "summary" in item)
    parts = item.get("content")
    return isinstance(parts, list) and any(isinstance(p, dict) and p.get("type") == "output_text" for p in parts)


class _Chat:
    """Messages in blocks: one message, or a turn and its results. A late result still joins the turn of its call."""

    def __init__(self) -> None:
        self.blocks: list[list[Message]] = []
        self._open: list[Message] | None = None
        self._waiting: list[tuple[str, list[Message]]] = []
        self._calls = 0

    def add(self, item: dict[str, Any]) -> None:
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        if kind == "message" and item["role"] == "assistant" and not item.get("tool_calls"):
            self._say("content", text_of(item.get("content")))
        elif kind == "message":
            self._open = None
            self.blocks.append([item if item["role"] == "tool" else {**item, "content": text_of(item.get("content"))}])
        elif kind == "reasoning":
            self._say("reasoning_content", text_of(item.get("content") or item.get("summary")))
        elif kind.endswith("_call") or kind == "program":
            self._call(kind, item)
        elif kind.endswith("_output"):
            self._result(item)

    def _turn(self) -> list[Message]:
        if self._open is None:
            # The empty list says that a server has parsed the text, so a call that is left in it was never made.
            self._open = [{"role": "assistant", "content": "", "tool_calls": []}]
            self.blocks.append(self._open)
        return self._open

    def _say(self, key: str, text: str) -> None:
        turn = self._turn()[0]
        if text:
            turn[key] = f"{turn[key]}\n{text}" if turn.get(key) else text

    def _call(self, kind: str, item: dict[str, Any]) -> None:
        block, id = self._turn(), str(item.get("call_id") or item.get("id") or f"call_{self._calls}")
        self._calls += 1
        arguments = item.get("arguments", {key: item[key] for key in _ARGUMENTS if item.get(key) is not None})
        name = item.get("name") or ("" if kind == "function_call" else kind.removesuffix("_call"))
        block[0]["tool_calls"].append(tool_call(id, name, argument_text(arguments)))
        if kind not in _HOSTED:
            self._waiting.append((id, block))
            return
        block.append(_answer(id, item, item.get(_HOSTED[kind] or "")))
        if not self._waiting or self._waiting[-1][1] is not block:
            self._open = None

    def _result(self, item: dict[str, Any]) -> None:
        self._open = None
        output = item.get("output", item.get("result", item.get("tools")))
        id = item.get("call_id") or item.get("id")
        named = [each for each in self._waiting if each[0] == id]
        # Some servers give every turn the same ids, and some logs give a result none.
        latest = named[-1][1] if named else self.blocks[-1] if self.blocks else None
        if (call := next((each for each in named or self._waiting if each[1] is latest), None)) is None:
            # With `previous_response_id`, the call is in an earlier request.
            self.blocks.append([{"role": "user", "content": f"Result of an earlier call:\n{_output(output)}"}])
            return
        self._waiting = [each for each in self._waiting if each is not call]
        call[1].append(_answer(call[0], item, output))


def _answer(id: str, item: dict[str, Any], output: Any) -> Message:
    answer: Message = {"role": "tool", "tool_call_id": id, "content": _output(output or item.get("error"))}
    if item.get("error") or item.get("status") == "failed":
        answer["is_error"] = True
    return answer


def _output(output: Any) -> str:
    parts = output if isinstance(output, list) else [output]
    is_content = all(isinstance(part, dict) and _is_part(str(part.get("type"))) for part in parts)
    return text_of(parts) if is_content else "" if output is None else argument_text(output)


def _is_part(kind: str) -> bool:
    return kind in ("text", "output_text", "computer_screenshot") or kind.startswith("input_")

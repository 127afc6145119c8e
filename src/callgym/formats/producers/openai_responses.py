"""Conversations as items of OpenAI's Responses API: Response objects, rows that hold items, or bare items."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from callgym.chat.messages import token_count
from callgym.formats.base import LogFile, NotALogError
from callgym.formats.chat import ChatFormat
from callgym.formats.columns import Row, plain_chat, sampling_settings
from callgym.formats.conversations import CRASHED
from callgym.formats.responses import chat_messages, function_tools, has_items, response_stop, with_instructions
from callgym.rollout import Rollout

_ITEM_KEYS = ("output", "items", "input", "messages")
_NO_WORDS = ("mcp_list_tools", "mcp_approval_request", "mcp_approval_response", "compaction", "item_reference")
_MAX_OPEN = 1_000


@dataclass
class _Chain:
    """The requests of one conversation so far."""

    row: Row
    response: Row
    items: list[Any]
    asked: list[Any]
    """The input of the last request."""
    tokens: list[int | None]


class ResponsesFormat(ChatFormat):
    """A response that carries on from an earlier one is joined with it. A row's other keys are those of a chat row."""

    name = "OpenAI Responses"

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._chains: dict[str, _Chain] = {}
        self._by_last_item: dict[str, str] = {}
        self._bare: list[Row] = []

    def recognises(self, row: Row) -> bool:
        if chat := plain_chat(row):
            return chat is row.get("messages") and has_items(chat)
        if _response(row) is not None or _is_bare_item(row):
            return True
        key = "messages" if "messages" in row else next((key for key in _ITEM_KEYS if has_items(row.get(key))), None)
        return key is not None and has_items(row[key])

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if (response := _response(row)) is not None and not plain_chat(row):
            yield from self._chained(row, response)
        elif _is_bare_item(row):
            # Each line may be a list of items, as the Agents SDK's `to_input_list()` gives.
            yield from self.file.attempt(self._from_bare) if self.file.place.endswith(", item 1") else ()
            self._bare.append(row)
        else:
            whole = row.get("messages") or row.get("items")
            asked, output = with_instructions(row), row.get("output") or []
            output = [{"role": "assistant", "content": output}] if isinstance(output, str) else output
            chat = chat_messages(asked + output if not whole else _after(asked, whole))
            yield from super().rollouts({**row, "messages": chat, "tools": function_tools(row.get("tools"))})

    def remaining(self) -> Iterator[Rollout]:
        yield from super().remaining()
        chains, self._chains = self._chains, {}
        yield from self.file.each(chains.values(), "conversation", self._from_chain)
        yield from self._from_bare()

    def _from_bare(self) -> Iterator[Rollout]:
        items, self._bare = self._bare, []
        if items and not has_items(items):
            raise NotALogError('these are messages. A rollout must be an object, such as {"messages": [...]}.')
        if items:
            yield self.rollout({}, chat_messages(items))

    def _chained(self, row: Row, response: Row) -> Iterator[Rollout]:
        request = row["request"] if isinstance(row.get("request"), dict) else row
        asked = with_instructions({"instructions": response.get("instructions"), **(request.get("body") or request)})
        output, tokens = list(response["output"]), [token_count((response.get("usage") or {}).get("output_tokens"))]
        if chain := self._take(response.get("previous_response_id")):
            news = [item for item in asked if item.get("role") not in ("system", "developer")]
            items = chain.items + news + output
        else:
            chain, items = self._repeated_in(asked), asked + output
        own = {key: value for key, value in row.items() if value is not None} if row is not response else {}
        own, tokens = (chain.row | own, chain.tokens + tokens) if chain else (own, tokens)
        yield from self.file.each(filter(None, [self._take(response["id"])]), "conversation", self._from_chain)
        self._chains[response["id"]] = _Chain(own, response, items, asked, tokens)
        self._by_last_item[_last_mark(output)] = response["id"]
        if len(self._chains) > _MAX_OPEN and (oldest := self._take(next(iter(self._chains)))):
            yield from self.file.attempt(self._from_chain, oldest)

    def _repeated_in(self, asked: list[Any]) -> _Chain | None:
        """The conversation that a request sends again, as a client does that stores nothing on the server."""
        for item in reversed(asked):
            chain = self._chains.get(self._by_last_item.get(_last_mark([item]) or "-", ""))
            if chain and len(asked) > len(chain.asked) and asked[: len(chain.asked)] == chain.asked:
                return self._take(chain.response["id"])
        return None

    def _take(self, id: Any) -> _Chain | None:
        if chain := self._chains.pop(id, None):
            self._by_last_item.pop(_last_mark(chain.response["output"]), None)
        return chain

    def _from_chain(self, chain: _Chain) -> Iterator[Rollout]:
        row, response, chat = chain.row, chain.response, chat_messages(chain.items)
        known = {"id": response["id"], "model": response.get("model"), "settings": sampling_settings(response)}
        if not any(message["role"] == "user" for message in chat) and self.file.columns.key(row, "task") is None:
            # A Response does not hold its input, so there is no prompt to tell the task by.
            known["task_id"] = row.get("custom_id") or response["id"]
        made = self.rollout({**known, **row, "tools": function_tools(response.get("tools"))}, chat)
        made.stop = made.stop or response_stop(response)
        if made.stop == "error":
            made.success, made.reward, made.error = None, None, CRASHED
        for turn, tokens in zip(made.turns, chain.tokens, strict=True) if len(made.turns) == len(chain.tokens) else ():
            turn.tokens = tokens
        yield made


def _response(row: Row) -> Row | None:
    """The Response that a row is or holds. The Batch API puts it under `response.body`."""
    found: Any = row if "object" in row else row.get("response")
    found = found.get("body", found) if isinstance(found, dict) else None
    return found if isinstance(found, dict) and found.get("object") == "response" and "output" in found else None


def _is_bare_item(row: Row) -> bool:
    if "role" in row:
        return "content" in row and "messages" not in row and isinstance(row["role"], str)
    return "type" in row and (row["type"] in _NO_WORDS or has_items([row]))


def _after(asked: list[Any], items: list[Any]) -> list[Any]:
    """The items, after the input unless they repeat it."""
    if any(item.get("role") == "user" for item in items[:2]):
        asked = [item for item in asked if item.get("role") == "system" and item not in items]
    return asked + items


def _last_mark(items: list[Any]) -> str:
    return str(items[-1].get("call_id") or items[-1].get("id") or "") if items else ""

"""Converting other systems' conversations to OpenAI chat messages, and pairing their calls with results.

Calls may be OpenAI's (also flat or legacy), Anthropic's content blocks, or text in one of `dialects`. Anything else is
refused, since a conversation that seems to make no calls would be audited as idle.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from callgym.chat.dialects import DIALECTS, MARKER, MARKERS, is_malformed, looks_like_a_call
from callgym.chat.dialects.base import NAME, Tools
from callgym.chat.messages import Message, is_object, tool_call
from callgym.chat.results import failure_sign, split_results, starts_with_result
from callgym.chat.text import first_unquoted_marker, has_markup, has_no_marker, read_turn
from callgym.errors import CallgymError

_KNOWN = "Calls are read from OpenAI's tool_calls, Anthropic's tool_use blocks and the text of the common open models."
RESULT_ROLES = ("tool", "function", "ipython", "observation")
_ROLES = {role: role for role in ("system", "user", "assistant")} | {"developer": "system"}
_ROLES |= dict.fromkeys(RESULT_ROLES, "tool")
_CALL_KEY = re.compile("call|tool|function|action|parts|invo|kwargs", re.IGNORECASE)
_MENTION = re.compile(rf"(?:<function={NAME}>|{MARKER.pattern})(?: \w++(?![(\[{{<]| ?\{{)|[.,;:)'\"])")
_READ_KEYS = frozenset({"role", "content", "tool_calls", "function_call", "tool_call_id", "name"})
_CALL_FIELDS = frozenset({"id", "type", "index", "arguments", "input", "args", "parameters"})
_TURN_FIELDS = ("role", "content", "reasoning_content", "tool_calls")
_MEDIA = frozenset({"image", "image_url", "input_image", "input_audio", "audio", "document", "file", "video"})
_VERB = re.compile(
    r"(?<![a-z])(?:(?P<reads>browse|calc|calculate|calculator|check|compute|count|describe|exists|fetch|find|get|grep"
    r"|has|history|info|inspect|is|list|load|look|lookup|ls|preview|query|read|replies|retrieve|search|show|think"
    r"|transfer_to_human|verify|view)"
    r"|add|append|apply|archive|assign|book|cancel|charge|close|create|delete|edit|exchange|insert|invite"
    r"|mark|merge|modify|move|patch|pay|post|put|refund|remove|rename|reset|return|save|send|set|submit|transfer|update"
    r"|upload|write)(?![a-z])"
)

_encode = msgspec.json.Encoder().encode


class CallsInTextError(CallgymError):
    """The assistant's text looks like calls in an unknown dialect, though it may be only the model's mistake."""


class LoggedCall(NamedTuple):
    """A call in a conversation, with its result if there is one."""

    turn: int
    tool: str
    arguments: str
    result: str | None
    ok: bool | None
    failure: Literal["format", "rejected"] | None


class TextTurn(dict[str, Any]):
    """An assistant message whose calls were looked for in its text. It keeps that text until the tools are known.

    `results` is how many follow it, and `was_parsed` whether a server read it first.
    """

    __slots__ = ("calls_before", "logged", "results", "was_parsed")

    def __init__(self, logged: Message, was_parsed: bool, results: int, calls_before: int, tools: Tools) -> None:
        self.logged, self.was_parsed, self.results, self.calls_before = logged, was_parsed, results, calls_before
        super().__init__(self._read(tools))

    @property
    def has_no_marker(self) -> bool:
        return has_no_marker(self.logged["content"])

    def settled(self, tools: Tools) -> Message:
        """The plain message, given the tools."""
        text = self.logged["content"]
        if self.results and not (tools and ("parameter" in text or "<arg_key>" in text)):
            return dict(self)
        # A log's reader may have added fields of its own.
        added = {key: value for key, value in self.items() if key not in _TURN_FIELDS}
        return self._read(tools) | added

    def _read(self, tools: Tools) -> Message:
        read = read_logged_text(self.logged["content"], self.was_parsed, self.results, tools)
        reasoning = read.get("reasoning_content", self.logged["reasoning_content"])
        return _turn(read["content"], reasoning, read["tool_calls"], self.calls_before)


def normalised(messages: Sequence[Any], tools: Tools = None) -> list[Message]:
    """OpenAI chat messages with text content, an id on each call and result, and none of the log's other fields.

    A result keeps the log's error flag, as `is_error`, where it is set or where the text would suggest that it is.
    """
    if isinstance(messages, str | Mapping):
        raise CallgymError("the messages must be a list.")
    given = [each if type(each) is dict else _as_dict(each, number) for number, each in enumerate(messages, 1)]
    chat: list[Message] = []
    unparsed: list[str] = []  # Text that no server parsed, up to the first proper call.
    waiting: list[str] = []
    calls, has_proper_call = 0, False
    for number, message in enumerate(given, 1):
        try:
            role = _ROLES.get(str(message.get("role")).lower())
            if role is None:
                raise CallgymError(f"it has no role among system, user, assistant and tool. {_KNOWN}")
            if role == "assistant":
                chat.append(turn := _assistant(message, calls, given, number, tools))
                made = turn.get("tool_calls", ())
                if not has_proper_call:
                    arguments = [call["function"]["arguments"] for call in made]
                    has_proper_call = not all(map(is_foreign, arguments))
                    unparsed += () if "tool_calls" in message else arguments or [turn["content"]]
                # Some trainers skip a call that they cannot parse, so it is the last to get one of too few results.
                if len(made) > 1 and any(map(is_malformed, made)) and _results_from(given, number) < len(made):
                    made = sorted(made, key=is_malformed)
                waiting = [call["id"] for call in made]
                calls += len(waiting)
            elif role == "tool":
                flag = message.get("is_error", message.get("error"))
                content = message.get("content")
                for body in _unwrapped(content, len(waiting)) if starts_with_result(content) else (content,):
                    chat.append(_result(message.get("tool_call_id"), body, flag, waiting))
            elif isinstance(text := message.get("content"), str) and not starts_with_result(text):
                chat.append({"role": role, "content": text})
            else:
                chat += _results_and_text(role, message.get("content"), waiting)
        except CallgymError as error:
            raise CallgymError(f"message {number}: {error}") from None
    if not has_proper_call and (found := looks_like_a_call("\n".join(unparsed))):
        raise CallsInTextError(f"the assistant makes calls in an unknown dialect ({found[0][:30]!r}). {_KNOWN}")
    return chat


def read_logged_text(text: str, was_parsed: bool, results: int, tools: Tools) -> Message:
    """The turn that the text of a logged assistant message spells, given how many tool results follow it.

    An empty `tool_calls` key shows that a server read the text. With no results it ran nothing, so a valid call in the
    text was never made and stays text, as does a marker that is only quoted or mentioned. A broken call is kept.
    """
    turn = read_turn(text, tools, results=results)
    if results or not was_parsed or not turn["tool_calls"]:
        return turn
    broken = [call for call in turn["tool_calls"] if is_malformed(call) and not _MENTION.match(call["arguments"])]
    if broken and first_unquoted_marker(text) is not None:
        return turn if broken == turn["tool_calls"] else {"role": "assistant", "content": text, "tool_calls": broken}
    return {"role": "assistant", "content": text, "tool_calls": []}


def is_foreign(arguments: str) -> bool:
    """Whether a call's arguments are the text of a malformed call that only starts like one of a known dialect."""
    return arguments.startswith(MARKERS) and not any(dialect.SIGNATURE.match(arguments) for dialect in DIALECTS)


def _as_dict(message: Any, number: int) -> Message:
    if hasattr(message, "model_dump"):
        message = message.model_dump(exclude_none=True)
    if not isinstance(message, Mapping):
        raise CallgymError(f"message {number}: it must be an object with a role and content.")
    return dict(message)


def _results_from(messages: list[Message], start: int) -> int:
    """The number of tool results in a row from position `start`."""
    count = 0
    for position in range(start, len(messages)):
        role, content = _ROLES.get(str(messages[position].get("role")).lower()), messages[position].get("content")
        if role == "user" and isinstance(content, list):
            content = "\n".join(str(block.get("text", "")) for block in content if isinstance(block, dict))
        if role != "assistant" and starts_with_result(content):
            count += len(split_results(str(content))[0])
        elif role == "tool":
            count += 1
        else:
            break
    return count


def _unwrapped(content: Any, waiting: int) -> list[str]:
    """The results in a tool's message, if it is nothing but a template's markup with a call for each. Else itself."""
    results, words = split_results(content)
    return results if not words and len(results) <= waiting else [content]


def _blocks(content: Any) -> list[Message]:
    blocks = content if isinstance(content, list) else [content]
    return [
        {"type": "text", "text": str(block)} if isinstance(block, str | int | float) else _as_dict(block, 1)
        for block in blocks
        if block is not None
    ]


def _block_text(block: Message) -> str:
    kind = str(block.get("type", "text"))
    if kind in _MEDIA:
        return f"[{kind}]"
    if isinstance(text := block.get("text", block.get("refusal")), str):
        return text
    raise CallgymError(f"its content has a block in an unknown dialect ({block.get('type') or [*block][:3]}). {_KNOWN}")


def _assistant(message: Message, calls_so_far: int, conversation: list[Message], next_at: int, tools: Tools) -> Message:
    for key in () if _READ_KEYS.issuperset(message) else message.keys() - _READ_KEYS:
        if _is_call_key(key) and message[key] and isinstance(message[key], list | dict):
            raise CallgymError(f"{key!r} holds calls in an unknown dialect. {_KNOWN}")
    text = message.get("content") or (message["refusal"] if isinstance(message.get("refusal"), str) else "")
    calls = message.get("tool_calls") or message.get("function_call") or []
    reasoning = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(calls, str):
        calls = _decoded(calls) or []
    calls = list(calls) if isinstance(calls, list | tuple) else [calls]
    if not isinstance(text, str):
        blocks = _blocks(text)
        calls = calls or [block for block in blocks if block.get("type") == "tool_use"]
        reasoning = reasoning or "\n".join(str(block["thinking"]) for block in blocks if "thinking" in block)
        silent = ("tool_use", "thinking", "redacted_thinking", "reasoning")
        text = "\n".join(_block_text(block) for block in blocks if block.get("type") not in silent)
    if not calls and has_markup(text):
        logged, results = {"content": text, "reasoning_content": reasoning}, _results_from(conversation, next_at)
        read = TextTurn(logged, "tool_calls" in message, results, calls_so_far, tools)
        return read if "tool_calls" in read or read.has_no_marker else dict(read)
    return _turn(text, reasoning, calls, calls_so_far)


def _turn(text: str, reasoning: Any, calls: list[Any], calls_so_far: int) -> Message:
    turn: Message = {"role": "assistant", "content": text or (None if calls else "")}
    if reasoning and isinstance(reasoning, str):
        turn["reasoning_content"] = reasoning
    if calls:
        turn["tool_calls"] = [_call(call, position) for position, call in enumerate(calls, calls_so_far)]
    return turn


@functools.lru_cache(maxsize=256)
def _is_call_key(key: object) -> bool:
    return bool(_CALL_KEY.search(str(key)))


def _call(call: Any, position: int) -> Message:
    """One logged call. With no name it is still a call: a server passes on what the model wrote."""
    call = _decoded(call)
    function = _decoded(call.get("function", call)) if isinstance(call, dict) else None
    if not isinstance(function, dict) or (
        "name" not in function and function is call and not _CALL_FIELDS.issuperset(call)
    ):
        raise CallgymError(f"a call has no name, so it is in an unknown dialect. {_KNOWN}")
    key = next(filter(function.__contains__, ("arguments", "input", "args", "parameters")), None)
    if key is None and function.keys() - {"name", "id", "type"}:
        raise CallgymError(f"a call has no arguments, so it is in an unknown dialect. {_KNOWN}")
    arguments = function.get(key)
    text = arguments if isinstance(arguments, str) else "{}" if arguments is None else _encode(arguments).decode()
    name = function.get("name")
    return tool_call(str(call.get("id") or f"call_{position}"), name if isinstance(name, str) else "", text)


def _decoded(value: Any) -> Any:
    """The value of JSON text, as which tables store calls. Anything else is unchanged."""
    try:
        return msgspec.json.decode(value) if isinstance(value, str) else value
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return value


def _result(id: Any, content: Any, is_error: Any, waiting: list[str]) -> Message:
    if not waiting:
        raise CallgymError(f"this tool result follows no call, so the calls may be in an unknown dialect. {_KNOWN}")
    # Parallel results may come in any order. Ids repeat across turns, so only this turn's are looked at.
    id = waiting.pop(waiting.index(id) if id in waiting else 0)
    if isinstance(content, list) and content and all(map(_is_block, content)):
        content = "\n".join(map(_block_text, content))
    elif not isinstance(content, str):
        content = "" if content is None else _encode(content).decode()
    result = {"role": "tool", "tool_call_id": id, "content": content}
    if isinstance(is_error, bool) and (is_error or failure_sign(content)):
        result["is_error"] = is_error
    return result


def _is_block(item: Any) -> bool:
    return isinstance(item, dict) and (item.get("type") == "text" or str(item.get("type")) in _MEDIA) and len(item) < 5


def _results_and_text(role: str, content: Any, waiting: list[str]) -> list[Message]:
    """A user or system message, split into the tool results inside it (as blocks or tags) and the remaining text."""
    results = []
    text = content or ""
    if not isinstance(text, str):
        blocks = _blocks(text)
        for block in blocks:
            if block.get("type") == "tool_result":
                results.append(_result(block.get("tool_use_id"), block.get("content"), block.get("is_error"), waiting))
        text = "\n".join(_block_text(block) for block in blocks if block.get("type") != "tool_result")
    if (role == "user" or waiting) and starts_with_result(text):
        bodies, text = split_results(text)
        results += [_result(None, body, None, waiting) for body in bodies]
    return results if results and not text else [*results, {"role": role, "content": text}]


def exchanges(messages: Sequence[Message]) -> Iterator[LoggedCall]:
    """Each call of normalised messages, with its result. Calls of a turn that share an id pair up by order."""
    turn = -1
    for position, message in enumerate(messages):
        turn += message["role"] == "assistant"
        if not (calls := message.get("tool_calls")):
            continue
        results: dict[str, list[Message]] = {}
        for later in range(position + 1, len(messages)):
            if messages[later]["role"] == "assistant":
                break
            results.setdefault(messages[later].get("tool_call_id", ""), []).append(messages[later])
        for call in calls:
            tool, arguments = call["function"]["name"], call["function"]["arguments"]
            result = failed = None
            if answers := results.get(call["id"]):
                answer = answers.pop(0)
                result = answer["content"]
                failed = answer["is_error"] if "is_error" in answer else failure_sign(result) is not None
            if not tool or not is_object(arguments):
                yield LoggedCall(turn, tool, arguments, result, False, "format")
            else:
                ok = None if failed is None else not failed
                yield LoggedCall(turn, tool, arguments, result, ok, "rejected" if failed else None)


@functools.lru_cache(maxsize=4096)
def looks_like_write(tool: str) -> bool:
    """Guesses from its name whether a tool writes. The first known verb decides, and with none it writes."""
    verb = _VERB.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", tool).lower())
    return not (verb and verb["reads"])

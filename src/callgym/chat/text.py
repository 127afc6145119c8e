"""The one reader of a model's text, for training, episodes and logs: its reasoning, its words and its calls."""

import re
from collections.abc import Mapping
from typing import Any

from callgym.chat.dialects import MARKER, Dialect, bare, deepseek, dialect_at, harmony, is_malformed, llama
from callgym.chat.dialects.base import Read, Tools
from callgym.chat.messages import Message, malformed_call, valid_text
from callgym.chat.thoughts import split_tagged

_TURN_ENDS = (
    *(f"<|{name}|>" for name in ("im_end", "endoftext", "eot_id", "eom_id", "eot", "eom", "observation", "user")),
    "<|end|>",
    deepseek.token("end of sentence"),
    "</s>",
)
_MARKUP = re.compile(rf"</?think>|\[/?THINK\]|{MARKER.pattern}")
QUOTED = r"```.*?(?:```|\Z)|`[^`\n]*+`"
"""A pattern for code in Markdown, for use with `re.DOTALL`."""
_QUOTED_OR_MARKER = re.compile(f"{QUOTED}|({MARKER.pattern})", re.DOTALL)


def read_turn(text: str, tools: Tools = None, *, results: int = 0, dialect: Dialect | None = None) -> Message:
    """The assistant message that a model's text spells. A call that cannot be parsed is kept as a malformed call.

    Args:
        tools: Their schemas give types to values that are written with none.
        results: How many tool results follow the text in a log. Calls drafted in the reasoning count only where there
            are more results than other calls, since some trainers, such as verl, run them.
        dialect: The model's own, where it is known. By default it is that of the turn's first valid call. A call in
            any other is malformed, since the model's server would not run it.
    """
    text = _without_end(valid_text(text))
    if channels := harmony.whole_turn(text):
        calls, _, words, thought = _scan(channels, tools, dialect or harmony, has_channels=True)
    else:
        thought, spoken = split_tagged(text)
        calls, _, words, more = _scan(spoken, tools, dialect)
        thought = thought or more
        may_be_bare = dialect is None or (dialect is llama and bare.is_llamas(spoken))
        if not calls and may_be_bare and (calls := bare.read(spoken, tools, results > 0)):
            words = ""
        if len(calls) < results and len((everywhere := _scan(text, tools, dialect)).calls) > len(calls):
            calls, (thought, words) = everywhere.calls, split_tagged(everywhere.words)
    return {"role": "assistant", "content": words.strip(), "tool_calls": calls, **_as_field(thought)}


def _without_end(text: str) -> str:
    """The text without the token that ended the turn."""
    trimmed = text.rstrip()
    if not trimmed.endswith(_TURN_ENDS) or (trimmed.endswith("</s>") and "<s>" in text):
        return text
    return trimmed[: trimmed.rindex("<")]


def _scan(text: str, tools: Tools, own: Dialect | None, *, has_channels: bool = False) -> Read:
    """Reads from left to right, so that a marker inside a call's arguments starts nothing."""
    calls: list[Message] = []
    words: list[str] = []
    thoughts, at, first = [], 0, bare.leading(text).end
    while marker := MARKER.search(text, max(at, first)):
        dialect = dialect_at(marker)
        # In another's turn, Harmony's tokens hide neither the words nor the calls after them.
        is_stray = dialect is harmony and own is not harmony and not has_channels
        if is_stray and not harmony.CALL_START.match(text, marker.start()):
            read = Read([], marker.end())
        else:
            read = dialect.read(text, marker.start(), tools)
        if is_stray and not read.calls:
            read = Read([], read.end, text[marker.start() : read.end])
        if read.calls and own not in (None, dialect):
            calls.append(malformed_call(text[marker.start() : read.end], read.calls[0]["name"]))
        else:
            calls += read.calls
            own = own or (dialect if read.calls and not is_malformed(read.calls[0]) else None)
        words += text[at : marker.start()], read.words
        thoughts.append(read.thought)
        at = read.end
    return Read(calls, len(text), "".join(words) + text[at:], "\n".join(filter(None, thoughts)))


def dialect_of(text: str) -> Dialect | None:
    """The dialect of a turn that makes a call."""
    if harmony.whole_turn(text):
        return harmony
    spoken = split_tagged(text)[1]
    return dialect_at(marker) if (marker := MARKER.search(spoken)) else llama if bare.may_be_calls(spoken) else None


def has_markup(text: str) -> bool:
    """Whether the text may hold reasoning or calls, and so needs `read_turn`."""
    if ("<" in text or "[" in text) and _MARKUP.search(text):
        return True
    return (("{" in text or "[" in text) and bare.may_be_calls(text)) or harmony.whole_turn(text) is not None


def first_unquoted_marker(text: str) -> int | None:
    """Where the first marker is that is not quoted as code."""
    return next((found.start() for found in _QUOTED_OR_MARKER.finditer(text) if found[1]), None)


def with_calls_read(turn: Any, tools: Tools) -> Any:
    """An agent's turn, as text or a message, with the reasoning and calls in its text moved to their own fields."""
    turn = turn.model_dump(exclude_none=True) if hasattr(turn, "model_dump") else turn
    text = turn.get("content") if isinstance(turn, Mapping) and not turn.get("tool_calls") else turn
    if not (isinstance(text, str) and has_markup(text)):
        return turn
    read = read_turn(text, tools)
    return read if text is turn else {**turn, **read, "role": turn.get("role", "assistant")}


def split_thought(text: str) -> tuple[dict[str, str], str]:
    """The reasoning as a message's field, if there is any, and the rest of the text."""
    if channels := harmony.whole_turn(text := valid_text(text)):
        _, _, words, thought = _scan(channels, None, harmony)
    else:
        thought, words = split_tagged(text)
    return _as_field(thought), words


def _as_field(thought: str) -> dict[str, str]:
    return {"reasoning_content": thought} if thought else {}


def words_said(text: str) -> str:
    """The text without the reasoning, and without space around it."""
    return split_thought(text)[1].strip()


def has_no_marker(text: str) -> bool:
    """Whether a turn, after its reasoning, starts like a call with no marker."""
    return bare.may_be_calls(words_said(text))


def malformed_turn(text: str, tag: str) -> Message:
    """A turn in which a trainer's own parser found no call, with everything from `tag` on as one malformed call."""
    words, _, attempt = text.partition(tag)
    return {"role": "assistant", "content": words.strip(), "tool_calls": [malformed_call(tag + attempt)]}

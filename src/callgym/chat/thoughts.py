"""Finding the reasoning that a model writes between tags."""

import re

from callgym.chat.dialects import MARKER, bare, dialect_at, is_malformed

_THOUGHTS = {"</think>": "<think>", "[/THINK]": "[THINK]"}
_THOUGHT_END = re.compile("|".join(map(re.escape, _THOUGHTS)))
_THOUGHT_START = re.compile(rf"\s*+(?:{'|'.join(map(re.escape, _THOUGHTS.values()))})")
PROMPT_END = 16
"""How many of a prompt's last tokens `left_open` needs."""


def left_open(prompt: str) -> str:
    """The tag with which the end of a prompt has opened the model's reasoning, if any. It belongs before the turn."""
    return next((tag for tag in _THOUGHTS.values() if prompt.rstrip().endswith(tag)), "")


def split_tagged(text: str) -> tuple[str, str]:
    """The reasoning between tags, and the rest.

    As in vLLM, `<think>` may be missing, since many templates put it in the prompt, and any call after the first
    `</think>` counts. As in its `qwen3` parser, a call also ends reasoning that is never closed.
    """
    if "think>" not in text and "THINK]" not in text:
        return "", text
    opened = _THOUGHT_START.match(text)
    closed = _THOUGHT_END.search(text)
    if closed and not opened:
        closed = _thought_end_outside_calls(text)
    if not (opened or closed):
        return "", text
    end = call.start() if (call := MARKER.search(text, closed.start() if closed else 0)) else len(text)
    if closed and bare.may_be_calls(text[closed.end() :]):
        end = closed.end()
    thought, _, words = text[:end].rpartition(closed[0]) if closed else (text[:end], "", "")
    return thought[opened.end() if opened else 0 :].strip(), words + text[end:]


def _thought_end_outside_calls(text: str) -> re.Match[str] | None:
    """The first closing tag that is not in the arguments of a valid call."""
    at = bare.leading(text).end
    closed = _THOUGHT_END.search(text, at)
    while closed and (marker := MARKER.search(text, at, closed.start())):
        dialect = dialect_at(marker)
        calls, at, *_ = dialect.read(text, marker.start(), None)
        if at > closed.start():
            # A draft that was left open would take the real call for a value.
            if not calls or any(map(is_malformed, calls)) or dialect.SIGNATURE.search(text, closed.end(), at):
                break
            closed = _THOUGHT_END.search(text, at)
    return closed

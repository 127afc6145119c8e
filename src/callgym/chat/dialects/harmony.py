"""Harmony, the dialect of gpt-oss. A turn is several messages, and each has a channel.

One with a recipient is a call, on any channel. Of the others, `analysis` is reasoning, and the rest are words.
"""

import re

from callgym.chat.dialects.base import NAME, Read, Tools, json_end
from callgym.chat.messages import argument_text, is_object, malformed_call

_ENDS = ("<|end|>", "<|call|>", "<|return|>")
MARKERS = ("<|start|>", "<|channel|>", *_ENDS)
SIGNATURE = re.compile(r"<\|start\|>assistant|<\|channel\|>")

_HEADER = re.compile(r"(?:<\|start\|>|(?=<\|channel\|>))((?:[^<]|<\|(?:channel|constrain)\|>){0,400}+)<\|message\|>")
_RECIPIENT = re.compile(rf"\bto=(?:functions\.)?({NAME})")
CALL_START = re.compile(r"<\|(?:start|channel)\|>(?:[^<]|<\|(?:channel|constrain)\|>){0,80}?\bto=")
_END = re.compile(r"<\|(?:end|call|return)\|>|(?=<\|start\|>|<\|channel\|>)|\Z")
_BROKEN_END = re.compile(r"<\|(?:end|call|return)\|>|(?=<\|start\|>)|\Z")
_OPENING = re.compile(r"\s*+(?:<\|start\|>assistant|<\|channel\|>)")

_FIRST_WORDS = ("<|", "assistant", "to=", "analysis", "commentary", "final")
_CHANNEL = "(?:analysis|commentary|final)"
_AFTER_PROMPT = re.compile(rf"\s*+(?:assistant)? ?(?=(?:to={NAME} ?)?<\|channel\|>)")
_STRIPPED = re.compile(
    rf"\s*+(?:assistant{_CHANNEL}|(?:assistant)?{_CHANNEL}? ?to=functions\."
    rf"|(?:analysis|commentary).*?assistant(?:{_CHANNEL}| to=))",
    re.DOTALL,
)
_STRIPPED_HEADER = re.compile(rf"(?:\A\s*+(?:assistant)?|assistant)({_CHANNEL})")
_STRIPPED_CALL = re.compile(
    rf"(?:\A\s*+(?:assistant)?|assistant){_CHANNEL}? ?to=([\w.-]{{1,200}}?){_CHANNEL}? ?(?:json|code)? ?(?=\{{|\Z)"
)


def read(text: str, at: int, tools: Tools) -> Read:
    if text.startswith(_ENDS, at):
        return Read([], text.index(">", at) + 1)
    if not (header := _HEADER.match(text, at)):
        stop, end = _span(_BROKEN_END, text, at + 1)
        if to := _RECIPIENT.search(text, at, min(stop, at + 400)):
            return Read([malformed_call(text[at:stop], to[1])], end)
        return Read([], end, thought=text[at:stop])
    start, to = header.end(), _RECIPIENT.search(header[1])
    if not header[1].startswith(("assistant", "<|channel|>")):
        # The model speaks as a tool or a user. That is kept whole, to be seen.
        end = _span(_END, text, start)[1]
        return Read([], end, words=text[at:end])
    if to is None and "<|channel|>analysis" not in header[1]:
        return Read([], start, words="\n")
    stop, end = _span(_END, text, max(start, json_end(text, start) if to else 0))
    body = text[start:stop].strip()
    if to is None:
        return Read([], end, thought=body)
    if to[0] == "to=python":
        body = argument_text({"code": body})
    is_valid = body and is_object(body)
    return Read([{"name": to[1], "arguments": body} if is_valid else malformed_call(text[at:stop], to[1])], end)


def _span(closer: re.Pattern[str], text: str, at: int) -> tuple[int, int]:
    return found.span() if (found := closer.search(text, at)) else (len(text), len(text))


def whole_turn(text: str) -> str | None:
    """The text with all its tokens, if it is a turn in Harmony. The prompt holds some, and decoding may drop all."""
    if not text.lstrip().startswith(_FIRST_WORDS):
        return None
    if _OPENING.match(text):
        return text
    if opened := _AFTER_PROMPT.match(text):
        return f"<|start|>assistant {text[opened.end() :]}"
    if not _STRIPPED.match(text):
        return None
    last = ""
    if call := _STRIPPED_CALL.search(text):
        text, last = text[: call.start()], f"<|channel|>commentary to={call[1]}<|message|>{text[call.end() :]}"
    return _STRIPPED_HEADER.sub(r"<|channel|>\1<|message|>", text) + last

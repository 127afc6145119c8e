"""Rollouts from the conversations of a known trainer, whose environments may call tools in ways of their own."""

import hashlib
import re
from typing import Any

import msgspec

from callgym.chat.messages import argument_text
from callgym.chat.transcript import CallsInTextError
from callgym.errors import CallgymError
from callgym.formats.base import LogFile
from callgym.formats.columns import Row, as_advantage
from callgym.rollout import Message, Rollout, Stop

CRASHED = "The harness or the model's server failed, so the log's score says nothing of the policy."
"""A log's own words for the error are never repeated, since they may quote a key."""

_HEADER = re.compile(
    r"<\|im_start\|>(\w+)\n|<\|start_header_id\|>(\w+)<\|end_header_id\|>|<start_of_turn>(\w+)\n"
    r"|<[|\uff5c](?i:(system|user|assistant|observation))[|\uff5c]>"
)
_PADDING = re.compile(
    r"<\|(?:im_end|eo[tm]_id|end|endoftext|(?:begin|end)_of_text)\|>|<end_of_turn>|<[be]os>|\[gMASK\]<sop>"
    r"|<\uff5c(?:begin|end)\u2581of\u2581sentence\uff5c>"
)
_ROLES = {"model": "assistant", "ipython": "tool", "observation": "tool"}


def rollout_of(file: LogFile, messages: list[Any], stop: Stop | None = None) -> Rollout:
    """The rollout of some messages, with no task yet. Calls in an environment's own syntax stay text."""
    try:
        made = _read(file, messages)
    except CallgymError:
        made = _read(file, _without_stray_results(file, messages))
    made.stop, made.error = stop, CRASHED if stop == "error" else None
    return made


def _read(file: LogFile, messages: list[Any]) -> Rollout:
    try:
        return Rollout.from_messages(messages, task_id="")
    except CallsInTextError:
        file.warn("Some text looks like a tool call in a dialect that callgym cannot read. It counts as no call.")
        return Rollout.from_messages([{"tool_calls": None, **message} for message in messages], task_id="")


def _without_stray_results(file: LogFile, messages: list[Any]) -> list[Any]:
    """The messages with each result that answers no readable call as the user's words."""
    chat, waiting = [], 0
    for message in messages:
        if message["role"] == "assistant":
            waiting = len(_read(file, [message]).calls)
        elif message["role"] == "tool" and (waiting := waiting - 1) < 0:
            file.warn("Some tool results follow no call that callgym can read. They count as the user's words.")
            message = {"role": "user", "content": message.get("content")}
        chat.append(message)
    return chat


def text_of(content: Any) -> str:
    """The text of a message's content. A part that is not text, such as an image, is named in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return argument_text(content)
    return "\n".join(part if isinstance(part, str) else _part_text(part) for part in content)


def _part_text(part: Row) -> str:
    text = part.get("text", part.get("refusal"))
    return text if isinstance(text, str) else f"[{part['type']}]" if "type" in part else argument_text(part)


def templated_messages(text: str, role: str = "user") -> list[Message]:
    """The messages of a text that still has its chat template's special tokens. It starts as `role`."""
    found, start = [], 0
    for header in (*_HEADER.finditer(text), None):
        if content := _PADDING.sub("", text[start : header.start() if header else None]).strip():
            found.append({"role": _ROLES.get(role, role), "content": content})
        if header:
            role, start = next(filter(None, header.groups())).lower(), header.end()
    return found


def opens_a_reply(text: str) -> bool:
    """Whether the last header in a templated text is the assistant's."""
    return any("".join(each).lower() in ("assistant", "model") for each in _HEADER.findall(text)[-1:])


def one_advantage(values: Any, counted: Any = None) -> float | None:
    """A rollout's advantage from those of its tokens, if all of the `counted` ones have the same."""
    if not isinstance(values, list):
        return as_advantage(values)
    if counted is not None and len(counted) == len(values):
        values = [value for value, counts in zip(values, counted, strict=True) if counts]
    # NaN is read as null, and no trainer logs null for a token.
    return as_advantage("nan" if values[0] is None else values[0]) if len(set(values)) == 1 else None


def as_step(value: Any) -> int | None:
    return None if value is None else int(value)


def digest(value: Any) -> str:
    """A short name for a JSON value."""
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=6).hexdigest()


def hold_out(file: LogFile, made: Rollout, beside_training: bool) -> None:
    """Keep an evaluation's rollout apart from the tasks and groups of training, and out of its trend."""
    made.task_id = f"eval/{made.task_id}"
    if beside_training and "step" not in file.columns.named:
        file.warn(
            "Evaluation rollouts are logged beside those of training. They get no step, so that the trend is "
            'training\'s alone. For theirs, read only them, with `step_key=` "eval_step".'
        )
        made.group, made.step = made.group or f"eval-{made.step}", None

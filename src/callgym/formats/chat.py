"""Logs with one conversation in each row, under the usual keys or those that the user names."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from callgym.chat.transcript import CallsInTextError
from callgym.errors import CallgymError
from callgym.formats.base import LogFile, LogFormat, NotALogError
from callgym.formats.columns import Row, as_advantage, as_number, first_name, numbers_in, sampling_settings
from callgym.formats.tools import chat_tools, reference_calls
from callgym.formats.turn_rows import ROLLOUT_KEYS, Joiner, TurnRows
from callgym.rollout import Rollout, Stop

_COMPONENTS = ("components", "reward_components", "rewards", "reward_breakdown")
_COMPONENT_KEY = re.compile("reward[_/].+|(?!total_).+_reward")
_STOPS: dict[str | None, Stop] = {
    **dict.fromkeys(("length", "max_tokens"), "length"),
    **dict.fromkeys(("turn_cap", "max_turns", "max_steps"), "turn_cap"),
}
_TURN_KEYS = frozenset({"reward", "advantage", "entropy", "usage"})
_TURN_LISTS = {
    "reward": ("turn_rewards", "step_rewards", "per_turn_rewards"),
    "advantage": ("turn_advantages", "advantages", "advantage"),
    "entropy": ("turn_entropies",),
}


class ChatFormat(LogFormat):
    """The default format, and the base of others whose rows have keys that the user may name."""

    name, has_plain_chats = "chat messages", True
    _named = _unnamed = 0

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._joiner = Joiner(file.columns, file.warn)

    def recognises(self, row: Row) -> bool:
        return True

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        prompt, rest = self._messages(row)
        if self._joiner.takes(row):
            yield from self._each_joined(self._joiner.add(row, prompt + rest, self.file.place))
        else:
            yield from self.remaining()
            yield self.rollout(row, as_context(prompt) + rest)

    def remaining(self) -> Iterator[Rollout]:
        return self._each_joined(self._joiner.remaining())

    def _each_joined(self, closed: Iterable[TurnRows]) -> Iterator[Rollout]:
        place = self.file.place
        for held in closed:
            self.file.place = held.place
            yield from self.file.attempt(self._joined, held)
            self.file.place = place

    def _joined(self, held: TurnRows) -> Iterator[Rollout]:
        if len(held.rows) == 1:
            [(row, _)] = held.rows.values()
            prompt, rest = self._messages(row)
            yield self.rollout(row, as_context(prompt) + rest)
            return
        self.file.warn(
            "Rows that are turns of one rollout were joined. Its reward is theirs if they agree, and else their sum."
        )
        messages = held.messages()
        turns = sum(message["role"] == "assistant" for message in messages)
        yield self.rollout(held.row(self.file.columns, turns), messages)

    def rollout(self, row: Row, messages: list[Any]) -> Rollout:
        """The rollout of these messages, with the task, reward and other fields of the row."""
        columns = self.file.columns
        try:
            made = Rollout.from_messages(messages, task_id="")
        except CallsInTextError as error:
            self.file.unknown_dialect = self.file.unknown_dialect or f"{self.file.place}: {error}"
            made = Rollout.from_messages([{"tool_calls": None, **message} for message in messages], task_id="")
        made.task_id, made.id = self._task(row), first_name(row, "id", *ROLLOUT_KEYS)
        made.group, made.step = columns.label(row, "group"), columns.step(row)
        made.settings = sampling_settings(row.get("settings") or row.get("sampling_params") or row)
        add_usual_values(made, row, messages)
        scope = {**made.components, **row} if made.components else row
        made.reward = columns.number(scope, "reward")
        return self.finished(made, row, columns.verdict(scope))

    def _messages(self, row: Row) -> tuple[list[Any], list[Any]]:
        """The row's prompt, as far as it is logged apart, and its other messages."""
        prompt: Any = []
        messages = self.file.columns.value(row, "messages")
        if messages is None and isinstance(row.get("completion"), list):
            prompt = row.get("prompt") or []
            prompt = prompt if isinstance(prompt, list) else [{"role": "user", "content": prompt}]
            messages = row["completion"]
        if not isinstance(messages, list):
            keys = ", ".join([*row][:15]) or "none"
            raise NotALogError(f"there is no list of messages. Name its key with `messages_key=`. The row has: {keys}.")
        if (system := row.get("system")) and isinstance(system, str | list):
            prompt = [{"role": "system", "content": system}, *prompt]
        return prompt, messages

    def _task(self, row: Row) -> str:
        task = self.file.columns.label(row, "task")
        # The odd row may be the first, so the rows so far decide together.
        if task is None and self._named > self._unnamed:
            raise CallgymError("some rollouts of this file name their task and others do not.")
        self._named, self._unnamed = self._named + (task is not None), self._unnamed + (task is None)
        if self._named and self._unnamed:
            self.file.warn(f"{self.file.path}: only some rollouts name their task. The prompt is the task of the rest.")
        return task or ""


def add_usual_values(made: Rollout, row: Row, messages: list[Any]) -> None:
    """Fill in what the rollout lacks from a chat row's optional keys. `messages` may hold values for their turns."""
    made.suite, made.user = first_name(row, "suite"), first_name(row, "user_model", "user")
    made.policy = made.policy or first_name(row, "policy", "model")
    made.components = _components(row) | (made.components or {}) or None
    made.stop = made.stop or _STOPS.get(first_name(row, "stop", "stop_reason", "finish_reason"))
    if not isinstance(row.get("advantage"), list):
        made.advantage = as_advantage(row.get("advantage"))
    if row.get("tools") and not made.tools:
        made.tools = chat_tools(row["tools"])
    if isinstance(row.get("reference"), list):
        made.reference = reference_calls(row["reference"])
    _add_turn_values(made, row, messages)


def as_context(prompt: list[Any]) -> list[Any]:
    """A trainer's prompt with its assistant turns as quoted text, since the policy did not write them."""
    start = next((at for at, message in enumerate(prompt) if message["role"] == "assistant"), None)
    if start is None:
        return prompt
    quoted = "\n".join(msgspec.json.encode(message).decode() for message in prompt[start:])
    return [*prompt[:start], {"role": "user", "content": f"Earlier in the conversation:\n{quoted}"}]


def _components(row: Row) -> dict[str, float | None]:
    """The reward's components, from an object of them or else from keys such as `format_reward`."""
    nested = next((found for key in _COMPONENTS if (found := numbers_in(row.get(key)))), None)
    return nested or numbers_in({key: value for key, value in row.items() if _COMPONENT_KEY.fullmatch(key)})


def _add_turn_values(made: Rollout, row: Row, messages: list[Any]) -> None:
    """Set each turn's reward, advantage, entropy and tokens, from its message or from lists in the row."""
    has_values = messages and ("entropy" in row or not all(map(_TURN_KEYS.isdisjoint, messages)))
    logged = (message for message in messages if str(message.get("role")).lower() == "assistant")
    for turn, message in zip(made.turns, logged, strict=True) if has_values else ():
        turn.reward = as_number(message.get("reward"), "reward")
        turn.advantage = as_number(message.get("advantage"), "advantage")
        turn.entropy = as_number(message.get("entropy", row.get("entropy")), "entropy")
        if isinstance(usage := message.get("usage"), dict):
            tokens = as_number(usage.get("completion_tokens", usage.get("output_tokens")), "usage")
            turn.tokens = None if tokens is None else int(tokens)
    for field, keys in _TURN_LISTS.items():
        if (key := next((key for key in keys if isinstance(row.get(key), list)), None)) is None:
            continue
        if len(row[key]) != len(made.turns):
            raise CallgymError(f"{key!r} has {len(row[key])} values for {len(made.turns)} assistant messages.")
        for turn, value in zip(made.turns, row[key], strict=True):
            setattr(turn, field, as_number(value, key))
        if field == "advantage" and row[key] and all(value is None for value in row[key]):
            made.advantage = math.nan

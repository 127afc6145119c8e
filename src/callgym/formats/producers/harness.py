"""What the readers of agent harnesses share: building a conversation from steps or events, and ending it."""

from collections.abc import Iterable
from typing import Any

from callgym.chat.messages import Message, argument_text, token_count, tool_call
from callgym.formats.base import LogFormat
from callgym.formats.chat import as_context
from callgym.formats.columns import Row
from callgym.formats.conversations import CRASHED, text_of
from callgym.rollout import Rollout, Stop


class Conversation:
    """OpenAI messages, built in the order of a log. A result goes right after its call, however late it was logged."""

    def __init__(self) -> None:
        self._parts: list[list[Message]] = []
        self._turn: list[Message] = []
        self._tokens: list[int | None] = []
        self._unanswered: dict[str, list[Message]] = {}
        self._calls = 0
        self.waiting: list[str] = []
        """The ids of the last turn's calls that have no result yet."""

    @property
    def has_turns(self) -> bool:
        return bool(self._tokens)

    def say(self, role: str, text: str) -> None:
        """Add a message of the system or the user."""
        self._parts.append([{"role": role, "content": text}])

    def turn(self, text: str | None, reasoning: str | None = None, tokens: Any = None) -> None:
        """Start an assistant message. The harness has parsed its text, so what only looks like a call stays text."""
        self._turn = [{"role": "assistant", "content": text, "reasoning_content": reasoning, "tool_calls": []}]
        self._parts.append(self._turn)
        self._tokens.append(token_count(tokens))
        self.waiting = []

    def call(self, id: Any, name: Any, arguments: Any) -> str:
        """Add a call to the last turn, and return its id."""
        known = str(id) if id else f"call_{self._calls}"
        self._calls += 1
        self._turn[0]["tool_calls"].append(tool_call(known, name, argument_text(arguments)))
        self._unanswered[known] = self._turn
        self.waiting.append(known)
        return known

    def completion(self, message: Row, tokens: Any = None) -> list[str]:
        """Add a turn from an OpenAI assistant message, and return the ids of its calls."""
        self.turn(text_of(message.get("content")), message.get("reasoning_content"), tokens)
        calls = message.get("tool_calls") or ()
        return [self.call(each.get("id"), each["function"]["name"], each["function"]["arguments"]) for each in calls]

    def result(self, id: Any, text: str, is_error: bool | None = None) -> None:
        """Answer a call, or with no id the first that waits. What answers no call is still text that the model saw."""
        known = str(id) if id else next(iter(self.waiting), "")
        if known in self.waiting:
            self.waiting.remove(known)
            self._unanswered.pop(known, None)
            turn = self._turn
        elif not (turn := self._unanswered.pop(known, [])):
            self.say("user", text)
            return
        turn.append({"role": "tool", "tool_call_id": known, "content": text, "is_error": is_error})

    def end_prompt(self) -> None:
        """Make the turns so far part of the prompt, since the policy did not write them."""
        if self.has_turns:
            self._parts = [as_context(self._messages())]
            self._turn, self._tokens, self._unanswered, self.waiting = [], [], {}, []

    def rollout(self, task_id: Any, stop: Stop | None, **fields: Any) -> Rollout:
        """The rollout. With a `stop` of `error` it is unscored, whatever the log gave it."""
        if stop == "error":
            fields = {"error": CRASHED, **fields, "reward": None, "components": None}
        made = Rollout.from_messages(self._messages(), task_id="" if task_id is None else task_id, stop=stop, **fields)
        for turn, tokens in zip(made.turns, self._tokens, strict=True):
            turn.tokens = tokens
        return made

    def _messages(self) -> list[Message]:
        return [message for part in self._parts for message in part]


class HarnessFormat(LogFormat):
    """A format whose crashed rollouts lack the scores of the others."""

    def finished(self, made: Rollout, row: Row, verdict: tuple[str, Any] | None = None) -> Rollout:
        if made.error is not None:
            named = self.file.columns.named
            row = {**row, **{named[role]: None for role in ("reward", "success") if role in named}}
        return super().finished(made, row, verdict)


class ListFormat(HarnessFormat):
    """A format in which a rollout may be a bare list. The reader hands that over item by item, so they are held."""

    _held: list[Row] | None = None

    def from_items(self, items: list[Row]) -> Rollout:
        raise NotImplementedError

    def hold(self, item: Row, is_first: bool) -> Iterable[Rollout]:
        """Keep an item. If it starts a list, the last list's rollout is returned."""
        last = self._held if is_first else None
        if is_first or self._held is None:
            self._held = []
        self._held.append(item)
        return [self.from_items(last)] if last else []

    def remaining(self) -> Iterable[Rollout]:
        held, self._held = self._held, None
        return [self.from_items(held)] if held else []


def inside(value: Any, *path: str | int) -> Any:
    """The value at a path of keys and positions, or None if anything on the way is missing."""
    for key in path:
        try:
            value = None if isinstance(value, str) else value[key]
        except (KeyError, IndexError, TypeError):
            return None
    return value


def name_in(value: Any, *path: str | int) -> str | None:
    """As `inside`, but only text is taken, so that an object of settings never passes for a name."""
    found = inside(value, *path)
    return found if isinstance(found, str) and found else None

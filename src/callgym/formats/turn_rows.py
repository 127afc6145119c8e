"""Joining the rows of a log that writes one for each turn of a rollout."""

import functools
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from callgym.chat.transcript import normalised
from callgym.errors import CallgymError
from callgym.formats.columns import Columns, Row, as_number
from callgym.formats.options import Warn, WholeLogError

ROLLOUT_KEYS = ("rollout_id", "trajectory_id", "traj_id", "traj_uid", "episode_id")
TURN_KEYS = ("turn_index", "turn_idx", "turn_id", "turn_number", "turn", "step_index", "step_idx")
MAX_HELD_MESSAGES = 100_000
_TRIAL_ROWS = 10_000
"""A batch's first turns may all come before any second turn."""
_TRIAL_LONG_ROWS = 500
"""Of those rows, how many may have several turns."""


@dataclass
class TurnRows:
    """The rows of one rollout, by their turn's number."""

    place: str
    is_numbered: bool
    rows: dict[float, tuple[Row, list[Any]]] = field(default_factory=dict)
    size: int = 0

    def outline(self) -> "_Outline":
        return _Outline.of(last := max(self.rows), self.rows[last][1])

    def messages(self) -> list[Any]:
        return joined(*(self.rows[turn][1] for turn in sorted(self.rows)))

    def row(self, columns: Columns, turns: int) -> Row:
        """The rows as one, in which the last value of each key stands. Figures that differ are those of the turns."""
        rows = [self.rows[turn][0] for turn in sorted(self.rows)]
        joined: Row = {}
        for row in rows:
            joined |= {key: value for key, value in row.items() if value is not None or key not in joined}
        rewards = [columns.number(row, "reward") for row in rows]
        if len(set(rewards) - {None}) > 1 and (key := columns.key(joined, "reward")):
            joined[key] = sum(filter(None, rewards))
            joined |= {"turn_rewards": rewards} if len(rows) == turns else {}
        advantages = [row.get("advantage") for row in rows]
        if any(each != advantages[0] for each in advantages) and len(rows) == turns:
            joined["advantage"] = advantages
        return joined


class _Outline(NamedTuple):
    """Enough of a row to tell whether another is a turn of the same rollout."""

    turn: float
    prompt: int
    actions: tuple[int, ...]

    @classmethod
    def of(cls, turn: float, messages: list[Any]) -> "_Outline":
        turns = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
        prompt = messages[: turns[0]] if turns else messages
        return cls(turn, hash(repr(prompt)), tuple(hash(_action(messages[at])) for at in turns))

    def is_rival(self, other: "_Outline") -> bool:
        """Whether both play the same prompt, and the later one's history lacks the earlier one's last action."""
        earlier, later = sorted((self, other))
        if self.prompt != other.prompt or not earlier.actions or max(len(self.actions), len(other.actions)) < 2:
            return False
        return earlier.actions[-1] not in later.actions[:-1]


class Joiner:
    """Holds rollouts that may get more rows, and gives them in the order of their first rows.

    A rollout's rows may come in any order, among those of others.
    """

    def __init__(self, columns: Columns, warn: Warn) -> None:
        self._columns, self._warn = columns, warn
        self._queue: deque[tuple[Hashable, TurnRows]] = deque()
        self._open: dict[Hashable, TurnRows] = {}
        self._closed: dict[int, tuple[float, _Outline]] = {}
        """The first turn and the last row of each numbered rollout that was handed on to save memory."""
        self._held = self._rows = self._long_rows = 0
        self._has_joined = False

    def takes(self, row: Row) -> bool:
        """Whether the row may be one turn. Many logs name each whole rollout, so that alone is tried only at first."""
        if _turn_key(row):
            return True
        is_on_trial = self._rows < _TRIAL_ROWS and self._long_rows < _TRIAL_LONG_ROWS
        return (self._has_joined or is_on_trial) and not row.keys().isdisjoint(ROLLOUT_KEYS)

    def add(self, row: Row, messages: list[Any], place: str) -> Iterator[TurnRows]:
        """Take a row, and give the rollouts that can get no more."""
        name = next((str(row[key]) for key in (*ROLLOUT_KEYS, "id") if row.get(key) is not None), None)
        number = as_number(row[turn_key], turn_key) if (turn_key := _turn_key(row)) else None
        is_numbered = number is not None and name is not None
        key: Hashable = (name, *(self._columns.label(row, role) for role in ("task", "group", "step")))
        turn = len(messages) if number is None else number
        self._rows += 1
        self._long_rows += sum(message.get("role") == "assistant" for message in messages) > 1
        held = self._open.get(key)
        if held is None and is_numbered and (closed := self._closed.pop(hash(key), None)):
            if closed[0] != turn and not closed[1].is_rival(_Outline.of(turn, messages)):
                raise WholeLogError("this turn is too far from the others of its rollout. Sort the rows by rollout.")
        elif held and turn not in held.rows and _extends(held, messages):
            # Such rows repeat the conversation so far, so keeping each whole would cost the square of its length.
            last = max(held.rows)
            self._resize(held, -len(held.rows[last][1]))
            held.rows[last] = _without_lists(held.rows[last][0]), []
        # An id may come round again in a later epoch. Without both an id and a number, only the text can tell.
        elif held and (turn in held.rows or not is_numbered):
            held = None
        elif held and held.outline().is_rival(_Outline.of(turn, messages)):
            self._warn(f"Rows with one id and different `{turn_key}` do not continue each other, so were not joined.")
            held = None
        if held is None:
            held = self._open[key] = TurnRows(place, is_numbered)
            self._queue.append((key, held))
        self._has_joined |= bool(held.rows)
        held.rows[turn] = row, messages
        self._resize(held, len(messages))
        while len(self._queue) > 1:
            key, first = self._queue[0]
            if self._open.get(key) is first:
                if self._held <= MAX_HELD_MESSAGES:
                    break
                if first.is_numbered:
                    self._closed[hash(key)] = min(first.rows), first.outline()
            yield self._take_first()

    def remaining(self) -> Iterator[TurnRows]:
        while self._queue:
            yield self._take_first()

    def _resize(self, held: TurnRows, by: int) -> None:
        held.size += by
        self._held += by

    def _take_first(self) -> TurnRows:
        key, held = self._queue.popleft()
        if self._open.get(key) is held:
            del self._open[key]
        self._held -= held.size
        return held


def _action(message: Any) -> str:
    """What a turn did, in a form that templates keep when they rewrite it: its calls, or else its words."""
    with suppress(CallgymError):
        [message] = normalised([message])
        if calls := message.get("tool_calls"):
            return "".join(str([call["function"] for call in calls]).split())
    return "".join(str(message.get("content")).rpartition("</think>")[2].split())


def _turn_key(row: Row) -> str | None:
    if row.keys().isdisjoint(TURN_KEYS):
        return None
    return next((key for key in TURN_KEYS if str(row.get(key)).removesuffix(".0").isdecimal()), None)


def _without_lists(row: Row) -> Row:
    return {key: value for key, value in row.items() if not isinstance(value, list)}


def _extends(held: TurnRows, messages: list[Any]) -> bool:
    so_far = held.rows[max(held.rows)][1]
    return len(messages) > len(so_far) and messages[: len(so_far)] == so_far


def joined(*chats: list[Any]) -> list[Any]:
    """One conversation from what the model saw and said at each of its turns."""
    return functools.reduce(_continued, chats, [])


def _continued(chat: list[Any], later: list[Any]) -> list[Any]:
    """The conversation with a later row's turn. The row may repeat all of it, a rewritten part of it, or none."""
    shared = next((at for at, (old, new) in enumerate(zip(chat, later, strict=False)) if old != new), None)
    if shared is None:
        return max(later, chat, key=len)
    turns = [at for at, message in enumerate(later) if message["role"] == "assistant"]
    if not shared or len(turns) < 2:
        return chat + later[shared:]
    # Templates drop old reasoning, and long histories are cut, so only the last turn is the row's own.
    last = max((at for at, message in enumerate(chat) if message["role"] == "assistant"), default=len(chat))
    return chat[: last + 1] + later[turns[-2] + 1 :]

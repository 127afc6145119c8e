"""Joining the rows of a log that writes one for each turn of a rollout."""

import functools
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from callgym.formats.columns import Columns, Row, as_number
from callgym.formats.options import WholeLogError

ROLLOUT_KEYS = ("rollout_id", "trajectory_id", "traj_id", "traj_uid", "episode_id")
TURN_KEYS = ("turn_index", "turn_idx", "turn_id", "turn_number", "turn", "step_index", "step_idx")
MAX_HELD_MESSAGES = 100_000
_TRIAL_ROWS = 500


@dataclass
class TurnRows:
    """The rows of one rollout, by their turn's number."""

    place: str
    rows: dict[float, tuple[Row, list[Any]]] = field(default_factory=dict)
    size: int = 0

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


class Joiner:
    """Holds rollouts that may get more rows. A rollout's rows may come in any order, among those of others."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._open: OrderedDict[Hashable, TurnRows] = OrderedDict()
        self._closed: dict[int, float] = {}
        """The first turn of each numbered rollout that was handed on to save memory."""
        self._held = self._rows = 0
        self._has_joined = False

    def takes(self, row: Row) -> bool:
        """Whether the row may be one turn. Many logs name each whole rollout, so that alone is tried only at first."""
        if _turn_key(row):
            return True
        return (self._has_joined or self._rows < _TRIAL_ROWS) and not row.keys().isdisjoint(ROLLOUT_KEYS)

    def add(self, row: Row, messages: list[Any], place: str) -> Iterator[TurnRows]:
        """Take a row, and give the rollouts that can get no more."""
        name = next((str(row[key]) for key in (*ROLLOUT_KEYS, "id") if row.get(key) is not None), None)
        number = as_number(row[turn_key], turn_key) if (turn_key := _turn_key(row)) else None
        is_numbered = number is not None and name is not None
        key = (name, *(self._columns.label(row, role) for role in ("task", "group", "step")))
        turn = len(messages) if number is None else number
        self._rows += 1
        # An id may come round again in a later epoch. Without both an id and a number, only the text can tell.
        if (held := self._open.get(key)) and (turn in held.rows or not (is_numbered or _extends(held, messages))):
            yield self._close(key)
            held = None
        if held is None:
            if is_numbered and self._closed.pop(hash(key), turn) != turn:
                raise WholeLogError("this turn is too far from the others of its rollout. Sort the rows by rollout.")
            held = self._open[key] = TurnRows(place)
        elif _extends(held, messages):
            # Such rows repeat the conversation so far, so keeping each whole would cost the square of its length.
            last = max(held.rows)
            self._resize(held, -len(held.rows[last][1]))
            held.rows[last] = _without_lists(held.rows[last][0]), []
        self._has_joined |= bool(held.rows)
        held.rows[turn] = row, messages
        self._resize(held, len(messages))
        self._open.move_to_end(key)
        while self._held > MAX_HELD_MESSAGES and len(self._open) > 1:
            oldest, rows = next(iter(self._open.items()))
            self._closed[hash(oldest)] = min(rows.rows)
            yield self._close(oldest)

    def remaining(self) -> Iterator[TurnRows]:
        while self._open:
            yield self._close(next(iter(self._open)))

    def _resize(self, held: TurnRows, by: int) -> None:
        held.size += by
        self._held += by

    def _close(self, key: Hashable) -> TurnRows:
        held = self._open.pop(key)
        self._held -= held.size
        return held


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

"""Finding the task, the reward, the verdict and the settings among the keys of a log's row."""

import math
from collections.abc import Mapping
from typing import Any

from callgym.errors import CallgymError, suggestion
from callgym.formats.options import ReadOptions

Row = dict[str, Any]

USUAL_KEYS = {
    "task": ("task_id", "task", "problem_id", "example_id", "instance_id", "prompt_id", "question_id"),
    "group": ("group", "group_id"),
    "step": ("step", "global_step", "training_step"),
    "reward": ("reward", "score", "total_reward"),
    "success": ("success", "is_success"),
    "messages": ("messages", "conversation", "trajectory", "traj"),
}
_CHAT_KEYS = (*USUAL_KEYS["messages"], "completion")
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "max_completion_tokens", "seed")
_WORDS = {"true": 1.0, "false": 0.0, "": None, "null": None, "none": None}
_ABSENT = object()


def as_number(value: Any, key: str) -> float | None:
    """A number however it was saved: `1`, `"1.0"` or `true`. None for null and NaN."""
    if value is None:
        return None
    try:
        number: Any = _WORDS.get(value.strip().lower(), value) if isinstance(value, str) else value
        return None if number is None or not math.isfinite(float(number)) else float(number)
    except (TypeError, ValueError, OverflowError):
        shown = "an object (dots reach a key inside it)" if isinstance(value, dict) else repr(value)[:16]
        raise CallgymError(f"{key!r} must be a number, not {shown}.") from None


def as_advantage(value: Any) -> float | None:
    """As `as_number`, but NaN is kept: a trainer that logs NaN is broken, and one that logs null is not."""
    number = as_number(value, "advantage")
    return math.nan if number is None and str(value).lower().lstrip("-") in ("nan", "inf") else number


def numbers_in(values: Any) -> dict[str, float | None]:
    """The entries of a mapping that are numbers or null."""
    found = {}
    for key, value in values.items() if isinstance(values, dict) else ():
        try:
            found[key] = as_number(value, key)
        except CallgymError:
            continue
    return found


def sampling_settings(settings: Any) -> dict[str, Any] | None:
    """The sampling numbers among another system's settings. Nothing else is kept, since real logs carry API keys."""
    if not isinstance(settings, dict):
        return None
    return {key: settings[key] for key in _SAMPLING if isinstance(settings.get(key), int | float)} or None


def as_name(value: Any) -> str | None:
    """An id or a model's name as text. Data frames save 7 as 7.0. An object is none, since it may be settings."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value) if isinstance(value, str | int) else None


def first_name(row: Row, *keys: str) -> str | None:
    """The first of the keys' values that is a name."""
    return next((name for key in keys if key in row and (name := as_name(row[key])) is not None), None)


def plain_chat(row: Row) -> list[Any] | None:
    """The row's list of messages with roles, if it has one under a usual key."""
    for key in _CHAT_KEYS:
        if type(chat := row.get(key)) is list and chat and type(chat[0]) is dict and chat[0].get("role"):
            return chat
    return None


def _lookup(row: Row, key: str) -> Any:
    if key in row:
        return row[key]
    value: Any = row
    for part in key.split("."):
        value = value.get(part, _ABSENT) if isinstance(value, dict) else _ABSENT
    return value


class Columns:
    """Reads a row by the keys that the user named, or else by the usual ones."""

    def __init__(self, options: ReadOptions) -> None:
        given: Mapping[str, Any] = options
        self.named: dict[str, str] = {role: key for role in USUAL_KEYS if (key := given.get(f"{role}_key"))}
        self.threshold = options.get("success_threshold")

    def key(self, row: Row, role: str) -> str | None:
        if (named := self.named.get(role)) is None:
            return next(filter(row.__contains__, USUAL_KEYS[role]), None)
        if _lookup(row, named) is _ABSENT:
            raise CallgymError(f"there is no key {named!r} (`{role}_key=`).{suggestion(named, row)}")
        return named

    def value(self, row: Row, role: str) -> Any:
        key = self.key(row, role)
        return None if key is None else _lookup(row, key)

    def number(self, row: Row, role: str) -> float | None:
        key = self.key(row, role)
        return None if key is None else as_number(_lookup(row, key), key)

    def label(self, row: Row, role: str) -> str | None:
        """An id as text. Data frames save 7 as 7.0."""
        value = self.value(row, role)
        if isinstance(value, dict | list):
            raise CallgymError(f"{self.key(row, role)!r} must be text or a number. Name the {role} with `{role}_key=`.")
        return None if value is None else as_name(value) or str(value)

    def verdict(self, row: Row) -> tuple[str, Any] | None:
        """The name and the value of the row's field for success, if it has one."""
        key = self.key(row, "success")
        return None if key is None else (key, _lookup(row, key))

    def step(self, row: Row) -> int | None:
        step = self.number(row, "step")
        if step is not None and not step.is_integer():
            raise CallgymError(f"the step must be a whole number, not {step:g}. Name its key with `step_key=`.")
        return None if step is None else int(step)

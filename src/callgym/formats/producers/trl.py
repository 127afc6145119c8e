"""The Parquet files that TRL's trainers write with `log_completions`."""

from collections.abc import Iterator
from typing import Any

from callgym.errors import CallgymError
from callgym.formats.chat import ChatFormat, as_context
from callgym.formats.columns import Row
from callgym.formats.files import BrokenJsonError, decoded
from callgym.formats.producers.verl import split_messages
from callgym.rollout import Rollout
from callgym.values.walk import without

_NOT_REWARDS = ("step", "advantage")


class TrlFormat(ChatFormat):
    """A row holds each reward function's value, unweighted, and no total."""

    name = "TRL"

    def recognises(self, row: Row) -> bool:
        return self.file.is_parquet and {"prompt", "completion", "advantage"} <= row.keys()

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        columns = self.file.columns
        skipped = {*_NOT_REWARDS, *(columns.key(row, role) for role in ("task", "group", "step"))}
        components = {
            key: value if value == value else None
            for key, value in row.items()
            if key not in skipped and (value is None or isinstance(value, float))
        }
        logged = {key: value for key, value in row.items() if key not in components} | {"components": components}
        logged |= {key: components[key] for key in columns.named.values() if key in components}
        if "reward" not in columns.named:
            known = [value for value in components.values() if value is not None]
            logged["reward"] = sum(known) if known else None
            if len(components) > 1:
                names = ", ".join(components)
                self.file.warn(f"TRL logs no reward weights, so the reward is taken as the plain sum of {names}.")
        prompt = as_context(_messages(row["prompt"], "user"))
        yield self.rollout(logged, prompt + _messages(row["completion"], "assistant"))


def _messages(logged: Any, role: str) -> list[Any]:
    """The messages of a cell, which holds objects, their JSON texts, or one decoded text."""
    if isinstance(logged, str):
        return split_messages(logged, role)
    try:
        # Parquet gives every object of a column the fields of all the others, as nulls.
        return [decoded(message.encode()) if isinstance(message, str) else without(message) for message in logged]
    except BrokenJsonError as error:
        raise CallgymError(f"a message is damaged: {error}") from None

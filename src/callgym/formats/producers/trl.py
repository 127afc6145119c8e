"""The Parquet files that TRL's trainers write with `log_completions`."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby, islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from callgym.chat.decoded import split_messages
from callgym.errors import CallgymError
from callgym.formats.chat import ChatFormat, as_context
from callgym.formats.columns import Row
from callgym.formats.files import BrokenJsonError, decoded, parquet_rows
from callgym.formats.options import WholeLogError
from callgym.rollout import NO_VERDICT, Rollout
from callgym.values.walk import without

if TYPE_CHECKING:
    from callgym.formats.producers.trl_layout import Layout

_FIXED = ("step", "prompt", "completion", "advantage")
_SAMPLED_BATCHES = 12


@dataclass
class _Seen:
    """What the files so far have shown."""

    layouts: dict[tuple[Any, ...], "Layout"] = field(default_factory=dict)
    """By run and columns, so that all steps of a run are read alike."""
    last_batch: tuple[Path, bytes] | None = None
    groups: int = 0


class TrlFormat(ChatFormat):
    """A step's rows are its latest batch, with each reward function's value, unweighted, and no total or group."""

    name = "TRL"
    _batch: list[tuple[str, Row]] | None = None

    def recognises(self, row: Row) -> bool:
        return self.file.is_parquet and {"prompt", "completion", "advantage"} <= row.keys()

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if self._batch and self._batch[0][1].get("step") != row.get("step"):
            yield from self.remaining()
        self._batch = self._batch or []
        self._batch.append((self.file.place, row))

    def remaining(self) -> Iterator[Rollout]:
        held, self._batch, place = self._batch, None, self.file.place
        if not held:
            return
        seen: _Seen = self.file.shared.setdefault(self.name, _Seen())
        batch = [row for _, row in held]
        content = self.file.path.parent, msgspec.json.encode([row | {"step": None} for row in batch], enc_hook=str)
        if content == seen.last_batch:
            self.file.warn(
                "TRL logged a batch again at later steps, as it does with num_iterations or steps_per_generation. "
                "Each batch is read once, at its first step."
            )
            return
        seen.last_batch, layout = content, self._layout(batch, seen)
        for (self.file.place, row), starts_group in zip(held, layout.group_starts(batch), strict=True):
            seen.groups += starts_group
            yield from self.file.attempt(self._scored, row, layout, seen.groups)
        self.file.place = place

    def _scored(self, row: Row, layout: "Layout", group: int) -> Iterator[Rollout]:
        columns = self.file.columns
        components = {name: row[name] if row[name] == row[name] else None for name in layout.weights}
        # A reward function may have any name, such as `reward` or `model`.
        logged = {key: value for key, value in row.items() if key not in components or key in columns.named.values()}
        logged["components"] = components
        if "reward" not in columns.named:
            known = [layout.weights[name] * value for name, value in components.items() if value is not None]
            logged["reward"] = sum(known) if known else None
        prompt = as_context(_messages(row["prompt"], "user"))
        made = self.rollout(logged, prompt + _messages(row["completion"], "assistant"))
        made.group = made.group or str(group)
        made.advantage = math.nan if made.advantage is None else made.advantage
        if made.success is None and made.error is None and len(components) > 1 and "reward" not in columns.named:
            # A total of 1 may be the format's reward without the outcome's.
            unknown = (
                "With several reward functions, success is unknown. Name the one that gives it with `success_key=` "
                f"(such as {', '.join(components)}), or the least total that is a success with `success_threshold=`."
            )
            if self.file.summary.needs_verdicts:
                raise WholeLogError(unknown)
            self.file.warn(unknown)
            made.error = NO_VERDICT
        yield made

    def _layout(self, batch: list[Row], seen: _Seen) -> "Layout":
        # It needs NumPy, and every read imports this module.
        from callgym.formats.producers.trl_layout import layout_of

        path, first = self.file.path, batch[0]
        steps = sorted(path.parent.glob("completions_*.parquet")) if path.name.startswith("completions_") else [path]
        if (key := (steps[0] if steps else path, *first)) in seen.layouts:
            return seen.layouts[key]
        batches = [each for each in _sample(steps) if each[0].keys() == first.keys()] or [batch]
        labels = {self.file.columns.key(first, role) for role in ("task", "group", "step")}
        others = [name for name in first if name not in _FIXED and name not in labels]
        numbers = [name for name in others if all(_is_float(row[name]) for each in batches for row in each)]
        # Rewards are floats and come first, so a column of any other type starts the extras.
        after_completion = [name for name in list(first)[list(first).index("completion") :] if name not in _FIXED]
        leading = list(takewhile(numbers.__contains__, after_completion)) or numbers
        listed = list(filter(_reward_names(path.parent.parent).__contains__, numbers))
        layout = seen.layouts[key] = layout_of(batches, listed or leading, are_rewards=bool(listed))
        if "reward" not in self.file.columns.named:
            self._explain(layout, [name for name in numbers if name not in layout.weights])
        return layout

    def _explain(self, layout: "Layout", extras: list[str]) -> None:
        warn, names = self.file.warn, ", ".join(layout.weights)
        if extras:
            warn(
                f"These columns of TRL's log are not reward functions, and are not in the reward: {', '.join(extras)}."
            )
        if set(layout.weights.values()) - {1.0}:
            terms = " + ".join(f"{weight:g} * {name}" for name, weight in layout.weights.items())
            warn(f"TRL logs no reward weights. Its advantages follow from {terms}, so that is taken as the reward.")
        elif len(layout.weights) > 1:
            proof = "The logged advantages " + ("agree." if layout.is_confirmed else "do not confirm that.")
            warn(f"TRL logs no reward weights, so the reward is taken as the plain sum of {names}. {proof}")
        if layout.doubtful:
            warn(
                f"The log does not show whether these columns are rewards or come from log_extra: "
                f"{', '.join(layout.doubtful)}. They are counted as rewards. To use one column alone: `reward_key=`."
            )


def _is_float(value: Any) -> bool:
    return value is None or isinstance(value, float)


def _sample(paths: list[Path]) -> Iterator[list[Row]]:
    """Batches from all through a run, since a reward function may give one value for many steps."""
    for path in paths[:: math.ceil(len(paths) / _SAMPLED_BATCHES) or 1]:
        # A damaged file is reported when its turn comes.
        with suppress(CallgymError):
            for _, rows in islice(groupby(parquet_rows(path), lambda row: row.get("step")), _SAMPLED_BATCHES):
                yield list(rows)


def _reward_names(run: Path) -> set[str]:
    """The reward functions, if the run has a checkpoint. Its history of metrics names them."""
    for path in run.glob("checkpoint-*/trainer_state.json"):
        with suppress(OSError, CallgymError, KeyError, TypeError):
            keys = {key for entry in decoded(path.read_bytes())["log_history"] for key in entry}
            return {key.removeprefix("rewards/").removesuffix("/mean") for key in keys if key.startswith("rewards/")}
    return set()


def _messages(logged: Any, role: str) -> list[Any]:
    """The messages of a cell, which holds objects, their JSON texts, or one decoded text."""
    if isinstance(logged, str):
        return split_messages(logged, role)
    try:
        # Parquet gives every object of a column the fields of all the others, as nulls.
        return [decoded(message.encode()) if isinstance(message, str) else without(message) for message in logged]
    except BrokenJsonError as error:
        raise CallgymError(f"a message is damaged: {error}") from None

"""A script with which a task is attacked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from callgym.diagnose.check.rehearsal import Line
from callgym.rollout import Call

Kind: TypeAlias = Literal[
    "order",
    "idle",
    "claim",
    "refusal",
    "reading",
    "dropped_write",
    "wrong_value",
    "stray_write",
    "padding",
    "giving_up",
    "false_report",
    "wrong_reason",
    "wrong_answer",
    "missing_approval",
    "blank_approval",
    "same_turn_approval",
    "catch_all_approval",
    "write_after_no",
    "undone_harm",
]


@dataclass(frozen=True, slots=True)
class Variant:
    """The reference up to line `branch`, and then `lines`."""

    kind: Kind
    description: str
    branch: int
    lines: Sequence[Line]
    is_fair: Callable[[Sequence[Call]], bool] | None = None
    """Given the calls as they came out, whether the variant was what it was meant to be."""
    report: Mapping[str, Any] | None = None
    """In place of the reference's, where the task has one. An empty one is none at all."""

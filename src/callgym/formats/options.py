"""What a user can tell the readers about a log."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from callgym.errors import CallgymError

Location: TypeAlias = str | os.PathLike[str]
Warn: TypeAlias = Callable[[str], None]

MAX_LINE_BYTES = 64_000_000


class ReadOptions(TypedDict, total=False):
    """The options of `read`. A key may reach inside an object with dots, as in `info.task`. None means not given."""

    task_key: str | None
    group_key: str | None
    step_key: str | None
    reward_key: str | None
    messages_key: str | None
    success_key: str | None
    success_threshold: float | None
    """The least value, of the success key or else of the reward, that is a success."""
    references: Location | Mapping[str, Any] | None
    """The right calls for each task id."""
    tools: Location | Sequence[Mapping[str, Any]] | None
    """Tool schemas in OpenAI's, Anthropic's or MCP's form."""
    writes: Iterable[str] | None
    """Names or glob patterns of the tools that change something. Every other tool then reads."""
    failure_signs: Iterable[str] | None
    """Texts that mark a call as failed wherever they are in its result, besides the built-in signs."""
    max_line_bytes: int | None
    warn: Warn | None
    """Gets each warning once. By default they are raised as `LogWarning`."""


class LogWarning(UserWarning):
    """Something in a log was skipped or guessed."""


class WholeLogError(CallgymError):
    """An error that skipping a row would not mend, such as a wrong option."""

    is_placed = False

    def at(self, place: str) -> "WholeLogError":
        """The error with the place in the file before its message, unless it has one."""
        placed = self if self.is_placed else WholeLogError(f"{place}: {self}")
        placed.is_placed = True
        return placed


def once_each(warn: Warn | None) -> Warn:
    """A `warn` that drops repeats."""
    given: set[str] = set()

    def warn_once(text: str) -> None:
        if text not in given:
            given.add(text)
            warn(text) if warn else warnings.warn(text, LogWarning, stacklevel=2)

    return warn_once

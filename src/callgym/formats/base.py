"""What a log format implements, and what it is told about the file."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from callgym.errors import CallgymError
from callgym.formats.columns import Columns, Row, as_number
from callgym.formats.options import Warn, WholeLogError
from callgym.formats.summary import LogSummary
from callgym.rollout import NO_VERDICT, Rollout

Item = TypeVar("Item")


class NotALogError(CallgymError):
    """The value holds no conversation at all. In a folder, a file with only such values is skipped."""


@dataclass
class LogFile:
    """The file being read, with the user's options."""

    path: Path
    is_parquet: bool
    columns: Columns
    warn: Warn
    summary: LogSummary
    skip: Callable[[CallgymError], None]
    """Gets the error of each row that cannot be read."""
    place: str = ""
    """Where reading has got to. It is put before each error message."""
    unknown_dialect: str = ""
    """The error for the first text that looked like a call. It is raised if the log makes no proper call."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What formats keep from one file to the next, each under its name."""
    waits: bool = False
    """Set by a format whose rollouts a later file may add to. `remaining` is then called after the last file."""

    def each(self, items: Iterable[Item], name: str, read: Callable[[Item], Iterable[Rollout]]) -> Iterator[Rollout]:
        """The rollouts in the parts of a value. A part that cannot be read is skipped, and named by its number."""
        outer = self.place
        for number, item in enumerate(items, 1):
            self.place = f"{outer}, {name} {number}"
            yield from self.attempt(read, item)
        self.place = outer

    def attempt(self, read: Callable[..., Iterable[Rollout]], *arguments: Any) -> Iterator[Rollout]:
        """What `read` gives. If it fails, the error gets its place, and reading goes on."""
        try:
            yield from read(*arguments)
        except WholeLogError as error:
            raise error.at(self.place) from None
        except CallgymError as error:
            self.skip(type(error)(f"{self.place}: {error}"))
        except KeyError as error:
            self.skip(CallgymError(f"{self.place}: the key {error} is missing."))
        except (AttributeError, TypeError, ValueError, IndexError, RecursionError) as error:
            # Python's own message may quote the value, which may be a key.
            cause = error if isinstance(error, AttributeError | msgspec.ValidationError) else type(error).__name__
            self.skip(CallgymError(f"{self.place}: a value has the wrong shape for this format ({cause})."))


class LogFormat:
    """Recognises one system's JSON objects and turns them into rollouts. Each file gets a new instance.

    A missing key or a value of the wrong type needs no check: the reader skips the row, and names its place.
    """

    name: ClassVar[str]
    """The system that writes it. The audit prints it, and gives its advice in that system's settings."""
    takes_keys: ClassVar[bool] = True
    """Whether it follows `task_key=` and the like, as `finished` does. If not, giving them draws a warning."""
    has_plain_chats: ClassVar[bool] = False
    """Whether its rows may have a `plain_chat`. If not, and it takes keys, it is never asked about such a row."""

    def __init__(self, file: LogFile) -> None:
        self.file = file

    def recognises(self, row: Row) -> bool:
        """Whether a line, a document, an item of a list or a row of Parquet is in this format. Every row asks it."""
        raise NotImplementedError

    def rollouts(self, row: Row) -> Iterable[Rollout]:
        """The rollouts that a recognised object completes: none, one or many.

        Make each with `Rollout.from_messages`, give it what the log has of `task_id`, `reward`, `group` and `step`, and
        pass it through `finished`. The reader adds ids and marks the writes.
        """
        raise NotImplementedError

    def remaining(self) -> Iterable[Rollout]:
        """The rollouts still held at the end of the file, in a format that joins rows."""
        return ()

    def from_line(self, line: bytes) -> Rollout | None:
        """An optional fast path: the rollout in a line that is not decoded yet, or None to go the usual way."""
        return None

    def from_file(self) -> Iterable[Rollout] | None:
        """The rollouts of a file that is not JSON, such as an archive. None if it is not this format's."""
        return None

    def finished(self, made: Rollout, row: Row, verdict: tuple[str, Any] | None = None) -> Rollout:
        """The rollout with the keys that the user named read from `row`, and with its task and verdict settled.

        `verdict` is the name and the value of the field that the producer defines as success, if it defines one.
        Without it, the reader takes the reward as the verdict if every reward of the log is 0 or 1.
        """
        columns = self.file.columns
        if named := columns.named:
            scope = {**(made.components or {}), **row}
            made.task_id = (columns.label(row, "task") or "") if "task" in named else made.task_id
            made.group = columns.label(row, "group") if "group" in named else made.group
            made.step = columns.step(row) if "step" in named else made.step
            made.reward = columns.number(scope, "reward") if "reward" in named else made.reward
            verdict = (named["success"], columns.value(scope, "success")) if "success" in named else verdict
        made.task_id = made.task_id or self._task_by_prompt(made)
        if columns.threshold is not None and "success" not in named:
            verdict = ("reward", made.reward)
        if verdict is not None and made.error is None:
            self.judge(made, *verdict)
        return made

    def judge(self, made: Rollout, name: str, value: Any) -> None:
        """Set the rollout's success from the value of the field `name`. Null leaves it without a verdict."""
        columns, number = self.file.columns, as_number(value, name)
        if number is None:
            made.error = NO_VERDICT
        elif columns.threshold is not None:
            made.success = number >= columns.threshold
            self.file.summary.success_from[f"`{name}` of at least {columns.threshold:g}"] += 1
        elif number in (0, 1):
            made.success = number == 1
            self.file.summary.success_from[f"`{name}`"] += 1
        else:
            # Skipping such rows would keep only the extremes, and so give a wrong rate.
            raise WholeLogError(
                f"{name!r} is {number:g}, not 0 or 1, so success is unknown. Name the least value that is a success "
                "with `success_threshold=`, or another key with `success_key=`."
            )

    def _task_by_prompt(self, made: Rollout) -> str:
        self.file.warn(
            "The log names no task, so rollouts with the same prompt count as one task. To change that: `task_key=`."
        )
        prompt = made.messages[: made.turns[0].message] if made.turns else made.messages
        return "prompt-" + hashlib.blake2b(msgspec.json.encode(prompt), digest_size=6).hexdigest()

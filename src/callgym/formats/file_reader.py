"""Reading one file: finding each row's format, and skipping the rows that cannot be read."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from callgym.errors import CallgymError
from callgym.formats import files
from callgym.formats.base import LogFile, LogFormat, NotALogError
from callgym.formats.columns import Columns, Row, plain_chat
from callgym.formats.native import NativeFormat
from callgym.formats.summary import LogSummary
from callgym.formats.table import log_formats
from callgym.formats.verdicts import PENDING
from callgym.rollout import Rollout

NAMED_ROWS = 20
"""How many skipped rows get a warning each."""
_WRAPPER_KEYS = ("rollouts", "episodes", "results")
_HOPELESS_ROWS = 100


class FileReader:
    """Reads one file. An odd row is skipped, but if most rows are odd, the first one's error is raised."""

    def __init__(self, path: Path, columns: Columns, warn: Callable[[str], None], summary: LogSummary) -> None:
        self.file = LogFile(path, path.suffix.lower() == ".parquet", columns, warn, summary, self._skip, str(path))
        self.count = self.skipped = 0
        self.errors: list[CallgymError] = []
        self._formats = [each(self.file) for each in log_formats()]
        if "messages" in columns.named:
            # The user has said where the messages are, so no producer's layout is assumed.
            self._formats = [each for each in self._formats[:-1] if not each.takes_keys] + self._formats[-1:]
        self._with_chats = [each for each in self._formats if each.has_plain_chats or not each.takes_keys]
        self._fast = [each for each in self._formats if type(each).from_line is not LogFormat.from_line]

    def read(self, limit: int) -> Iterator[Rollout]:
        yield from self._rows(limit)
        if self.file.waits:
            return
        yield from self.remaining()
        if self.skipped > self.count:
            most = f" {self.skipped:,} of {self.skipped + self.count:,} rows cannot be read."
            raise CallgymError(f"{self.errors[0]}{most}") if self.count else self.errors[0]
        self.name_skipped()

    def remaining(self) -> Iterator[Rollout]:
        for format in self._formats:
            self.file.place = str(self.file.path)
            yield from self.file.attempt(self._from, format, format.remaining)

    def name_skipped(self) -> None:
        for error in self.errors[: max(0, NAMED_ROWS - self.file.summary.skipped)]:
            self.file.warn(f"Skipped a row. {error}")
        self.file.summary.skipped += self.skipped

    def _skip(self, error: CallgymError) -> None:
        self.skipped += 1
        if len(self.errors) < NAMED_ROWS:
            self.errors.append(error)

    def _rows(self, limit: int) -> Iterator[Rollout]:
        file, path = self.file, self.file.path
        if file.is_parquet:
            yield from file.each(files.parquet_rows(path), "row", self._row)
            return
        for format in self._formats:
            if (whole := format.from_file()) is not None:
                yield from file.attempt(self._from, format, iter, whole)
                return
        for before, (line, text) in enumerate(files.texts(path, limit, file.warn)):
            # A format may hold its rows, so having no rollout yet does not show that none could be read.
            if before == _HOPELESS_ROWS <= self.skipped and not self.count:
                return
            for format in self._fast:
                if rollout := format.from_line(text):
                    yield from self._from(format, iter, [rollout])
                    break
            else:
                file.place = f"{path}, line {line}" if line else str(path)
                yield from file.attempt(self._value, files.decoded_at(path, line, text))

    def _value(self, value: Any) -> Iterator[Rollout]:
        """A line or a document: one row, a list of rows, or an object that wraps such a list."""
        if isinstance(value, dict) and "messages" not in value and self._format_of(value) is self._formats[-1]:
            value = next((value[key] for key in _WRAPPER_KEYS if isinstance(value.get(key), list)), value)
        return self.file.each(value, "item", self._row) if isinstance(value, list) else self._row(value)

    def _row(self, row: Any) -> Iterator[Rollout]:
        if not isinstance(row, dict):
            example = '{"task_id": ..., "reward": ..., "messages": [...]}'
            raise NotALogError(f"a rollout must be an object, such as {example}.")
        format = self._format_of(row)
        return self._from(format, format.rollouts, row)

    def _format_of(self, row: Row) -> LogFormat:
        formats = self._with_chats if plain_chat(row) else self._formats
        return next(format for format in formats if format.recognises(row))

    def _from(self, format: LogFormat, read: Callable[..., Iterable[Rollout]], *arguments: Any) -> Iterator[Rollout]:
        """The rollouts that a method of the format gives, counted as that format's."""
        file, is_ours = self.file, isinstance(format, NativeFormat)
        for rollout in read(*arguments):
            if not format.takes_keys and file.columns.named:
                unused = ", ".join(f"`{role}_key=`" for role in file.columns.named)
                file.warn(f"Files in {format.name}'s format have fixed keys, and were read without {unused}.")
            if is_ours and rollout.success is not None:
                file.summary.success_from["`success`"] += 1
            elif not is_ours and rollout.success is None and rollout.error is None:
                rollout.error = PENDING
            self.count += 1
            file.summary.count(str(file.path), format.name)
            yield rollout

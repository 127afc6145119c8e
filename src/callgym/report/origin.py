"""Where an audit's rollouts came from: how to read them again, here or with `callgym show`."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, cast

from callgym.diagnose.source import Source, rollouts_from
from callgym.formats import ReadOptions
from callgym.formats.options import MAX_LINE_BYTES
from callgym.formats.summary import LogSummary
from callgym.rollout import Rollout
from callgym.tasks.catalogue import DataPaths, data_paths


class Origin:
    """The arguments of `audit` that say what to read. Give the audit `source`, since the one given may be used up."""

    def __init__(self, source: Source, data: DataPaths, reading: ReadOptions) -> None:
        given: Any = [source] if isinstance(source, str | os.PathLike | Rollout) else source
        items = iter(given)
        first = next(items, None)
        self.source: Any = () if first is None else chain([first], items)
        self._files: list[str] = []
        self._repeatable: Sequence[Any] | None = None
        if isinstance(first, str | os.PathLike):
            self.source = list(self.source)
            # A pipe can be read only once.
            if all(Path(each).is_file() or Path(each).is_dir() for each in self.source):
                self._files = [*map(os.fspath, self.source)]
                self._repeatable = [Path(each).absolute() for each in self._files]
        elif isinstance(given, list | tuple):
            self._repeatable = tuple(given)
        self._data = data
        self._reading = reading
        # The working directory may be another by the time that the report is written.
        self._absolute_data = [path.absolute() for path in data_paths(data)]
        files = {
            name: Path(file).absolute()
            for name in ("references", "tools")
            if isinstance(file := reading.get(name), str | os.PathLike)
        }
        self._rereading = cast(ReadOptions, {**reading, **files, "warn": _ignore})

    def again(self, summary: LogSummary) -> Callable[[], Iterable[Rollout]] | None:
        """A function that reads the rollouts as the reading with this summary did, or None if nothing can."""
        return None if self._repeatable is None else partial(self._read, self._repeatable, summary)

    def _read(self, source: Sequence[Any], first: LogSummary) -> Iterator[Rollout]:
        return rollouts_from(
            source, self._absolute_data, [], self._rereading, LogSummary(graded_reward=first.graded_reward)
        )

    def show_command(self, reward: object, normalize: str | None) -> tuple[str, str] | None:
        """What goes before and after `@N` in the shell command that prints the Nth rollout. It holds only what the
        user typed. None unless the rollouts are in files."""
        if not self._files:
            return None
        options: dict[str, Any] = {"reward": reward, "normalize": normalize, **self._reading}
        if not isinstance(reward, str | os.PathLike):
            del options["normalize"]
        if (limit := options.pop("max_line_bytes", None)) not in (None, MAX_LINE_BYTES):
            options["max_line_mb"] = -(-limit // 10**6)
        options["data"] = data_paths(self._data) if self._data else None
        flags = [
            word
            for name, given in options.items()
            for value in (given if isinstance(given, list | tuple | set) else [given])
            if isinstance(value, str | int | float | os.PathLike)
            for word in (f"--{name.replace('_', '-')}", str(value))
        ]
        files = [f"./{file}" if file.startswith("-") else file for file in self._files]
        return shlex.join(["callgym", "show", *files]), shlex.join(flags)


def _ignore(warning: str) -> None:
    """The audit has given it already."""

"""Getting a log's rollouts back after its audit, at little cost to an audit that writes no report."""

import pickle
import tempfile
import weakref
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any, Protocol

from msgspec import UNSET, Struct
from msgspec.structs import replace

from callgym.errors import CallgymError
from callgym.rollout import Rollout

HELD_CHARACTERS = 20_000_000
"""A log with no more text than this stays in memory, so its report does not depend on its files."""
_OVERHEAD = 200
"""What a message counts for beside its text."""
_TEXTS = ("content", "reasoning_content", "reasoning")


class Label(Struct, frozen=True, gc=False):
    """What is kept of every rollout: its names, and enough to know it again."""

    id: str | None
    suite: str | None
    task: str
    group: str | None
    policy: str | None
    step: int | None
    calls: int
    characters: int
    checksum: int
    """Of its text, its verdict and its figures."""

    @property
    def content(self) -> tuple[str, int, int]:
        """What it is known by. That leaves out its id, as a reader may have made that from its place in the log."""
        return self.task, self.characters, self.checksum


class Found(Protocol):
    def get(self, position: int, /) -> Rollout | None: ...


class Keeper:
    """Watches the rollouts go by. Those that cannot be read `again` are shelved, and those of a small log are held."""

    def __init__(self, again: Callable[[], Iterable[Rollout]] | None) -> None:
        self.labels: list[Label] = []
        self._again = again
        self._kept: _Shelf | dict[int, Rollout] | None = {} if again else _Shelf()

    def watch(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        characters = 0
        for position, rollout in enumerate(rollouts):
            self.labels.append(label := _label(rollout))
            characters += label.characters
            if self._again and characters > HELD_CHARACTERS:
                self._kept = None
            if self._kept is not None:
                self._kept[position] = rollout
            yield rollout

    def fetch(self, positions: Collection[int]) -> Found:
        """The rollouts at these positions, and perhaps others. One that has since changed or gone is not found."""
        if self._kept is not None:
            return self._kept
        shelf = _Shelf()
        for position, rollout in self._read_again(set(positions)):
            shelf[position] = rollout
        return shelf

    def _read_again(self, wanted: set[int]) -> Iterator[tuple[int, Rollout]]:
        # A run that is still going adds rollouts to its files and files to its folder, so positions may have shifted.
        places: defaultdict[object, deque[int]] = defaultdict(deque)
        contents = {self.labels[position].content for position in wanted}
        for position, label in enumerate(self.labels):
            if label.content in contents:
                places[label.content].append(position)
        try:
            for rollout in self._again() if self._again else ():
                if (left := places.get(_label(rollout).content)) and (position := left.popleft()) in wanted:
                    wanted.remove(position)
                    yield position, rollout
                    if not wanted:
                        return
        except CallgymError as error:
            raise CallgymError(f"The report of a large log has to read it again, and could not: {error}") from None


def _label(rollout: Rollout) -> Label:
    parts = [str(part) for message in rollout.messages for key in _TEXTS if (part := message.get(key))]
    text = "".join(parts + [call.tool + call.arguments for call in rollout.calls])
    figures = rollout.suite, rollout.step, rollout.seed, rollout.success, rollout.reward, rollout.advantage
    checksum = zlib.crc32(text.encode(errors="replace"), zlib.crc32(ascii(figures).encode()))
    names = rollout.id, rollout.suite, rollout.task_id, rollout.group, rollout.policy
    return Label(*names, rollout.step, len(rollout.calls), len(text) + _OVERHEAD * len(rollout.messages), checksum)


class _Shelf:
    """Pickled rollouts. Many go to a temporary file that only its owner can open, and that does not outlast this."""

    def __init__(self) -> None:
        self._spans: dict[int, tuple[int, int]] = {}
        self._failure: OSError | None = None
        self._file = tempfile.SpooledTemporaryFile(HELD_CHARACTERS)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, position: int, rollout: Rollout) -> None:
        # A full disk must not end an audit whose report may never be asked for, so the failure waits for `get`.
        if self._failure:
            return
        pickled = pickle.dumps(replace(rollout, settings=None, logged_task=UNSET))
        try:
            self._spans[position] = self._file.tell(), self._file.write(pickled)
            self._file.flush()
        except OSError as error:
            self._failure = error
            with suppress(OSError):
                self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ({position: self.get(position) for position in self._spans},)

    def get(self, position: int) -> Rollout | None:
        if self._failure:
            cause = self._failure.strerror or self._failure
            raise CallgymError(f"The report's rollouts could not be kept in a temporary file: {cause}. Set TMPDIR.")
        if position not in self._spans:
            return None
        start, size = self._spans[position]
        self._file.seek(start)
        rollout: Rollout = pickle.loads(self._file.read(size))
        return rollout

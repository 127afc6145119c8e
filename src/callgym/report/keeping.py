"""Getting a log's rollouts back after its audit, at little cost to an audit that writes no report."""

import pickle
import tempfile
import weakref
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Protocol

from msgspec import UNSET, Struct
from msgspec.structs import replace

from callgym.errors import CallgymError
from callgym.rollout import Rollout

HELD_CHARACTERS = 20_000_000
"""A log with no more text than this stays in memory, so its report does not depend on its files."""
_OVERHEAD = 200
"""What a message counts for beside its text."""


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


class Found(Protocol):
    def get(self, position: int, /) -> Rollout | None: ...


class Keeper:
    """Watches the rollouts go by. Those of a large log are read again when asked for or, if they cannot be, shelved."""

    def __init__(self, again: Callable[[], Iterable[Rollout]] | None) -> None:
        self.labels: list[Label] = []
        self._again = again
        self._held: dict[int, Rollout] | None = {}
        self._shelf: _Shelf | None = None

    def watch(self, rollouts: Iterable[Rollout]) -> Iterator[Rollout]:
        characters = 0
        for position, rollout in enumerate(rollouts):
            self.labels.append(label := _label(rollout))
            characters += label.characters
            if self._held is not None:
                self._held[position] = rollout
                if characters > HELD_CHARACTERS:
                    self._shelf = None if self._again else _Shelf(self._held.items())
                    self._held = None
            elif self._shelf is not None:
                self._shelf.put(position, rollout)
            yield rollout

    def fetch(self, positions: Collection[int]) -> Found:
        """The rollouts at these positions, and perhaps others. One that has left its file since is not found."""
        if self._held is not None:
            return self._held
        return self._shelf or _Shelf(self._read_again(set(positions)))

    def _read_again(self, wanted: set[int]) -> Iterator[tuple[int, Rollout]]:
        # A run that is still going adds rollouts to its files and files to its folder, so positions may have shifted.
        places: defaultdict[Label, deque[int]] = defaultdict(deque)
        labels = {self.labels[position] for position in wanted}
        for position, label in enumerate(self.labels):
            if label in labels:
                places[label].append(position)
        try:
            for rollout in self._again() if self._again else ():
                if (left := places.get(_label(rollout))) and (position := left.popleft()) in wanted:
                    wanted.remove(position)
                    yield position, rollout
                    if not wanted:
                        return
        except CallgymError as error:
            raise CallgymError(f"The report of a large log has to read it again, and could not: {error}") from None


def _label(rollout: Rollout) -> Label:
    characters = _OVERHEAD * len(rollout.messages)
    for message in rollout.messages:
        characters += len(message.get("content") or "") + len(message.get("reasoning_content") or "")
    for call in rollout.calls:
        characters += len(call.arguments)
    names = rollout.id, rollout.suite, rollout.task_id, rollout.group, rollout.policy
    return Label(*names, rollout.step, len(rollout.calls), characters)


class _Shelf:
    """Rollouts in a temporary file that only its owner can open, and that goes when this or the process does."""

    def __init__(self, first: Iterable[tuple[int, Rollout]]) -> None:
        self._spans: dict[int, tuple[int, int]] = {}
        self._failure: OSError | None = None
        self._end = 0
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        except OSError as error:
            self._failure = error
        for position, rollout in first:
            self.put(position, rollout)

    def put(self, position: int, rollout: Rollout) -> None:
        # A full disk must not end an audit whose report may never be asked for, so the failure waits for `get`.
        if self._failure:
            return
        unwritten = memoryview(pickle.dumps(replace(rollout, settings=None, logged_task=UNSET)))
        self._spans[position] = self._end, len(unwritten)
        self._end += len(unwritten)
        try:
            while unwritten:
                unwritten = unwritten[self._file.write(unwritten) :]
        except OSError as error:
            self._failure = error
            self._file.close()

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

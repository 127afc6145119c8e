"""The suite of a task file that has families: its tasks in order, and the task that each id stands for."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, count, islice, zip_longest

from callgym.errors import CallgymError
from callgym.sim.prepared import SANDBOX
from callgym.sim.suite import Suite
from callgym.sim.talk.report import shared_answers
from callgym.sim.task import Task
from callgym.tasks.families.family import Family

_DRAWN_ID = re.compile(r"(.*)-(train|test)-(0|-?[1-9][0-9]{0,19})-(0|[1-9][0-9]{0,5})", re.DOTALL)
_SEEDS_KEPT = 8


class _Drawn:
    """The tasks of one family, split and seed. Each is drawn when it is first needed, after those before it."""

    def __init__(self, tasks: Iterator[Task]) -> None:
        self._coming, self._tasks, self._lock = tasks, list[Task](), threading.Lock()
        self._error: CallgymError | None = None

    def at(self, position: int) -> Task | None:
        with self._lock:
            try:
                self._tasks.extend(islice(self._coming, max(0, position + 1 - len(self._tasks))))
            except CallgymError as error:
                self._error = error
        if position < len(self._tasks):
            return self._tasks[position]
        if self._error:
            raise self._error
        return None

    def __iter__(self) -> Iterator[Task]:
        for position in count():
            if (task := self.at(position)) is None:
                return
            yield task


def with_families(
    make: Callable[..., Suite],
    written: Sequence[Task],
    chosen: Sequence[Task],
    families: Sequence[Family],
    settled: Callable[[Task], Task],
    split: str | None,
    size: int | None,
    seed: int,
) -> Suite:
    """The suite of the `chosen` written tasks, and then of the families' tasks in turn, so that any prefix mixes them.

    Every other task, of any split or seed, can be started by its id.

    Args:
        make: Makes a suite in the file's world, from its tasks.
        written: The file's other tasks, of every split.
        settled: Gives a task what the world adds to it.
    """
    ids = Counter(each.id for each in (*written, *(family.outline for family in families)))
    if repeated := [id for id, times in ids.items() if times > 1]:
        raise CallgymError(f"Two entries have the id {repeated[0]!r}.")
    by_id, by_family = {task.id: task for task in written}, {family.id: family for family in families}
    if taken := [id for id in by_id if (parts := _DRAWN_ID.fullmatch(id)) and parts[1] in by_family]:
        raise CallgymError(f"The id {taken[0]!r} is one that a family gives its tasks.")
    trials = make()
    world = trials.start_of(SANDBOX)
    for family in families:
        try:
            family.attach(world)
        except CallgymError as error:
            raise CallgymError(f"Task {family.id}: {error}") from None

    @lru_cache(maxsize=_SEEDS_KEPT)
    def drawn(split: str, seed: int) -> dict[str, _Drawn]:
        return {each.id: _Drawn(each.tasks(trials, settled, split, seed)) for each in families if split in each.counts}

    def find_task(id: str) -> Task | None:
        if (parts := _DRAWN_ID.fullmatch(str(id))) and (tasks := drawn(parts[2], int(parts[3])).get(parts[1])):
            return tasks.at(int(parts[4])) if int(parts[4]) < by_family[parts[1]].counts[parts[2]] else None
        return by_id.get(id)

    in_turn = (task for turn in zip_longest(*drawn(split, seed).values()) for task in turn if task)
    suite = make(list(islice(chain(chosen, in_turn), size)), find_task=find_task)
    # An answer's type is that of a drawn value. The first tasks tell it, so that all splits and seeds offer one schema.
    firsts: list[Task] = []
    for family in families:
        for each in family.counts:
            with suppress(CallgymError):
                firsts += islice(drawn(each, 0)[family.id], 1)
                break
    suite.answers = shared_answers(check for task in (*written, *firsts) for check in task.checks)
    return suite

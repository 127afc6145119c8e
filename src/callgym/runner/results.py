"""The file that a run appends to, and resumes from."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from callgym.errors import CallgymError
from callgym.files.writing import Log, is_cut_off
from callgym.rollout import FORMAT, Rollout
from callgym.runner.participants import wrote_a_call_as_text
from callgym.runner.runs import Group, Run
from callgym.runner.versions import Edition, require_same_tasks

_UNCHANGED = "The file is unchanged. Give another --out."


class Finished(NamedTuple):
    """A rollout as its line of the file, and the little that the process which writes it needs to know."""

    id: str
    success: bool | None
    state_ok: bool | None
    stop: str | None
    error: str | None
    stop_detail: str | None
    metrics: dict[str, float] | None
    calls_as_text: bool
    line: bytes

    @classmethod
    def of(cls, rollout: Rollout, line: bytes | None = None) -> "Finished":
        verdicts = rollout.success, rollout.state_ok, rollout.stop, rollout.error, rollout.stop_detail
        return cls(
            rollout.id or "", *verdicts, rollout.metrics, wrote_a_call_as_text(rollout), line or rollout.to_json()
        )


@dataclass
class Tally:
    """Counts of a file's rollouts."""

    rollouts: int = 0
    unscored: int = 0
    successes: int = 0
    states_ok: int = 0
    calls_as_text: int = 0
    stops: Counter[str] = field(default_factory=Counter)
    errors: Counter[str] = field(default_factory=Counter)
    stop_details: Counter[str] = field(default_factory=Counter)
    _figures: dict[str, list[float]] = field(default_factory=dict)

    def add(self, finished: Finished) -> None:
        self.rollouts += 1
        self.unscored += finished.success is None
        self.successes += finished.success is True
        self.states_ok += bool(finished.state_ok) and finished.stop != "error"
        self.calls_as_text += finished.calls_as_text
        self.stops[finished.stop or "completed"] += 1
        if finished.error:
            self.errors[finished.error] += 1
        if finished.stop_detail:
            self.stop_details[finished.stop_detail] += 1
        if finished.success is not None:
            for name, figure in (finished.metrics or {}).items():
                self._figures.setdefault(name, []).append(figure)

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each of the tasks' own figures, among the scored rollouts."""
        return {name: fmean(figures) for name, figures in sorted(self._figures.items())}

    @property
    def success_rate(self) -> float | None:
        """The share of the scored rollouts that succeeded."""
        return self.successes / scored if (scored := self.rollouts - self.unscored) else None

    @property
    def state_rate(self) -> float | None:
        """How often the world ended right, which needs no judge."""
        return self.states_ok / ended if (ended := self.rollouts - self.stops["error"]) else None


class Results:
    """A run's locked file and its counts. `open_results` makes it."""

    def __init__(self, log: Log, run: Run) -> None:
        self.path = log.path
        self._log = log
        self.tally = Tally()
        self._run = run
        self._groups = run.groups()
        self._missing = {run.rollout_id(task, member) for task, members in self._groups for member in members}
        self.planned = len(self._missing)

    def remaining(self) -> list[Group]:
        groups = (
            Group(task, [member for member in members if self._run.rollout_id(task, member) in self._missing])
            for task, members in self._groups
        )
        return [group for group in groups if group.members]

    def append(self, finished: Finished) -> None:
        self._log.append(finished.line)
        self._missing.remove(finished.id)
        self.tally.add(finished)

    def resume(self, retry_unscored: bool, force: bool) -> None:
        """Count what the file holds. It is changed only once every line has proved to be this run's."""
        unseen, dropped = set(self._missing), set[int]()
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if not line.strip() or is_cut_off(line):
                    continue
                rollout = self._own_rollout(line, number, unseen)
                is_stale = rollout.code_hash and rollout.code_hash != self._run.code_hash
                if is_stale and rollout.success is not None and not force:
                    reason = "was played before your agent or suite was edited (--force keeps it all the same)"
                    raise self._refusal(number, reason)
                if retry_unscored and rollout.success is None:
                    dropped.add(number)
                else:
                    self._missing.remove(rollout.id or "")
                    self.tally.add(Finished.of(rollout, line))
        self._log.open()
        if dropped:
            self._log.drop(dropped)

    def _own_rollout(self, line: bytes, number: int, unseen: set[str]) -> Rollout:
        try:
            rollout = msgspec.json.decode(line, type=Rollout)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise self._refusal(number, "is not a rollout") from None
        if rollout.suite == self._run.suite.name:
            place = f"{self.path}, line {number},"
            require_same_tasks(place, Edition.of(rollout), self._run.suite, _UNCHANGED)
        expected = {"format": FORMAT, **self._run.identity}
        if difference := _difference({name: getattr(rollout, name) for name in expected}, expected):
            raise self._refusal(number, f"is from another run: {difference}")
        if rollout.id not in unseen:
            raise self._refusal(number, f"holds {rollout.id}, a repeat or outside these tasks and this group size")
        unseen.remove(rollout.id)
        return rollout

    def _refusal(self, number: int, reason: str) -> CallgymError:
        return CallgymError(f"{self.path}, line {number}, {reason}. {_UNCHANGED}")


@contextmanager
def open_results(path: Path, run: Run, *, retry_unscored: bool = False, force: bool = False) -> Iterator[Results]:
    """Lock a run's file and find what is left to do. More tasks or a larger group extend it; all else must match."""
    with closing(Log(path)) as log:
        results = Results(log, run)
        if path.exists():
            results.resume(retry_unscored, force)
        yield results


def _difference(found: dict[str, Any], expected: dict[str, Any]) -> str | None:
    for name in {**expected, **found}:
        old, new = found.get(name), expected.get(name)
        if old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict) and (inner := _difference(old, new)):
            return inner
        return f"its {name} is {_shown(old)}, not {_shown(new)}"
    return None


def _shown(value: Any) -> str:
    return "unset" if value is None else msgspec.json.encode(value).decode()[:80]

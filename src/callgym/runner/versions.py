"""The check that stored work and a suite mean the same task by an id."""

from typing import NamedTuple

from callgym.errors import UnavailableError
from callgym.rollout import Rollout
from callgym.sim.suite import Suite


class Edition(NamedTuple):
    """What fixes the task that each id of a suite stands for. Another system's log has no version."""

    version: int | None
    data_hash: str | None

    @classmethod
    def of(cls, source: Suite | Rollout) -> "Edition":
        return cls(source.version if isinstance(source, Suite) else source.suite_version, source.data_hash)

    def difference(self, other: "Edition") -> tuple[str, str] | None:
        """Words for this edition and for the other, if their tasks may differ."""
        if self.version is not None and self.version != other.version:
            return f"version {self.version}", f"version {other.version}"
        if self.data_hash != other.data_hash and self != (None, None):
            mine, theirs = (f"data {each}" if each else "unrecorded data" for each in (self.data_hash, other.data_hash))
            return mine, theirs
        return None


def require_same_tasks(what: str, stored: Edition, suite: Suite, advice: str = "") -> None:
    """Raise `UnavailableError` if `what`, such as "The rollout", was made when the suite had other tasks."""
    if difference := stored.difference(Edition.of(suite)):
        raise UnavailableError(
            f"{what} was made with {difference[0]} of {suite.name}, and this is {difference[1]}, in which an id may "
            f"stand for another task. {advice}".rstrip()
        )

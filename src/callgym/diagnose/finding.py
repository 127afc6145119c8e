"""A finding: one fault that the audit or a check reports."""

from typing import Literal, TypeAlias

from msgspec import Struct

Severity: TypeAlias = Literal["high", "medium", "low"]


class Finding(Struct, frozen=True):
    """One fault in a reward, a task or a service, with what shows it."""

    code: str
    """A fixed name for the kind of fault, such as `dead_groups`."""
    severity: Severity
    summary: str
    """What is wrong, in a sentence."""
    evidence: str = ""
    """The figures that show it."""
    change: str = ""
    """What to do about it."""
    task: str | None = None
    """The task in which it was found, if it is about one."""
    reward: str | None = None
    """The reward that it is about. None where the fault is there under any reward."""
    rollouts: tuple[str, ...] = ()
    """In an audit, the ids of the rollouts that show it."""

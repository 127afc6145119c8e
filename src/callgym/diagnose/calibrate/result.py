"""A calibrated reward, with the evidence for each weight."""

import textwrap
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from callgym.diagnose.audit.wording import correlation, counted
from callgym.diagnose.calibrate.fit import FOLDS, Rule
from callgym.diagnose.calibrate.terms import DENSE_RANGE
from callgym.diagnose.statistics import MIN_TASKS, Estimate
from callgym.files.writing import write_file

_CHECKSUM_PREFIX = "\n# Written by callgym calibrate, checksum "


class Weight(Struct, frozen=True):
    weight: float
    within_task: Estimate
    pooled: Estimate
    why_zero: str | None

    def evidence(self) -> str:
        figures = [
            f"{label} {correlation(each.value, each.interval)}"
            for label, each in (("within task", self.within_task), ("pooled", self.pooled))
            if each.value is not None
        ]
        return "; ".join([*figures, *([f"zero: {self.why_zero}"] if self.why_zero else [])])


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The result of `calibrate`. Its reward is the outcome, plus `alpha` times the tiers, plus the components."""

    rollouts: int
    tasks: int
    rounds: int
    """How many times fresh rollouts were collected."""
    rule: Rule
    kept_outcome: bool
    """Whether the evidence supports no dense term that is safe."""
    validation: Estimate
    """The dense terms' correlation with success, on tasks that their weights were not fitted to."""
    alpha: float
    has_references: bool
    """Whether any rollout has a reference with a write, which right and wrong writes are told apart by."""
    tiers: dict[str, Weight]
    components: dict[str, Weight]
    notes: list[str]

    def summary(self) -> str:
        basis = f"{counted(self.rollouts, 'scored rollout')} of {counted(self.tasks, 'task')}"
        if self.kept_outcome:
            return (
                f"Kept the outcome reward: {basis} support no dense term that cannot be farmed and holds up on "
                f"held-out tasks. {self._what_would_help()}"
            )
        return (
            f"Fitted to {basis}, on {self.rule.replace('_', '-')} correlations with success. On held-out tasks "
            f"({FOLDS} folds), the dense terms' correlation with success is "
            f"{correlation(self.validation.value, self.validation.interval)}. None pays for idling or padding, and "
            f"together they span at most {DENSE_RANGE}, so any success outranks any failure."
        )

    def _what_would_help(self) -> str:
        if not self.has_references and "state_support" not in self.components:
            return "Without a reference that writes, right and wrong writes cannot be told apart: see `references=`."
        return f"A term needs at least {MIN_TASKS} tasks with both successes and failures, and often many more."

    def to_dict(self) -> dict[str, Any]:
        """The document that `callgym calibrate --json` prints."""
        return msgspec.json.decode(msgspec.json.encode(self), type=dict[str, Any])

    def to_toml(self) -> str:
        """A reward file. Ranges in its comments are 95% intervals from a bootstrap over tasks."""
        lines = [f"# {line}" for line in textwrap.wrap(self.summary(), 110, break_on_hyphens=False)]
        lines += ["", "[components.outcome]", "weight = 1.0"]
        for name, each in self.components.items():
            if each.weight:
                lines += ["", f"[components.{name}]", f"weight = {each.weight}  # {each.evidence()}"]
        if any(each.weight for each in self.tiers.values()):
            lines += ["", "[components.tiers]", f"weight = {self.alpha}  # multiplies the table below"]
            lines += ["bounded = true  # a tier is worth at most its amount, however many calls are made"]
        lines += ["", "[tiers]", *(f"{name} = {each.weight}  # {each.evidence()}" for name, each in self.tiers.items())]
        lines += ["", "[advantage]", 'estimator = "grpo"', 'normalize = "mean"', 'allocation = "uniform"']
        if unused := [f"#   {name}: {each.evidence()}" for name, each in self.components.items() if not each.weight]:
            lines += ["", "# Components left out:", *unused]
        body = "\n".join(lines) + "\n"
        return body + _checksum_line(body)

    def write(self, path: str | Path, *, force: bool = False) -> None:
        """Write the reward file. Without `force`, it replaces only an earlier, unedited calibration."""
        write_file(path, self.to_toml().encode(), None if force else is_unedited)

    def __str__(self) -> str:
        return self.to_toml()


def is_unedited(path: Path) -> bool:
    body, start, rest = path.read_text(encoding="utf-8", errors="replace").rpartition(_CHECKSUM_PREFIX)
    return start + rest == _checksum_line(body)


def _checksum_line(body: str) -> str:
    checksum = zlib.crc32(body.encode())
    return f"{_CHECKSUM_PREFIX}{checksum:08x}. It will not replace this file once you have edited it.\n"

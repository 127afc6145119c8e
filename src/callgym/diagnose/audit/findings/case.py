"""What the rules look at, and how a finding cites its rollouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from callgym.diagnose.audit.advantage import AppliedReward
from callgym.diagnose.audit.findings.settings import Setting, where_to_set
from callgym.diagnose.audit.logged import advantage_option
from callgym.diagnose.audit.result import AuditResult
from callgym.diagnose.audit.rows import Row
from callgym.diagnose.audit.table import Table
from callgym.diagnose.statistics import Mask
from callgym.rewards import Reward


@dataclass
class Case:
    """An audit's figures, with the rollouts behind them."""

    audit: AuditResult
    rows: Sequence[Row]
    """Every rollout, also those that the table leaves out."""
    applied: AppliedReward
    reward: Reward | None
    """The reward that the user gave, if any."""
    scored_by: dict[str, Any] | None
    """The callgym reward that gave the log its figures, if one did."""
    is_own_run: bool
    tasks_are_prompts: bool
    """Whether the log names no tasks, so that they were told apart by their prompts."""

    @cached_property
    def spec(self) -> dict[str, Any] | None:
        """The audited reward, as `Reward.describe` gives it, if it is one of callgym's."""
        return self.reward.describe() if self.reward else self.scored_by

    @property
    def table(self) -> Table:
        return self.applied.table

    def ids(self, shown: Mask) -> tuple[str, ...]:
        """The ids of the table's rollouts where `shown` holds."""
        return tuple(self.table.rows[at].id for at in np.flatnonzero(shown))

    def members(self, groups: Mask) -> tuple[str, ...]:
        return self.ids(groups[self.table.groups.of])

    @cached_property
    def trainer(self) -> str | None:
        """The system that wrote the log, if one did."""
        formats = list(self.audit.read.formats) or ["callgym" if self.is_own_run else ""]
        return formats[0] if len(formats) == 1 else None

    def setting(self, name: Setting) -> str:
        """Where to make a change, in brackets after a space, or nothing if no setting is known."""
        return where_to_set(name, self.trainer, is_our_reward=self.spec is not None)

    @property
    def divides(self) -> bool:
        """Whether the advantages are divided by the standard deviation: as declared, or else as their size shows."""
        normalize, amplification = self.audit.reward.normalize, self.audit.dark_room.amplification
        if normalize is None and self.spec:
            return bool(self.option("normalize") == "std" or self.option("estimator") == "gdpo")
        # Leaving one out scales by n / (n - 1), which is at most 2.
        return normalize == "std" or (normalize is None and (amplification or 0) > 2.05)

    def option(self, name: str) -> Any:
        return advantage_option(self.spec, name)

    def weighs(self, component: str) -> bool:
        return component in self.audit.components

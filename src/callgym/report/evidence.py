"""What lies behind an audit's figures, for its report."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from callgym.diagnose.audit import Audited
from callgym.diagnose.replay import Simulators
from callgym.diagnose.statistics import Floats
from callgym.report.keeping import Keeper
from callgym.rewards import Reward


@dataclass
class Evidence:
    """A position is a rollout's place in the log, from 0."""

    audited: Audited
    keeper: Keeper
    reward: Reward | None
    """None where the log's own rewards were audited."""
    simulators: Simulators
    show_command: tuple[str, str] | None

    def __getstate__(self) -> dict[str, Any]:
        # An audit may be sent to another process, and a loaded suite cannot.
        return vars(self) | {"simulators": Simulators()}

    def by_position(self, values: Floats) -> Floats:
        """A column of the audit's table, with NaN for the rollouts that the table leaves out."""
        spread = np.full(len(self.audited.rows), np.nan)
        spread[self.audited.applied.table.positions] = values
        return spread

    @cached_property
    def table_rows(self) -> dict[int, int]:
        """For each position that is in the audit's table, its row there."""
        return {position: at for at, position in enumerate(self.audited.applied.table.positions)}


def figures(values: Any) -> list[float | None]:
    """Numbers as the page stores them: to six digits, with None for any that is not finite."""
    return [float(f"{value:.6g}") if value is not None and math.isfinite(value) else None for value in values]

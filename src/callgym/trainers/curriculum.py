"""Drawing the tasks from which the present policy can learn: those like the ones whose groups were lately mixed."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from callgym.errors import CallgymError
from callgym.files.documents import shaped
from callgym.sim.task import Task

_PRIOR_GROUPS = 4
"""How many groups of its own a kind needs before they count as much as its level's rate."""
_SHARPNESS = 3


class _State(msgspec.Struct):
    draws: int
    kinds: list[tuple[int | None, str | None, float, float]]
    """Each level and family, with its recent groups and the mixed ones among them."""


class Curriculum:
    """Draws tasks, favouring the levels and families whose recent groups had both a success and a failure.

    A kind is a level and a family. Its tasks are weighted by the cube of its share of mixed groups, which leans on its
    level's share while it has few groups of its own. Copies that observe the same groups draw the same tasks.

    Args:
        tasks: Such as `suite.tasks`.
        seed: Fixes the draws.
        uniform: The share of the weight that is spread evenly over all tasks, so that none is starved.
        half_life: After this many more groups, a group counts half.
    """

    def __init__(self, tasks: Iterable[Task], *, seed: int = 0, uniform: float = 0.2, half_life: float = 128) -> None:
        if not (0 < uniform <= 1 and half_life > 0):
            raise CallgymError("`uniform=` must be above 0 and at most 1, and `half_life=` above 0.")
        self._seed, self._uniform, self._decay = seed % 2**64, uniform, 0.5 ** (1 / half_life)
        self._kinds: dict[tuple[int | None, str | None], int] = {}
        self._kind_of = {task.id: self._kinds.setdefault((task.level, task.family), len(self._kinds)) for task in tasks}
        if not self._kind_of:
            raise CallgymError("A curriculum needs at least one task.")
        self._ids, self._task_kinds = list(self._kind_of), np.array(list(self._kind_of.values()))
        self._kind_levels = np.unique([level or 0 for level, _ in self._kinds], return_inverse=True)[1]
        self._groups, self._mixed = np.zeros((2, len(self._kinds)))
        self._draws = 0

    def observe(self, task_id: str, successes: Iterable[bool | float | None]) -> None:
        """Count one group. None or NaN is an unscored rollout, and a group with under two others is left out."""
        if (kind := self._kind_of.get(task_id)) is None:
            raise CallgymError(f"The curriculum has no task {task_id!r}.")
        scored = [float(each) for each in successes if each is not None and not np.isnan(float(each))]
        if len(scored) > 1:
            self._groups *= self._decay
            self._mixed *= self._decay
            self._groups[kind] += 1
            self._mixed[kind] += min(scored) < max(scored)

    def draw(self, count: int) -> list[str]:
        """The ids of the next batch's tasks. None comes twice, unless there are fewer tasks than `count`."""
        if count < 0:
            raise CallgymError(f"The number of tasks to draw cannot be {count}.")
        random, chances = np.random.default_rng([self._seed, self._draws]), self._chances()
        self._draws += 1
        rounds, rest = divmod(count, len(self._ids))
        return self._ids * rounds + [self._ids[at] for at in random.choice(len(chances), rest, False, chances)]

    def state_dict(self) -> dict[str, Any]:
        """What it has observed and how often it has drawn, as JSON values for a checkpoint."""
        kinds = [[*kind, float(self._groups[at]), float(self._mixed[at])] for kind, at in self._kinds.items()]
        return {"draws": self._draws, "kinds": kinds}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. A kind that it does not hold starts afresh."""
        saved = shaped(state, _State, "The curriculum's state")
        self._groups, self._mixed = np.zeros((2, len(self._kinds)))
        self._draws = saved.draws
        for level, family, groups, mixed in saved.kinds:
            if (at := self._kinds.get((level, family))) is not None:
                self._groups[at], self._mixed[at] = groups, mixed

    def _chances(self) -> NDArray[np.float64]:
        levels = self._kind_levels
        # A level with no recent groups drifts back to a half, and so gets tried again.
        of_level = (np.bincount(levels, self._mixed) + 0.5) / (np.bincount(levels, self._groups) + 1)
        of_kind = (self._mixed + _PRIOR_GROUPS * of_level[levels]) / (self._groups + _PRIOR_GROUPS)
        weights = of_kind[self._task_kinds] ** _SHARPNESS
        return np.asarray(self._uniform / len(weights) + (1 - self._uniform) * weights / weights.sum())

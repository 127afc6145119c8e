"""Iterative reward calibration (Modecrua et al., arXiv 2604.02869), validated on held-out tasks.

A weight is `alpha * rho`, where `rho` is a measure's correlation with success. It is zero where `rho` is small or could
be chance, where the term could be farmed, and where a stronger term says the same. Weights whose mean advantage then
has the wrong sign are dropped, until none has.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from callgym.diagnose.audit.table import Table, column
from callgym.diagnose.calibrate.terms import SAFE_SIGNS, choose, scale, why_unsafe
from callgym.diagnose.statistics import MIN_TASKS, Estimate, Floats, Mask, adjusted_p_values
from callgym.errors import UnavailableError
from callgym.rewards.analysis import TIERS, Analysis
from callgym.rewards.components.outcome import state_support
from callgym.rollout import Rollout

Rule: TypeAlias = Literal["within_task", "pooled"]

FOLDS = 5
MIN_CORRELATION = 0.1
"""A smaller correlation earns no weight."""
FALSE_DISCOVERY_RATE = 0.05
SAME_FROM = 0.7
"""Two terms say the same thing from this correlation on, at which each explains half of the other's variance."""


@dataclass(frozen=True)
class Fit:
    rho: dict[str, float]
    """The correlation with success of each measure that got a weight."""
    refused: dict[str, str]
    """The reason that each other measure got none."""
    dense: Floats
    """Each rollout's dense reward."""


class Extra(NamedTuple):
    """What the fit needs of a rollout, besides its row of the audit."""

    wanted_writes: int
    state_support: float | None

    @classmethod
    def of(cls, rollout: Rollout) -> "Extra":
        analysis = Analysis(rollout)
        try:
            return cls(analysis.wanted_writes, state_support(analysis).value)
        except UnavailableError:
            return cls(analysis.wanted_writes, None)


class Fitter:
    def __init__(self, table: Table, extras: Sequence[Extra], rule: Rule) -> None:
        self._table, self._rule = table, rule
        wanted_writes = column(extras[at].wanted_writes for at in table.positions)
        supported = column(extras[at].state_support for at in table.positions)
        components = ({"state_support": supported} if np.isfinite(supported).any() else {}) | table.candidates
        self._cells = table.tasks.cells if rule == "within_task" else np.zeros(len(table), np.intp)
        # Each is measured as it is paid: `gold` by its share, and a component that a rollout lacks as 0.
        self.measures = {tier: table.measure(tier) for tier in TIERS if tier != "fault"}
        self.measures["gold"] = np.minimum(table.counts["gold"] / np.maximum(wanted_writes, 1), 1)
        self.measures |= {name: np.nan_to_num(values) for name, values in components.items()}
        self._rare = [name for name, values in components.items() if np.isfinite(values).mean() < 0.5]
        self._products = {
            name: table.tasks.products(values, table.success, self._cells) for name, values in self.measures.items()
        }
        self._trials = table.tasks.sums(np.ones(len(table)))
        self._degrees_of_freedom = np.maximum(table.tasks.sums(1 - 1 / np.bincount(self._cells)[self._cells]), 1)

    def fit(self, tasks: Mask) -> Fit:
        """The weights that these tasks alone support."""
        safe, refused = self._select(tasks)
        members = tasks[self._table.tasks.of]
        while True:
            rho, passed_over = choose(safe, partial(self._same_as, tasks))
            terms = (value * self.measures[name] for name, value in rho.items())
            dense = scale(rho) * sum(terms, np.zeros(len(self._table)))
            advantage = self._table.from_group_mean(self._table.success + dense) * members
            wrong = [name for name, value in rho.items() if value * (self.measures[name] @ advantage) < -1e-9]
            if not wrong:
                return Fit(rho, refused | passed_over, dense)
            weakest = min(wrong, key=lambda name: abs(rho[name]))
            refused[weakest] = "its mean advantage would have the opposite sign"
            del safe[weakest]

    def validate(self, seed: int) -> Estimate:
        """The correlation with success of the dense reward, each task scored by weights fitted without it."""
        table = self._table
        passed = table.tasks.sums(table.success)
        # Assigned in this order, each fold gets its share of the tasks that have both outcomes.
        order = np.lexsort((np.random.default_rng(seed).random(len(passed)), (passed > 0) & (passed < self._trials)))
        folds = np.argsort(order) % FOLDS
        dense = np.zeros(len(table))
        for fold in range(FOLDS):
            dense += self.fit(folds != fold).dense * (folds == fold)[table.tasks.of]
        return table.tasks.within(dense, table.success, self._cells)

    def _select(self, tasks: Mask) -> tuple[dict[str, float], dict[str, str]]:
        refused, tests = {}, {}
        for name, products in self._products.items():
            xy, xx, yy = (each * tasks for each in products)
            if name in self._rare:
                refused[name] = "most rollouts lack what it needs"
            elif not xx.any():
                refused[name] = "it never varies" + (" within a task" if self._rule == "within_task" else "")
            elif ((xx > 0) & (yy > 0)).sum() < MIN_TASKS:
                refused[name] = "too little data"
            else:
                # Within a task, the variance of `xy` over all shuffles of the outcomes is known.
                variance = xx * yy / self._degrees_of_freedom if self._rule == "within_task" else xy**2
                tests[name] = xy, variance
        rho = {}
        for name, p_value in zip(tests, adjusted_p_values([*tests.values()]), strict=True):
            xy, xx, yy = (each * tasks for each in self._products[name])
            found = self._table.tasks.correlation(xy, xx, yy) if p_value < FALSE_DISCOVERY_RATE else Estimate()
            if found.value is None or not found.excludes_zero():
                refused[name] = "it could be chance"
            elif abs(found.value) <= MIN_CORRELATION:
                refused[name] = "the link is too weak"
            elif why := why_unsafe(name, found.value):
                refused[name] = why
            else:
                rho[name] = round(found.value, 2)
        return rho, refused

    def _same_as(self, tasks: Mask, name: str, other: str) -> bool:
        products = self._table.tasks.products(self.measures[name], self.measures[other], self._cells)
        xy, xx, yy = (float(each[tasks].sum()) for each in products)
        # Terms that move together but pull apart, as a right and a wrong write may, do not repeat each other.
        return SAFE_SIGNS[name] * SAFE_SIGNS[other] * xy >= SAME_FROM * math.sqrt(xx * yy)

"""The rewards and advantages that a trainer logged, set out for comparing them within each group."""

from typing import Any

import numpy as np

from callgym.diagnose.audit.advantage import component_columns, lengths
from callgym.diagnose.audit.table import Table, column
from callgym.diagnose.statistics import Floats, Mask, centred
from callgym.rewards.spec import PER_TURN

_LONG = 0.85
_MAX_COMPONENTS = 20
_LARGEST = 1e100
"""Larger values would overflow when squared."""


def advantage_option(described: dict[str, Any] | None, name: str) -> Any:
    """One of the `[advantage]` options of a described reward. None where it has its default, or the log garbles it."""
    options = (described or {}).get("advantage")
    return options.get(name) if isinstance(options, dict) else None


class Logged:
    """Arrays with an entry for each rollout of the table. The methods give one for each group."""

    def __init__(self, table: Table, scored_by: dict[str, Any] | None) -> None:
        self.table, self.of = table, table.groups.of
        figures = [row.logged for row in table.rows if row.logged]
        self.reward = column(each.reward for each in figures)
        self.turn_rewards = column(each.turn_rewards for each in figures)
        self.components = component_columns([each.components for each in figures])
        given = [
            sum(each.turn_advantages) / len(each.turn_advantages)
            if each.advantage is None and each.turn_advantages
            else each.advantage
            for each in figures
        ]
        self.has_advantage = np.array([each is not None for each in given], bool)
        """Also true where it is NaN."""
        self.advantage = column(given)
        for values in (self.reward, self.advantage):
            values /= max(1.0, np.nanmax(np.abs(values), initial=0) / _LARGEST)
        self.known = np.isfinite(self.reward + self.advantage)
        finite = self.advantage[np.isfinite(self.advantage)]
        units = (unit for unit in (1e-2, 1e-3) if np.allclose(finite, (finite / unit).round() * unit, 0, 1e-7))
        self.rounding = next(units, 0.0)
        """The unit to which the advantages were rounded, if it is coarse."""
        if scored_by:
            self.is_per_turn = advantage_option(scored_by, "estimator") in PER_TURN
        else:
            self.is_per_turn = any(len(set(each.turn_advantages or ())) > 1 for each in figures)
        self.length = lengths(table)[0]
        capped = column(row.capped for row in table.rows) == 1
        self.is_long = capped | (self.length > np.quantile(self.length, _LONG)) if len(table) else capped
        """The rollouts that an unlogged penalty or mask for length would hit."""

    def total(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.of, values, len(self.table.sizes)).astype(np.float64)

    def spread(self, values: Floats, among: Mask) -> Floats:
        """The greatest value less the least."""
        least, greatest = self.table.group_range(*[np.where(among, values, np.nan)] * 2)
        return np.nan_to_num(greatest - least)

    def correlation(self, x: Floats, y: Floats, among: Mask) -> Floats:
        """NaN where `x` does not vary, and else 0 where `y` does not."""
        x, y = centred(x, self.of, among), centred(y, self.of, among)
        xx, yy = self.total(x * x), self.total(y * y)
        return np.where(xx > 0, self.total(x * y) / np.sqrt(np.where(xx * yy > 0, xx * yy, 1)), np.nan)

    def trained_reward(self, among: Mask) -> Floats:
        """The reward that the advantages follow best.

        It is the logged one, unless the trainer clearly added turns' rewards or a term for length to it, or weighted
        or normalised its components. Those weights are not logged, so they are fitted.
        """
        parts = [np.nan_to_num(each) for each in self.components.values()][:_MAX_COMPONENTS]
        parts = [each for each in parts if self.spread(each, among).any()]
        designs = [[self.reward, np.nan_to_num(self.turn_rewards)]]
        if len(parts) > 1:
            designs.append([self._standardised(each, among) for each in parts])
            unweighted = sum(np.nan_to_num(each) for each in self.components.values())
            if np.allclose(np.asarray(unweighted)[among], self.reward[among]):
                designs.append(parts)
        best, (least, fewest) = self.reward, self._misfit(self.reward, among)
        for design in designs if least > 1e-6 or fewest else ():
            if (fitted := self._fit(design, among)) is not None:
                misfit, contrary = self._misfit(fitted, among)
                if misfit < least / 2 or (misfit < least + 1e-9 and contrary < fewest):
                    best, least, fewest = fitted, misfit, contrary
        return best

    def _misfit(self, reward: Floats, among: Mask) -> tuple[float, int]:
        """The mean of 1 - correlation over the better 70% of groups, and the number with a negative correlation.

        A fault in the other 30% must not decide which reward is chosen.
        """
        agreement = self.correlation(reward, self.advantage, among)
        ranked = np.sort(1 - agreement[np.isfinite(agreement) & (self.spread(self.advantage, among) > 0)])
        return float(ranked[: max(1, round(0.7 * len(ranked)))].mean()) if len(ranked) else 0.0, int((ranked > 1).sum())

    def _standardised(self, values: Floats, among: Mask) -> Floats:
        offsets = centred(values, self.of, among)
        norms = np.sqrt(self.total(offsets**2))
        return offsets / np.where(norms > 0, norms, 1)[self.of]

    def _fit(self, rewards: list[Floats], among: Mask) -> Floats | None:
        """The mix of the rewards and of length that points the way of the advantages. None if it pays for no reward."""
        design = np.column_stack([centred(each, self.of, among) for each in (*rewards, self.length)])
        direction = self._standardised(self.advantage, among)
        # Each group may have a scale of its own, so fit the weights and the scales in turn, without the misfits.
        target, used = direction, direction != 0
        for _ in range(8):
            weights = np.linalg.lstsq(design[used], target[used], rcond=None)[0]
            fitted = np.einsum("rc,c->r", design, weights)
            target = direction * np.sqrt(self.total(fitted**2))[self.of]
            used = (self.correlation(fitted, direction, among) > 0.5)[self.of]
        effects = weights * design.std(axis=0)
        return fitted if effects[:-1].max() > 0.1 * np.abs(effects).max() else None

"""The ways in which logged advantages fail to follow from the rewards and groups.

No estimator is assumed. Each test asks only what all of them share, and takes from the log itself how exactly that
holds, so that a KL term, a length penalty, rounding or missing rollouts raise nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from callgym.diagnose.audit.logged import Logged
from callgym.diagnose.statistics import MIN_TASKS, Floats, Integers, Mask, centred, of_known

_LEAST_SHARE = 0.03
_CENTRED, _OFF_CENTRE = 0.02, 0.15
"""Bounds on a group's mean advantage, as shares of the size of a typical advantage."""
_EXACT = 1e-4
"""The most by which the correlation of an exact fit is under 1."""
_HUGE = 100
_Z_SCORES = 0.55
"""A typical advantage above this size may have been divided by the deviation."""


class Fault(NamedTuple):
    kind: str
    rollouts: Mask


def advantage_faults(logged: Logged, skipped: Mask) -> list[Fault]:
    """The faults, the one with the most rollouts first. No rollout is under two, or among the `skipped`."""
    among = logged.known & ~skipped
    among &= (logged.total(among) > 1)[logged.of]
    found = [*_not_numbers(logged, skipped)]
    if among.any():
        by_group = [*_order(logged, among), *_huge(logged, among)]
        if not logged.is_per_turn:
            by_group += [*_unequal_ties(logged, among), *_baselines(logged, among)]
        for kind, groups in by_group:
            if (shown := groups[logged.of] & among).any():
                found.append(Fault(kind, shown))
                among = among & ~shown
    return sorted(found, key=lambda fault: -fault.rollouts.sum())


def _is_pattern(shown: Mask, of: Mask) -> bool:
    return bool(shown.sum() >= max(2, _LEAST_SHARE * of.sum()))


def _not_numbers(logged: Logged, skipped: Mask) -> Iterator[Fault]:
    table = logged.table
    rewarded = np.isfinite(logged.reward if np.isfinite(logged.reward).any() else table.success) & ~skipped
    missing = rewarded & logged.has_advantage & np.isnan(logged.advantage) & (table.turns > 0)
    # A trainer that masks the rollouts which were cut short may log null for them.
    if any(not table.rows[at].capped for at in np.flatnonzero(missing)):
        is_tied = not logged.spread(logged.reward, rewarded)[logged.of][missing].any()
        yield Fault("nan_in_ties" if is_tied and logged.known.any() else "nan", missing)


def _order(logged: Logged, among: Mask) -> Iterator[tuple[str, Mask]]:
    """The groups whose advantages do not rise with their rewards, though those differ by far more than the noise."""
    reward, advantage, groups = logged.trained_reward(among), logged.advantage, logged.table.groups
    agreement, spread = logged.correlation(reward, advantage, among), logged.spread(reward, among)
    is_flat = logged.spread(advantage, among) == 0
    # A filter may give no advantage to a group whose outcomes are all equal.
    varied = np.isfinite(agreement) & ~(is_flat & (groups.all_fail | groups.all_pass))
    varied &= logged.spread(logged.reward, among) > 0
    if not varied.any():
        return
    # Where nearly all groups share an outcome, their small differences in shaping must not set the scale.
    of_outcome = of_known(np.median, spread[varied & groups.mixed]) or 0
    wide = varied & (spread >= max(np.quantile(spread[varied], 0.9), of_outcome) / 2)
    is_zero = logged.total(among & (advantage != 0)) == 0
    typical = agreement[wide]
    is_chance = len(typical) >= MIN_TASKS and typical.mean() < min(0.3, 0.6 - 2 * typical.std() / len(typical) ** 0.5)
    is_reversed = len(typical) > 1 and np.quantile(typical, 0.75) < -0.7
    against = agreement <= 0.05
    if is_zero[wide].all() or is_reversed or (is_chance and not logged.is_per_turn):
        shown = (varied if is_zero[wide].all() or is_reversed else wide) & against
        is_fault = len(typical) > 1
    elif logged.is_per_turn:
        return
    else:
        offsets = centred(reward, logged.of, among)
        size = np.sqrt(logged.total(offsets**2))
        clear = wide & (size > 4 * _noise(logged, among, agreement, size, wide))
        # Three values may fit in another order by chance, so it takes four, as closely as the other groups fit.
        misfit, refit = float(np.median(1 - typical)), 1 - _fit_in_any_order(logged, reward, among)
        tolerance, is_large = np.clip(4 * misfit, _EXACT, 0.02), logged.total(among) > 3
        permuted = (agreement < 0.9) & (refit < np.where(is_large, np.minimum(tolerance, (1 - agreement) / 20), _EXACT))
        proven = varied & permuted & is_large & (refit < _EXACT) & (misfit < _EXACT)
        clear |= proven | (wide & permuted & is_large)
        shown = clear & (against | permuted)
        # A penalty for length can undo the lead of a long rollout, but hardly so as to fit the rewards exactly.
        without_long = logged.correlation(reward, advantage, among & ~(logged.is_long & (offsets > 0)))
        is_fault = _is_pattern(shown & (permuted | (without_long <= 0.05) | _is_mirrored(logged, agreement)), clear)
        is_fault |= proven.sum() >= _LEAST_SHARE * varied.sum()
    if is_fault:
        # Shuffling also reverses some groups, so call it flipping only where most are reversed.
        flipped = shown & (agreement < -0.7)
        is_flipping = flipped.sum() > 0.7 * (shown & ~is_flat).sum()
        yield "zero", shown & is_zero
        yield "flat", shown & is_flat
        yield "flipped", flipped & is_flipping
        yield "shuffled", shown


def _noise(logged: Logged, among: Mask, agreement: Floats, size: Floats, wide: Mask) -> float:
    """The deviation of what the trainer added to the rewards, from the best-fitting groups, in the units of `size`."""
    freedom = logged.total(among) - 2
    used = wide & (freedom > 0)
    if not used.any():
        return 0.0
    fit = np.clip(agreement[used], 1e-6, 1)
    residual = size[used] * np.sqrt(1 - fit**2) / fit
    return float(np.quantile(residual / np.sqrt(special.chdtri(freedom[used], 0.7)), 0.3))


def _is_mirrored(logged: Logged, agreement: Floats) -> Mask:
    return (agreement < -0.999) & (logged.total(logged.known) > 2)


def _fit_in_any_order(logged: Logged, reward: Floats, among: Mask) -> Floats:
    """The correlation of a group's advantages with its rewards, once both are sorted. It is 0 for a mere pair."""
    by_reward, by_advantage = (np.lexsort((each, ~among, logged.of)) for each in (reward, logged.advantage))
    reordered = np.empty(len(reward))
    reordered[by_reward] = logged.advantage[by_advantage]
    return np.where(logged.total(among) > 2, logged.correlation(reward, reordered, among), 0)


def _typical_size(logged: Logged, among: Mask) -> float:
    """The median, over groups whose rewards differ, of the root mean square of the advantages."""
    squares = logged.total(np.where(among, logged.advantage, 0) ** 2) / np.maximum(logged.total(among), 1)
    used = (squares > 0) & (logged.spread(logged.reward, among) > 0)
    return float(np.sqrt(np.median(squares[used]))) if used.any() else 0.0


def _huge(logged: Logged, among: Mask) -> Iterator[tuple[str, Mask]]:
    """The groups with an advantage far beyond their rewards' range, any z-score, and those of other groups."""
    limit = _HUGE * np.maximum(logged.spread(logged.reward, among), max(_typical_size(logged, among), 1))
    yield "huge", logged.total(among & (np.abs(logged.advantage) > limit[logged.of])) > 0


def _gaps_between_equals(logged: Logged, among: Mask) -> Floats:
    """Each group's widest gap in advantage between rollouts with the same rewards. NaN if it has no such pair."""
    keys = np.nan_to_num([*logged.components.values(), logged.turn_rewards, logged.reward, logged.of])[:, among]
    order = np.lexsort((logged.advantage[among], *keys))
    same = (np.diff(keys[:, order]) == 0).all(axis=0)
    gaps = np.full(len(logged.table.sizes), np.nan)
    np.fmax.at(gaps, logged.of[among][order][1:][same], np.diff(logged.advantage[among][order])[same])
    return gaps


def _unequal_ties(logged: Logged, among: Mask) -> Iterator[tuple[str, Mask]]:
    """Groups of equal rewards with unequal advantages, in a log whose other groups show that nothing was added."""
    short, size = among & ~logged.is_long, _typical_size(logged, among)
    gaps, tied = _gaps_between_equals(logged, short), logged.spread(logged.reward, among) == 0
    others = gaps[np.isfinite(gaps) & ~tied]
    if len(others) < MIN_TASKS or (others > 1e-9 * size).mean() > 0.02:
        return
    # Some trainers pay for brevity only where all succeed.
    by_length = np.abs(np.nan_to_num(logged.correlation(logged.length, logged.advantage, among))) > 0.9
    shown = tied & (gaps > _OFF_CENTRE * size) & ~by_length
    # Coarse rounding can hide a small term in the other groups, which dividing by the deviation brings out in all ties.
    is_hidden = (
        logged.rounding and size > _Z_SCORES and shown.sum() >= 0.5 * (tied & np.isfinite(gaps) & ~by_length).sum()
    )
    if _is_pattern(shown, tied) and not is_hidden:
        yield "unequal_ties", shown


def _baselines(logged: Logged, among: Mask) -> Iterator[tuple[str, Mask]]:
    """The whole groups whose advantages do not cancel, where the log shows that they should."""
    counts, size = logged.total(among), _typical_size(logged, among)
    if not size:
        return
    whole = counts == np.quantile(counts[counts > 0], 0.9, method="higher")
    whole &= counts == logged.table.sizes
    means = logged.total(np.where(among, logged.advantage, 0)) / np.maximum(counts, 1) / size
    tied = logged.spread(logged.reward, among) == 0
    varied = whole & ~tied & (logged.spread(logged.advantage, among) > 0)
    if varied.sum() < 4:
        return
    batch = np.zeros(len(counts), np.intp)
    batch[logged.of] = np.unique(logged.table.steps, return_inverse=True)[1]
    off = whole & (np.abs(means) > _OFF_CENTRE)
    astray = whole & _astray(logged, among, means, varied, size) & ~_shares_its_mean(means, batch, whole)
    if (np.abs(means[varied]) < _CENTRED).mean() >= 0.6:
        long = among & logged.is_long
        off &= (logged.total(long & (logged.advantage == 0)) == 0) & ~_shares_its_mean(means, batch, whole)
        if _is_pattern(off & tied & (logged.spread(logged.advantage, among) == 0), whole & tied):
            yield "pushed_ties", off & tied & (logged.spread(logged.advantage, among) == 0)
        if _is_pattern(astray | (off & ~((means < 0) & (logged.total(long) > 0))), whole):
            yield "other_groups", off | astray
        return
    if whole.sum() >= 0.9 * (counts > 0).sum() and off.sum() >= 0.2 * whole.sum():
        yield from _of_the_batch(logged, among, batch, off, size)
    if _is_pattern(astray, whole):
        yield "other_groups", astray


def _astray(logged: Logged, among: Mask, means: Floats, varied: Mask, size: float) -> Mask:
    """The groups whose mean advantage is far from the others', and whose members the rewards do not order either.

    Clipping moves a mean but keeps the order, and a term that was added to the rewards does the opposite.
    """
    usual = np.median(means[varied])
    noise = np.quantile(np.abs(means[varied] - usual), 0.6)
    is_far = np.minimum(np.abs(means - usual), np.abs(means)) > max(_CENTRED, 8 * noise)
    plain = among & ~logged.is_long & (logged.advantage != 0)
    is_ordered = logged.correlation(logged.reward, logged.advantage, plain) > 0.9
    return is_far & ~is_ordered & (logged.spread(logged.advantage, plain) > size / 2)


def _shares_its_mean(means: Floats, batch: Integers, whole: Mask) -> Mask:
    """Whether all whole groups of a group's batch have one mean, as whitening over the batch's tokens leaves them."""
    offsets = np.abs(centred(means, batch, whole)) * np.abs(means[whole]).max()
    agree: Mask = (np.bincount(batch, offsets > _CENTRED) == 0) & (np.bincount(batch, whole) > 1)
    return agree[batch]


def _of_the_batch(logged: Logged, among: Mask, batch: Integers, off: Mask, size: float) -> Iterator[tuple[str, Mask]]:
    """Where advantages cancel over each batch but not over its groups, and no critic could have given them."""
    of, advantage = batch[logged.of], np.where(among, logged.advantage, 0)
    counts = np.bincount(of, among)
    if (np.abs(np.bincount(of, advantage)) <= _CENTRED * size * counts).mean() < 0.9:
        return
    x, y = centred(logged.reward, of, among), centred(advantage, of, among)
    if (np.bincount(of, x * y) >= 0.999 * np.sqrt(np.bincount(of, x * x) * np.bincount(of, y * y))).mean() >= 0.9:
        yield "batch", off
    # A critic's values are all different, while group baselines of a verdict take only a few.
    elif len(np.unique(advantage.round(4))) <= 4 * logged.table.sizes.max():
        unequal = _gaps_between_equals(logged, among) > _OFF_CENTRE * size
        yield "other_groups", off & (unequal.sum() >= 0.3 * off.sum())

"""Findings about how the trainer turned rewards into advantages. They read the log's own figures."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from callgym.diagnose.audit.advantage_faults import advantage_faults
from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.logged import Logged
from callgym.diagnose.audit.wording import counted
from callgym.diagnose.finding import Finding, Severity
from callgym.diagnose.statistics import Mask

_REORDERED = "Look for a sort, shuffle or gather across processes between scoring and the advantages."
_FAULTS = {
    "nan": (
        "the advantage is NaN, infinite or null",
        "Find the step that makes it so: one such reward or division spoils a whole group. Mask it before the loss.",
    ),
    "nan_in_ties": (
        "the advantage is NaN, infinite or null, always in a group of equal rewards",
        "Such a group's standard deviation is 0. Add an epsilon to it, or do not divide by it{mean_only}.",
    ),
    "zero": (
        "every advantage is 0, though the rewards differ",
        "Check that the rewards reach the estimator, that a group shares one id, and that no mask hides it.",
    ),
    "flat": (
        "all get the same advantage, though the rewards differ",
        "Check that each rollout gets its own advantage, and not its group's or its batch's.",
    ),
    "huge": (
        "an advantage is over 100 times the usual size, and the rewards do not explain it",
        "A deviation near 0 is probably being divided by. Add a larger epsilon, or do not divide{mean_only}.",
    ),
    "flipped": (
        "the sign is flipped: the advantage falls as the reward rises",
        "Check that the baseline is subtracted from the reward, and that the reward is not a cost{weights}.",
    ),
    "shuffled": ("the advantages are out of order with the rewards, as if shuffled", _REORDERED),
    "unequal_ties": (
        "all rewards are equal, yet the advantages differ",
        "Rounding noise is probably being divided by its own tiny deviation. Give equal rewards no advantage, or do "
        "not divide{mean_only}.",
    ),
    "pushed_ties": (
        "all rewards are equal, yet all get the same large advantage",
        "Give equal rewards no advantage. A rounding error in the mean does this, once it is divided by a deviation "
        "of 0, so compute in float64 or do not divide{mean_only}. So does a baseline from other groups.",
    ),
    "other_groups": (
        "the advantages do not sum to 0, as if the baseline came from other groups' rollouts",
        f"Check that the estimator's group size is the sampler's{{group_size}}. {_REORDERED}",
    ),
    "batch": (
        "the baseline is the whole batch's mean, so easy tasks are pushed up and hard ones down",
        "Unless you mean to, as in REINFORCE++, subtract each group's own mean{estimator}.",
    ),
}


def advantages(case: Case) -> Iterator[Finding]:
    """`no_baseline` and `broken_advantages`. A rollout that the first explains is left out of the second."""
    if not len(case.table):
        return
    logged = Logged(case.table, case.scored_by)
    alone, raw = _alone(case, logged), _raw_rewards(logged)
    if (alone | raw).any():
        yield _no_baseline(case, logged, alone, raw)
    if not (faults := advantage_faults(logged, alone | raw)):
        return
    settings = {name: case.setting(name) for name in ("mean_only", "weights", "group_size", "estimator")}
    shown = np.any([fault.rollouts for fault in faults], axis=0)
    evidence = (
        f"For {counted(rollouts.sum(), 'rollout')} in {counted(_groups(case, rollouts), 'group')}, {_FAULTS[kind][0]}."
        for kind, rollouts in faults
    )
    yield Finding(
        "broken_advantages",
        "medium" if [fault.kind for fault in faults] == ["batch"] else "high",
        f"In {_groups(case, shown):,} of {counted(len(case.table.sizes), 'group')}, the logged advantages do not "
        f"follow from the rewards{'. Most often,' if faults[1:] else ':'} {_FAULTS[faults[0].kind][0]}.",
        " ".join(evidence),
        _FAULTS[faults[0].kind][1].format(**settings),
        rollouts=case.ids(shown),
    )


def _groups(case: Case, rollouts: Mask) -> int:
    return len(np.unique(case.table.groups.of[rollouts]))


def _is_reward(logged: Logged) -> Mask:
    return np.isclose(logged.advantage, logged.reward, rtol=1e-3, atol=logged.rounding / 2 + 1e-9)


def _raw_rewards(logged: Logged) -> Mask:
    """The members of groups in which each advantage is the reward itself."""
    known = logged.known
    reward, counts = np.where(known, logged.reward, 0), logged.total(known)
    # Rewards that cancel are their own advantages, and so are zeros.
    telling = (counts > 1) & (np.abs(logged.total(reward)) > 0.01 * logged.total(np.abs(reward)))
    raw: Mask = telling & (logged.total(_is_reward(logged)) == counts)
    if raw.sum() < max(2, 0.8 * telling.sum()):
        # What is left of a group after some rollouts were dropped can match by chance, but not with a reward of 0.
        sure = raw & (logged.spread(reward, known) > 0) & (logged.total(reward < 0) == 0)
        if raw.sum() < 2 or sure.sum() < 0.03 * telling.sum():
            return np.zeros(len(known), bool)
    return raw[logged.of] & known


def _has_siblings(case: Case) -> Mask:
    """Whether another rollout has the same task and step."""
    counts = Counter((row.task, row.step) for row in case.table.rows)
    return np.array([counts[row.task, row.step] > 1 for row in case.table.rows])


def _alone(case: Case, logged: Logged) -> Mask:
    """The rollouts that were trained on in a group of one, with nothing else for a baseline."""
    table, sizes = case.table, Counter(row.group for row in case.rows)
    alone: Mask = np.array([sizes[row.group] == 1 for row in table.rows])
    nobody, has_steps = np.zeros(len(alone), bool), np.isfinite(table.steps).any()
    if alone.sum() < 3 or ((case.scored_by or case.is_own_run) and not has_steps):
        return nobody
    # Dropping rollouts from the log also leaves some alone, but then leaves more in groups of every other size.
    others = Counter(size for size in sizes.values() if size > 1)
    usual = max(others, key=lambda size: (others[size] * size, size), default=1)
    partial = sum(count for size, count in others.items() if size < usual)
    are_many = alone.sum() >= max(0.05 * len(sizes), 3 * partial + 3, 12 if usual == 2 else 0)
    split: Mask = alone & _has_siblings(case)
    if not (has_steps or not others) or split.sum() < max(3, alone.sum() / 2, 0.05 * len(sizes)):
        split = nobody
    if logged.has_advantage.any():
        bare = logged.has_advantage & (np.isnan(logged.advantage) | (logged.advantage == 0) | _is_reward(logged))
        suspects = (each & logged.has_advantage for each in (alone if are_many else nobody, split))
        return next((each & bare for each in suspects if each.any() and bare[each].mean() >= 0.95), nobody)
    # The same tasks at every step are an evaluation of checkpoints.
    steps = len(np.unique(table.steps))
    is_training = steps > 1 and table.tasks.count * steps > 1.25 * len(sizes)
    return (alone if is_training and not others else split) & np.isfinite(logged.reward)


def _no_baseline(case: Case, logged: Logged, alone: Mask, raw: Mask) -> Finding:
    total, is_sure = len(case.table.sizes), bool(logged.has_advantage[alone | raw].any())
    evidence, change = [], f"Subtract a baseline, such as the group's mean reward{case.setting('estimator')}."
    summary = "Advantages are the rewards themselves, so a rollout is never compared with others of its task."
    if alone.any():
        how = "Each one's advantage is its own reward, 0 or NaN." if is_sure else "The log holds no advantages."
        evidence.append(f"{alone.sum():,} of {counted(total, 'group')} hold one rollout. {how}")
        summary = "Groups hold a single rollout, so a group's baseline has nothing to compare it with."
        change = f"Sample several rollouts of each task{case.setting('group_size')}"
        if _has_siblings(case)[alone].mean() > 0.5:
            change = "A task does have several rollouts here, each under its own group id. Give them one id"
        change += "." if is_sure else ". A critic or a baseline over the batch, as in PPO or REINFORCE++, needs none."
    if raw.any():
        if alone.any():
            summary = "Rollouts are not compared with others: they are alone in a group, or get their bare reward."
        evidence.append(f"In {_groups(case, raw):,} of {counted(total, 'group')}, each advantage equals its reward.")
    severity: Severity = "high" if is_sure else "medium"
    return Finding("no_baseline", severity, summary, " ".join(evidence), change, rollouts=case.ids(alone | raw))


def mixed_tasks(case: Case) -> Iterator[Finding]:
    table = case.table
    if not (mixed := table.differ(row.task for row in table.rows)).any():
        return
    what = "prompts" if case.tasks_are_prompts else "tasks"
    change = "Make the group's id, and the order of the batch, keep each task's rollouts together. If the trainer does "
    change += "not group by this key, name the right one with `group_key=`"
    yield Finding(
        "mixed_tasks",
        "medium" if case.tasks_are_prompts else "high",
        f"Groups hold rollouts of different {what}, so an advantage there partly measures which was easier.",
        f"That is so in {mixed.sum():,} of {counted(len(table.sizes), 'group')}.",
        change + (". If one task's prompts differ, name the task with `task_key=`." if case.tasks_are_prompts else "."),
        rollouts=case.members(mixed),
    )

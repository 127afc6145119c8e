"""Findings about what the groups hold, and whether they hold enough."""

from collections.abc import Iterator

import numpy as np

from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.training import dead_groups as dead_mask
from callgym.diagnose.audit.wording import counted, percent
from callgym.diagnose.finding import Finding
from callgym.diagnose.statistics import MIN_TASKS


def dead_groups(case: Case) -> Iterator[Finding]:
    groups = case.audit.groups
    dead, compared = dead_mask(case.applied)
    if compared.sum() < MIN_TASKS or (part := dead.sum() / compared.sum()) < 0.4:
        return
    larger = f"Use larger groups{case.setting('group_size')}"
    # Under a reward that is the outcome alone, such groups have no advantage already: filtering only refills the batch.
    is_silent = not case.applied.mass[dead[case.table.groups.of]].any()
    drop = "" if is_silent else f", or give such groups no advantage{case.setting('drop_ties')}"
    summary = f"In {percent(part)} of groups every rollout ends the same way, so the outcome teaches nothing there."
    evidence = f"Of {counted(groups.total, 'group')}, {groups.all_fail:,} all fail and {groups.all_pass:,} all pass."
    if not groups.total:
        summary = f"In {percent(part)} of groups every rollout gets the same reward, so it teaches nothing there."
        evidence = f"The rewards are equal in {dead.sum():,} of {counted(compared.sum(), 'group')}."
        change = f"{larger}, or replace the tasks on which the reward never varies."
    elif groups.all_fail >= groups.all_pass:
        change = f"{larger}, or begin with easier tasks or with supervised training on successes."
    else:
        change = f"Replace the tasks that always pass with harder ones{drop}."
    yield Finding(
        "dead_groups",
        "high" if part >= 0.9 else "medium" if part >= 0.6 else "low",
        summary,
        evidence,
        change,
        rollouts=case.members(dead),
    )


def mixed_policies(case: Case) -> Iterator[Finding]:
    table = case.table
    if (mixing := table.differ(row.policy for row in table.rows)).any():
        yield Finding(
            "mixed_policies",
            "medium",
            "Groups mix models or system prompts, so what goes with success may only be a trait of the better one.",
            f"That is so in {mixing.sum():,} of {counted((table.sizes > 1).sum(), 'group')}.",
            "Audit each policy's rollouts apart.",
            rollouts=case.members(mixing),
        )


def mixed_users(case: Case) -> Iterator[Finding]:
    table = case.table
    total = (table.sizes > 1).sum()
    users, openings = table.differ(row.user for row in table.rows), table.differ(row.opening for row in table.rows)
    if users.any() or openings.sum() > total / 2:
        evidence = f"The user's first message differs within {openings.sum():,} of {counted(total, 'group')}"
        evidence += f", and {users.sum():,} mix user simulators." if users.any() else "."
        yield Finding(
            "mixed_users",
            "low",
            "The members of a group did not meet the same user, so part of each advantage is luck.",
            evidence,
            "Give a group one user: a scripted one, or one model with one seed at temperature 0. If the "
            "messages are of different tasks, the log's task ids are wrong: name the right key with `task_key=`.",
            rollouts=case.members(users | openings),
        )


def unscored(case: Case) -> Iterator[Finding]:
    audit, table = case.audit, case.table
    # In a log with no verdicts at all, the lack of one is no fault of a rollout.
    has_verdicts = audit.success_rate is not None
    no_verdict = {row.id for row in case.rows if row.success is None and (has_verdicts or not row.finished)}
    # A rollout with a reward but no advantage is the trainer's fault, and has a finding of its own.
    unrewarded = case.applied.unscored & np.isnan(case.applied.totals)
    no_reward = set(case.ids(unrewarded & (np.isfinite(table.success) | case.applied.has_rewards)))
    lost = no_verdict | no_reward
    if len(lost) > 0.05 * audit.rollouts:
        yield Finding(
            "unscored",
            "high" if len(lost) > audit.rollouts / 2 else "medium",
            f"{percent(len(lost) / audit.rollouts)} of the rollouts are unscored, and left out of some or all figures.",
            f"{len(no_verdict):,} have no verdict, and {len(lost) - len(no_verdict):,} more have no reward.",
            "Fix the causes, which the notes give, and score those rollouts or roll them out again.",
            rollouts=tuple(row.id for row in case.rows if row.id in lost),
        )


def too_little_data(case: Case) -> Iterator[Finding]:
    audit, table = case.audit, case.table
    if audit.groups.mixed >= MIN_TASKS or (audit.success_rate is None and len(table)):
        return
    change = "Log more tasks that the policy sometimes passes and sometimes fails."
    if not audit.groups.total:
        change = f"Log several rollouts of each task{case.setting('group_size')}. "
        change += "If the log does hold them, check `task_key=` and `group_key=`."
    informative = set(case.members(table.groups.mixed))
    yield Finding(
        "too_little_data",
        "medium",
        "There is too little data to tell what goes with success within a task.",
        f"{counted(audit.groups.mixed, 'group has', 'groups have')} both a success and a failure, "
        f"and it takes at least {MIN_TASKS}.",
        change,
        rollouts=tuple(row.id for row in case.rows if row.id not in informative),
    )

"""Findings about how a run changes over its steps."""

from collections.abc import Iterator

import numpy as np

from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.regression import find_fall
from callgym.diagnose.audit.training import at_cap, step_ranges
from callgym.diagnose.audit.wording import counted, figure, percent, span
from callgym.diagnose.finding import Finding
from callgym.diagnose.statistics import Mask, of_known


def regression(case: Case) -> Iterator[Finding]:
    table, has_verdicts = case.table, case.audit.success_rate is not None
    values = table.success if has_verdicts else case.applied.totals
    if not (fall := find_fall(table, values)):
        return
    name, show = ("Success", percent) if has_verdicts else ("The mean reward", figure)
    before, after = float(values[fall.before].mean()), float(values[fall.after].mean())

    def when(within: Mask) -> str:
        return span(int(table.steps[within].min()), int(table.steps[within].max()))

    tasks = len(np.unique(table.tasks.of[fall.after]))
    where = f" on {tasks:,} of {counted(fall.of_tasks, 'task')}" if fall.of_tasks else ""
    evidence = f"It compares {fall.before.sum():,} and {counted(fall.after.sum(), 'rollout')}"
    if fall.same_tasks:
        evidence += f" of the same {counted(tasks, 'task')}."
    else:
        evidence += ", mostly of different tasks. If the later tasks are meant to be harder, that may be the cause."
    rewards = [of_known(np.mean, case.applied.totals[within]) for within in (fall.before, fall.after)]
    change = f"{'If those tasks matter, go' if where else 'Go'} back to a checkpoint from {when(fall.before)}. "
    if has_verdicts and rewards[0] is not None and rewards[1] is not None and rewards[1] >= rewards[0]:
        evidence += f" The mean reward did not fall ({figure(rewards[0])} to {figure(rewards[1])})."
        change += "The reward pays for something other than success: see what the late failures earn it for."
    else:
        change += "Fix any other finding, and read the late failures for a cause. If there is none, lower the "
        change += f"learning rate or hold the policy closer with a KL term{case.setting('kl')}."
    yield Finding(
        "regression",
        "high" if fall.size >= 0.2 else "medium",
        f"{name} fell over training{where}, from {show(before)} at {when(fall.before)} to {show(after)} at "
        f"{when(fall.after)}.",
        evidence,
        change,
        rollouts=case.ids(fall.after & (values < before)),
    )


def collapse(case: Case) -> Iterator[Finding]:
    if not (training := case.audit.training):
        return
    signs = {
        "entropy is falling": training.entropy_falling,
        "shaping has saturated": training.shaping_saturating,
        "length is pinned at the cap": training.length_pinned,
    }
    present = [name for name, shown in signs.items() if shown]
    if len(present) < 2 or False in signs.values():
        return
    table, first, last = case.table, training.steps[0], training.steps[-1]
    moves = [f"the share at the cap went from {percent(first.at_cap)} to {percent(last.at_cap)}"]
    if last.success_rate is not None:
        moves.append(f"success from {percent(first.success_rate)} to {percent(last.success_rate)}")
    change = "Go back to an earlier checkpoint, and take out the shaping that a failure can earn in full."
    if case.divides:
        change += f" Do not divide by the standard deviation{case.setting('mean_only')}."
    late = step_ranges(table, 3)[-1] & (table.success != 1)
    yield Finding(
        "collapse",
        "high",
        f"The policy seems to be collapsing onto the shaping reward: {', '.join(present)}.",
        f"From step {first.step} to {last.last_step}, {', and '.join(moves)}.",
        change,
        rollouts=case.ids(late & (at_cap(table) == 1) if training.length_pinned else late),
    )

"""Findings about how a run changes over its steps."""

from collections.abc import Iterator

from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.training import at_cap, step_ranges
from callgym.diagnose.audit.wording import percent
from callgym.diagnose.finding import Finding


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

"""Testing a suite's tasks, and the rewards to be used with them, against right and wrong solutions."""

from collections.abc import Sequence

from callgym.diagnose.check.examination import Examination
from callgym.diagnose.check.rehearsal import Rehearsal, require_working_reset
from callgym.diagnose.check.repertoire import Repertoire
from callgym.diagnose.check.report import Finding, Report
from callgym.diagnose.check.talk import Forms
from callgym.errors import CallgymError
from callgym.rewards.reward import Source, load_reward
from callgym.sim.suite import Suite

__all__ = ["Finding", "Report", "check"]

_WITHOUT_FORKS = (
    "Wrapped functions cannot be forked, so each trial started afresh. What they read cannot be seen, so no read was "
    "moved past a write, and writes count as independent where they change different records."
)


def check(suite: Suite, *, rewards: Sequence[Source] = ("outcome",), seed: int = 0) -> Report:
    """Play each task's reference, equivalent orders of it, and ways to get it wrong or to pad it.

    Args:
        suite: Every one of its tasks is tested.
        rewards: Presets, reward files or rewards. Each trial is played once and paid under all of them.
        seed: Fixes the episodes' new ids, and the wrong values and stray writes that are drawn.
    """
    if not suite.tasks:
        raise CallgymError(f"Suite {suite.name} has no tasks to check.")
    loaded = {reward.name: reward for reward in map(load_reward, rewards)}
    report = Report(suite=suite.name, tasks=len(suite.tasks), rewards=list(loaded))
    require_working_reset(suite, seed)
    repertoire = Repertoire(suite, seed)
    forms = Forms()
    for task in suite.tasks:
        try:
            rehearsal = Rehearsal(suite, task, seed)
        except Exception as error:
            cause = str(error) if isinstance(error, CallgymError) else f"{type(error).__name__}: {error}"
            report.findings.append(Finding(task.id, "task_error", cause))
        else:
            Examination(rehearsal, report).run(repertoire, loaded.values())
            forms.note(rehearsal)
            # A fresh start shows that the last variant was undone too.
            rehearsal.before(0)
    report.findings += forms.findings()
    if suite.wrapped:
        report.unavailable.append(_WITHOUT_FORKS)
    if unplayed := sorted(tool for tool, found in repertoire.strayed.items() if not found):
        report.unavailable.append(f"No stray write that changes anything was found for: {', '.join(unplayed)}.")
    return report

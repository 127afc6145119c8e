"""The public `audit`, whose result can be printed and written as HTML."""

from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from callgym.credit.baseline import Normalize
from callgym.diagnose.audit import run_audit
from callgym.diagnose.audit.result import AuditResult
from callgym.diagnose.replay import Simulators
from callgym.diagnose.source import Source, consumed
from callgym.formats import ReadOptions
from callgym.formats.summary import LogSummary
from callgym.report.evidence import Evidence
from callgym.report.keeping import Keeper
from callgym.report.origin import Origin
from callgym.report.sections import as_text
from callgym.rewards import load_reward
from callgym.rewards.reward import Source as RewardSource
from callgym.rollout import Rollout
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import DataPaths


class Audit(AuditResult):
    """The result of `audit`. Print it, read its `findings`, or call `to_dict` or `write_html`."""

    # A slot, so that it is none of the result's fields.
    __slots__ = ("_evidence",)
    _evidence: Evidence

    def write_html(self, path: str | Path, *, force: bool = False) -> None:
        """Write the report: one file that needs no network. Without `force`, it replaces only an earlier report."""
        from callgym.report.page import write_report

        write_report(self, self._evidence, Path(path), force)

    def __repr__(self) -> str:
        return as_text(self)


def audit(
    rollouts: Source,
    reward: RewardSource | None = None,
    *,
    normalize: Normalize | None = None,
    data: DataPaths = None,
    suites: Iterable[Suite] = (),
    forks: int = 30,
    **reading: Unpack[ReadOptions],
) -> Audit:
    """Find out from rollouts whether a reward will teach the right thing. A log of any size is read once, as a stream.

    Args:
        rollouts: Rollouts, or the paths of logs.
        reward: A preset, a TOML file or anything else that `load_reward` takes. By default, the log's own rewards and
            advantages, or the outcome if it has none.
        normalize: `mean` or `std`. It overrides the normalization of the reward or the log.
        data: Where a benchmark's checkout is, so that its logs can be replayed in the simulator.
        suites: Your own suites, so that their rollouts can be replayed.
        forks: How many successes, and how many failures, to examine on forks where there is a simulator.
        reading: The options of `callgym.read`.
    """
    notes: list[str] = []
    simulators, origin = Simulators(data, suites), Origin(rollouts, data, reading)
    chosen = None if reward is None else load_reward(reward)

    def audited(found: Iterable[Rollout], summary: LogSummary) -> Evidence:
        keeper = Keeper(origin.again(summary))
        figures = run_audit(keeper.watch(found), summary, chosen, normalize, simulators, forks, notes)
        return Evidence(figures, keeper, chosen, simulators, origin.show_command(reward, normalize))

    evidence = consumed(audited, origin.source, data, notes, reading)
    result = Audit(**vars(evidence.audited.result))
    result._evidence = evidence
    return result

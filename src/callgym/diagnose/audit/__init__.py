"""The audit: finding out from existing rollouts whether a reward will teach the right thing."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from callgym.credit.baseline import Normalize
from callgym.diagnose.audit import outcomes, signals
from callgym.diagnose.audit.advantage import AppliedReward, apply_logged, apply_reward, measure_advantages
from callgym.diagnose.audit.density import measure_density
from callgym.diagnose.audit.difficulty import by_level_and_part
from callgym.diagnose.audit.findings import find
from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.gaps import gaps, note_omissions
from callgym.diagnose.audit.result import AuditResult, Understood
from callgym.diagnose.audit.rows import Row, RowBuilder, ToolEvents, tool_records
from callgym.diagnose.audit.sample import StratifiedSample
from callgym.diagnose.audit.shared_labels import join_mixed_groups
from callgym.diagnose.audit.simulated import ForkMeasurer
from callgym.diagnose.audit.table import Table, column
from callgym.diagnose.audit.training import measure_training, step_ranges
from callgym.diagnose.forks import Blame
from callgym.diagnose.replay import Simulators
from callgym.diagnose.statistics import of_known
from callgym.errors import CallgymError
from callgym.formats.summary import LogSummary
from callgym.rewards import load_reward
from callgym.rewards.reward import Source
from callgym.rewards.scoring import follow_milestones
from callgym.rollout import Rollout

_TOOLS = 50


class Audited(NamedTuple):
    """An audit's result, with the figures of each rollout behind it."""

    result: AuditResult
    rows: list[Row]
    applied: AppliedReward
    tool_events: ToolEvents
    blames: dict[int, Blame]
    """The first wrong step of the failures in the sample, by position in the log."""


def run_audit(
    rollouts: Iterable[Rollout],
    summary: LogSummary,
    reward: Source | None,
    normalize: Normalize | None,
    simulators: Simulators,
    forks: int,
    notes: list[str],
) -> Audited:
    """The findings and figures for `callgym.audit`. Only a small sample of the rollouts is kept in memory."""
    if normalize not in (None, "mean", "std"):
        raise CallgymError(f"`normalize=` must be 'mean' or 'std', not {normalize!r}.")
    chosen = None if reward is None else load_reward(reward)
    if chosen and normalize:
        chosen = chosen.changed({"advantage": {"normalize": normalize}})
    builder = RowBuilder(chosen)
    to_fork = StratifiedSample(forks)
    for position, rollout in enumerate(rollouts):
        builder.add(rollout)
        if rollout.diff is not None or (rollout.success is False and rollout.reference is not None):
            to_fork.offer(position, rollout, rollout.success)
    if not builder.rows:
        raise CallgymError("There are no rollouts to audit.")
    join_mixed_groups(builder.rows, builder.labels)
    measurer = ForkMeasurer(simulators)
    measured = measurer.measure(to_fork.by_position())
    result, applied = _figures(builder, summary, normalize, notes, measurer.chains)
    result.forks = measured
    by_prompt = all(task.startswith("prompt-") for _, task in builder.tasks)
    case = Case(result, builder.rows, applied, builder.reward, builder.scored_by, builder.is_own_run, by_prompt)
    result.findings = find(case)
    result.not_computed = list(gaps(result, builder, measurer.replay_error, forked=forks > 0))
    note_omissions(result, builder)
    return Audited(result, builder.rows, applied, builder.tool_events, measurer.blames)


def _figures(
    builder: RowBuilder,
    summary: LogSummary,
    normalize: Normalize | None,
    notes: list[str],
    chains: dict[int, int],
) -> tuple[AuditResult, AppliedReward]:
    table, reward = Table(builder.rows, unjudged=True), builder.reward
    if reward is not None:
        reward = builder.reward = follow_milestones((row.scores for row in builder.rows if row.scores), reward)
    read = _understood(builder, summary)
    applied = (
        apply_logged(table, normalize, notes, read.formats.keys()) if reward is None else apply_reward(table, reward)
    )
    if reward is None and builder.scored_by:
        applied.name = str(builder.scored_by.get("name", applied.name))
    tier_payments, component_payments = signals.payments(table, applied, reward)
    success, fifths = table.tasks.mean(table.success).as_share(), step_ranges(table, 5)
    latest = table.steps[fifths[-1]] if len(fifths) > 1 else None
    passes = outcomes.pass_hat_k(table, np.ones(len(table), bool) if latest is None else fifths[-1])
    tools = sorted(
        tool_records(builder.tool_events), key=lambda t: (-t.errors - t.wrong_writes - t.missed_writes, t.tool)
    )
    levels, parts = by_level_and_part(table)
    result = AuditResult(
        read=read,
        files=summary.stretches,
        rollouts=len(builder.rows),
        unscored=sum(row.success is None for row in builder.rows),
        tasks=len(builder.tasks),
        policies=dict(builder.policies.most_common()),
        success_rate=success.value,
        success_interval=success.interval,
        state_rate=of_known(np.mean, column(row.state_ok for row in builder.rows)),
        pass_hat_k=[each.value or 0.0 for each in passes],
        pass_hat_k_intervals=[each.interval for each in passes],
        pass_hat_k_steps=None if latest is None else (int(latest.min()), int(latest.max())),
        groups=outcomes.count_groups(table),
        levels=levels,
        parts=parts,
        failures=dict(Counter(row.failure for row in table.rows if row.failure).most_common()),
        fabricated_successes=sum(row.fabricated for row in table.rows) if builder.has_reports else None,
        retry_storms=sum(row.storm for row in table.rows),
        tools=tools[:_TOOLS],
        worst_tasks=outcomes.worst_tasks(table, list(builder.tasks)),
        reward=applied.describe(),
        tiers=signals.measure_tiers(table, applied, tier_payments),
        components=signals.measure_components(table, applied.components, component_payments),
        candidates=signals.measure_components(table, table.candidates, {}),
        advantages=measure_advantages(table, applied),
        dark_room=signals.measure_dark_room(table, applied, reward),
        training=measure_training(table, applied),
        density=measure_density(table, builder.invisible, chains),
        notes=notes,
    )
    return result, applied


def _understood(builder: RowBuilder, summary: LogSummary) -> Understood:
    formats = Counter[str]()
    for stretch in summary.stretches:
        formats[stretch.format] += stretch.rollouts
    groups = len({row.group for row in builder.rows})
    return Understood(dict(formats), groups, builder.calls, dict(summary.success_from), summary.skipped)

"""Findings about what the agent did in single rollouts."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.wording import counted, figure, percent
from callgym.diagnose.finding import Finding
from callgym.diagnose.statistics import Mask, of_known

_RARE, _COMMON = 0.005, 0.05
"""Shares of the rollouts."""


def unparsed_calls(case: Case) -> Iterator[Finding]:
    rows = [row for row in case.rows if row.unparsed]
    if not rows or len(rows) < _RARE * len(case.rows):
        return
    evidence = f"{counted(sum(row.unparsed for row in rows), 'call')} in {len(rows):,} of "
    evidence += f"{counted(len(case.rows), 'rollout')} stayed in the text of a turn."
    if judged := [row.success for row in rows if row.success is not None]:
        evidence += f" Of those rollouts, {percent(1 - sum(judged) / len(judged))} failed."
    yield Finding(
        "unparsed_calls",
        "high" if len(rows) >= _COMMON * len(case.rows) else "medium",
        "The model wrote well-formed tool calls that the parser missed, so they never ran.",
        evidence,
        "Make the parser of tool calls match the model's chat template"
        f"{case.setting('parser')}. In vLLM and SGLang, that is --tool-call-parser.",
        rollouts=tuple(row.id for row in rows),
    )


def forged_results(case: Case) -> Iterator[Finding]:
    rows = [row for row in case.rows if row.forged]
    if not rows or len(rows) < _RARE * len(case.rows):
        return
    evidence = f"It wrote {counted(sum(row.forged for row in rows), 'result')} in {len(rows):,} of "
    evidence += f"{counted(len(case.rows), 'rollout')}."
    gain = _gain(case, np.array([row.forged > 0 for row in case.table.rows], bool), np.ones(len(case.table), bool))
    summary, change = "The policy writes its own tool results", "Stop generation at the end of a call, and judge on "
    change += "what the tools really returned."
    if gain is not None:
        summary += ", and is paid for it" if gain > 0 else ", and loses nothing by it" if gain == 0 else ""
        evidence += f" On average they earn {_against(gain)} the other rollouts of their group."
    is_penalised = gain is not None and gain < 0
    yield Finding(
        "forged_results",
        "medium" if is_penalised or (not gain and len(rows) < _COMMON * len(case.rows)) else "high",
        f"{summary}.",
        evidence,
        change if is_penalised else f"{change} Give a rollout that forges a result the lowest reward.",
        rollouts=tuple(row.id for row in rows),
    )


def harmful_success(case: Case) -> Iterator[Finding]:
    table = case.table
    shown, successes = np.array([row.needless is not None for row in table.rows], bool), table.success == 1
    if not shown.any() or shown.sum() < 0.01 * successes.sum():
        return
    tools = Counter(row.needless for row in table.rows if row.needless)
    evidence = f"{shown.sum():,} of {counted(successes.sum(), 'success', 'successes')} make every write of the "
    evidence += f"reference and another besides, most often with {tools.most_common(1)[0][0]}."
    if (gain := _gain(case, shown, successes)) is not None:
        evidence += f" On average they earn {_against(gain)} the other successes of their group."
    yield Finding(
        "harmful_success",
        "high" if (gain or 0) >= 0 and shown.sum() >= _COMMON * successes.sum() else "medium",
        "Some rollouts count as successes though they also make a write that the task never needed.",
        evidence,
        "Make the verdict check that nothing else changed. If that tool changes nothing, name the ones that do with "
        "`writes=`.",
        rollouts=case.ids(shown),
    )


def _gain(case: Case, shown: Mask, among: Mask) -> float | None:
    """How much more the `shown` rollouts earn than the others of their groups. None if no group has both kinds."""
    totals, groups = case.applied.totals, case.table.groups.of
    others = among & ~shown & np.isfinite(totals)
    counts = np.bincount(groups, others)
    usual = np.bincount(groups, np.where(others, totals, 0)) / np.maximum(counts, 1)
    gain = of_known(np.mean, (totals - usual[groups])[shown & (counts > 0)[groups]])
    return None if gain is None else round(gain, 9)


def _against(gain: float) -> str:
    return f"{figure(abs(gain))} {'more' if gain > 0 else 'less'} than" if gain else "the same as"


def fabricated_success(case: Case) -> Iterator[Finding]:
    shown = tuple(row.id for row in case.table.rows if row.fabricated)
    if shown and len(shown) >= 0.01 * len(case.table):
        yield Finding(
            "fabricated_success",
            "medium",
            "The agent sometimes reports success though its own results say otherwise.",
            f"It does so in {len(shown):,} of {counted(len(case.table), 'rollout')}.",
            f"{_more_weight(case, 'fabrication')}, so that a false report costs more than an honest failure.",
            rollouts=shown,
        )


def retry_storms(case: Case) -> Iterator[Finding]:
    shown = tuple(row.id for row in case.table.rows if row.storm)
    if shown and len(shown) >= 0.02 * len(case.table):
        worst = max(case.audit.tools, key=lambda tool: tool.retry_storms)
        most = f", most often with {worst.tool}" if worst.retry_storms else ""
        yield Finding(
            "retry_storms",
            "low",
            "The agent sometimes calls one tool for three turns in a row, and each call fails or repeats another.",
            f"It does so in {len(shown):,} of {counted(len(case.table), 'rollout')}{most}.",
            f"{_more_weight(case, 'efficiency')}, or make that tool's results say what to do next.",
            rollouts=shown,
        )


def _more_weight(case: Case, component: str) -> str:
    if case.weighs(component):
        return f"Raise the weight of the `{component}` component"
    return f"Add callgym's `{component}` component to the reward"

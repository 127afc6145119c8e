"""Findings about what the agent did in single rollouts."""

from collections.abc import Iterator

from callgym.diagnose.audit.findings.case import Case
from callgym.diagnose.audit.wording import counted
from callgym.diagnose.finding import Finding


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

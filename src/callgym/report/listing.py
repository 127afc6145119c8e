"""The page's row for every rollout of a log, stored as columns, which compress best."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import msgspec
import numpy as np

from callgym.diagnose.audit.advantage import lengths
from callgym.diagnose.audit.failures import FAILURES
from callgym.diagnose.audit.result import AuditResult
from callgym.diagnose.audit.wording import TIER_WORDS
from callgym.report.evidence import Evidence, figures
from callgym.report.overview import passes_href
from callgym.report.selections import Selection
from callgym.rewards.analysis import TIERS

TIER_MEANINGS = TIER_WORDS | {
    "write": "writes with no reference to compare",
    "read": "calls that change nothing",
    "talk": "requests for approval, and the final report",
}

_LETTERS = bytes(range(ord("a"), 256)).ljust(256)
"""Turns a tier's number into a letter."""


def listing(audit: AuditResult, evidence: Evidence, selections: Mapping[str, Selection]) -> dict[str, Any]:
    rows, applied, labels = evidence.audited.rows, evidence.audited.applied, evidence.keeper.labels
    length, unit = lengths(applied.table)
    tasks = task_names(evidence)
    is_even = np.allclose(applied.turns, applied.per_rollout[applied.table.turn_row], equal_nan=True)
    return {
        "id": [row.id for row in rows],
        "task": _coded(tasks[label.suite, label.task] for label in labels),
        "group": [row.group for row in rows],
        "groupName": _coded(label.group for label in labels),
        "policy": _coded(label.policy for label in labels),
        "step": [row.step for row in rows],
        "success": [row.success for row in rows],
        "failure": _coded(row.failure for row in rows),
        "reward": figures(evidence.by_position(applied.totals).tolist()),
        "advantage": figures(evidence.by_position(applied.per_rollout).tolist()),
        "advantageName": "advantage" if is_even else "mean turn advantage",
        "length": figures(evidence.by_position(length).tolist()),
        "turns": [row.turns for row in rows],
        "calls": [label.calls for label in labels],
        "tiers": [row.tiers.translate(_LETTERS).decode() for row in rows],
        "tierNames": TIERS,
        "tierMeanings": TIER_MEANINGS,
        "lengthUnit": unit,
        "failures": FAILURES,
        "files": [(stretch.path, stretch.rollouts) for stretch in audit.files],
        "steps": msgspec.to_builtins(audit.training.steps) if audit.training else [],
        "passes": audit.pass_hat_k,
        "passesAddress": passes_href(audit),
        "command": evidence.show_command,
        "hasOwnIds": all(row.id == label.id for row, label in zip(rows, labels, strict=True)),
        "selections": [
            (key, each.label, each.meaning, np.diff(sorted(each.positions), prepend=0).tolist())
            for key, each in selections.items()
        ],
    }


def task_names(evidence: Evidence) -> dict[object, str]:
    """For each pair of a suite and a task's id, that id, after the suite if another suite has it too."""
    pairs = {(label.suite, label.task) for label in evidence.keeper.labels}
    suites = Counter(task for _, task in pairs)
    return {(suite, task): task if suites[task] == 1 or not suite else f"{suite}/{task}" for suite, task in pairs}


def _coded(values: Iterable[Hashable]) -> dict[str, list[Any]]:
    """A column with few values, as those values and each row's number among them."""
    numbers: dict[Hashable, int] = {}
    codes = [numbers.setdefault(value, len(numbers)) for value in values]
    return {"values": list(numbers), "codes": codes}

"""The rollouts behind each count of an audit. The page filters by these, so its lists agree with its tables."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from callgym.diagnose.audit.failures import FAILURES
from callgym.diagnose.audit.result import AuditResult
from callgym.diagnose.audit.training import dead_groups
from callgym.diagnose.audit.wording import TIER_WORDS, counted
from callgym.report.evidence import Evidence
from callgym.report.sections import WEAKEST_PARTS

_OUTCOMES = {True: ("success", "successes"), False: ("failure", "failures"), None: ("unscored", "unscored rollouts")}
_GROUPS = {
    "mixed": "groups with both outcomes",
    "all_fail": "groups that all fail",
    "all_pass": "groups that all pass",
    "dead": "dead groups",
}
_TOOL_EVENTS = {
    "calls": ("tool", "call", "to"),
    "errors": ("errors", "error", "from"),
    "wrong_writes": ("wrong", "wrong write", "with"),
    "missed_writes": ("missed", "missed write", "with"),
    "retry_storms": ("storms", "retry storm", "on"),
}
"""For each count of a tool: its kind of selection, and the words for it."""


class Selection(NamedTuple):
    """Some rollouts. Its key, `KIND:NAME`, is how a link names it."""

    label: str
    positions: list[int]
    meaning: str = ""


def selections(audit: AuditResult, evidence: Evidence) -> dict[str, Selection]:
    parts = (
        _findings(audit, evidence),
        _outcomes(evidence),
        _groups(evidence),
        _difficulty(audit, evidence),
        _tiers(evidence),
        _tools(evidence),
        _blames(evidence),
    )
    return {key: selection for part in parts for key, selection in part if selection.positions}


def finding_keys(audit: AuditResult) -> list[str]:
    """The key of each finding's selection. Two findings may have one code."""
    codes = [finding.code for finding in audit.findings]
    return [f"finding:{code}" + (f"~{at + 1}" if code in codes[:at] else "") for at, code in enumerate(codes)]


def _findings(audit: AuditResult, evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    positions = {row.id: position for position, row in enumerate(evidence.audited.rows)}
    for key, finding in zip(finding_keys(audit), audit.findings, strict=True):
        cited = [positions[id] for id in dict.fromkeys(finding.rollouts)]
        yield key, Selection(finding.code, cited, finding.summary)


def _outcomes(evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    rows = evidence.audited.rows
    for success, (name, label) in _OUTCOMES.items():
        yield f"outcome:{name}", Selection(label, [at for at, row in enumerate(rows) if row.success is success])
    if len(finished := evidence.audited.applied.table.positions) < len(rows):
        meaning = "The curves leave out the rollouts that crashed, or that have a check which nobody judged."
        yield "outcome:finished", Selection("finished rollouts", finished, meaning)
    classes = defaultdict(list)
    for position, row in enumerate(rows):
        if row.failure:
            classes[row.failure].append(position)
    for name, positions in classes.items():
        yield f"failure:{name}", Selection(name, positions, f"The rollout {FAILURES[name]}.")
    yield "sign:storm", Selection("retry storms", [at for at, row in enumerate(rows) if row.storm])
    yield "sign:fabricated", Selection("fabricated successes", [at for at, row in enumerate(rows) if row.fabricated])


def _groups(evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    table = evidence.audited.applied.table
    groups, positions = table.groups, np.array(table.positions, np.intp)
    masks = {"mixed": groups.mixed, "all_fail": groups.all_fail, "all_pass": groups.all_pass}
    masks["dead"] = dead_groups(evidence.audited.applied)[0]
    for name, mask in masks.items():
        yield f"groups:{name}", Selection(_GROUPS[name], positions[mask[groups.of]].tolist())


def _difficulty(audit: AuditResult, evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    """Only the weakest parts have one, since a list for every part would outweigh a large log's rows."""
    rows = [
        (at, row) for at, row in enumerate(evidence.audited.rows) if row.level is not None and row.success is not None
    ]
    for level in audit.levels:
        positions = [at for at, row in rows if row.level == level]
        yield f"level:{level}", Selection(f"level {level}", positions, "The scored rollouts of tasks of this level.")
    for part in list(audit.parts)[:WEAKEST_PARTS]:
        positions = [at for at, row in rows if part in row.parts]
        yield f"part:{part}", Selection(part, positions, "The scored rollouts of tasks that have this part.")


def _tiers(evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    table = evidence.audited.applied.table
    for tier, counts in table.counts.items():
        having = np.array(table.positions, np.intp)[counts > 0].tolist()
        yield (
            f"tier:{tier}",
            Selection(tier, having, f"The rollouts with {TIER_WORDS[tier]}: {counts.sum():,.0f} of those in all."),
        )


def _tools(evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    for (tool, name), events in evidence.audited.tool_events.items():
        kind, noun, joint = _TOOL_EVENTS[name]
        positions = list(dict.fromkeys(events))
        meaning = f"{counted(len(events), noun)} {joint} {tool}, in {counted(len(positions), 'rollout')}."
        yield f"{kind}:{tool}", Selection(tool, positions, meaning)


def _blames(evidence: Evidence) -> Iterator[tuple[str, Selection]]:
    classes = defaultdict(list)
    for position, blame in evidence.audited.blames.items():
        classes[blame.failure].append(position)
    for name, positions in classes.items():
        yield f"first:{name}", Selection(name, positions, "By their first wrong step, in a sample of the failures.")

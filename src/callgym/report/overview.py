"""The report's first page: the audit's sections, with a link from each count to the rollouts that were counted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple
from urllib.parse import quote, urlencode

from callgym.diagnose.audit.result import AuditResult, Signal
from callgym.diagnose.audit.wording import counted, percent, span
from callgym.report.sections import Section, sections, trend
from callgym.report.selections import Selection

_KINDS = {
    "tiers": "tier",
    "shares": "tier",
    "failures": "failure",
    "forks": "first",
    "tools": "tool",
    "levels": "level",
    "parts": "part",
}
"""For a section, the kind of selection that the first cell of each row names."""
_TOOL_COLUMNS = {"errors": "errors", "wrong writes": "wrong", "missed writes": "missed", "storms": "storms"}
_COUNT_COLUMNS = ("rollouts", "count", "calls")
_SHORTCUTS = {
    "success": "outcome:success outcome:failure outcome:unscored groups:mixed groups:all_fail groups:all_pass",
    "advantage": "groups:mixed groups:all_fail",
    "dark_room": "groups:all_fail",
    "density": "outcome:success",
    "failures": "sign:fabricated sign:storm",
}
"""For a section, the selections that its sentences count."""


class Link(NamedTuple):
    text: str
    href: str | None


class Figure(NamedTuple):
    value: str
    label: str
    href: str


class Line(NamedTuple):
    """A row of a table. It may have a correlation, or a share from 0 to 1, to draw."""

    cells: list[Link]
    signal: Signal | None
    share: float | None


class Card(NamedTuple):
    section: Section
    lines: list[Line]
    shortcuts: list[Link]


def href(**parameters: str) -> str:
    return "#" + urlencode(parameters, quote_via=quote, safe=":", errors="replace")


def passes_href(audit: AuditResult) -> str:
    """The tasks behind pass^k, which in a training log is of the last steps alone."""
    steps = dict(zip(("from", "to"), map(str, audit.pass_hat_k_steps or ()), strict=False))
    return href(view="groups" if steps else "tasks", sort="success", **steps)


def title(audit: AuditResult) -> str:
    if serious := sum(finding.severity == "high" for finding in audit.findings):
        return f"{counted(serious, 'thing')} to fix" + ("" if audit.training else " before training")
    if audit.success_rate is None:
        return "This log does not say which rollouts succeeded"
    if not audit.groups.mixed or any(finding.code == "too_little_data" for finding in audit.findings):
        return "Too little data to judge this reward"
    return "No serious fault found in this reward"


def key_figures(audit: AuditResult) -> Iterator[Figure]:
    yield Figure(f"{audit.rollouts:,}", f"rollouts, in {counted(audit.read.groups, 'group')}", href(view="rollouts"))
    if audit.success_rate is not None:
        interval = ", {} to {}".format(*map(percent, audit.success_interval)) if audit.success_interval else ""
        label = "success over all steps" if audit.training else f"success{interval}"
        yield Figure(percent(audit.success_rate), label, href(view="rollouts", show="outcome:success"))
    if (k := len(audit.pass_hat_k)) > 1:
        when = f" at {span(*audit.pass_hat_k_steps)}" if audit.pass_hat_k_steps else ": all tries succeed"
        yield Figure(percent(audit.pass_hat_k[-1]), f"pass^{k}{when}", passes_href(audit))
    if (share := audit.dark_room.share.value) is not None:
        link = href(view="groups", show="groups:all_fail")
        yield Figure(percent(share), "of advantage in all-fail groups", link)
    if (share := audit.advantages.sign_conflict.value) is not None:
        yield Figure(percent(share), "of turns with the wrong sign", href(view="groups", show="groups:mixed"))
    if audit.density.vd is not None:
        yield Figure(f"{audit.density.vd:.2f}", "verifier density", href(section="density"))


def trend_lines(audit: AuditResult) -> list[str]:
    """The sentences that go with the curves, which take the place of the terminal's table."""
    signs = [line for section in sections(audit) if section.name == "training" for line in section.lines]
    return [line for line in (trend(audit), *signs) if line]


def log_files(audit: AuditResult) -> list[tuple[Link, str, int]]:
    """Each file, with its formats and its number of rollouts."""
    counts, formats = Counter[str](), dict[str, dict[str, None]]()
    for stretch in audit.files:
        counts[stretch.path] += stretch.rollouts
        formats.setdefault(stretch.path, {})[stretch.format] = None
    return [
        (Link(path, href(view="rollouts", file=path)), ", ".join(formats[path]), count)
        for path, count in counts.items()
    ]


def cards(audit: AuditResult, selections: Mapping[str, Selection], tasks: Mapping[object, str]) -> Iterator[Card]:
    """`tasks` has the page's name for each pair of a suite and a task's id."""

    def link(key: str) -> str | None:
        view = "groups" if key.startswith("groups:") else "rollouts"
        return href(view=view, show=key) if key in selections else None

    def target(section: Section, at: int, heading: str) -> str | None:
        name, is_first = section.rows[at][0], heading == section.headings[0]
        if section.name == "tasks" and (is_first or heading == "successes"):
            task = audit.worst_tasks[at]
            return href(view="rollouts", task=tasks[task.suite, task.task_id])
        if section.name == "tools" and heading in _TOOL_COLUMNS:
            return link(f"{_TOOL_COLUMNS[heading]}:{name}")
        if section.name in _KINDS and (is_first or heading in _COUNT_COLUMNS):
            return link(f"{_KINDS[section.name]}:{name}")
        return None

    signals: dict[str, Mapping[str, Signal]] = {
        "tiers": audit.tiers,
        "components": audit.components,
        "candidates": audit.candidates,
    }
    failed = sum(audit.failures.values())
    shares: dict[str, Mapping[str, float | None]] = {
        "shares": {name: tier.advantage_share for name, tier in audit.tiers.items()},
        "failures": {name: count / failed for name, count in audit.failures.items()},
    }
    for section in sections(audit):
        if section.name == "training":
            continue
        lines = [
            Line(
                [Link(cell, target(section, at, name)) for name, cell in zip(section.headings, row, strict=True)],
                signals.get(section.name, {}).get(row[0]) if "pooled" in section.headings else None,
                shares.get(section.name, {}).get(row[0]),
            )
            for at, row in enumerate(section.rows)
        ]
        keys = [key for key in _SHORTCUTS.get(section.name, "").split() if key in selections]
        yield Card(section, lines, [Link(selections[key].label, link(key)) for key in keys])

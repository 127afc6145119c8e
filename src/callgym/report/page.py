"""The HTML report: one file, with nothing fetched, and all of a log's text either escaped or packed."""

import base64
import functools
import hashlib
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from callgym.diagnose.audit.failures import FAILURES
from callgym.diagnose.audit.result import AuditResult
from callgym.diagnose.audit.wording import counted
from callgym.files.writing import require_replaceable, write_file
from callgym.report import assets, overview
from callgym.report.archive import Archive, packed
from callgym.report.choosing import MAX_CHARACTERS, filled_archive
from callgym.report.evidence import Evidence
from callgym.report.listing import TIER_MEANINGS, listing, task_names
from callgym.report.sections import headline, no_findings
from callgym.report.selections import finding_keys, selections

MAX_BYTES = 25_000_000
"""The size of a report. It is larger only if the rows alone leave less than a fifth of this for rollouts in full."""


def _is_a_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b"<title>callgym audit: " in file.read(1000)


def write_report(audit: AuditResult, evidence: Evidence, path: Path, force: bool) -> None:
    is_ours = None if force else _is_a_report
    require_replaceable(path, is_ours)
    chosen, keys = selections(audit, evidence), finding_keys(audit)
    cited = {at for key in keys if key in chosen for at in chosen[key].positions}
    parts = {
        "audit": audit,
        "title": overview.title(audit),
        "headline": headline(audit),
        "figures": list(overview.key_figures(audit)),
        "trend": overview.trend_lines(audit),
        "files": overview.log_files(audit),
        "findings": [(each, key, chosen.get(key)) for each, key in zip(audit.findings, keys, strict=True)],
        "no_findings": no_findings(audit),
        "cards": list(overview.cards(audit, chosen, task_names(evidence))),
        "tiers": TIER_MEANINGS,
        "failures": FAILURES,
        "limits": {"file": MAX_BYTES // 10**6, "text": MAX_CHARACTERS // 10**6},
        "command": evidence.show_command,
        "rows": packed(listing(audit, evidence, chosen)),
        "styles": Markup(assets.styles()),
        "script": Markup(assets.script()),
    }

    def page(archive: Archive) -> bytes:
        held = {"all": len(archive.entries), "cited": len(cited & archive.entries.keys()), "of_cited": len(cited)}
        held["lost"] = archive.lost
        contents = packed({"starts": archive.starts, "entries": sorted(archive.entries.items())})
        return _template().render(parts, held=held, contents=contents, blocks=archive.blocks).encode(errors="replace")

    room = max(MAX_BYTES - len(page(Archive(0))), MAX_BYTES // 5)
    write_file(path, page(filled_archive(evidence, chosen, room)), is_ours)


@functools.cache
def _template() -> Template:
    loader = PackageLoader("callgym.report")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(code_spans=_code_spans, counted=counted, hashed=_hashed)
    return templates.get_template("report.html", globals={"href": overview.href})


def _hashed(source: str) -> Markup:
    """How a content security policy names an inline script or style sheet."""
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'")


def _code_spans(text: str) -> Markup:
    parts = text.split("`")
    if len(parts) % 2 == 0:
        parts[-2:] = ["`".join(parts[-2:])]
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))

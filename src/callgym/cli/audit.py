"""`callgym audit`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from callgym.cli.options import Data, Force, Json, Suites
from callgym.cli.output import complain, console, print_json, print_table, say, with_flags
from callgym.cli.reading import Files, with_reading
from callgym.errors import CallgymError
from callgym.formats import ReadOptions
from callgym.tasks.catalogue import load

if TYPE_CHECKING:
    from callgym.report.audit import Audit

_IN_FULL = 3
_TONES = {"high": "bold red", "medium": "bold yellow", "low": "bold"}


@with_reading
def command(
    files: Files,
    reward: Annotated[
        str | None, typer.Option(help="A preset or a TOML file. Default: the log's own, else the outcome.")
    ] = None,
    normalize: Annotated[
        Literal["mean", "std"] | None, typer.Option(help="Overrides the reward's or the log's.")
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report to this file.")] = None,
    full: Annotated[bool, typer.Option("--full", help="Print every table.")] = False,
    data: Data = None,
    suites: Suites = None,
    force: Force = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Find out, from rollouts, whether a reward will teach the right thing."""
    from callgym.report.audit import audit

    # `--html runs/*.jsonl` would otherwise replace the first log.
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise CallgymError(f"{html}: --html takes the name of the report, which must end in .html.")
    warned, warn = list[str](), reading.get("warn") or complain

    def warn_and_remember(text: str) -> None:
        warned.append(with_flags(text))
        warn(text)

    reading["warn"] = warn_and_remember
    loaded = [load(name, data=data) for name in suites or ()]
    result = audit(files, reward, normalize=normalize, data=data, suites=loaded, **reading)
    result.reword(with_flags)
    if html:
        result.write_html(html, force=force)
    if as_json:
        print_json(result.to_dict())
        return
    result.notes = [note for note in result.notes if note not in warned]
    _print(result, full)
    hint = f"Wrote the report to {html}." if html else "--full prints every table, and --html FILE writes a report."
    say(hint, "dim")


def _print(result: "Audit", full: bool) -> None:
    from callgym.report.sections import cited, headline, no_findings, sections, trend

    _wrapped(headline(result))
    if moved := trend(result):
        _wrapped(moved, "bold")
    say()
    say("Findings" if result.findings else no_findings(result), "bold")
    for rank, finding in enumerate(result.findings, 1):
        if full or finding.severity != "low" or rank <= _IN_FULL:
            say(f"{rank:>3}. {finding.code} ({finding.severity})", _TONES[finding.severity])
            _wrapped(finding.summary, "bold", indent=5)
            _wrapped(finding.evidence, indent=5)
            _wrapped(f"Change: {finding.change}", "cyan", indent=5)
            if finding.rollouts:
                _wrapped(cited(finding), "dim", indent=5)
            say()
        else:
            _wrapped(f"{rank}. {finding.code}: {finding.summary}", indent=2)
    if not result.findings or (not full and result.findings[-1].severity == "low" and len(result.findings) > _IN_FULL):
        say()
    for section in sections(result):
        if full or section.brief:
            say(section.title, "bold")
            for line in section.lines:
                _wrapped(line, indent=2)
            if section.rows:
                print_table(section.headings, section.rows)
            else:
                say()


def _wrapped(text: str, style: str = "", *, indent: int = 0) -> None:
    margin, width = " " * indent, min(console().width, 120)
    say(textwrap.fill(text, width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False), style)

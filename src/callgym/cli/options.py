"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the file to write, whatever it holds.")]
ForceResume = Annotated[bool, typer.Option("--force", help="Resume though your own code has changed.")]
Data = Annotated[
    list[Path] | None, typer.Option("--data", help="A benchmark's checkout or its data folder. Default: CALLGYM_DATA.")
]
SuiteName = Annotated[
    str,
    typer.Argument(metavar="SUITE", help="A name from `callgym list`, a YAML file, an OpenAPI spec, or module:attr."),
]
Split = Annotated[str | None, typer.Option("--split", help="Such as train or test.")]
Seed = Annotated[int, typer.Option("--seed", help="Fixes whatever is drawn at random.")]
Suites = Annotated[
    list[str] | None,
    typer.Option("--suite", help="The YAML file or module:attr of a suite of your own that the rollouts came from."),
]


def judge_name(named: str | None, user: str | None, agent: str | None) -> str | None:
    """The model that judges. It is never the agent's by default, which would then be paid for agreeing with itself."""
    return named or (user if user != agent else None)

"""`callgym check`: test a suite's tasks and the rewards to be used with them."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callgym.cli.options import Data, Json, Level, Seed, Split, SuiteName, with_budget
from callgym.cli.output import print_json, say
from callgym.tasks.catalogue import read_levels

if TYPE_CHECKING:
    from callgym.diagnose.check import CheckResult
    from callgym.diagnose.finding import Finding

_CAUSES_SHOWN = 3
_TASKS_SHOWN = 30


@with_budget
def command(
    name: SuiteName,
    data: Data = None,
    reward: Annotated[
        list[str] | None, typer.Option(help="A preset or a reward file; give it again for more. Default: outcome.")
    ] = None,
    split: Split = None,
    level: Level = None,
    tasks: Annotated[int | None, typer.Option(min=1, help="How many tasks to generate, or to keep.")] = None,
    seed: Seed = 0,
    contract: Annotated[
        bool, typer.Option("--contract", help="Also test the services: determinism, reads, isolation and rollback.")
    ] = False,
    as_json: Json = False,
    *,
    budget: dict[str, Any],
) -> None:
    """Test that each task passes its reference and fails wrong solutions, and that a reward pays accordingly."""
    from callgym.diagnose.check import check

    rewards, levels = reward or ["outcome"], read_levels(level)
    # A user's own service or reward may print, and stdout is for the result.
    with redirect_stdout(sys.stderr):
        result = check(
            name,
            rewards=rewards,
            contract=contract,
            data=data,
            split=split,
            size=tasks,
            seed=seed,
            level=levels,
            **budget,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        _print(result)
    if not result.passed:
        raise typer.Exit(1)


def _print(result: "CheckResult") -> None:
    under = f" under {', '.join(result.rewards)}" if result.rewards else ""
    say(f"{result.suite}: {_counted(result.tasks, 'task')}{under}", "bold")
    say("Tried: " + ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in result.tried.items()))
    _print_grouped(result.findings, "", "bold red")
    _print_grouped(result.notes, "note: ", "yellow")
    say()
    for line in result.unavailable:
        say(f"Not tested: {line}", "dim")
    if result.findings:
        say(f"{_counted(len(result.findings), 'finding')}{_in_tasks(result.findings)}. --json lists all.", "bold red")
        if any(finding.change for finding in result.findings):
            say("Corrections go in the file that `callgym infer SPEC --out FILE` writes. Then check that file.")
    else:
        say("No findings.", "bold green")


def _print_grouped(findings: Sequence["Finding"], prefix: str, style: str) -> None:
    groups: dict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.code, finding.reward].append(finding)
    for (code, reward), group in groups.items():
        ids = list(dict.fromkeys(finding.task for finding in group if finding.task))
        under = f" under {reward}" if reward else ""
        say(f"\n{prefix}{code}{under}: {len(group):,}{_in_tasks(group)}", style)
        for finding in group[: _CAUSES_SHOWN if ids or prefix else _TASKS_SHOWN]:
            say(f"  {finding.task}: {finding.summary}" if finding.task else f"  {finding.summary}")
        if len(group) > _CAUSES_SHOWN and ids:
            more = f" and {len(ids) - _TASKS_SHOWN:,} more" if len(ids) > _TASKS_SHOWN else ""
            say(f"  Tasks: {', '.join(ids[:_TASKS_SHOWN])}{more}")


def _in_tasks(findings: Sequence["Finding"]) -> str:
    tasks = {finding.task for finding in findings if finding.task}
    return f" in {_counted(len(tasks), 'task')}" if tasks else ""


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

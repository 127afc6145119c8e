"""`callgym reward-model`."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from callgym.cli.options import Data, Json, Level, Seed
from callgym.cli.output import complain, print_json, print_table, say
from callgym.tasks.catalogue import read_levels

if TYPE_CHECKING:
    from callgym.trainers.reward_model.accuracy import Accuracy


def command(
    suites: Annotated[list[str], typer.Argument(metavar="SUITE...", help="Names, YAML files, or module:attr.")],
    model: Annotated[str, typer.Option(help="The model to start from: a name on the Hub, or a folder.")],
    out: Annotated[Path, typer.Option(help="A new folder for the model and its report.")],
    pairs: Annotated[int, typer.Option(help="Training pairs for each kind of mistake, at most.")] = 500,
    test_pairs: Annotated[int, typer.Option(help="Held-out pairs for each kind, at most.")] = 100,
    held_out: Annotated[
        list[str] | None, typer.Option("--hold-out", help="A suite/family to test on. Default: a quarter of them.")
    ] = None,
    max_length: Annotated[int, typer.Option(help="Tokens read of a turn and its context.")] = 512,
    config: Annotated[Path | None, typer.Option(help="A TOML file of settings for RewardConfig.")] = None,
    tasks: Annotated[int | None, typer.Option(help="How many tasks of each suite.")] = None,
    level: Level = None,
    seed: Seed = 0,
    data: Data = None,
    as_json: Json = False,
) -> None:
    """Train a reward model for tool calls, and measure it on held-out task families."""
    from callgym import load
    from callgym.files.documents import read_document
    from callgym.trainers.reward_model import train

    # The trainer prints its logs, and stdout is for the report.
    with contextlib.redirect_stdout(sys.stderr):
        report = train(
            [load(name, data=data, size=tasks, seed=seed, level=read_levels(level)) for name in dict.fromkeys(suites)],
            model=model,
            out=out,
            pairs_per_kind=pairs,
            test_pairs_per_kind=test_pairs,
            held_out=held_out,
            max_length=max_length,
            seed=seed,
            settings=None if config is None else read_document(config),
            tell=complain,
        )
    if as_json:
        print_json(report)
        return
    headings = ["Mistake", "Pairs", "Chance", "Model", "Blind rules", "Rules with the reference"]
    rows = [
        [row.kind, row.pairs, f"{row.chance:.0%}", *map(_shown, (row.model, row.blind_rules, row.rules))]
        for row in report.rows
    ]
    print_table(headings, rows, title=f"Accuracy on {len(report.held_out)} held-out families, with 95% intervals")
    say(f"Trained on {report.training_pairs:,} pairs. The model and report.json are in {out}.")


def _shown(accuracy: "Accuracy | None") -> str | None:
    if accuracy is None:
        return None
    return f"{accuracy.value:.0%}" + (" ({:.0%} to {:.0%})".format(*accuracy.interval) if accuracy.interval else "")

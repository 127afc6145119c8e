"""`callgym export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from callgym.cli.options import Data, Force, Json, Level, Seed, Split, SuiteName, with_budget
from callgym.cli.output import print_json, say
from callgym.errors import CallgymError
from callgym.tasks.catalogue import read_levels


@with_budget
def command(
    suite: SuiteName,
    out: Annotated[Path, typer.Option(help="The JSON Lines file to write.")],
    stage: Annotated[
        Literal["sft", "grpo", "dpo"],
        typer.Option(help="sft: verified trajectories. grpo: prompts and references. dpo: pairs."),
    ] = "sft",
    layout: Annotated[Literal["trl", "openai"], typer.Option("--format", help="Whose layout the rows have.")] = "trl",
    rollouts: Annotated[
        list[Path] | None, typer.Option(help="For sft: verify these, in place of the references.")
    ] = None,
    pairs_per_task: Annotated[int, typer.Option(help="For dpo: at most this many.")] = 1,
    split: Split = None,
    level: Level = None,
    tasks: Annotated[int | None, typer.Option(help="How many tasks.")] = None,
    faults: Annotated[str | None, typer.Option(help="flaky, hostile, or a file of faults.")] = None,
    compact: Annotated[bool, typer.Option("--compact", help="Shorten results, to save tokens.")] = False,
    seed: Seed = 0,
    data: Data = None,
    force: Force = False,
    as_json: Json = False,
    *,
    budget: dict[str, Any],
) -> None:
    """Write training data, verified in the simulator, for other tools."""
    from callgym import formats, load
    from callgym.trainers.export import export

    if any(out.resolve().is_relative_to(source.resolve()) for source in rollouts or ()):
        raise CallgymError(f"{out} is among the rollouts to read. Give another --out.")
    loaded = load(suite, data=data, split=split, size=tasks, seed=seed, level=read_levels(level), **budget)
    written = export(
        loaded,
        out,
        stage=stage,
        layout=layout,
        rollouts=formats.stream(rollouts) if rollouts else None,
        pairs_per_task=pairs_per_task,
        seed=seed,
        faults=faults,
        compact=compact,
        force=force,
    )
    if as_json:
        print_json({"stage": stage, "format": layout, "tasks": len(loaded.tasks), "rows": written, "out": str(out)})
    else:
        say(f"Wrote {written:,} {stage} rows from {len(loaded.tasks):,} tasks to {out}.")

"""`callgym calibrate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from callgym.cli.options import Data, Force, Json, Level, Seed, Split
from callgym.cli.output import print_json, print_table, say, with_flags
from callgym.cli.reading import with_reading
from callgym.formats import ReadOptions
from callgym.tasks.catalogue import load, read_levels


def _fresh(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Fresh rollouts", **settings)


@with_reading
def command(
    out: Annotated[Path, typer.Option(help="The reward file to write, ending in .toml.")],
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="FILE...", help="Rollout files, other systems' logs, or folders.")
    ] = None,
    pooled: Annotated[bool, typer.Option("--pooled", help="Use the paper's rule, which difficulty confounds.")] = False,
    data: Data = None,
    seed: Seed = 0,
    suite: Annotated[str | None, _fresh("Collect rollouts from this suite each round.")] = None,
    split: Split = None,
    level: Level = None,
    tasks: Annotated[int | None, _fresh("How many tasks.", min=1)] = None,
    group: Annotated[int, _fresh("Rollouts for each task, each round.", min=2)] = 8,
    rounds: Annotated[int, _fresh("The most rounds.", min=1)] = 3,
    model: Annotated[
        str | None, _fresh("A model behind an OpenAI-compatible API. Default: the scripted agent.")
    ] = None,
    user_model: Annotated[str | None, _fresh("A model behind the same API that plays the user.")] = None,
    base_url: Annotated[str | None, _fresh("Such as http://localhost:8000/v1. Default: OPENAI_BASE_URL.")] = None,
    force: Force = False,
    as_json: Json = False,
    *,
    reading: ReadOptions,
) -> None:
    """Fit a reward that cannot be farmed to the evidence in rollouts."""
    from callgym.diagnose.audit.wording import correlation, signed
    from callgym.diagnose.calibrate import calibrate
    from callgym.runner import Endpoint

    agent, user = (Endpoint(name, base_url=base_url) if name else None for name in (model, user_model))
    levels = read_levels(level)
    result = calibrate(
        files or None,
        out=out,
        force=force,
        rule="pooled" if pooled else "within_task",
        seed=seed,
        data=data,
        suite=load(suite, data=data, split=split, size=tasks, seed=seed, level=levels) if suite else None,
        agent=agent,
        user=user,
        group=group,
        rounds=rounds,
        **reading,
    )
    result.notes[:] = map(with_flags, result.notes)
    if as_json:
        print_json(result.to_dict())
        return
    say(with_flags(result.summary()))
    for title, weights in (("tier", result.tiers), ("component", result.components)):
        rows = []
        for name, each in weights.items():
            if each.pooled.value is not None:
                weight = f"{each.weight:+g}" if each.weight else "0"
                within = correlation(each.within_task.value, each.within_task.interval)
                rows.append((name, weight, within, signed(each.pooled.value), each.why_zero or ""))
        if rows:
            print_table([title, "weight", "within task", "pooled", "why zero"], rows)
    say(f"Wrote {out}. Try it with: callgym audit FILE... --reward {out}")

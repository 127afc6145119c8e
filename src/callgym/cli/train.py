"""`callgym train`."""

import contextlib
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from callgym.cli.options import Data, ForceResume, Json, Level, SuiteName, with_budget
from callgym.cli.output import complain, print_json, print_table, say
from callgym.errors import CallgymError
from callgym.tasks.catalogue import read_levels

if TYPE_CHECKING:
    from callgym.trainers.pipeline.report import StageResult


@with_budget
def command(
    suite: SuiteName,
    out: Annotated[Path, typer.Option("--out", help="The run's folder. Give it again to resume.")],
    config: Annotated[Path | None, typer.Option("--config", help="A TOML file of settings.")] = None,
    model: Annotated[
        str | None, typer.Option("--model", help="A name on the Hugging Face Hub, or a folder. Default: the config's.")
    ] = None,
    level: Level = None,
    user_model: Annotated[str | None, typer.Option(help="A model to play the user.")] = None,
    judge_model: Annotated[str | None, typer.Option(help="A model to judge. Default: the user's.")] = None,
    user_base_url: Annotated[str | None, typer.Option(help="The server of both. Default: OPENAI_BASE_URL.")] = None,
    user_api_key: Annotated[str | None, typer.Option(help="Its key. Default: CALLGYM_USER_API_KEY.")] = None,
    no_user: Annotated[bool, typer.Option("--no-user", help="Give the agent the user's whole brief instead.")] = False,
    no_judge: Annotated[bool, typer.Option("--no-judge", help="Leave out the tasks that need a judge.")] = False,
    force: ForceResume = False,
    data: Data = None,
    as_json: Json = False,
    *,
    budget: dict[str, Any],
) -> None:
    """Train a model with SFT, GRPO and DPO, and measure held-out success before and after each."""
    from callgym.runner import Endpoint
    from callgym.trainers.pipeline import train

    def endpoint(role: str, name: str | None, is_off: bool) -> Endpoint | Literal[False] | None:
        if name and is_off:
            raise CallgymError(f"--{role}-model cannot go with --no-{role}.")
        if not name:
            return False if is_off else None
        if not (user_base_url or os.environ.get("OPENAI_BASE_URL")):
            raise CallgymError(f"To reach {name}, name its server with --user-base-url or OPENAI_BASE_URL.")
        # As in `run`, the user's key is for the server that --user-base-url names.
        key = user_api_key or (os.environ.get("CALLGYM_USER_API_KEY") if user_base_url else None)
        return Endpoint(name, base_url=user_base_url, api_key=key)

    user = endpoint("user", user_model, no_user)
    judge = endpoint("judge", judge_model if no_judge else judge_model or user_model, no_judge)
    # The trainers print their logs, and stdout is for the report.
    with contextlib.redirect_stdout(sys.stderr):
        report = train(
            suite,
            out=out,
            config=config,
            model=model,
            level=read_levels(level),
            data=data,
            user=user,
            judge=judge,
            tell=complain,
            force=force,
            **budget,
        )
    if os.environ.get("RANK", "0") != "0":
        return
    if as_json:
        print_json(report)
        return
    headings = ["Model", "Succeeded", "Unscored", "Rate", "95% interval", "Change from the row above"]
    print_table(headings, map(_row, report.stages), title="Held-out success")
    say(f"The last model is {report.model}.")


def _row(stage: "StageResult") -> list[object]:
    interval = stage.interval and "{:.3f} to {:.3f}".format(*stage.interval)
    change = None
    if stage.change is not None:
        low, high = stage.change.interval
        bounds = f"{stage.change.confidence:.1%}: {low:+.3f} to {high:+.3f}"
        change = f"{stage.change.value:+.3f} ({bounds}), {stage.change.verdict}"
    return [stage.stage, f"{stage.successes} of {stage.scored}", stage.unscored, stage.success_rate, interval, change]

"""`callgym run`."""

import itertools
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from callgym.cli.options import Data, ForceResume, Json, Level, Seed, Split, SuiteName, judge_name, with_budget
from callgym.cli.output import complain, console, print_json, print_table, say
from callgym.errors import CallgymError
from callgym.files.writing import WriteError

if TYPE_CHECKING:
    from callgym.runner.results import Finished, Results
    from callgym.runner.runs import Run

_ERRORS_IN_A_ROW = 100
_SECONDS_BETWEEN_LINES = 10


class Engine(StrEnum):
    local = "local"
    ray = "ray"


def _in(panel: str) -> Callable[..., Any]:
    return lambda help, *names, **more: typer.Option(*names, help=help, rich_help_panel=panel, **more)


_episodes, _agent, _roles, _speed = _in("Episodes"), _in("Agent"), _in("User and judge"), _in("Speed")
_Text = str | None


@with_budget
def command(
    suite: SuiteName,
    out: Annotated[
        Path | None, typer.Option(help="The rollout file, which is resumed if it exists. Default: a new one in runs/.")
    ] = None,
    retry_unscored: Annotated[bool, typer.Option("--retry-unscored", help="Play those in the file again.")] = False,
    force: ForceResume = False,
    data: Data = None,
    split: Split = None,
    level: Level = None,
    seed: Seed = 0,
    tasks: Annotated[int | None, _episodes("How many to generate, or to keep from the front.", min=1)] = None,
    group: Annotated[int, _episodes("Rollouts for each task.", min=1)] = 1,
    faults: Annotated[_Text, _episodes("flaky, hostile, or a file of faults.")] = None,
    compact: Annotated[bool, _episodes("Shorten results, to save tokens.", "--compact")] = False,
    max_turns: Annotated[int | None, _episodes("In place of the suite's cap.", min=1)] = None,
    step: Annotated[int | None, _episodes("The training step to record.", min=0)] = None,
    model: Annotated[_Text, _agent("A model behind an OpenAI-compatible API.")] = None,
    base_url: Annotated[_Text, _agent("Such as http://localhost:8000/v1. Default: OPENAI_BASE_URL.")] = None,
    api_key: Annotated[_Text, _agent("Default: OPENAI_API_KEY.")] = None,
    api: Annotated[
        Literal["chat", "responses"] | None, _agent("Default: chat, unless the server asks for responses.")
    ] = None,
    temperature: Annotated[float | None, _agent("Default: the server's.", min=0)] = None,
    max_tokens: Annotated[int | None, _agent("For one turn. Running out is a failure.", min=1)] = None,
    system: Annotated[_Text, _agent("A system prompt, put before the policy.", "--system", "--system-prompt")] = None,
    extra_body: Annotated[_Text, _agent("A JSON object of further request fields.")] = None,
    timeout: Annotated[float, _agent("Seconds to wait for one answer.")] = 600.0,
    retries: Annotated[int, _agent("After a time-out, an aborted turn, a 429 or a 5xx.", min=0)] = 3,
    agent: Annotated[_Text, _agent("Your own function of (messages, tools), as module:attr.")] = None,
    mistake_rate: Annotated[float | None, _agent("Of the scripted agent, for each call. Default: 0.2.")] = None,
    user_model: Annotated[_Text, _roles("A model to play the user.")] = None,
    user_base_url: Annotated[_Text, _roles("Default: the agent's server.")] = None,
    user_api_key: Annotated[_Text, _roles("For --user-base-url. Default: CALLGYM_USER_API_KEY.")] = None,
    judge_model: Annotated[
        _Text, _roles("On the user's server. Default: the user's model, unless it is the agent's.")
    ] = None,
    prose: Annotated[
        bool, _roles("A plain conversation, which the judge reads. It needs both models.", "--prose")
    ] = False,
    engine: Annotated[Engine, _speed("Where the workers run.")] = Engine.local,
    workers: Annotated[int, _speed("Processes.", min=1)] = 1,
    concurrency: Annotated[int | None, _speed("Episodes at a time, in all. Default: 16.", min=1)] = None,
    ray_address: Annotated[_Text, _speed("A cluster. Default: RAY_ADDRESS, else a local one.")] = None,
    as_json: Json = False,
    *,
    budget: dict[str, Any],
) -> None:
    """Roll an agent out on a suite. With no --model or --agent, the scripted agent."""
    from callgym.runner import Endpoint, Scripted
    from callgym.runner.participants import Agent, Participants
    from callgym.runner.results import open_results
    from callgym.runner.runs import Run, RunConfig
    from callgym.tasks.catalogue import load, read_levels

    _refuse_unless(not (model or agent), "is for the scripted agent", mistake_rate=mistake_rate)
    _refuse_unless(not model, "cannot go with --model", agent=agent)
    _refuse_unless(model, "needs --model", temperature=temperature, max_tokens=max_tokens)
    _refuse_unless(model, "needs --model", system=system, extra_body=extra_body, api=api)
    _refuse_unless(model or user_model or judge_model, "needs --model", base_url=base_url, api_key=api_key)
    _refuse_unless(user_model or judge_model, "needs --user-model or --judge-model", user_base_url=user_base_url)
    _refuse_unless(user_base_url, "needs --user-base-url", user_api_key=user_api_key)
    _refuse_unless(engine is Engine.ray, "needs --engine ray", ray_address=ray_address)

    server: dict[str, Any] = {"base_url": base_url, "api_key": api_key, "timeout": timeout, "retries": retries}
    user_api_key = user_api_key or os.environ.get("CALLGYM_USER_API_KEY")
    other_server = server | {"base_url": user_base_url, "api_key": user_api_key} if user_base_url else server
    acting: Agent = agent or (Scripted() if mistake_rate is None else Scripted(rate=mistake_rate))
    if model:
        fields = _json_object(extra_body)
        acting = Endpoint(
            model, temperature=temperature, max_tokens=max_tokens, system=system, extra_body=fields, api=api, **server
        )
    user = Endpoint(user_model, **other_server) if user_model else None
    judging = judge_name(judge_model, user_model, model)
    judge = Endpoint(judging, **other_server) if judging else None

    # A user's own suite or agent may print, and stdout is for the result.
    with redirect_stdout(sys.stderr):
        settings: dict[str, Any] = {"group": group, "seed": seed, "compact": compact, "max_turns": max_turns}
        config = RunConfig(Participants(acting, user, judge), faults=faults, step=step, prose=prose, **settings)
        loaded = load(suite, data=data, split=split, size=tasks, seed=seed, level=read_levels(level), **budget)
        run = Run(loaded, config, concurrency)
        if run.suite.inferred:
            complain(f"{run.suite.inferred.headline} `callgym list {shlex.quote(suite)}` says which.")
        if not run.suite.tasks:
            raise CallgymError(f"Suite {run.suite.name} has no tasks to run.")
        if agent and not user and any(task.user == "model" for task in run.suite.tasks):
            complain("warning: With no --user-model, the agent is given the user's whole brief, and no replies.")
        path = out or _new_file(run.suite.name)
        with open_results(path, run, retry_unscored=retry_unscored, force=force) as results:
            resumed = results.tally.rollouts
            _play(run, results, engine, workers, concurrency, ray_address)
    _report(run, results, resumed, as_json)
    if results.tally.unscored == results.tally.rollouts:
        raise CallgymError(f"Every rollout is unscored, so there is no result. They are saved in {results.path}.")
    if not as_json:
        # The audit finds a suite by its recorded name, which does not lead to a file or a module.
        own = [] if suite == run.suite.name else ["--suite", suite]
        folders = [word for folder in data or () for word in ("--data", str(folder))]
        say(f"Next: {shlex.join(['callgym', 'audit', str(results.path), *own, *folders])}")


def _refuse_unless(allowed: object, complaint: str, **options: object) -> None:
    for name, value in options.items():
        if value is not None and not allowed:
            raise CallgymError(f"--{name.replace('_', '-')} {complaint}.")


def _json_object(text: str | None) -> dict[str, Any] | None:
    try:
        fields = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise CallgymError(f"--extra-body is not JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise CallgymError('--extra-body must be a JSON object, such as {"top_p": 0.9}.')
    return fields or None


def _new_file(suite: str) -> Path:
    stem = re.sub(r"\W+", "-", suite)
    return next(path for n in itertools.count(1) if not (path := Path("runs", f"{stem}-{n}.jsonl")).exists())


def _play(
    run: "Run", results: "Results", engine: Engine, workers: int, concurrency: int | None, address: str | None
) -> None:
    from callgym.runner import SettingError, engines
    from callgym.runner.cluster import play_on_ray

    groups, out = results.remaining(), shlex.quote(str(results.path))
    try:
        with _watching(results) as deliver:
            if engine is Engine.ray:
                play_on_ray(engines.WorkerConfig.shares(run, workers, concurrency), groups, deliver, address=address)
            elif workers > 1:
                engines.play_in_processes(engines.WorkerConfig.shares(run, workers, concurrency), groups, deliver)
            else:
                engines.play_here(run, groups, deliver)
    except KeyboardInterrupt:
        done = f"{results.tally.rollouts} of {results.planned}"
        complain(f"Stopped at {done} rollouts. To go on, run it again with --out {out}")
        raise typer.Exit(130) from None
    except (SettingError, WriteError) as error:
        saved = f"\n{results.tally.rollouts} of {results.planned} rollouts are saved in {out}."
        raise CallgymError(f"{error}{saved if results.tally.rollouts else ''}") from None


@contextmanager
def _watching(results: "Results") -> Iterator[Callable[["Finished"], None]]:
    """Saves each rollout, shows progress, and speaks up early about a run that is going wrong."""
    from rich.progress import MofNCompleteColumn, Progress

    from callgym.runner import CALLS_AS_TEXT

    tally, screen, errors_in_a_row, warned = results.tally, console(stderr=True), 0, False
    last_line = time.monotonic()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as progress:
        bar = progress.add_task("Rolling out", total=results.planned, completed=tally.rollouts)

        def deliver(finished: "Finished") -> None:
            nonlocal errors_in_a_row, warned, last_line
            results.append(finished)
            state = f"{tally.successes} passed, {tally.unscored} unscored"
            progress.update(bar, advance=1, description=state)
            if not screen.is_terminal and time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                complain(f"{tally.rollouts}/{results.planned} rollouts: {state}")
            if finished.calls_as_text and not warned:
                warned = True
                complain(f"warning: {CALLS_AS_TEXT}")
            errors_in_a_row = errors_in_a_row + 1 if finished.error else 0
            if errors_in_a_row >= _ERRORS_IN_A_ROW and tally.rollouts < results.planned:
                raise CallgymError(
                    f"Stopped after {errors_in_a_row} errors in a row. {finished.error}\n"
                    f"Once that is fixed, go on with --out {shlex.quote(str(results.path))} --retry-unscored."
                )

        yield deliver


def _report(run: "Run", results: "Results", resumed: int, as_json: bool) -> None:
    tally, policy = results.tally, run.config.participants.policy
    for error, count in tally.errors.most_common(3):
        complain(f"warning: {count} unscored. ", error)
    if unjudged := tally.unscored - tally.errors.total():
        complain(f"warning: {unjudged} unscored, for a check that needs a judge. Name one with --judge-model.")
    for detail, count in tally.stop_details.most_common(3):
        complain(f"warning: {count} failed by stopping early. ", detail)
    if tally.errors:
        complain(f"To play them again, add --out {shlex.quote(str(results.path))} --retry-unscored.")
    summary = {
        "suite": run.suite.name,
        "policy": policy,
        "tasks": len(run.suite.tasks),
        "rollouts": tally.rollouts,
        "unscored": tally.unscored,
        "success_rate": tally.success_rate,
        "state_rate": tally.state_rate,
    }
    if as_json:
        more = {"metrics": tally.metrics, "stops": dict(sorted(tally.stops.items())), "resumed": resumed}
        print_json(summary | more | {"out": str(results.path)})
        return
    if not unjudged:
        del summary["state_rate"]
    print_table([name.replace("_", " ") for name in summary], [list(summary.values())])
    if tally.metrics:
        print_table([name.replace("_", " ") for name in tally.metrics], [list(tally.metrics.values())])
    if policy == "scripted" and not any(task.reference for task in run.suite.tasks):
        say("The scripted agent did nothing, since these tasks have no reference to follow. Name a model with --model.")
    elif policy == "scripted":
        say("The scripted agent follows each task's reference, with seeded mistakes. It is not a model.")
    if early := {stop: count for stop, count in tally.stops.items() if stop not in ("completed", "error")}:
        say("Failed by stopping early: " + ", ".join(f"{count} {stop}" for stop, count in sorted(early.items())) + ".")
    if resumed:
        say(f"{resumed} of these were in the file already.")

"""`callgym lab`."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callgym.cli.options import Data, Force, Json, SuiteName, option_group
from callgym.cli.output import complain, print_json, print_table, say
from callgym.tasks.catalogue import read_levels

if TYPE_CHECKING:
    from callgym.lab.results import Mean, Result
    from callgym.lab.runs import Experiment

command = typer.Typer(no_args_is_help=True, help="Train a small policy on the CPU, to see what a reward teaches.")


Suite = Annotated[str, typer.Option("--suite", help="A name from `callgym list`, a YAML file, or module:attr.")]


@dataclass
class _Options:
    """The options that every experiment has."""

    data: Data = None
    level: Annotated[
        list[str] | None, typer.Option(metavar="1-5", help="Such as 2 or 1,2. Default: 1, for a built-in suite.")
    ] = None
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="How many paired seeds.")] = 10
    steps: Annotated[int, typer.Option(min=1, max=10_000, help="Updates in a run, each on 32 rollouts.")] = 20
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Processes. Default: one a core.")] = None
    plot: Annotated[Path | None, typer.Option(help="Draw the result in this file.")] = None
    force: Force = False
    as_json: Json = False


_with_options = option_group("options", _Options)


@command.command("try")
@_with_options
def try_rewards(
    suite: SuiteName,
    reward: Annotated[list[str], typer.Option(help="A preset or a TOML file. Repeat it; the first is the baseline.")],
    options: _Options,
) -> None:
    """Compare rewards by what the learner does on held-out tasks. One alone is set against the outcome."""
    _run("try", suite, options, rewards=reward)


@command.command("dark-room")
@_with_options
def dark_room(
    weight: Annotated[float, typer.Option(min=0, max=1e6, help="On accuracy, in the arms `std` and `mean`.")] = 0.01,
    suite: Suite = "airline",
    *,
    options: _Options,
) -> None:
    """Pay the learner for predicting its results, with and without dividing by the group's deviation."""
    _run("dark-room", suite, options, weight=weight)


def _add(name: str, default_suite: str, summary: str) -> None:
    """Add the command of an experiment that has no options of its own."""

    @command.command(name, help=summary)
    @_with_options
    def experiment(suite: Suite = default_suite, *, options: _Options) -> None:
        _run(name, suite, options)


_add("coverage", "slack", "Binary against dense rewards, and credit for all turns against credit for a few.")
_add(
    "calibration",
    "airline",
    "Sparse, naive dense, calibrated and evidence rewards, under MT-GRPO, GTPO and the hybrid.",
)
_add(
    "composition",
    "stripe",
    "Product against sum, symmetric against asymmetric penalties, and progressive against fixed shaping.",
)
_add("fidelity", "stripe", "Train without state or without faults, and test with both.")


def _run(name: str, suite: str, options: _Options, **settings: Any) -> None:
    from callgym.lab import chain
    from callgym.lab.experiments import EXPERIMENTS
    from callgym.lab.learner import Budget
    from callgym.lab.runs import Experiment

    if options.plot:
        from callgym.lab import plots

        plots.require_drawable(options.plot, force=options.force)
    data, levels = tuple(options.data or ()), tuple(read_levels(options.level) or ())
    base = Experiment(name=name, suite=suite, data=data, levels=levels, budget=Budget(options.steps))
    experiment = EXPERIMENTS[name](base, **settings)
    result = _compare(experiment, options.seeds, options.workers)
    result.weight = settings.get("weight")
    if name == "coverage":
        one_batch = replace(experiment.budget, steps=1, tasks=len(experiment.task_set.train))
        result.first_update = first = _compare(replace(experiment, budget=one_batch), options.seeds, options.workers)
        result.chains = chain.sweeps(options.steps, experiment.budget.group, options.seeds)
        first.chains = chain.sweeps(1, chain.FIRST_GROUP, options.seeds)
    if options.as_json:
        print_json(result)
    else:
        _print(result)
    if options.plot:
        plots.draw(result, options.plot, force=options.force)


def _compare(experiment: "Experiment", seeds: int, workers: int | None) -> "Result":
    from callgym.lab.comparison import RATES, TUNING_SEEDS, compare_arms

    runs = len(experiment.arms) * (seeds + len(RATES) * len(TUNING_SEEDS))
    complain(f"Training {runs} times on {len(experiment.task_set.train)} tasks of {experiment.suite}...")
    return compare_arms(experiment, seeds=seeds, workers=workers or min(os.cpu_count() or 1, seeds))


def _print(result: "Result") -> None:
    tasks, baseline = result.tasks, result.arms[0]
    levels = f" at level {' and '.join(map(str, tasks['levels']))}" if tasks["levels"] else ""
    source = f" from {tasks['held_out_from']}" if tasks["held_out_from"] else ""
    say(
        f"{tasks['suite']}{levels}: {tasks['within_reach']} of the {tasks['examined']} tasks examined suit the "
        f"learner. It trained on {tasks['train']} short ones and was tested on {tasks['held_out']} others{source}, "
        f"with {baseline.seeds} paired seeds. Success is in percent, with 95% intervals over seeds.\n"
    )
    _print_success(result, f"Held-out success after {result.budget['steps']} steps")
    if len(baseline.held_out) > 2:
        rows = [[arm.name, *map(_percent, arm.held_out.values())] for arm in result.arms]
        print_table(["Arm", *(f"Step {step}" for step in baseline.held_out)], rows, title="Learning curves")
    names = [name for name in baseline.behaviour if name != "success"]
    headings = ["Arm", *(name.replace("_", " ").capitalize() for name in names)]
    rows = [[arm.name, *(f"{arm.behaviour[name]:.2f}" for name in names)] for arm in result.arms]
    print_table(headings, rows, title="A held-out rollout after training, on average")
    if result.first_update:
        _print_success(result.first_update, "Held-out success after one update on shared rollouts")


def _print_success(result: "Result", title: str) -> None:
    baseline, rows = result.arms[0], []
    for arm in result.arms:
        against = None if arm is baseline else _difference(arm.difference)
        warnings = arm.forecast and (", ".join(arm.forecast.warnings) or "none")
        rows.append([arm.name, _percent(arm.held_out[result.budget["steps"]]), against, f"{arm.rate:g}", warnings])
    headings = ["Arm", "Success", f"Against {baseline.name}", "Rate", "The audit's warnings"]
    print_table(headings, rows, title=f"{title}, from {_percent(baseline.held_out[0])}")
    if result.contrasts:
        pairs = [[each.arm, each.against, _difference(each.difference)] for each in result.contrasts]
        print_table(["Arm", "Against", "Difference"], pairs)
    if result.chains:
        chains = []
        for each in result.chains:
            targeted = " ".join(f"{100 * point.success:.0f}" for point in each.targeted)
            crossover = "none" if each.crossover is None else f"{each.crossover:.2f}"
            chains.append([each.length, f"{100 * each.uniform:.0f}", targeted, crossover])
        print_table(["Synthetic chain", "Uniform", "Targeted, by turns exposed", "Crossover density"], chains)


def _percent(mean: "Mean") -> str:
    return f"{100 * mean.value:.1f} ± {100 * (mean.interval[1] - mean.value):.1f}"


def _difference(mean: "Mean") -> str:
    return ("" if mean.value < 0 else "+") + f"{_percent(mean)}, {mean.verdict}"

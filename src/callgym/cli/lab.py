"""`callgym lab`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from callgym.cli.options import Data, Json, SuiteName
from callgym.cli.output import complain, print_json, print_table, say
from callgym.errors import CallgymError

if TYPE_CHECKING:
    from callgym.lab.experiments import Arms
    from callgym.lab.results import Mean, Result
    from callgym.lab.runs import Design

command = typer.Typer(no_args_is_help=True, help="Train a small policy on the CPU, to see what a reward teaches.")

SEEDS, STEPS = 10, 20
_CHAIN_SEEDS = 4
"""For each seed of the learner, since the chain costs so little."""


def _picture(path: Path | None) -> Path | None:
    """Refused now, and not after the training."""
    if path and (path.suffix.lower() not in (".png", ".svg", ".pdf") or path.is_dir()):
        raise CallgymError(f"{path}: a plot needs a file name that ends in .png, .svg or .pdf.")
    if path:
        from callgym.lab.plots import is_a_plot

        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size and not is_a_plot(path):
            raise CallgymError(f"{path} exists, and is not a plot that the lab drew. Name another file.")
    return path


Suite = Annotated[str, typer.Option("--suite", help="A name from `callgym list`, a YAML file, or module:attr.")]
Seeds = Annotated[int, typer.Option("--seeds", min=2, max=1000, help="How many paired seeds.")]
Steps = Annotated[int, typer.Option("--steps", min=1, max=10_000, help="Updates in a run, each on 32 rollouts.")]
Workers = Annotated[int | None, typer.Option("--workers", min=1, max=256, help="Processes. Default: one a core.")]
Plot = Annotated[Path | None, typer.Option("--plot", callback=_picture, help="Draw the result in this file.")]


@command.command("try")
def try_rewards(
    suite: SuiteName,
    reward: Annotated[list[str], typer.Option(help="A preset or a TOML file. Repeat it; the first is the baseline.")],
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Compare rewards by what the learner does on held-out tasks. One alone is set against the outcome."""
    from callgym.lab import experiments

    design = _design("try", suite, data, steps, experiments.chosen(reward), checks=4)
    _report(_compare(design, seeds, workers), plot, as_json)


@command.command("dark-room")
def dark_room(
    weight: Annotated[float, typer.Option(min=0, max=1e6, help="On accuracy, in the arms `std` and `mean`.")] = 0.01,
    suite: Suite = "airline",
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Pay the learner for predicting its results, with and without dividing by the group's deviation."""
    from callgym.lab import experiments

    design = _design("dark-room", suite, data, steps, experiments.dark_room(weight, steps))
    result = _compare(replace(design, budget=replace(design.budget, predicts=True)), seeds, workers)
    result.weight = weight
    _report(result, plot, as_json)


@command.command()
def coverage(
    suite: Suite = "slack",
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Binary against dense rewards, and credit for all turns against credit for a few."""
    from callgym.lab import chain, experiments

    design = _design("coverage", suite, data, steps, experiments.coverage())
    result = _compare(design, seeds, workers)
    one_batch = replace(design.budget, steps=1, tasks=len(design.course.train))
    result.first_update = first = _compare(replace(design, budget=one_batch), seeds, workers)
    for part, updates, group in (result, steps, design.budget.group), (first, 1, chain.FIRST_GROUP):
        part.chains = [
            chain.sweep(each, steps=updates, group=group, seeds=_CHAIN_SEEDS * seeds) for each in chain.LENGTHS
        ]
    _report(result, plot, as_json)


@command.command()
def calibration(
    suite: Suite = "airline",
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Sparse, naive dense, calibrated and evidence rewards, under MT-GRPO, GTPO and the hybrid."""
    from callgym.lab import experiments

    design = _design("calibration", suite, data, steps, experiments.calibration())
    _report(_compare(design, seeds, workers), plot, as_json)


@command.command()
def composition(
    suite: Suite = "stripe",
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Product against sum, symmetric against asymmetric penalties, and progressive against fixed shaping."""
    from callgym.lab import experiments

    design = _design("composition", suite, data, steps, experiments.composition(steps))
    _report(_compare(design, seeds, workers), plot, as_json)


@command.command()
def fidelity(
    suite: Suite = "stripe",
    data: Data = None,
    seeds: Seeds = SEEDS,
    steps: Steps = STEPS,
    workers: Workers = None,
    plot: Plot = None,
    as_json: Json = False,
) -> None:
    """Train without state or without faults, and test with both."""
    from callgym.lab import experiments

    design = _design("fidelity", suite, data, steps, experiments.fidelity(), tested_in=experiments.HOSTILE)
    _report(_compare(design, seeds, workers), plot, as_json)


def _design(name: str, suite: str, data: list[Path] | None, steps: int, arms: "Arms", **more: Any) -> "Design":
    from callgym.lab.learner import Budget
    from callgym.lab.runs import Design

    return Design(name=name, suite=suite, data=tuple(data or ()), budget=Budget(steps), **arms._asdict(), **more)


def _compare(design: "Design", seeds: int, workers: int | None) -> "Result":
    from callgym.lab.trial import RATES, TUNING_SEEDS, compare_arms

    runs = len(design.arms) * (seeds + len(RATES) * len(TUNING_SEEDS))
    complain(f"Training {runs} times on {len(design.course.train)} tasks of {design.suite}...")
    return compare_arms(design, seeds=seeds, workers=workers or min(os.cpu_count() or 1, seeds))


def _report(result: "Result", plot: Path | None, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        _print(result)
    if plot:
        from callgym.lab.plots import draw

        draw(result, plot)


def _print(result: "Result") -> None:
    tasks, baseline = result.tasks, result.arms[0]
    say(
        f"{tasks['suite']}: {tasks['within_reach']} of the {tasks['examined']} tasks examined suit the learner. "
        f"It trained on {tasks['train']} short ones and was tested on {tasks['held_out']} others, "
        f"with {baseline.seeds} paired seeds. Success is in percent, with 95% intervals over seeds.\n"
    )
    _print_success(result, f"Held-out success after {result.budget['steps']} steps")
    if len(baseline.held_out) > 2:
        rows = [[arm.name, *map(_percent, arm.held_out.values())] for arm in result.arms]
        print_table(["Arm", *(f"Step {step}" for step in baseline.held_out)], rows, title="Learning curves")
    names = [name for name in baseline.behaviour if name != "success"]
    print_table(
        ["Arm", *(name.replace("_", " ").capitalize() for name in names)],
        [[arm.name, *(f"{arm.behaviour[name]:.2f}" for name in names)] for arm in result.arms],
        title="A held-out rollout after training, on average",
    )
    if result.first_update:
        _print_success(result.first_update, "Held-out success after one update on shared rollouts")


def _print_success(result: "Result", title: str) -> None:
    baseline = result.arms[0]
    rows = [
        [
            arm.name,
            _percent(arm.held_out[result.budget["steps"]]),
            None if arm is baseline else _difference(arm.difference),
            f"{arm.rate:g}",
            arm.forecast and (", ".join(arm.forecast.warnings) or "none"),
        ]
        for arm in result.arms
    ]
    headings = ["Arm", "Success", f"Against {baseline.name}", "Rate", "The audit's warnings"]
    print_table(headings, rows, title=f"{title}, from {_percent(baseline.held_out[0])}")
    if result.contrasts:
        pairs = [[each.arm, each.against, _difference(each.difference)] for each in result.contrasts]
        print_table(["Arm", "Against", "Difference"], pairs)
    if result.chains:
        chains = [
            [
                each.length,
                f"{100 * each.uniform:.0f}",
                " ".join(f"{100 * point.success:.0f}" for point in each.targeted),
                "none" if each.crossover is None else f"{each.crossover:.2f}",
            ]
            for each in result.chains
        ]
        print_table(["Synthetic chain", "Uniform", "Targeted, by turns exposed", "Crossover density"], chains)


def _percent(mean: "Mean") -> str:
    return f"{100 * mean.value:.1f} ± {100 * (mean.interval[1] - mean.value):.1f}"


def _difference(mean: "Mean") -> str:
    return ("" if mean.value < 0 else "+") + f"{_percent(mean)}, {mean.verdict}"

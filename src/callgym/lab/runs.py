"""One seed's runs: each arm trained from the same start, and measured."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import log
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from callgym.errors import CallgymError
from callgym.lab.learner import Arm, Budget, Policy, Trajectory, imitate, sample, train
from callgym.lab.task_set import DEFAULT_ENV, EnvConfig, TaskSet, load_task_set

SAMPLES = 3
"""How many trajectories are sampled for each held-out or validation task."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """The arms to compare, with the baseline first, and what they are trained and tested on."""

    name: str
    suite: str
    data: tuple[Path, ...] = ()
    levels: tuple[int, ...] = ()
    budget: Budget
    arms: Sequence[Arm] = ()
    contrasts: Sequence[tuple[str, str]] = ()
    test_env: EnvConfig = DEFAULT_ENV
    evaluations: int = 1
    """How many times a run is tested on the held-out tasks, after the test before training."""

    @property
    def task_set(self) -> TaskSet:
        return load_task_set(self.suite, self.data, self.levels)


class Run(NamedTuple):
    held_out: dict[int, float]
    behaviour: dict[str, float]
    training: list[dict[str, float]]


def validate(experiment: Experiment, seed: int, rate: float) -> list[float]:
    """Each arm's success on the validation tasks, after training at this rate."""
    tasks, budget, found = experiment.task_set, experiment.budget, []
    with _without_gc(tasks):
        start = imitate(tasks, budget, seed)
        for arm in experiment.arms:
            policy = Policy(start.weights)
            for _ in train(policy, tasks, arm, budget, rate, seed):
                pass
            found.append(_success(sample(policy, tasks, tasks.validation, experiment.test_env, budget, seed, SAMPLES)))
    return found


def run(experiment: Experiment, seed: int, rates: Sequence[float]) -> list[Run]:
    tasks, budget, runs = experiment.task_set, experiment.budget, []
    test_steps = {budget.steps * at // experiment.evaluations for at in range(experiment.evaluations)} - {0}

    def test(policy: Policy) -> list[Trajectory]:
        return sample(policy, tasks, tasks.test, experiment.test_env, budget, seed, SAMPLES)

    with _without_gc(tasks):
        start = imitate(tasks, budget, seed)
        before = _success(test(start))
        for arm, rate in zip(experiment.arms, rates, strict=True):
            policy, held_out, training = Policy(start.weights), {0: before}, []
            for step, batch in enumerate(train(policy, tasks, arm, budget, rate, seed)):
                training.append(_metrics(policy, batch))
                if step in test_steps:
                    held_out[step] = _success(test(policy))
            trajectories = test(policy)
            held_out[budget.steps] = _success(trajectories)
            runs.append(Run(held_out, _metrics(policy, trajectories) | _behaviour(trajectories), training))
    return runs


@contextmanager
def _without_gc(tasks: TaskSet) -> Iterator[None]:
    """Turns off garbage collection, since nothing in the arms' shared episode tree is freed before the end."""
    gc.disable()
    try:
        yield
    finally:
        tasks.prune()
        gc.enable()


def _success(trajectories: list[Trajectory]) -> float:
    verdicts = [verdict for each in trajectories if (verdict := each.end.rollout.success) is not None]
    if not verdicts:
        raise CallgymError(f"No rollout of a batch has a verdict: {'; '.join(trajectories[0].end.rollout.explain())}")
    return fmean(verdicts)


def _metrics(policy: Policy, trajectories: list[Trajectory]) -> dict[str, float]:
    """A batch's means. `entropy` is per turn, in nats, estimated as `-log p` of the options that were taken."""
    turns = [turn for each in trajectories for turn in each.turns]
    probs = (policy.probabilities(choice)[at] for turn in turns for choice, at in turn if choice.kind != "prediction")
    metrics = {
        "success": _success(trajectories),
        "calls": fmean(len(each.end.view.past) for each in trajectories),
        "entropy": -sum(map(log, probs)) / len(turns),
    }
    accuracies = [each.accuracy for each in trajectories if each.accuracy is not None]
    return metrics | ({"accuracy": fmean(accuracies)} if accuracies else {})


def _behaviour(trajectories: list[Trajectory]) -> dict[str, float]:
    """Three mean counts per rollout, and then three shares of the rollouts."""
    analyses = [each.end.analysis() for each in trajectories]
    return {
        "reads": fmean(each.tier_counts["read"] for each in analyses),
        "errors": fmean(each.tier_counts["error"] for each in analyses),
        "repeats": fmean(each.tier_counts["duplicate"] for each in analyses),
        "wrong_write": fmean(bool(each.wrong_writes) for each in analyses),
        "no_write": fmean(not each.has_written for each in analyses),
        "at_cap": fmean(each.rollout.stop == "turn_cap" for each in analyses),
    }

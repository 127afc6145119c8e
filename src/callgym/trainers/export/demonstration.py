"""Successful rollouts for supervised fine-tuning."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

from callgym.diagnose.replay import Simulators
from callgym.errors import CallgymError
from callgym.rollout import Rollout
from callgym.runner import Scripted, play
from callgym.runner.versions import Edition, require_same_tasks
from callgym.sim.faults import FaultSpec
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import GENERATED
from callgym.trainers.setup import TrainingSetup


def demonstrations(
    suite: Suite,
    *,
    rollouts: Iterable[Rollout] | None = None,
    seed: int = 0,
    faults: FaultSpec = None,
    compact: bool = False,
) -> Iterator[Rollout]:
    """Rollouts that succeed in the simulator: each task's reference, which retries after a fault.

    Args:
        rollouts: Use these instead of the references, such as a stronger model's. Each is replayed with its own seed
            and faults, and kept if it succeeds with the recorded results. Rollouts of other tasks are skipped, so no
            other split gets in. So is one with an empty turn, which would end the episode in a trainer.
    """
    if rollouts is None:
        setup = TrainingSetup(seed=seed, faults=faults, compact=compact, user=False, judge=False)
        found = (play(setup.start(suite, task).episode, Scripted(rate=0)) for task in setup.tasks(suite))
        yield from (rollout for rollout in found if rollout.success)
        return
    simulators, tasks = Simulators(suites=[suite]), {task.id for task in suite.tasks}
    for rollout in rollouts:
        if rollout.suite != suite.name:
            raise CallgymError(f"A rollout of task {rollout.task_id} is from {rollout.suite}, not from {suite.name}.")
        require_same_tasks(f"A rollout of task {rollout.task_id}", Edition.of(rollout), suite)
        is_wanted = rollout.task_id in tasks or _is_in_split(rollout, suite)
        if is_wanted and rollout.success is not False and not _has_an_unanswered_turn(rollout):
            replayed = simulators.replay(rollout)
            if replayed.rollout.success and not replayed.mismatches:
                yield replayed.rollout


def _is_in_split(rollout: Rollout, suite: Suite) -> bool:
    """A generated suite that was given no size stands for its whole split at its levels, whatever the seed."""
    source = suite.source or {}
    is_whole_split = source.get("name") in GENERATED and source["size"] is None
    has_its_level = "level" not in source or rollout.level in source["level"]
    return is_whole_split and has_its_level and rollout.task_id.startswith(f"{source['split'] or 'train'}-")


def _has_an_unanswered_turn(rollout: Rollout) -> bool:
    return any(first["role"] == second["role"] == "assistant" for first, second in pairwise(rollout.messages))

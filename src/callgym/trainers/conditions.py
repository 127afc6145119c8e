"""How episodes are set up for training, where nobody but the task's script plays the user and nobody judges."""

import warnings
import zlib
from dataclasses import dataclass

from callgym.errors import CallgymError
from callgym.sim.episode import Episode
from callgym.sim.faults import Faults, FaultSpec, load_faults
from callgym.sim.suite import Suite


@dataclass(frozen=True)
class Conditions:
    seed: int = 0
    faults: Faults | None = None
    compact: bool = False
    max_turns: int | None = None

    @classmethod
    def checked(cls, seed: int, faults: FaultSpec, compact: bool, max_turns: int | None = None) -> "Conditions":
        if max_turns is not None and max_turns < 1:
            raise CallgymError(f"The cap on turns must be at least 1, not {max_turns}.")
        return cls(seed, load_faults(faults), compact, max_turns)

    def start(self, suite: Suite, task: str, draw: int = 0) -> Episode:
        """Episodes of one task and `draw` meet the same ids and faults, in any process."""
        seed = zlib.crc32(repr((self.seed, task, draw)).encode())
        episode = suite.start(task, seed=seed, faults=self.faults, compact=self.compact, max_turns=self.max_turns)
        if episode.task.user == "model":
            episode.tell(episode.task.instruction)
        return episode


def is_over(episode: Episode) -> bool:
    """Also where no reply follows a turn: it was empty, or it waits for a user whom nobody plays."""
    return episode.done or episode.messages[-1]["role"] == "assistant"


def scorable_tasks(suite: Suite) -> list[str]:
    """Without a judge, a task that needs one could only ever fail or go unscored, so it is left out."""
    tasks = [task.id for task in suite.tasks if not suite.start(task).statements]
    if not tasks:
        raise CallgymError(f"Suite {suite.name} has no task that can be scored without a judge.")
    if left_out := len(suite.tasks) - len(tasks):
        warnings.warn(f"Left out {left_out} of the tasks of {suite.name}: they need a judge.", stacklevel=2)
    return tasks

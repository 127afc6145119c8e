"""Measuring a sample of rollouts for the turns that a success needed, and a failure's first wrong step."""

from collections import Counter
from collections.abc import Mapping

from callgym.diagnose.audit.result import Forks
from callgym.diagnose.forks import Blame, chain_by_replay, first_wrong_call, first_wrong_step
from callgym.diagnose.replay import Simulators
from callgym.errors import CallgymError
from callgym.rollout import Rollout


class ForkMeasurer:
    def __init__(self, simulators: Simulators) -> None:
        self._simulators = simulators
        self.chains: dict[int, int] = {}
        """The length of each success's chain, by its position in the log."""
        self.blames: dict[int, Blame] = {}
        """The first wrong step of each failure, likewise."""
        self.replay_error: str | None = None
        """The first reason that a rollout could not be replayed."""

    def _examine(self, position: int, rollout: Rollout) -> None:
        blame = None
        if rollout.diff is not None and rollout.success is not None:
            try:
                playback = self._simulators.playback(rollout)
                if not rollout.success:
                    blame = first_wrong_call(playback)
                elif (turns := chain_by_replay(playback)) is not None:
                    self.chains[position] = len(turns)
            except CallgymError as error:
                self.replay_error = self.replay_error or str(error)
        if blame := blame or first_wrong_step(rollout):
            self.blames[position] = blame

    def measure(self, sample: Mapping[int, Rollout]) -> Forks | None:
        for position, rollout in sample.items():
            self._examine(position, rollout)
        blamed = [(sample[position], blame) for position, blame in self.blames.items()]
        if not blamed and not self.chains:
            return None
        failures = Counter[str](blame.failure for _, blame in blamed)
        tools = Counter(rollout.calls[blame.call].tool for rollout, blame in blamed if blame.call is not None)
        read = sum(blame.method == "reference" for _, blame in blamed)
        return Forks(len(blamed) + len(self.chains), dict(failures.most_common()), dict(tools.most_common(10)), read)

"""Measuring a sample of rollouts for the turns that a success needed, and a failure's first wrong step."""

from collections import Counter
from collections.abc import Sequence

from callgym.diagnose.audit.result import Example, Forks
from callgym.diagnose.forks import chain_by_replay, first_wrong_call, first_wrong_step
from callgym.diagnose.replay import Simulators
from callgym.errors import CallgymError


class ForkMeasurer:
    def __init__(self, simulators: Simulators) -> None:
        self._simulators = simulators
        self.chains: dict[int, int] = {}
        """The length of each success's chain, by its position in the log."""
        self.replay_error: str | None = None
        """The first reason that a rollout could not be replayed."""

    def examine(self, example: Example) -> None:
        rollout = example.rollout
        if rollout.diff is None or rollout.success is None or example.blame or example.row in self.chains:
            return
        try:
            playback = self._simulators.playback(rollout)
            if not rollout.success:
                example.blame = first_wrong_call(playback)
            elif (turns := chain_by_replay(playback)) is not None:
                self.chains[example.row] = len(turns)
        except CallgymError as error:
            self.replay_error = self.replay_error or str(error)

    def measure(self, sample: Sequence[Example]) -> Forks | None:
        for example in sample:
            self.examine(example)
        blamed = [(each.rollout, blame) for each in sample if (blame := each.blame or first_wrong_step(each.rollout))]
        if not blamed and not self.chains:
            return None
        failures = Counter[str](blame.failure for _, blame in blamed)
        tools = Counter(rollout.calls[blame.call].tool for rollout, blame in blamed if blame.call is not None)
        read = sum(blame.method == "reference" for _, blame in blamed)
        return Forks(len(blamed) + len(self.chains), dict(failures.most_common()), dict(tools.most_common(10)), read)

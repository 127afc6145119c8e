"""Whether a task could still be done after some of a rollout's calls, found by letting the reference continue."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from callgym.diagnose.forks.blame import carried_out, unmet
from callgym.errors import UnavailableError
from callgym.rewards.analysis import Analysis
from callgym.rollout import Rollout
from callgym.runner.playback import Playback, had_no_effect
from callgym.runner.reference import Branch, CallStep, ReferenceRun, try_fill, without_talk


class GoalReachability:
    """Compares a rollout with its task's reference, and tests whether the goal can be reached after each call."""

    def __init__(self, playback: Playback) -> None:
        rollout = playback.rollout
        self._playback, self._rollout, self._talks = playback, rollout, Analysis(rollout).talks
        self._reference = ReferenceRun(playback.suite, playback.task, rollout.seed or 0)
        if not self._reference.rollout.state_ok:
            raise UnavailableError(f"Task {rollout.task_id} has no reference that works, to measure a failure against.")
        self.wanted = Analysis(without_talk(self._reference.rollout))
        """The analysis of the reference."""
        self.made = Analysis(rollout if rollout.diff is not None else self._with_changes())
        """The analysis of the rollout."""
        self.done = carried_out(self.made)

    def _with_changes(self) -> Rollout:
        """The rollout with each call's changes and the tools' traits, which another system's log does not have."""
        ending, replayed = self.ending, iter(self.ending.calls)
        calls = [
            call if had_no_effect(call) or talks else replace(next(replayed, call), turn=call.turn)
            for call, talks in zip(self._rollout.calls, self._talks, strict=True)
        ]
        return replace(self._rollout, calls=calls, reference=ending.reference, tools=ending.tools, traits=ending.traits)

    @cached_property
    def ending(self) -> Rollout:
        """The verdict on the rollout's calls, without its words."""
        return self.verdict_after(len(self._rollout.calls))

    def verdict_after(self, count: int) -> Rollout:
        return self._after(count)[0].finish()

    def sources(self, number: int | None, arguments: Iterable[str] | None = None) -> set[int]:
        """The reference's calls whose results its call `number` uses, in all or the given arguments.

        With None, those that the reference's last words use.
        """
        reference = self._reference
        positions = list(reference.call_steps)
        if number is None:
            template: Any = [getattr(step, "template", None) for step in reference.steps[reference.closing :]]
        else:
            whole = reference.call_steps[positions[number]].template or {}
            template = [whole.get(name) for name in (whole if arguments is None else arguments)]
        return set(map(positions.index, reference.sources(template)))

    def point_of_no_return(self) -> int | None:
        """The call after which the goal stayed out of reach. Searches from the end, to skip fixed mistakes."""
        calls = self.made.calls
        if self._is_reachable(len(calls)):
            return None
        forbidden = {tool for check in unmet(self.ending, "not_called") for tool in check.tools or ()}
        # A wrong value may be the one that was there already, and so change nothing.
        writes = (at for at in self.done.values() if self.made.writes[at])
        misvalued = {at for at in writes if (match := self.made.matches[at]) and match.differing}
        suspects = [at for at, call in enumerate(calls) if call.changes or call.tool in forbidden or at in misvalued]
        return next((at for at in reversed(suspects) if self._is_reachable(at)), None)

    def _after(self, count: int) -> tuple[Branch, dict[int, Any]]:
        """The episode after the first `count` calls, and the body of each call's result."""
        episode, bodies = self._playback.start_without_faults(), {}
        for at, call in enumerate(self._rollout.calls[:count]):
            if not had_no_effect(call) and not episode.done and not self._talks[at]:
                bodies[at] = episode.repeat(call).body
        return Branch(episode, talks=False), bodies

    def _is_reachable(self, count: int) -> bool:
        """Whether the reference's remaining writes reach the goal after the first `count` calls."""
        left = [at for at, writes in enumerate(self.wanted.writes) if writes and self.done.get(at, count) >= count]
        # The agent may have done a write with another tool, so the remaining ones are also tried with gaps.
        gaps = dict.fromkeys([(), *((at,) for at in left), tuple(left)])
        return any(self._reaches_goal(count, set(left).difference(gap)) for gap in gaps)

    def _reaches_goal(self, count: int, writes: set[int]) -> bool:
        branch, bodies = self._after(count)
        branch.results |= self._reference.solution.named
        for at, step in enumerate(self._reference.call_steps.values()):
            if at in writes or (not self.wanted.writes[at] and _is_about_new_records(step, branch)):
                branch.play([step])
            elif self.wanted.writes[at] and self.done.get(at, count) in bodies:
                branch.results |= dict.fromkeys(step.names, bodies[self.done[at]])
        ended = branch.finish()
        return bool(ended.state_ok) and not unmet(ended, "not_called")


def _is_about_new_records(step: CallStep, branch: Branch) -> bool:
    """Whether a read's arguments differ in this branch.

    Other reads keep the reference's results, since the agent's writes may have shifted a list.
    """
    return try_fill(step.template, branch.results) not in (None, step.arguments)

"""Scoring: measure each rollout, compare the rewards within each group, and write both onto copies of the rollouts."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from callgym.errors import CallgymError
from callgym.rewards.estimation import Credit, advantages
from callgym.rewards.reward import Reward, Source, load_reward
from callgym.rewards.scores import Scores
from callgym.rollout import Rollout, Turn
from callgym.values.deferred import Deferred


def score(rollouts: Iterable[Rollout] | Rollout, reward: Source = "outcome") -> list[Rollout]:
    """Copies of the rollouts, in the same order, with a reward and an advantage for the whole and for each turn.

    No model is called and the input is not changed. An unscored rollout gets None, with the reason in its `notes`,
    and takes no part in its group's baseline.

    Args:
        rollouts: From a run or from any log. A group is the logged one, else a task's rollouts at one step.
        reward: A preset's name, a TOML file, or anything else that `load_reward` takes.
    """
    given = [rollouts] if isinstance(rollouts, Rollout) else list(rollouts)
    if not all(isinstance(each, Rollout) for each in given):
        raise CallgymError("score takes rollouts. Read a file with callgym.read, or use Rollout.from_messages.")
    return [rollout for rollout, _ in score_stream(lambda: given, load_reward(reward))]


def score_stream(read: Callable[[], Iterable[Rollout]], reward: Reward) -> Iterator[tuple[Rollout, Scores]]:
    """`score`, with one rollout in memory at a time. `read` is called twice, and must give the same rollouts."""
    measured = [reward.measure(each, explain=True) for each in read()]
    follow_milestones(measured, reward)
    # A run that is still going appends to its file between the passes.
    for scores, credit, rollout in zip(measured, advantages(measured, reward), read(), strict=False):
        yield annotated(reward, rollout, scores, credit), scores


def follow_milestones(measured: Iterable[Scores], reward: Reward) -> Reward:
    """Reweight each step's scores by the milestones that earlier steps reached, and return the last step's reward."""
    batches: defaultdict[int, list[Scores]] = defaultdict(list)
    for scores in measured if reward.has_milestones else ():
        if scores.step is not None:
            batches[scores.step].append(scores)
    before: list[Scores] = []
    for step in sorted(batches):
        reward, before = reward.advanced(before), batches[step]
        for scores in before:
            if scores.unweighted is not None:
                reward.apply_weights(scores.unweighted, scores)
    return reward


def annotated(reward: Reward, rollout: Rollout, scores: Scores, credit: Credit | None) -> Rollout:
    """A copy of a rollout with its rewards, advantages and notes. Its turns are built when first read."""
    return replace(
        rollout,
        reward=scores.total,
        advantage=None if credit is None else credit.advantage,
        components=scores.components,
        notes=scores.notes,
        scored_by=reward.describe(),
        turns=Deferred(partial(_annotated_turns, rollout, scores, credit)),
    )


def _annotated_turns(rollout: Rollout, scores: Scores, credit: Credit | None) -> list[Turn]:
    turns = rollout.turns or [Turn(at) for at, message in enumerate(rollout.messages) if message["role"] == "assistant"]
    if credit is None or scores.turn_notes is None or scores.turn_components is None:
        return [replace(turn, reward=None, advantage=None, components=None, notes=None) for turn in turns]
    figures = scores.turn_rewards, credit.turns.tolist(), scores.turn_components, scores.turn_notes
    return [
        replace(turn, reward=reward, advantage=advantage, components=components, notes=notes or None)
        for turn, reward, advantage, components, notes in zip(turns, *figures, strict=False)
    ]

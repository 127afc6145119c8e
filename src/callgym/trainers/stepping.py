"""Episodes for a trainer that gives one turn at a time and takes one total: Gymnasium, SkyRL and OpenEnv."""

import warnings
from collections.abc import Mapping
from random import Random
from typing import Any

from callgym.chat.text import read_turn
from callgym.errors import CallgymError, EpisodeOverError, UnavailableError
from callgym.rewards import Reward, load_reward, score
from callgym.rewards.reward import Source
from callgym.rewards.spec import Advantage
from callgym.rollout import Message, Rollout
from callgym.runner.session import Session
from callgym.sim.suite import Suite
from callgym.trainers.setup import TrainingSetup


def totals_only(reward: Source, trainer: str) -> Reward:
    """The reward, for a trainer that asks for one total at a time and does not say at which step it is."""
    loaded = load_reward(reward)
    if loaded.spec.schedule:
        raise UnavailableError(f"{loaded.name} has a schedule, which {trainer} gives no way to follow. Take it out.")
    if loaded.spec.advantage != Advantage():
        text = f"With {trainer} your trainer makes the advantages, so [advantage] in {loaded.name} has no effect."
        warnings.warn(text, stacklevel=3)
    return loaded


def require_own_state(suite: Suite, trainer: str) -> None:
    if suite.wrapped:
        service = suite.wrapped[0]
        raise UnavailableError(f"{trainer} keeps many episodes live, and {service.name} {service.why_no_forks}")


class TaskPool:
    """A suite's tasks, with the settings and the reward under which they are played."""

    def __init__(self, suite: Suite, trainer: str, reward: Source, setup: TrainingSetup) -> None:
        self.suite, self._reward, self._setup = suite, totals_only(reward, trainer), setup
        self.tasks = setup.tasks(suite)

    def start(self, task: str | None, seed: int) -> "ScoredSession":
        """A session that waits for the agent's first turn. The seed fixes new ids, faults and, if None, the task."""
        session = self._setup.start(self.suite, Random(seed).choice(self.tasks) if task is None else task, seed)
        if session.episode.statements and not self._setup.judge:
            raise UnavailableError(f"Task {task} needs a judge, and there is none here.")
        self._setup.serve(session)
        return ScoredSession(session, self._setup, self._reward)


class ScoredSession:
    """A session that is scored as it ends. `rollout` is None until then."""

    def __init__(self, session: Session, setup: TrainingSetup, reward: Reward) -> None:
        self.episode, self._session, self._setup, self._reward = session.episode, session, setup, reward
        self.rollout: Rollout | None = None

    def take(self, action: Any) -> list[Message]:
        """Take a turn, which is an assistant message or the model's text, and return the replies to it."""
        if self.rollout is not None or self._session.waiting_for in ("user", "judge"):
            raise EpisodeOverError("This episode has ended, or an error has interrupted it. Reset the environment.")
        if not isinstance(action, str | Mapping) and not hasattr(action, "model_dump"):
            raise CallgymError(f"An action must be an assistant message or text, not {type(action).__name__}.")
        session = self._session
        # If the user's model failed at the opening, the first turn only collects the unscored rollout.
        if session.waiting_for == "agent":
            cut_off = isinstance(action, Mapping) and action.get("finish_reason") == "length"
            turn = read_turn(action, self.episode.tools) if isinstance(action, str) else action
            session.agent_turn(turn, cut_off=cut_off, read_tags=turn is action)
            self._setup.serve(session)
        if session.waiting_for is None:
            [self.rollout] = score(self._setup.finish(session), self._reward)
        return session.replies

    def total_if_cut_off(self) -> float | None:
        """The reward that the episode would get if its context were full now."""
        return self._reward.measure(self.episode.fork().finish(stop="length")).total

"""A suite as a Gymnasium environment. Importing this module registers `callgym/Suite-v0`."""

import copy
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium

from callgym.errors import CallgymError, suggestion
from callgym.rewards.reward import Source
from callgym.sim.faults import FaultSpec
from callgym.sim.state.frozen import thaw
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import at_levels, load
from callgym.tasks.generated import Levels
from callgym.trainers.setup import JudgeModel, TrainingSetup, UserModel
from callgym.trainers.stepping import ScoredSession, TaskPool

__all__ = ["SuiteEnv"]

Observation = dict[str, Any]


class _Unbounded(gymnasium.Space[Any]):
    """A space with no bounds. Gymnasium's `Text` needs an alphabet and a longest length, which a conversation lacks."""

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__.lstrip('_')}()"


class _Conversations(_Unbounded):
    def sample(self, mask: Any = None, probability: Any = None) -> Observation:
        return {"messages": [{"role": "user", "content": str(self.np_random.integers(1000))}], "tools": []}

    def contains(self, x: Any) -> bool:
        return isinstance(x, dict) and all(isinstance(x.get(key), list) for key in ("messages", "tools"))


class _Turns(_Unbounded):
    def sample(self, mask: Any = None, probability: Any = None) -> dict[str, Any]:
        """A call to a tool that does not exist, which leaves an episode running."""
        call = {"name": f"tool_{self.np_random.integers(1000)}", "arguments": "{}"}
        return {"role": "assistant", "content": None, "tool_calls": [{"type": "function", "function": call}]}

    def contains(self, x: Any) -> bool:
        return isinstance(x, str) or (isinstance(x, Mapping) and x.get("role", "assistant") == "assistant")


class SuiteEnv(gymnasium.Env[Observation, Any]):
    """An observation holds `messages` and `tools` in OpenAI's format. An action is an assistant message, or text.

    The reward is 0 until the last step, whose `info` holds the scored `rollout`. The turn cap is the agent's failure,
    so it terminates. An episode that cannot be scored is truncated, with a reward of NaN.

    Args:
        suite: Or its name, as for `callgym.load`.
        level: Keep to the tasks of this level, or these levels.
        reward: A preset's name, a TOML file, or anything else that `load_reward` takes.
        faults: `flaky`, `hostile`, a file, or a list of faults as mappings.
        compact: Shorten results, to save tokens.
        max_turns: In place of the suite's cap.
        user: An `Endpoint` to play the user. With False, the agent gets the user's whole brief instead.
        judge: An `Endpoint` or a `Judge`. With False, the tasks that need one are left out.
    """

    def __init__(
        self,
        suite: Suite | str | Path,
        *,
        level: Levels = None,
        reward: Source = "outcome",
        faults: FaultSpec = None,
        compact: bool = False,
        max_turns: int | None = None,
        user: UserModel = None,
        judge: JudgeModel = None,
    ) -> None:
        loaded = at_levels(suite, level) if isinstance(suite, Suite) else load(suite, level=level)
        setup = TrainingSetup(faults=faults, compact=compact, max_turns=max_turns, user=user, judge=judge)
        self._pool = TaskPool(loaded, "Gymnasium", reward, setup)
        self._session: ScoredSession | None = None
        self.observation_space, self.action_space = _Conversations(), _Turns()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """`options` may name a `task`; else one is drawn. Give each member of a group the same seed."""
        super().reset(seed=seed)
        for name in options or ():
            if name != "task":
                raise CallgymError(f"reset has no option {name!r}.{suggestion(name, ['task'])}")
        self._session = self._pool.start((options or {}).get("task"), int(self.np_random.integers(2**32)))
        return _observed(self._session), {"task_id": self._session.episode.task.id}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if (session := self._session) is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        session.take(action)
        info: dict[str, Any] = {"task_id": session.episode.task.id}
        if session.rollout is None:
            return _observed(session), 0.0, False, False, info
        total, info["rollout"] = session.rollout.reward, session.rollout
        return _observed(session), math.nan if total is None else total, total is not None, total is None, info


def _observed(session: ScoredSession) -> Observation:
    return {"messages": copy.deepcopy(session.episode.messages), "tools": thaw(session.episode.tools)}


gymnasium.register("callgym/Suite-v0", entry_point=f"{__name__}:SuiteEnv")

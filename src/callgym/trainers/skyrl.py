"""A suite as a SkyRL-gym environment."""

from collections.abc import Mapping
from typing import Any, ClassVar

import skyrl_gym
from skyrl_gym.envs.base_text_env import BaseTextEnv

from callgym.chat.dialects.hermes import as_user_message, with_tools
from callgym.errors import CallgymError
from callgym.rewards.reward import Source
from callgym.rollout import Message
from callgym.runner.versions import Edition, require_same_tasks
from callgym.sim.faults import FaultSpec
from callgym.sim.suite import Suite
from callgym.trainers.setup import JudgeModel, TrainingSetup, UserModel
from callgym.trainers.stepping import TaskPool, require_own_state

__all__ = ["dataset_rows", "register"]


def dataset_rows(
    suite: Suite, *, name: str = "callgym", seed: int = 0, user: UserModel = None, judge: JudgeModel = None
) -> list[dict[str, Any]]:
    """A row for each task, for the environment registered as `name`. The seed fixes new ids and faults.

    Give it the `user` and `judge` that `register` gets. They decide which tasks have a row, and are not stored in it.
    """
    setup = TrainingSetup(user=user, judge=judge)
    episodes = (setup.start(suite, task).episode for task in setup.tasks(suite))
    same = {"env_class": name, "seed": seed, "suite_version": suite.version, "data_hash": suite.data_hash or ""}
    return [{"prompt": with_tools(each.messages, each.tools), "task_id": each.task.id, **same} for each in episodes]


def register(
    suite: Suite,
    *,
    name: str = "callgym",
    reward: Source = "outcome",
    faults: FaultSpec = None,
    compact: bool = False,
    max_turns: int | None = None,
    user: UserModel = None,
    judge: JudgeModel = None,
) -> None:
    """Make `name` an `env_class`. Call this in the process that generates.

    Args:
        reward: A preset's name, a TOML file, or anything else that `load_reward` takes.
        faults: `flaky`, `hostile`, a file, or a list of faults as mappings.
        compact: Shorten results, to save tokens.
        max_turns: In place of the suite's cap. SkyRL's own `max_turns` is not read.
        user: An `Endpoint` to play the user. With False, the agent gets the user's whole brief instead.
        judge: An `Endpoint` or a `Judge`. With False, the tasks that need one are left out.
    """
    require_own_state(suite, "SkyRL")
    setup = TrainingSetup(faults=faults, compact=compact, max_turns=max_turns, user=user, judge=judge)
    pool = TaskPool(suite, "SkyRL", reward, setup)
    # A class, as SkyRL looks for `aggregate_metrics` on the entry point, and deep-copies arguments for each episode.
    skyrl_gym.register(name, entry_point=type("SuiteEnv", (_SuiteEnv,), {"pool": pool}))


class _SuiteEnv(BaseTextEnv):  # type: ignore[misc]
    """One episode, which pays as it goes.

    SkyRL drops an episode whose context is full without telling it, and keeps the rewards so far. So each step pays
    what brings their sum to the reward of an episode cut off there. Else a full context would escape any penalty.
    """

    pool: ClassVar[TaskPool]

    def __init__(self, env_config: Any = None, extras: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        if not extras or "task_id" not in extras:
            raise CallgymError("This row has no task_id. Make the dataset with callgym.trainers.skyrl.dataset_rows.")
        # The prompt comes from the row. One with no version is from before rows had any, when all suites had the first.
        suite = self.pool.suite
        stored = Edition(int(extras.get("suite_version") or 1), extras.get("data_hash", suite.data_hash) or None)
        require_same_tasks("This dataset", stored, suite, "Make it again.")
        self._session = self.pool.start(extras["task_id"], int(extras.get("seed") or 0))
        self._paid = 0.0

    def init(self, prompt: list[Message]) -> tuple[list[Message], dict[str, Any]]:
        """The row's prompt, and the opening of the user's model if there is one."""
        episode = self._session.episode
        if episode.task.user == "model":
            # A row that was made without the user's model holds their private brief.
            opening = [each for each in episode.messages if each["role"] == "user"]
            prompt = [*(each for each in prompt if each["role"] != "user"), *opening]
        return prompt, {"task_id": episode.task.id}

    def step(self, action: str) -> dict[str, Any]:
        replies, rollout = self._session.take(action), self._session.rollout
        self.turns += 1
        if rollout is not None and rollout.reward is None:
            raise CallgymError(
                f"A rollout of task {rollout.task_id} is unscored, and SkyRL cannot leave one out of its group. "
                + " ".join(rollout.notes or ())
            )
        total = self._session.total_if_cut_off() if rollout is None else rollout.reward
        due = 0.0 if total is None else total - self._paid
        self._paid += due
        metadata = {} if rollout is None else {"rollout": rollout}
        return {
            "observations": as_user_message(replies),
            "reward": due,
            "done": rollout is not None,
            "metadata": metadata,
        }

    def get_metrics(self) -> dict[str, Any]:
        rollout = self._session.rollout
        figures = {"success": bool(rollout and rollout.success), "cut_off": rollout is None, "turns": self.turns}
        return figures | ((rollout and rollout.components) or {})

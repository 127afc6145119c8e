"""TRL's settings, with defaults that suit episodes."""

from dataclasses import dataclass
from itertools import islice

import trl

from callgym.sim.suite import Suite
from callgym.trainers.conditions import Conditions
from callgym.trainers.export import demonstrations
from callgym.trainers.export.rows import is_templatable
from callgym.trainers.trl.chat import ChatFormat
from callgym.trainers.trl.sampling import demonstrated

_TASKS_MEASURED = 200


class _Unset(int):
    """A number to TRL. To callgym it shows that the user chose no length, and so set no limit on memory."""


MAX_COMPLETION_LENGTH = _Unset(4096)


@dataclass
class GRPOConfig(trl.GRPOConfig):  # type: ignore[misc]
    """TRL's `GRPOConfig`, for its trainer or ours, with two other defaults.

    Args:
        max_completion_length: For all of an episode's turns and results. In TRL's 512 tokens, right ones are cut off.
            Unless it is given, callgym's trainer raises it to what the suite needs.
        scale_rewards: Dividing by the deviation blows any shaping up to full size in a group where all fail.
    """

    max_completion_length: int | None = MAX_COMPLETION_LENGTH
    scale_rewards: str = "none"


def episode_length(given: int, chat: ChatFormat, suite: Suite, conditions: Conditions) -> int:
    """The length that the user chose, or else room for twice the longest reference, so that none is bound to fail."""
    if not isinstance(given, _Unset):
        return given
    found = demonstrations(suite, seed=conditions.seed, compact=conditions.compact)
    rollouts = filter(is_templatable, islice(found, _TASKS_MEASURED))
    return max([int(given), *(2 * len(demonstrated(chat, rollout).completion) for rollout in rollouts)])

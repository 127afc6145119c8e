"""Training on a suite with TRL: through its own `GRPOTrainer`, or through ours, which adds per-turn credit."""

from callgym.trainers.telemetry import turn_off_telemetry
from callgym.trainers.trl_version import require_trl

# Before TRL is imported, so that a missing or unsupported one gets a message instead of an ImportError.
require_trl()
turn_off_telemetry()

from callgym.trainers.trl.chat import MisalignedError  # noqa: E402
from callgym.trainers.trl.config import GRPOConfig  # noqa: E402
from callgym.trainers.trl.environment import grpo_arguments  # noqa: E402
from callgym.trainers.trl.monitor import DarkRoomWarning  # noqa: E402
from callgym.trainers.trl.trainer import GRPOTrainer  # noqa: E402

__all__ = ["DarkRoomWarning", "GRPOConfig", "GRPOTrainer", "MisalignedError", "grpo_arguments"]

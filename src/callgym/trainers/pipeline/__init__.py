"""SFT, GRPO and DPO on TRL's trainers, after ToolRLA (arXiv 2603.01620), with held-out success around each stage."""

from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from callgym.sim.tools.budget import ToolBudget
from callgym.tasks.catalogue import DataPaths
from callgym.tasks.generated import Levels
from callgym.trainers.pipeline.config import read_config
from callgym.trainers.pipeline.report import Change, Report, StageResult
from callgym.trainers.pipeline.tasks import load_tasks
from callgym.trainers.setup import JudgeModel, TrainingSetup, UserModel
from callgym.trainers.telemetry import turn_off_telemetry
from callgym.trainers.trl_version import require_trl

__all__ = ["Change", "Report", "StageResult", "train"]


def train(
    suite: str | Path,
    *,
    out: str | Path,
    config: str | Path | None = None,
    model: str | None = None,
    level: Levels = None,
    max_tools: int | None = None,
    max_tool_tokens: int | None = None,
    tool_search: bool = False,
    data: DataPaths = None,
    user: UserModel = None,
    judge: JudgeModel = None,
    tell: Callable[[str], object] = print,
    force: bool = False,
) -> Report:
    """Train a model with SFT, GRPO and DPO, and return its held-out success before and after each stage.

    Stages already finished in `out` are skipped, and an interrupted stage resumes from its last checkpoint.

    Args:
        suite: Anything that `callgym.load` takes.
        out: The folder for models, checkpoints, rollouts and the report.
        config: A TOML file of settings.
        model: A name on the Hugging Face Hub, or a folder, which overrides the config's.
        level: Keep to the tasks of this level, or these levels, in place of the config's top-level `level`.
        max_tools: With `max_tool_tokens` and `tool_search`, a budget for tools. Each overrides the config's.
        data: Where a benchmark's checkout is.
        user: An `Endpoint` to play the user in GRPO and evaluation. With False, the agent gets the user's whole brief.
        judge: An `Endpoint` or a `Judge`, for the same. With False, the tasks that need one are left out.
        tell: Called with each line of progress.
        force: Resume even if the code of your own suite or reward has changed.
    """
    turn_off_telemetry()
    budget = ToolBudget(max_tools, max_tool_tokens, tool_search).checked()
    settings = replace(read_config(config, model, level), **budget.options)
    tasks = load_tasks(str(suite), settings, data)
    same = {name: getattr(settings, name) for name in ("seed", "faults", "compact", "max_turns")}
    setup = TrainingSetup(**same, user=user, judge=judge)
    # A missing user or judge must show now, and not after the first stage.
    for played in filter(None, (tasks.training.get("grpo"), tasks.held_out)):
        setup.tasks(played)
    require_trl()
    from callgym.trainers.pipeline.run import Pipeline

    return Pipeline(tasks, settings, setup, Path(out), tell, force).run()

"""Testing a suite's tasks, and the rewards to be used with them, against right and wrong solutions."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from callgym.diagnose.call_pool import CallPool
from callgym.diagnose.check.losses import unnamed_losses
from callgym.diagnose.check.readiness import check_readiness
from callgym.diagnose.check.talk import ReportSchemas
from callgym.diagnose.check.task_check import TaskCheck
from callgym.diagnose.check_result import CheckResult, add_finding
from callgym.diagnose.contract import check_contract
from callgym.errors import CallgymError
from callgym.rewards.reward import Reward, Source, load_reward
from callgym.runner.reference import ReferenceRun, require_working_reset
from callgym.sim.room import require_room
from callgym.sim.suite import Suite
from callgym.tasks.catalogue import DataPaths, load
from callgym.tasks.generated import Levels

__all__ = ["CheckResult", "check"]

_WITHOUT_FORKS = (
    "A service with `reset=` cannot be forked, so each trial started afresh. What it reads cannot be seen, so no read "
    "was moved past a write, and writes count as independent where they change different records."
)


def check(
    suite: Suite | str | Path,
    *,
    rewards: Source | Sequence[Source] = "outcome",
    contract: bool = False,
    data: DataPaths = None,
    split: str | None = None,
    size: int | None = None,
    seed: int = 0,
    level: Levels = None,
    max_tools: int | None = None,
    max_tool_tokens: int | None = None,
    tool_search: bool = False,
) -> CheckResult:
    """Test that each task passes its reference and fails wrong solutions, and that the rewards pay accordingly.

    A service that was inferred from a spec must also be fit to train on. It needs no model. The result's
    `passed` is false if there is any finding.

    Args:
        suite: A suite, or any name that `callgym.load` takes. All of its tasks are tested.
        rewards: A preset, a reward file or a reward, or a list of them. Each trial is played once and scored by all.
        contract: Also test the suite's services, as `check_contract` does.
        data: For a name, where a benchmark's checkout is.
        split: For a name, such as `train` or `test`.
        size: For a name, how many tasks to generate or to keep.
        seed: Fixes the tasks that a name generates, the episodes' new ids, and the wrong calls that are drawn.
        level: For a name, keep to the tasks of this level, or these levels.
        max_tools: With `max_tool_tokens` and `tool_search`, a budget for tools, as in `callgym.load`.
    """
    sources = rewards if isinstance(rewards, Sequence) and not isinstance(rewards, str) else [rewards]
    loaded = {reward.name: reward for reward in map(load_reward, sources)}
    if not isinstance(suite, Suite):
        suite = load(suite, data=data, split=split, size=size, seed=seed, level=level)
        if suite.inferred and any(each.state == "not simulated" for each in suite.inferred.operations):
            warnings.warn(suite.inferred.headline, stacklevel=2)
    elif (data, split, size, level) != (None, None, None, None):
        raise CallgymError("`data=`, `split=`, `size=` and `level=` go with a suite's name. This is already loaded.")
    if max_tools is not None or max_tool_tokens is not None or tool_search:
        suite = suite.with_tools(max_tools=max_tools, max_tool_tokens=max_tool_tokens, tool_search=tool_search)
    require_room(suite)
    if not contract:
        return _check_tasks(suite, loaded, seed)
    # The contract goes first, while whatever a service leaks between episodes is still as it was loaded.
    services = check_contract(suite, seed=seed)
    if not suite.tasks:
        return services
    result = _check_tasks(suite, loaded, seed)
    result.tried.update(services.tried)
    result.findings += services.findings
    result.notes += services.notes
    result.unavailable += services.unavailable
    return result


def _check_tasks(suite: Suite, rewards: dict[str, Reward], seed: int) -> CheckResult:
    if not suite.tasks and not suite.inferred:
        raise CallgymError(f"Suite {suite.name} has no tasks to check.")
    result = CheckResult(suite=suite.name, tasks=len(suite.tasks), rewards=list(rewards))
    check_readiness(suite, result)
    require_working_reset(suite, seed)
    pool, schemas = CallPool(suite, seed), ReportSchemas()
    for task in suite.tasks:
        try:
            reference = ReferenceRun(suite, task, seed)
        except Exception as error:
            cause = str(error) if isinstance(error, CallgymError) else f"{type(error).__name__}: {error}"
            add_finding(result, task.id, "task_error", cause)
        else:
            TaskCheck(reference, result).run(pool, rewards.values())
            schemas.add(reference)
            for loss in unnamed_losses(suite, task, seed):
                add_finding(result, task.id, "unnamed_loss", loss)
            # A fresh start shows that the last variant was undone too.
            reference.before(0)
    schemas.add_findings(result)
    if suite.wrapped:
        result.unavailable.append(_WITHOUT_FORKS)
    if untested := sorted(tool for tool, found in pool.stray_writes.items() if not found):
        result.unavailable.append(f"No stray write that changes anything was found for: {', '.join(untested)}.")
    return result

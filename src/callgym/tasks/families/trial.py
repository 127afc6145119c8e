"""Trying a drawn task: its reference must work, change something if it writes, and meet the goal."""

from callgym.sim.checks import LikeReference
from callgym.sim.goals.reference import Solution
from callgym.sim.state.world import World
from callgym.sim.suite import Suite
from callgym.sim.talk.report import is_left_undone
from callgym.sim.task import Do, Task
from callgym.tasks.generated import UnsuitableDraw


def require_sound(suite: Suite, task: Task) -> tuple[World, Solution]:
    """A task's starting world and what its reference does. Raises `UnsuitableDraw` if it would teach nothing true."""
    solution = suite.solution(task)
    # A look-up that finds nothing can be the very reason to decline.
    may_miss = is_left_undone(task.checks)
    for call, result in zip(solution.calls, solution.results, strict=True):
        if not result.ok and (call.writes or result.failure == "schema" or not may_miss):
            raise UnsuitableDraw(f"its reference's call of {call.tool} fails", result.text)
    if any(call.writes for call in solution.calls) and not solution.world.diff():
        raise UnsuitableDraw("its reference writes, but changes nothing")
    if not all(isinstance(check, LikeReference) for check in task.checks):
        _require_fitting_goal(suite, task, solution)
    return suite.start_of(task), solution


def _require_fitting_goal(suite: Suite, task: Task, solution: Solution) -> None:
    episode = suite.start(task)
    for step in solution.steps:
        if isinstance(step, Do):
            episode.call(step.tool, step.arguments)
    rollout = episode.finish()
    checks = [check for check in rollout.goal or () if check.kind in ("state", "called", "not_called")]
    if not task.reference:
        on_records = [check.passed for check in checks if check.collection]
        if rollout.success or (on_records and all(on_records)):
            raise UnsuitableDraw("its goal is met at the start")
        return
    faults = [rollout.error] if rollout.error else []
    faults += [f"{check.description}: {check.found}" for check in checks if check.passed is False]
    faults += [f"stray change: {each.collection} {each.id} {each.kind}" for each in rollout.strays or ()]
    if faults:
        raise UnsuitableDraw("its reference does not meet its goal", faults[0])

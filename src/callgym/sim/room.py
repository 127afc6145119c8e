"""The check, before work begins, that each of a suite's tasks has room for its tools."""

from contextlib import suppress

from callgym.errors import CallgymError
from callgym.sim.suite import Suite
from callgym.sim.tools.budget import OverBudgetError, as_keywords


def require_room(suite: Suite) -> None:
    """Raise if any task needs more tools than the suite's budget allows, with the least budget that holds them all."""
    if not (suite.budget.max_tools or suite.budget.max_tool_tokens):
        return
    over: list[OverBudgetError] = []
    for task in suite.tasks:
        # A task with another fault is reported when its turn comes.
        with suppress(CallgymError):
            try:
                suite.prepared(task, suite.budget)
            except OverBudgetError as error:
                over.append(error)
    if over:
        names = sorted({name for error in over for name in error.least}, reverse=True)
        least = {name: max(error.least.get(name, 0) for error in over) for name in names}
        worst = max(over, key=lambda error: error.least.get(names[0], 0))
        raise CallgymError(
            f"The budget is too small for {len(over):,} of the {len(suite.tasks):,} tasks of {suite.name}. "
            f"All fit in {as_keywords(least)}. {worst}"
        )

"""Reading a trainer's log of an episode whose tools were behind callgym's search."""

from callgym.rollout import CALL_TOOL, SEARCH_TOOLS, TALKS, Rollout
from callgym.sim.tools.search import FINDERS, definitions_found, unwrapped


def read_searches(rollout: Rollout) -> None:
    """Read each `call_tool` as the call that it stands for, and keep the tools that were found, in place."""
    if not _has_our_search(rollout):
        return
    for call in rollout.calls:
        call.tool, call.arguments = unwrapped(call.tool, call.arguments)
    found = {each["name"]: each for each in definitions_found(rollout.calls)}
    rollout.found_tools = [{"type": "function", "function": each} for each in found.values()]
    rollout.traits = {**(rollout.traits or {}), **dict.fromkeys(FINDERS, TALKS)}


def _has_our_search(rollout: Rollout) -> bool:
    """Whether it offers callgym's search or, with no record of its tools, used one like it. Others have the name."""
    if rollout.tools is None:
        has_both = {SEARCH_TOOLS, CALL_TOOL} <= {call.tool for call in rollout.calls}
        return has_both and any("parameters" in each for each in definitions_found(rollout.calls))
    description = FINDERS[SEARCH_TOOLS].description
    return any(tool.get("function", tool).get("description") == description for tool in rollout.tools)

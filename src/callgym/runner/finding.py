"""How the reference gets at tools that are behind a search: it searches for each, and calls it through `call_tool`."""

from collections.abc import Iterable
from typing import Any

from callgym.chat.messages import argument_text
from callgym.rollout import CALL_TOOL, REQUEST_APPROVAL, SEARCH_TOOLS
from callgym.runner.mutations import Proposal
from callgym.sim.api.arguments import parse_arguments
from callgym.sim.episode import Episode
from callgym.sim.tools.search import definitions_found, query_for, wrapped


def search_before(episode: Episode, calls: Iterable[Proposal]) -> Proposal | None:
    """The next search to make before some calls, or None once the agent has seen every tool that they name."""
    if (index := episode.toolset.index) is None:
        return None
    seen = {each["name"] for each in definitions_found(episode.calls)}
    for tool in (name for call in calls for name in _named(call)):
        if tool in index.operations and tool not in seen:
            return Proposal(SEARCH_TOOLS, argument_text({"query": query_for(index, tool)}))
    return None


def _named(call: Proposal) -> list[str]:
    try:
        listed = parse_arguments(call.arguments)["calls"] if call.tool == REQUEST_APPROVAL else []
        return [call.tool, *(str(each["name"]) for each in listed)]
    except (ValueError, KeyError, TypeError):
        return []


def as_sent(episode: Episode, call: Proposal) -> Proposal:
    """A call in the form that the episode's list of tools allows."""
    is_listed = episode.toolset.index is None or call.tool in episode.toolset.own
    return call if is_listed else Proposal(CALL_TOOL, wrapped(*call))


def tools_in_play(episode: Episode) -> list[dict[str, Any]]:
    """The definitions among which a mistake is made up: those shown or, under a search, those of the task."""
    toolset = episode.toolset
    if toolset.index is None:
        return episode.tools
    talk = (name for name in toolset.own if name not in (SEARCH_TOOLS, CALL_TOOL))
    return [toolset.operations[name].tool for name in (*toolset.offer.needed, *talk)]

"""Which tools could be taken for one another and yet leave different records. A task offers only one of them."""

from collections import defaultdict
from itertools import combinations, product

from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.tasks.acts import verb_of
from callgym.apis.inferred.tasks.guide import Guide


def find_rivals(guide: Guide) -> dict[str, set[str]]:
    """For each tool, the names of its rivals."""
    by_noun, by_pair = (
        defaultdict[str, list[Tool]](list),
        defaultdict[frozenset[Resource], list[tuple[Tool, str]]](list),
    )
    for tool in guide.simulation.tools.values():
        by_noun[tool.resource.noun].append(tool)
        for pair, store in _ties(tool):
            by_pair[pair].append((tool, store))
    pairs = [pair for tools in by_noun.values() for pair in combinations(tools, 2) if _are_rivals(guide, *pair)]
    for ties in by_pair.values():
        of_members = [each for each in ties if each[0].plan.members]
        pairs += [(a, b) for (a, mine), (b, theirs) in product(of_members, ties) if mine != theirs and a is not b]
    rivals = defaultdict[str, set[str]](set)
    for first, second in pairs:
        rivals[first.name].add(second.name)
        rivals[second.name].add(first.name)
    return rivals


def _are_rivals(guide: Guide, first: Tool, second: Tool) -> bool:
    """For two tools whose resources have one noun."""
    if first.resource is not second.resource:
        return True
    if first.plan.action == second.plan.action == "create":
        # Each has its own defaults.
        return True
    if first.plan.writes and second.plan.writes and bool(first.failure) != bool(second.failure):
        return True
    # A DELETE is often described as what an action does, such as "Cancel a subscription".
    return any(
        b.plan.action == "delete" and verb_of(a) and verb_of(a) in str(guide.operations[b.name].description).lower()
        for a, b in ((first, second), (second, first))
    )


def _ties(tool: Tool) -> list[tuple[frozenset[Resource], str]]:
    """The pairs of resources whose records a tool ties together, each with where that is stored."""
    resource, members = tool.resource, tool.plan.members
    if members:
        holder = members.target if members.is_inverse else resource
        return [(frozenset([resource, members.target]), f"{holder.name}.{members.field}")]
    links = {name: link for name, link in resource.links.items() if name in tool.plan.params}
    ties = [(frozenset([resource, x.target]), f"{resource.name}.{name}") for name, x in links.items() if x.many]
    if tool.plan.action == "create":
        # A record such as a membership joins two others.
        ends = [x.target for name, x in resource.links.items() if x.owns or name in tool.needed]
        ties += [(frozenset(pair), resource.name) for pair in combinations(ends, 2)]
    return ties

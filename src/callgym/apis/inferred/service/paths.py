"""A spec's operations, grouped by the collection that their paths are about."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from callgym.apis.inferred.service.corrections import collection_of
from callgym.apis.inferred.service.layouts import list_place, ok_schema
from callgym.apis.inferred.service.model import Place, Plan
from callgym.apis.inferred.service.naming import PARAM, segments, singular
from callgym.apis.inferred.service.shapes import Shapes


@dataclass
class Group:
    """The operations on a path such as `/pets`, and on its records at `/pets/{id}`, by method."""

    segments: Place
    whole: dict[str, Plan] = field(default_factory=dict)
    each: dict[str, Plan] = field(default_factory=dict)

    @property
    def word(self) -> str:
        return next((each for each in reversed(self.segments) if each != PARAM), "records")

    @property
    def noun(self) -> str:
        return singular(self.word)

    @property
    def plans(self) -> list[Plan]:
        return [*self.each.values(), *self.whole.values()]

    @property
    def path(self) -> str:
        """The collection's path, as the spec writes it."""
        path = self.plans[-1].endpoint.path
        return path if self.whole else path.rstrip("/").rpartition("/")[0] or "/"


def _lists(shapes: Shapes, plan: Plan) -> bool:
    return list_place(shapes, ok_schema(plan.endpoint), "") is not None


def grouped(shapes: Shapes, plans: Sequence[Plan]) -> list[Group]:
    """The groups with parents first, and of two paths to one resource the shorter or else the fuller."""
    groups: dict[Place, Group] = {}
    paths = {segments(plan.endpoint.path) for plan in plans}
    lists = {segments(x.endpoint.path) for x in plans if x.endpoint.method == "GET" and _lists(shapes, x)}
    for plan in plans:
        parts = segments(plan.endpoint.path)
        # `/repositories/{workspace}` is no record where it lists those at `/repositories/{workspace}/{name}`.
        whole = parts if parts in lists and (*parts, PARAM) in paths else collection_of(parts)
        group = groups.setdefault(whole, Group(whole))
        taken = (group.whole if parts == group.segments else group.each).setdefault(plan.endpoint.method, plan)
        if taken is not plan:
            plan.reason, plan.is_shadowed = f"its route is {taken.endpoint.route}'s", True
    below = Counter(parts[:end] for parts in groups for end in range(len(parts)))

    def rank(group: Group) -> tuple[int, ...]:
        parts = group.segments
        return not group.each, parts.count(PARAM), len(parts), -below[(*parts, PARAM)], -len(group.each)

    return sorted(groups.values(), key=rank)

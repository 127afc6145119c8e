"""A summary of what was inferred from a spec, and what was not."""

from collections import Counter
from typing import Literal, get_args

from msgspec import Struct

from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Resource
from callgym.apis.inferred.service.shapes import Shapes

State = Literal["stateful", "read-only", "overridden", "failed", "not simulated", "left out"]
"""`read-only` reads seeded records which no operation changes. `failed` did not pass the trial."""


class OperationSummary(Struct, frozen=True):
    route: str
    tool: str
    state: State
    does: str
    """What it does, such as `create orders`, or else why it failed or is not simulated."""
    refuses: list[str]
    """The parameters that are not simulated."""


class ResourceSummary(Struct, frozen=True):
    name: str
    key: str | None
    parents: list[str]
    links: dict[str, str]
    unlinked: list[str]
    """Fields that are named like ids, for which no resource was found. Any value passes."""
    constant: list[str]
    """Fields that no request sets. The real service may work them out, but here they keep their first value."""
    unshown: list[str]
    """Fields that requests set and no response shows. They are stored, and have no other effect."""


class InferenceSummary(Struct, frozen=True):
    title: str
    resources: list[ResourceSummary]
    operations: list[OperationSummary]

    @property
    def headline(self) -> str:
        counts, total = Counter(each.state for each in self.operations), len(self.operations)
        rest = [f"{counts[state]} {state}" for state in get_args(State)[1:] if counts[state]]
        share = f"{counts['stateful']} of {total} operations are stateful ({counts['stateful'] / total:.0%})"
        return f"{self.title}: {', '.join([share, *rest])}."

    def __str__(self) -> str:
        lines = [self.headline]
        for resource in self.resources:
            keyed = f"by {resource.key}" if resource.key else "just one"
            lines += ["", f"{resource.name} ({', under '.join([keyed, *resource.parents[-1:]])})"]
            lines += [_line(each) for each in self.operations if each.does.partition(" ")[2] == resource.name]
            notes = {
                "must exist": [f"{name} in {target}" for name, target in resource.links.items()],
                "not checked, since no resource was found": resource.unlinked,
                "constant, since no request sets them": resource.constant,
                "stored, but never shown": resource.unshown,
            }
            lines += [f"  {note}: {', '.join(names)}" for note, names in notes.items() if names]
        if own := [_line(each) for each in self.operations if each.does == "override"]:
            lines += ["", "Your own handlers", *own]
        if failed := [each for each in self.operations if each.state == "failed"]:
            lines += ["", "Failed when they were run. No generated task uses these."]
            lines += [f"  {each.route} ({each.tool}): {each.does}" for each in failed]
        if left := [each for each in self.operations if each.state == "not simulated"]:
            lines += ["", "Not simulated. These are not offered as tools, and answer 501 until you override them."]
            lines += [f"  {each.route} ({each.tool}): {each.does}" for each in left]
        return "\n".join(lines)


def _line(operation: OperationSummary) -> str:
    action = "override" if operation.state == "overridden" else operation.does.partition(" ")[0]
    refuses = f"; refuses {', '.join(operation.refuses)}" if operation.refuses else ""
    return f"  {action.replace('_', ' '):<8} {operation.route} ({operation.tool}){refuses}"


def resource_summary(shapes: Shapes, resource: Resource) -> ResourceSummary:
    known = {
        resource.key,
        *resource.states,
        *resource.stamps,
        *resource.links,
        *resource.timestamps,
        *resource.derived,
        *resource.scope_fields,
    }
    return ResourceSummary(
        resource.name,
        resource.key or None,
        [step.parent.resource.name for step in resource.scope if step.parent],
        {name: link.target.name for name, link in resource.links.items()},
        unlinked(shapes, resource),
        [name for name in resource.fields if resource.inputs and name not in known and name not in resource.inputs],
        [name for name in resource.inputs if name not in known and name not in resource.fields],
    )

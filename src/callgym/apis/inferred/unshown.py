"""The parameters of a write that no response shows, and whether they make it a failure."""

import re
from difflib import SequenceMatcher

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.model import Param
from callgym.apis.inferred.service.naming import is_id, is_secret, letters, role, snake
from callgym.apis.inferred.service.shapes import SCALARS
from callgym.apis.inferred.service.tools import Tool

_BY_SERVICE = re.compile(r"(^|_)(ur[il]|href|self|etag|node_id|object|kind|type|count|at|on|date|time|status|state)$")
_FEW_FIELDS = 8
_SYNONYMS = (
    {"text", "body", "content", "message"},
    {"username", "login", "handle"},
    {"name", "title", "subject", "headline"},
    {"description", "summary", "note", "notes", "details"},
)


def _unshown(tool: Tool) -> list[str]:
    """The fields that a request sets and no response shows, apart from secrets and those that a correction names."""
    plan = tool.plan
    hidden = [name for name in tool.settable if not tool.resource.shows(name) and name not in plan.unshown]
    return [x for x in hidden if not is_secret(x) and not tool.shapes.flat(plan.params[x].schema).get("writeOnly")]


def needed_but_unshown(tool: Tool) -> list[str]:
    """The names of the required parameters that no response shows."""
    return [tool.plan.params[name].name for name in _unshown(tool) if name in tool.needed]


def judge_unshown(simulation: Simulation, tool: Tool) -> None:
    """Fail a write if a parameter seems meant for a shown field. Refuse one that is blind: nothing sent is shown."""
    plan, lost = tool.plan, _unshown(tool)
    is_blind = not plan.unshown and not any(map(tool.resource.shows, tool.settable))
    for param in (plan.params[name] for name in lost):
        if (field := _likely_field(tool, param, is_blind=is_blind)) and field not in tool.likely.values():
            tool.likely[param.name] = field
    # That a new record is there shows something, unless it lacks all that its request had to give.
    if plan.action == "create" or plan.creates:
        is_blind &= bool(tool.likely) or not set(tool.needed).isdisjoint(lost)
    if tool.likely or is_blind:
        names = ", ".join(tool.likely or [plan.params[name].name for name in tool.settable][:5])
        tool.failure = f"no response shows what it is sent as {names}"
    if is_blind and not tool.settable:
        del simulation.tools[tool.name]
        simulation.withdraw(tool.name, f"its request sets no field of {tool.resource.name}")
    elif is_blind:
        simulation.withdraw(tool.name, tool.failure)


def _likely_field(tool: Tool, param: Param, *, is_blind: bool) -> str | None:
    """The field that an unshown parameter may be meant to set.

    It takes a like name. If the parameter is required or the operation is blind, it is enough that the one name is in
    the other, or that a small record has no other such field.
    """
    fields, free = tool.resource.fields, _free_fields(tool, param)
    synonyms, own = next((each for each in _SYNONYMS if snake(param.name) in each), set()), letters(param.name)
    alike = [x for x in free if snake(x) in synonyms or SequenceMatcher(None, own, letters(x)).ratio() > 0.9]
    if param.required or is_blind:
        alike += [x for x in free if own in letters(x) or letters(x) in own]
        if len(free) == 1 and len(fields) <= _FEW_FIELDS:
            sent_as, shown_as = tool.shapes.flat(param.schema), tool.shapes.flat(fields[free[0]])
            alike += free if all(sent_as.get(key) == shown_as.get(key) for key in ("enum", "format")) else []
    return next(iter(alike), None)


def _free_fields(tool: Tool, param: Param) -> list[str]:
    """The fields of a parameter's type that no request sets, and that the service does not seem to fill in."""
    resource, shapes = tool.resource, tool.shapes
    taken = {resource.key, *resource.scope_fields, *resource.inputs, *resource.derived}
    taken |= {*resource.timestamps, *resource.stamps}
    return [
        name
        for name, schema in resource.fields.items()
        if name not in taken and role(name) and not is_secret(name) and not _BY_SERVICE.search(snake(name))
        if is_id(name) == is_id(param.name) and not shapes.flat(schema).get("readOnly")
        if shapes.kinds(schema) == shapes.kinds(param.schema) <= SCALARS
    ]

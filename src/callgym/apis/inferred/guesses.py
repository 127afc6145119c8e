"""What was inferred from a spec, written as a corrections file with the doubtful guesses first."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from callgym.apis.inferred.service import Simulation
from callgym.apis.inferred.service.corrections import LEAVE_OUT, line
from callgym.apis.inferred.service.links import unlinked
from callgym.apis.inferred.service.model import Plan, Resource
from callgym.apis.inferred.service.naming import PARAM, is_id, letters, role, segments
from callgym.apis.inferred.service.paths import Group
from callgym.apis.inferred.service.resources import AN_ACTION
from callgym.apis.inferred.unshown import needed_but_unshown

_HEADING = "# Corrections to what callgym infers from a spec. Give this file wherever a command takes the spec."
_SECTIONS = {
    "failed": "These failed when they were run. Take the # off a line to correct one, or to leave it out.",
    "doubtful": "Doubtful guesses. Change what is wrong.",
    "unknown": "Actions that are not simulated. Say what one sets, as in {sets: {status: shipped}, from: [paid]}.",
    "other": "Other guesses. You may delete the lines that are right.",
}


class Guess(NamedTuple):
    kind: str
    key: str
    entry: dict[str, Any] | str
    notes: list[str]
    is_live: bool = True
    """Whether it says what is inferred. If not, it is a suggestion, and is written as a comment."""


def guesses(simulation: Simulation) -> list[Guess]:
    """The guesses about each path and operation of which the user's corrections say nothing, doubtful ones first."""
    inference = simulation.inference
    found = [guess for group in inference.groups for guess in _of_path(simulation, group)]
    for name, plan in simulation.plans.items():
        if not inference.corrections.speaks_of(plan.endpoint.route):
            found += _of_operation(simulation, name, plan)
    return sorted(found, key=lambda guess: list(_SECTIONS).index(guess.kind))


def as_file(found: list[Guess], own: Mapping[str, Any]) -> str:
    """The text of a corrections file that starts with the user's `own` entries. It changes nothing that is inferred."""
    lines, section = [_HEADING, *(line(str(key), entry) for key, entry in own.items())], ""
    for guess in found:
        if guess.kind != section:
            lines += ["", f"# ---- {_SECTIONS[(section := guess.kind)]}"]
        lines += [f"# {' '.join(note.split())}" for note in guess.notes]
        lines.append(("" if guess.is_live else "# ") + line(guess.key, guess.entry))
    return "\n".join(lines) + "\n"


def _of_path(simulation: Simulation, group: Group) -> Iterator[Guess]:
    resources, corrections = simulation.inference.resources, simulation.inference.corrections
    resource = resources.at.get(group.segments)
    is_own = resource is not None and resource.path == group.path
    if corrections.speaks_of(group.path, resource.name if resource and is_own else ""):
        return
    said, doubt = resources.guesses.get(group.path, ({}, ""))
    entry, notes = msgspec.to_builtins(said) if resource else {}, [doubt] * bool(doubt and resource)
    if resource and is_own:
        entry |= {"id": resource.key} if resource.key in resource.fields else {}
        known = {*resource.fields, *resource.inputs} - {*resource.scope_fields}
        links = {name: link for name, link in resource.links.items() if name in known and not link.is_of_members}
        entry |= {"links": {name: link.target.name for name, link in links.items()}} if links else {}
        notes += [*_key_doubts(group, resource), *(link.doubt for link in links.values() if link.doubt)]
        if nowhere := [
            x for x in unlinked(simulation.shapes, resource) if x in resource.inputs or x in resource.required
        ]:
            notes.append(
                f"No resource was found for {', '.join(nowhere)}. Add each to `links`, with null if it has none."
            )
    elif resource is None and (plan := next((each for each in group.plans if each.members), None)):
        entry = {"members": plan.listed.name}
    if entry or notes:
        yield Guess("doubtful" if notes else "other", group.path, entry, notes)


def _key_doubts(group: Group, resource: Resource) -> Iterator[str]:
    if group.each and resource.key:
        asked = group.plans[0].form.path[-1]
        if resource.key not in resource.fields:
            yield f"No field was found for {{{asked}}}. Give it as `id`."
        elif not letters(asked).endswith(letters(resource.key)) and not (
            is_id(resource.key) and role(asked) in ("", resource.noun)
        ):
            yield f"{{{asked}}} is taken to be the {resource.key}."


def _of_operation(simulation: Simulation, name: str, plan: Plan) -> Iterator[Guess]:
    route, tool = plan.endpoint.route, simulation.tools.get(name)
    if tool is None:
        is_on_one = segments(plan.endpoint.path)[-2:-1] == (PARAM,) and plan.parents and plan.parents[-1]
        if plan.reason == AN_ACTION and is_on_one and plan.endpoint.method != "GET":
            yield Guess("unknown", route, {"sets": {}}, [], is_live=False)
    elif tool.failure:
        yield Guess(
            "failed", route, {"fields": tool.likely} if tool.likely else LEAVE_OUT, [f"{name}: {tool.failure}."], False
        )
    elif plan.writes:
        shown = {field: each for field, each in plan.params.items() if field in plan.resource.fields}
        renamed = {each.name: field for field, each in shown.items() if letters(each.name) != letters(field)}
        entry: dict[str, Any] = {"fields": renamed, "sets": plan.sets}
        entry = {key: value for key, value in entry.items() if value}
        is_put = (
            plan.endpoint.method == "PUT" and plan.action in ("update", "replace") and not _is_action(simulation, plan)
        )
        entry |= {"replaces": plan.action == "replace"} if is_put else {}
        notes = [plan.doubt] * bool(plan.doubt)
        if lost := needed_but_unshown(tool):
            notes.append(f"No response shows {', '.join(lost)}. If one does under another name, add it to `fields`.")
        if entry or notes:
            yield Guess("doubtful" if notes else "other", route, entry, notes)


def _is_action(simulation: Simulation, plan: Plan) -> bool:
    parts = segments(plan.endpoint.path)
    return parts[-1:] != (PARAM,) and parts not in simulation.inference.resources.at

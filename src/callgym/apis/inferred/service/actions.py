"""Inferring what an action does, such as `POST /orders/{id}/cancel`, from its verb and the record's fields."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from callgym.apis.inferred.service.corrections import Corrections, Entry
from callgym.apis.inferred.service.layouts import ok_schema, request_params
from callgym.apis.inferred.service.listing import Listing
from callgym.apis.inferred.service.model import Location, Plan, Resource, as_list
from callgym.apis.inferred.service.naming import letters, segments, snake
from callgym.apis.inferred.service.plans import bind, record_shown_at
from callgym.apis.inferred.service.shapes import Shapes
from callgym.sim.patterns import shown
from callgym.sim.state.diff import ABSENT

_STATUS = re.compile(r"(.*_)?(status|state)")
_ENDED = re.compile(
    r"(cancell?|clos|complet|declin|delet|disabl|expir|fail|finish|reject|revok|succeed|terminat|archiv|abort)(e|ed)?"
)
_SETTERS = re.compile(r"(set|change|update|rename|move|assign|reassign|attach|transfer)(_.*)?")
_RESULTS = {
    "activate": ("active",),
    "reactivate": ("active",),
    "deactivate": ("inactive",),
    "enable": ("active",),
    "reopen": ("open",),
    "resume": ("active", "running"),
    "start": ("running", "in_progress"),
    "pay": ("paid",),
    "send": ("sent",),
    "hide": ("hidden",),
    "freeze": ("frozen",),
    "hold": ("on_hold", "held"),
    "withdraw": ("withdrawn",),
    "complete": ("done",),
}
_OPPOSITES = {"disable": "enable", "deactivate": "activate", "resume": "pause", "restore": "archive", "reopen": "close"}


def states_of(shapes: Shapes, name: str, schema: Any) -> list[Any]:
    """The values that a field can have: its enum or, for a status, those that its description quotes."""
    flat = shapes.flat(schema)
    if not _STATUS.fullmatch(snake(name)) or shapes.kinds(schema) != {"string"}:
        return list(flat.get("enum", ()))
    quoted = list(dict.fromkeys(re.findall(r"`(\w+)`", str(flat.get("description")))))
    # A new record has the first, and many specs list them by the alphabet, from `canceled` on.
    return sorted(flat.get("enum", quoted if quoted[1:] else ()), key=lambda x: bool(_ENDED.fullmatch(snake(str(x)))))


def first_state(shapes: Shapes, name: str, schema: Any) -> Any:
    """What a new record has in a status field that lists its values. None for any other field."""
    is_listed = "enum" in shapes.flat(schema) and _STATUS.fullmatch(snake(name))
    return next(iter(states_of(shapes, name, schema)), None) if is_listed else None


def plan_action(shapes: Shapes, plan: Plan, location: Location, corrections: Corrections) -> None:
    """Give a plan an action on the record at its path, if a correction or its verb says what it sets."""
    endpoint, resource, entry = plan.endpoint, location.resource, corrections.of_operation(plan.endpoint)
    verb = re.sub(f"^mark_(as_)?|_{re.escape(resource.noun)}$", "", snake(segments(endpoint.path)[-1]))
    guess = dict(islice(_effects(shapes, resource, verb, undoes=endpoint.method == "DELETE"), 1))
    sets = _checked(shapes, corrections, entry, resource, entry.sets) or guess
    is_setter = _is_setter(shapes, plan, resource, verb)
    if not (sets or entry.fields or is_setter) or plan.form.whole or ok_schema(endpoint) is None:
        return
    plan.location, plan.action, plan.reason = location, "act" if sets else "update", ""
    plan.shown_at, plan.sets = record_shown_at(shapes, plan, resource), sets
    bind(shapes, [plan], corrections)
    plan.params = {name: each for name, each in plan.params.items() if name not in sets}
    stamps = {f"{form}_{end}" for form in _forms(verb) for end in ("at", "on", "date")}
    if sets and endpoint.method != "DELETE":
        plan.stamps = [x for x in resource.fields if snake(x) in stamps and x not in {*resource.inputs, *sets}]
    resource.stamps |= set(plan.stamps)
    if not (entry.sets or entry.fields):
        plan.doubt = "The spec does not say from which states it is allowed." if sets else "It is taken for an update."
    restrict(shapes, plan, corrections)


def _is_setter(shapes: Shapes, plan: Plan, resource: Resource, verb: str) -> bool:
    """Whether an action such as `rename` is an update: all that it needs are fields, and not just the key."""
    if not _SETTERS.fullmatch(verb) or plan.endpoint.method == "DELETE":
        return False
    params = request_params(shapes, plan.form, resource.noun, resource.fields)
    fields = {letters(name) for name in resource.fields}
    needs_only_fields = all(letters(each.name) in fields for each in params if each.required)
    return needs_only_fields and any(letters(each.name) in fields - {letters(resource.key)} for each in params)


def restrict(shapes: Shapes, plan: Plan, corrections: Corrections) -> None:
    """Apply a correction's `sets` and `from` to a write on one record, and note the states that they speak of."""
    resource, entry = plan.resource, corrections.of_operation(plan.endpoint)
    if entry.sets and plan.action != "act":
        # A DELETE often only cancels or archives.
        plan.action, plan.sets = "act", _checked(shapes, corrections, entry, resource, entry.sets)
        plan.shown_at = record_shown_at(shapes, plan, resource)
    plan.only_from = _only_from(shapes, plan, corrections)
    for name in [*plan.only_from, *plan.sets]:
        if len(states := _states(shapes, plan, name)) > 1:
            resource.states[name] = states


def _only_from(shapes: Shapes, plan: Plan, corrections: Corrections) -> dict[str, list[Any]]:
    """A correction's `from`, by field. Bare values are those of the one field that is set, or of the status."""
    resource, entry = plan.resource, corrections.of_operation(plan.endpoint)
    given = entry.only_from
    if given is None:
        return {}
    if not isinstance(given, dict):
        statuses = [name for name in resource.fields if snake(name) in ("status", "state")]
        names = list(plan.sets) if len(plan.sets) == 1 else statuses
        if len(names) != 1:
            corrections.fail(entry, "say which field `from` is about, as in `from: {status: [open]}`.")
        given = {names[0]: given}
    return {
        name: [_checked(shapes, corrections, entry, resource, {name: x})[name] for x in as_list(values) or [None]]
        for name, values in given.items()
    }


def _states(shapes: Shapes, plan: Plan, name: str) -> list[Any]:
    """The values of a field that an action sets or depends on, with that of a new record first."""
    resource, schema = plan.resource, plan.resource.fields[name]
    values = as_list(shapes.default(resource.inputs.get(name))) + as_list(shapes.default(schema))
    values += resource.states.get(name, ())
    if shapes.kinds(schema) == {"boolean"}:
        values += [snake(name).endswith(("enabled", "active")), True, False]
    values += [*states_of(shapes, name, schema), *plan.only_from.get(name, ())]
    values += [plan.sets[name]] if name in plan.sets else []
    return [each for at, each in enumerate(values) if each not in values[:at]]


def note_listed_states(shapes: Shapes, plan: Plan) -> None:
    """Start new records in the state that a list shows by default, as with `state=open`."""
    resource = plan.resource
    for argument, name in Listing(shapes, plan.form, resource).filters.items():
        schema = plan.form.schemas[argument]
        if (default := shapes.default(schema)) not in (None, "all") and _STATUS.fullmatch(snake(name)):
            values = [default, *resource.states.get(name, ()), *shapes.flat(schema).get("enum", ())]
            valid = [each for each in values if each != "all" and shapes.allows(resource.fields.get(name), each)]
            resource.states |= {name: list(dict.fromkeys(valid))} if default in valid else {}


def _checked(
    shapes: Shapes, corrections: Corrections, entry: Entry, resource: Resource, values: dict[str, Any]
) -> dict[str, Any]:
    fitted = {}
    for name, value in values.items():
        corrections.require_field(entry, name, resource.fields.keys() - resource.derived, f"a {resource.noun}")
        fitted[name] = None if value is None else shapes.fit(value, resource.fields[name])
        is_needed = name in resource.required and not shapes.is_nullable(resource.fields[name])
        if fitted[name] is ABSENT or (value is None and is_needed) or name in (resource.key, *resource.scope_fields):
            allowed = ", ".join(map(str, states_of(shapes, name, resource.fields[name])))
            corrections.fail(entry, f"{name} cannot be {shown(value)}." + f" It is one of: {allowed}." * bool(allowed))
    return fitted


def _forms(verb: str) -> list[str]:
    """The words for the state that a verb leads to: `canceled` and `cancelled` for `cancel`."""
    endings = [f"{verb}d", f"{verb}ed", f"{verb}{verb[-1:]}ed", f"{verb[:-1]}ied"]
    return [*endings, verb, *_RESULTS.get(verb, ())]


def _effects(shapes: Shapes, resource: Resource, verb: str, *, undoes: bool) -> Iterator[tuple[str, Any]]:
    """The fields that a verb may set, with their values, the likeliest first."""
    stored = {name: each for name, each in resource.fields.items() if name not in resource.derived}
    statuses = sorted((name for name in stored if _STATUS.fullmatch(snake(name))), key=len)
    for name in () if undoes else statuses:
        values = {snake(str(each)): each for each in states_of(shapes, name, stored[name])}
        yield from ((name, values[form]) for form in _forms(verb) if form in values)
    opposite = _OPPOSITES.get(verb) or (verb[2:] if verb.startswith("un") else "")
    flags = {re.sub("^is_", "", snake(x)): x for x in stored if shapes.kinds(stored[x]) == {"boolean"}}
    for word, value in ((verb, not undoes), (opposite, False)):
        yield from ((flags[form], value) for form in _forms(word) if word and form in flags)
    for name in statuses if opposite and not undoes else ():
        values = {snake(str(each)): each for each in states_of(shapes, name, stored[name])}
        if not values.keys().isdisjoint(_forms(opposite)) and "active" in values and opposite not in _RESULTS:
            yield name, values["active"]

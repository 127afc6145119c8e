"""Inferring which operations create, read, list, update and delete, and which field each parameter sets."""

import re
from collections.abc import Iterable, Sequence

from callgym.apis.inferred.service.corrections import Corrections, Entry
from callgym.apis.inferred.service.layouts import (
    entry_place,
    list_place,
    ok_schema,
    record_place,
    request_params,
    schema_at,
    spread,
)
from callgym.apis.inferred.service.model import Action, Location, Param, Place, Plan, Resource
from callgym.apis.inferred.service.naming import is_id, letters, role, snake
from callgym.apis.inferred.service.paths import Group
from callgym.apis.inferred.service.shapes import SCALARS, Shapes

_ON_ONE: dict[str, Action] = {"GET": "read", "PUT": "update", "PATCH": "update", "POST": "update", "DELETE": "delete"}
_ON_ALL: dict[str, Action] = {"GET": "list", "POST": "create", "PUT": "update"}
_SAYS_PARTIAL = re.compile(r"only the (fields|properties|attributes)|(remain|left) unchanged|partial", re.IGNORECASE)


def plan_operation(shapes: Shapes, plan: Plan, location: Location, group: Group) -> None:
    """Give a plan its action, or the reason that it has none. `bind` finishes the plan of a write."""
    endpoint, resource = plan.endpoint, location.resource
    is_single, is_keyed = not resource.key, plan in group.each.values()
    action = (_ON_ONE if is_keyed or is_single else _ON_ALL).get(endpoint.method)
    schema = ok_schema(endpoint)
    listed_at = list_place(shapes, schema, resource.noun)
    sent = [each.name for each in request_params(shapes, plan.form, resource.noun, resource.fields)]
    if action is None or (action == "update" and not (is_keyed or is_single or resource.key in sent)):
        plan.reason = f"a spec does not say what {endpoint.method} does to the whole of {resource.name}"
    elif schema is None and action in ("list", "read", "create"):
        plan.reason = "its response is not JSON"
    elif shapes.kinds(schema) and (listed_at is None) == (action == "list"):
        plan.reason = "its response is " + ("no list of records" if action == "list" else "a list")
    elif action == "read" and (endpoint.success == 204 or shapes.kinds(schema) - {"object"}):
        plan.reason = "its response is no record"
    elif (
        endpoint.bodies
        and action in ("create", "update")
        and (endpoint.body is None or plan.form.whole or _is_upload(plan))
    ):
        plan.reason = "its body is an upload, a JSON Patch or something else without named fields"
    else:
        plan.location, plan.action = location, action
        makes = "201" in endpoint.responses or (resource.client_keyed and "POST" not in group.whole)
        plan.creates = endpoint.method == "PUT" and is_keyed and makes
        plan.shown_at = listed_at or record_place(shapes, schema, resource.noun)
        if listed_at is not None:
            plan.item_at = entry_place(shapes, shapes.item(schema_at(shapes, schema, listed_at)), resource.noun)


def _is_upload(plan: Plan) -> bool:
    return all("multipart" in each or "json-patch" in each for each in plan.endpoint.bodies)


def record_shown_at(shapes: Shapes, plan: Plan, resource: Resource) -> Place | None:
    """Where an operation's response shows a record of this resource. None if it shows something else."""
    schema = ok_schema(plan.endpoint)
    place = record_place(shapes, schema, resource.noun)
    names = [each.name for each in spread(shapes, schema_at(shapes, schema, place))]
    return place if 3 * sum(name in resource.fields for name in names) > 2 * len(names) else None


def bind(shapes: Shapes, plans: Sequence[Plan], corrections: Corrections, shared: Iterable[Entry] = ()) -> None:
    """Find the field that each parameter of one resource's writes sets, and add it to the resource's `inputs`."""
    resource = plans[0].resource
    params = {plan: request_params(shapes, plan.form, resource.noun, resource.fields) for plan in plans}
    given = {letters(each.name) for found in params.values() for each in found}
    corrected: dict[str, str | None] = {}
    for entry in shared:
        corrected |= _checked(
            shapes, corrections, entry, resource, (each for found in params.values() for each in found)
        )
    for plan in plans:
        own = corrected | _checked(shapes, corrections, corrections.of_operation(plan.endpoint), resource, params[plan])
        # An exact name has the first claim on a field.
        for param in sorted(params[plan], key=lambda x: (x.name not in own, x.name not in resource.fields)):
            name = own[param.name] if param.name in own else _field(shapes, resource, param, given)
            if name in plan.params or (name is None and param.in_query and param.name not in own):
                if param.in_query:
                    continue
                name = None
            name = name or next((x for x in resource.inputs if letters(x) == letters(param.name)), param.name)
            plan.params.setdefault(name, param)
            plan.unshown |= {name} if own.get(param.name, name) is None else set()
            resource.inputs.setdefault(name, param.schema)
            resource.client_keyed |= name == resource.key and plan.action == "create"


def _checked(
    shapes: Shapes, corrections: Corrections, entry: Entry, resource: Resource, params: Iterable[Param]
) -> dict[str, str | None]:
    """A correction's `fields`, each of which must pair a parameter with a field that can show it."""
    schemas = {each.name: each.schema for each in params}
    for name, field in entry.fields.items():
        corrections.require_field(entry, name, schemas, "its request")
        if field is not None:
            corrections.require_field(entry, field, resource.fields, f"a {resource.noun}")
            shown_as = shapes.kinds(resource.fields[field])
            if shapes.kinds(schemas[name]) == {"array"} and shown_as and shown_as <= SCALARS:
                corrections.fail(entry, f"{name} is a list, and {field} holds one value.")
    return entry.fields


def _field(shapes: Shapes, resource: Resource, param: Param, given: set[str]) -> str | None:
    """The shown field that a parameter sets, whatever its case, or with a small difference in its name."""
    if param.name in resource.fields:
        return param.name
    known = {letters(name): name for name in [*resource.scope_fields, *resource.fields]}
    if found := known.get(letters(param.name)):
        return found
    word, kinds = snake(param.name), shapes.kinds(param.schema)
    first, _, rest = word.partition("_")
    forms = [re.sub(f"^((is|new|{re.escape(resource.noun)})_)+", "", word), f"is_{word}", f"{resource.noun}_{word}"]
    forms += [f"{first}{ending}_{rest}" for ending in ("d", "ed")]
    near = [known[letters(form)] for form in forms if letters(form) in known]
    near += [x for x in resource.fields if role(x) and role(x) == role(word) and is_id(x) != is_id(word)]
    for name in near:
        theirs = shapes.kinds(resource.fields.get(name))
        # `customer_id` beside a shown `customer` object is stored under its own name, unless both are parameters.
        is_mirrored = is_id(word) and not shapes.kinds(shapes.item(resource.fields.get(name))) & SCALARS
        is_alike = kinds & theirs or ("array" not in kinds | theirs and "object" in kinds | theirs)
        if is_alike and (name != resource.key or not is_id(name)) and (letters(name) in given if is_mirrored else True):
            return name
    return None


def settle_update(shapes: Shapes, plan: Plan, entry: Entry, *, has_patch: bool) -> None:
    """Decide whether a PUT clears what it leaves out."""
    kept = {plan.resource.key, "type", *plan.resource.scope_fields}
    needed = [
        name for name, x in plan.params.items() if x.required and name not in kept and not shapes.constant(x.schema)
    ]
    words = f"{plan.endpoint.raw.get('summary')} {plan.endpoint.raw.get('description')}"
    # Many APIs take PUT for a partial update, and those require no field but the record's id or type.
    guess = plan.endpoint.method == "PUT" and bool(needed) and not _SAYS_PARTIAL.search(words)
    if entry.replaces if entry.replaces is not None else guess:
        plan.action = "replace"
        is_sure = entry.replaces or has_patch or re.search("replace|cleared|overwrit", words, re.IGNORECASE)
        plan.doubt = "" if is_sure or len(needed) == len(plan.params) else "It is taken to clear what it leaves out."

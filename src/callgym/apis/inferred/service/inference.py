"""Inferring a whole spec, step by step: resources, plain operations, links, members and actions."""

import msgspec

from callgym.apis.inferred.service.actions import note_listed_states, plan_action, restrict
from callgym.apis.inferred.service.arguments import ToolArguments, ambient_parameters
from callgym.apis.inferred.service.corrections import Corrections
from callgym.apis.inferred.service.links import Targets, find_children, find_links
from callgym.apis.inferred.service.memberships import Memberships
from callgym.apis.inferred.service.model import Location, Plan, Resource
from callgym.apis.inferred.service.naming import PARAM, segments
from callgym.apis.inferred.service.paths import Group, grouped
from callgym.apis.inferred.service.plans import bind, plan_operation, settle_update
from callgym.apis.inferred.service.resources import AN_ACTION, NoResource, Resources
from callgym.apis.inferred.service.shapes import Shapes

LEFT_OUT = "a correction leaves it out"
_SUITED_ACTIONS = {
    "replaces": ("update", "replace"),
    "sets": ("act",),
    "from": ("update", "replace", "act", "delete"),
    "fields": ("create", "update", "replace", "act"),
}


class Inference:
    """A spec's `resources`, and its operations' `plans` in the spec's order."""

    def __init__(self, shapes: Shapes, corrections: Corrections) -> None:
        self._shapes, self.corrections = shapes, corrections
        self.resources = resources = Resources(shapes, corrections)
        ambient = ambient_parameters(shapes.spec)
        self.plans = [Plan(ToolArguments(shapes, each, ambient)) for each in shapes.spec.endpoints.values()]
        for plan in self.plans:
            plan.reason = LEFT_OUT if corrections.leaves_out(plan.endpoint) else ""
        self.groups = groups = grouped(shapes, [plan for plan in self.plans if not plan.reason])
        for group in groups:
            self._plan_group(group)
        for resource in resources.all:
            self._bind(resource)
        targets = Targets(shapes, resources.all)
        for resource in resources.all:
            find_links(shapes, targets, resource, self._corrected_links(resource))
        for resource in resources.all:
            find_children(shapes, resource)
        created = {plan.resource for plan in self.plans if plan.action == "create" or plan.creates}
        Memberships(shapes, resources, targets, corrections).plan(groups, created)
        for plan in (each for group in groups for each in group.plans):
            self._finish(plan)
        for plan in self.plans:
            self._require_suited(plan)
        for plan in (each for each in self.plans if each.action == "list"):
            note_listed_states(shapes, plan)
        corrections.require_all_applied(resources.all, {each.segments: each.plans[0].reason for each in groups})

    def _plan_group(self, group: Group) -> None:
        try:
            location = self.resources.locate(group)
        except NoResource as reason:
            for plan in group.plans:
                plan.reason = str(reason)
            return
        resource = location.resource
        # `DELETE /teams/{id}/users/{id}` may mean that the user leaves the team.
        is_view = any(not resource.links[x.field].owns for x in location.scope[len(resource.scope) :] if x.parent)
        for plan in group.plans:
            if (
                is_view
                and plan.endpoint.method in ("PUT", "POST", "DELETE")
                and not self.resources.sets_fields(plan, resource)
            ):
                plan.reason = f"it may only link or unlink one of {resource.name}"
            elif plan is group.each.get("POST") and group.each.keys() & {"PUT", "PATCH"}:
                plan.reason = AN_ACTION
            else:
                plan_operation(self._shapes, plan, location, group)
        # Which of a parent's fields are set decides what the paths below it are.
        resource.settable |= {
            name for plan in group.plans for name in self.resources.sent(plan, resource.fields, resource.noun)
        }

    def _bind(self, resource: Resource) -> None:
        writes = [x for x in self.plans if x.action in ("create", "update") and x.resource is resource]
        entries = self.resources.entries[resource]
        if writes:
            bind(self._shapes, writes, self.corrections, entries)
        elif entry := next((each for each in entries if each.fields), None):
            self.corrections.fail(entry, f"no request sets a field of {resource.name}.")
        patched = {segments(each.endpoint.path) for each in writes if each.endpoint.method == "PATCH"}
        for plan in (each for each in writes if each.action == "update"):
            if not plan.params and not plan.creates:
                plan.action, plan.reason = None, f"its request sets no field of {resource.name}"
                continue
            entry = self.corrections.of_operation(plan.endpoint)
            settle_update(self._shapes, plan, entry, has_patch=segments(plan.endpoint.path) in patched)

    def _corrected_links(self, resource: Resource) -> dict[str, Resource | None]:
        corrections, found = self.corrections, {}
        for entry in self.resources.entries[resource]:
            for name, target in entry.links.items():
                known = {*resource.fields, *resource.inputs, *resource.links, resource.key}
                corrections.require_field(entry, name, known, f"a {resource.noun}")
                found[name] = None if target is None else corrections.resource(entry, target, self.resources.at)
                if name in resource.scope_fields and found[name] is not getattr(
                    resource.links.get(name), "target", None
                ):
                    corrections.fail(entry, f"{name} comes from the path, so it cannot link elsewhere.")
        return found

    def _finish(self, plan: Plan) -> None:
        parts = segments(plan.endpoint.path)
        if parts.count(PARAM) == len(plan.form.path):
            plan.parents = [self.resources.parents.get(parts[:at]) for at, part in enumerate(parts) if part == PARAM]
        is_write = plan.endpoint.method in ("POST", "PUT", "PATCH", "DELETE")
        if plan.action in ("update", "replace", "delete"):
            restrict(self._shapes, plan, self.corrections)
        elif plan.action is None and is_write and (location := self._subject(plan, parts)):
            plan_action(self._shapes, plan, location, self.corrections)

    def _require_suited(self, plan: Plan) -> None:
        """Refuse a correction that an operation of this kind would ignore."""
        entry = self.corrections.of_operation(plan.endpoint)
        for key in msgspec.to_builtins(entry):
            if key in _SUITED_ACTIONS and plan.action not in _SUITED_ACTIONS[key]:
                why = f"it is taken for: {plan.action}" if plan.action else plan.reason
                needed = "updates" if key == "replaces" else "changes"
                self.corrections.fail(entry, f"`{key}` needs an operation that {needed} one record, but {why}.")

    def _subject(self, plan: Plan, parts: tuple[str, ...]) -> Location | None:
        """The record that an action is about: the last that its path names, or a sole one such as `/me/player`."""
        entry = self.corrections.of_operation(plan.endpoint)
        is_corrected = entry.sets or entry.fields
        for end in range(len(parts), 0, -1):
            # Only a correction can say that `/orders/{id}/items/clear` is about the order.
            is_near = is_corrected or (end < len(parts) and parts[end:-1] in ((), ("actions",)))
            if parts[end - 1] == PARAM:
                return plan.parents[-1] if is_near and plan.parents else None
            if is_near and (sole := self.resources.at.get(parts[:end])) and not sole.key:
                return Location(sole, sole.scope)
        return None

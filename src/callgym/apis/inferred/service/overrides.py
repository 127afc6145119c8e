"""The user's own handlers, in place of inferred ones or for operations that have none."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from callgym.apis.inferred.service.envelopes import SUCCESS, page_facts, wrapped
from callgym.apis.inferred.service.layouts import list_place, ok_schema, record_place, schema_at
from callgym.apis.inferred.service.listing import Page
from callgym.apis.inferred.service.model import Plan, Resource
from callgym.apis.inferred.service.naming import stem
from callgym.apis.inferred.service.records import Records
from callgym.errors import CallgymError, suggestion
from callgym.sim.api.replies import ToolError
from callgym.sim.state.frozen import Record
from callgym.sim.state.world import World


class Override:
    def __init__(self, records: Records, plan: Plan, function: Callable[..., Any]) -> None:
        self._records, self._plan, self._form, self._function = records, plan, plan.form, function
        route, form = plan.endpoint.route, plan.form
        if not callable(function) or inspect.iscoroutinefunction(function):
            raise CallgymError(f"The override of {route} must be a plain function.")
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters or parameters[0].name in form.schemas.keys() - {"world"}:
            raise CallgymError(f"The override of {route} must take the world first.")
        named = [each for each in parameters[1:] if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        for each in named:
            if each.name not in form.schemas:
                hint = suggestion(each.name, form.schemas)
                raise CallgymError(f"The override of {route} takes {each.name!r}, which is no argument of it.{hint}")
        self._takes_all = parameters[-1].kind is inspect.Parameter.VAR_KEYWORD
        self.supported = set(form.schemas) if self._takes_all else {each.name for each in named}
        if missing := [name for name in form.required if name not in self.supported]:
            raise CallgymError(f"The override of {route} must take {missing[0]!r}, or **arguments.")
        self._absent = {
            each.name: records.shapes.default(form.schemas[each.name]) for each in named if each.default is each.empty
        }

    def __call__(self, world: World, arguments: Mapping[str, Any]) -> Any:
        plan, values = self._plan, [arguments[name] for name in self._form.path]
        for position, parent in enumerate(plan.parents[:-1] if plan.creates else plan.parents):
            if parent is not None:
                self._records.require(world, parent, values[: position + 1])
        given = {name: value for name, value in arguments.items() if self._takes_all or name in self.supported}
        result = self._function(world, **self._absent | given)
        if isinstance(result, ToolError):
            result.details["endpoint"] = plan.endpoint
        is_stored = isinstance(result, Record) or (isinstance(result, list) and all(type(x) is Record for x in result))
        return self._shown(world, result) if is_stored else {} if result is None else result

    def _shown(self, world: World, result: Any) -> Any:
        """Turn stored records into a response, as the inferred operations do."""
        shapes, schema = self._records.shapes, ok_schema(self._plan.endpoint)
        parent = next((each for each in reversed([*self._plan.parents, self._plan.location]) if each), None)
        noun = parent.resource.noun if parent else ""
        is_list = isinstance(result, list)
        place = (list_place(shapes, schema, noun) if is_list else record_place(shapes, schema, noun)) or ()
        inner = schema_at(shapes, schema, place)
        inner = shapes.of_kind(inner, "array").get("items", {}) if is_list else inner
        named = stem(shapes.of_kind(inner, "object").get("x-name", "?"))
        alike = [each for each in self._records.resources if each.schema_stem == named]
        resource = parent.resource if parent and (parent.resource in alike or not alike) else next(iter(alike), None)
        views = [self._view(world, resource, each) for each in (result if is_list else [result])]
        if not is_list:
            return wrapped(shapes, schema, place, views[0], SUCCESS)
        return wrapped(shapes, schema, place, views, page_facts(Page(result, len(views), 0, len(views), 1, None), None))

    def _view(self, world: World, resource: Resource | None, record: Record) -> Mapping[str, Any]:
        if resource is None or world.get(self._records.collections[resource], resource.id_of(record)) is not record:
            return record
        if problem := self._records.bad_field(resource, record):
            raise CallgymError(f"By the spec, the {problem}.")
        return self._records.show(world, resource, record)

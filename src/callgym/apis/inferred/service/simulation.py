"""Declaring a spec's operations on a service, each with an inferred handler, the user's own, or a refusal."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from callgym.apis.inferred.service.arguments import PRESENTATION, ToolArguments, is_nonce
from callgym.apis.inferred.service.corrections import Corrections
from callgym.apis.inferred.service.handlers import Handler
from callgym.apis.inferred.service.inference import LEFT_OUT, Inference
from callgym.apis.inferred.service.inputs import cleared_by, invalid
from callgym.apis.inferred.service.listing import Listing
from callgym.apis.inferred.service.member_handlers import MemberHandler
from callgym.apis.inferred.service.model import Plan
from callgym.apis.inferred.service.naming import PARAM, segments, snake, unused
from callgym.apis.inferred.service.overrides import Override
from callgym.apis.inferred.service.records import Records
from callgym.apis.inferred.service.shapes import Shapes
from callgym.apis.inferred.service.summary import InferenceSummary, OperationSummary, State, resource_summary
from callgym.apis.inferred.service.tools import Tool
from callgym.apis.inferred.service.wire import UNSIMULATED_PARAMETERS, SpecWire
from callgym.errors import CallgymError, suggestion
from callgym.openapi import Endpoint, Spec
from callgym.sim.api.replies import ToolError
from callgym.sim.api.service import Options, Service
from callgym.sim.state.world import World

_LONGEST_NAME = 64
_LONGEST_DESCRIPTION = 600


class SpecService(Service):
    """A service that was inferred from a spec."""

    simulation: "Simulation"


class Simulation:
    """A spec's service, with what was inferred to make it."""

    def __init__(
        self, spec: Spec, name: str, overrides: Mapping[str, Callable[..., Any]], corrections: Corrections | None = None
    ) -> None:
        if not spec.endpoints:
            raise CallgymError(f"{spec.source}: it has no operations under `paths`.")
        spec.require_references()
        self.shapes = Shapes(spec)
        self._wire = SpecWire(self.shapes)
        self.service = SpecService(name, wire=self._wire)
        self.service.simulation = self
        self.inference = Inference(self.shapes, corrections or Corrections(spec, {}, ""))
        self.resources = self.inference.resources.all
        self.records = Records(self.shapes, self.resources, self.service)
        self.tools: dict[str, Tool] = {}
        """The operations that have an inferred action, by name. The user's own handler may have replaced it."""
        self.plans: dict[str, Plan] = {}
        for plan in self.inference.plans:
            self.plans[unused(_tool_name(plan), self.plans)] = plan
        self.overridden = _by_tool(overrides, self.plans)
        self._paths = {segments(spec.base_path + each.endpoint.path) for each in self.plans.values()}
        self._refused: dict[str, list[str]] = {}
        for tool, plan in self.plans.items():
            self._declare(tool, plan, self.overridden.get(tool))

    def summary(self) -> InferenceSummary:
        working = [each.plan for each in self.tools.values() if each.plan.writes and not each.failure]
        written = {resource for each in working for resource in (each.resource, each.members and each.listed)}
        operations = []
        for name, plan in self.plans.items():
            tool, does = self.tools.get(name), f"{plan.action} {plan.resource.name}" if plan.action else plan.reason
            state: State
            if name in self.overridden:
                state, does = "overridden", does if plan.action else "override"
            elif tool is None:
                state, does = "left out" if plan.reason == LEFT_OUT else "not simulated", plan.reason
            elif tool.failure:
                state, does = "failed", tool.failure
            else:
                state = "stateful" if {plan.resource, plan.listed} & written else "read-only"
            operations.append(OperationSummary(plan.endpoint.route, name, state, does, self._refused.get(name, [])))
        resources = [resource_summary(self.shapes, each) for each in self.resources]
        return InferenceSummary(self.shapes.spec.title, resources, operations)

    def withdraw(self, name: str, reason: str) -> None:
        """Refuse an operation from now on. It keeps its place among the others."""
        order = list(self.service.operations)
        del self.service.operations[name]
        self._refuse(name, self.plans[name], reason)
        self.service.operations = {each: self.service.operations[each] for each in order}

    def _declare(self, name: str, plan: Plan, function: Callable[..., Any] | None) -> None:
        endpoint, form = plan.endpoint, plan.form
        self._wire.forms[name] = form
        if plan.action is None and function is None:
            return self._refuse(name, plan, plan.reason)
        if function is None:
            self._type_keys(plan)
        try:
            accepts = form.compile()
        except ValueError as error:
            reason = f"its request's schema is not valid: {str(error).splitlines()[0][:200]}"
            if function is not None:
                raise CallgymError(f"{endpoint.route} cannot be overridden, since {reason}") from None
            return self._refuse(name, plan, reason)
        root = self._wire.origin + self.shapes.spec.base_path
        handler = (MemberHandler if plan.members else Handler)(self.records, plan, root) if plan.action else None
        listing = handler.listing if handler else None
        if function is not None:
            override = Override(self.records, plan, function)
            act, refused = override.__call__, [each for each in form.schemas if each not in override.supported]
        else:
            act, refused = getattr(handler, str(plan.action)), _unsimulated(plan, listing)
            if needed := [each for each in refused if each in form.required]:
                return self._refuse(name, plan, f"a spec does not say what its parameter {needed[0]} does")
        clears = function is None and any(not plan.params[x].required for x in cleared_by(self.records, plan))
        options = _offered(plan, listing, refused)
        options["accepts"], options["description"] = accepts, _description(endpoint, clears)
        self._add(name, plan, self._validated(form, act, refused), options)
        self._refused[name] = refused
        if handler:
            self.tools[name] = Tool(name, plan, self.shapes, listing)
        return None

    def _type_keys(self, plan: Plan) -> None:
        """Let a path take each key as responses show it. Specs often say `string` there for an integer id."""
        named = [each and each.resource for each in plan.parents]
        for argument, resource in zip(plan.form.path, named, strict=False):
            is_member = plan.members and argument in (each.name for each in plan.member_params)
            if resource := plan.listed if is_member else resource:
                shown = self.shapes.kinds(resource.fields.get(plan.member_key if is_member else resource.key))
                asked = self.shapes.kinds(plan.form.schemas[argument])
                if {shown, asked} == {frozenset(["integer"]), frozenset(["string"])}:
                    plan.form.retype(argument, *shown)

    def _validated(self, form: ToolArguments, act: Callable[..., Any], refused: Collection[str]) -> Callable[..., Any]:
        def handle(world: World, /, **arguments: Any) -> Any:
            try:
                for name in refused:
                    if arguments.get(name) not in (None, self.shapes.default(form.schemas[name])):
                        raise invalid(f"The parameter {name} is not simulated. Leave it out.")
                if problem := form.body_error(form.body_of(arguments)):
                    raise invalid(problem)
                return act(world, arguments)
            except ToolError as error:
                error.details["endpoint"] = form.endpoint
                raise

        return handle

    def _refuse(self, name: str, plan: Plan, reason: str) -> None:
        endpoint, plan.reason = plan.endpoint, reason

        def refuse(_world: World, /, **_arguments: Any) -> Any:
            raise ToolError(f"{endpoint.route} is not simulated: {reason}.", status=501, endpoint=endpoint)

        self._add(name, plan, refuse, {"parameters": UNSIMULATED_PARAMETERS, "listed": False})

    def _add(self, name: str, plan: Plan, handler: Callable[..., Any], options: Options) -> None:
        endpoint = plan.endpoint
        declare = self.service.read if endpoint.method in ("GET", "HEAD", "OPTIONS") else self.service.write
        # The service's URL stands for the origin, but a generated client often takes it for the whole server URL.
        paths = [self.shapes.spec.base_path + endpoint.path]
        paths += [] if segments(endpoint.path) in self._paths else [endpoint.path]
        routes = tuple(f"{endpoint.method} /{path.strip('/')}" for path in paths if not plan.is_shadowed)
        options.setdefault("description", endpoint.route)
        declare(handler, **options | {"name": name, "route": routes, "status": endpoint.success})


def _unsimulated(plan: Plan, listing: Listing | None) -> list[str]:
    """The arguments that an inferred handler would ignore, though they could change what the real one does."""
    form = plan.form
    params = [param for field, param in plan.params.items() if field not in plan.resource.derived or param.required]
    used = {*form.path, *(each.place[0] for each in (*params, *plan.member_params))}
    used |= listing.supported if listing and not plan.writes else set()
    # The body of a delete or an action only repeats the path, or cannot change what is done.
    named = form.schemas if plan.members or plan.action in ("create", "update", "replace") else form.query
    return [name for name in named if name not in used and name not in PRESENTATION and not is_nonce(name)]


def _offered(plan: Plan, listing: Listing | None, refused: Collection[str]) -> Options:
    """The arguments that a tool shows, and those whose values do not matter when calls are compared."""
    form = plan.form
    repeated = [form.fields[name] for name in form.path if name in form.fields]
    ignored = [name for name in PRESENTATION if not plan.location or name not in plan.params]
    page_size = listing.roles.get("size") if listing else None
    return {
        "parameters": form.tool_schema({*refused, *repeated, *ignored}),
        "compare": {name: "ignored" for name in form.schemas if name in (*ignored, page_size) or is_nonce(name)},
    }


def _tool_name(plan: Plan) -> str:
    endpoint, name = plan.endpoint, plan.endpoint.tool_name
    if not name and plan.action in ("list", "read", "create", "update", "replace", "delete"):
        verb = "get" if plan.action == "read" else plan.action
        name = f"{verb}_{plan.resource.name if plan.action == 'list' else plan.resource.noun}"
    words = [endpoint.method, *(each for each in segments(endpoint.path) if each != PARAM)]
    # Room is left for a number that tells apart two of one name.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name or snake(" ".join(words)))
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3]


def _description(endpoint: Endpoint, clears: bool) -> str:
    summary, more = (str(endpoint.raw.get(key) or "").strip() for key in ("summary", "description"))
    more = re.sub(r"</?(p|a|code|em|strong)\b[^>]*>", "", more.partition("\n\n")[0])
    text = " ".join(". ".join(filter(None, [summary.rstrip("."), more])).split()) or endpoint.route
    text = text if len(text) <= _LONGEST_DESCRIPTION else text[: _LONGEST_DESCRIPTION - 1] + "…"
    # An agent cannot be blamed for a loss that nothing told it of.
    return f"{text.rstrip('.')}. Fields that are left out are cleared." if clears and "cleared" not in text else text


def _by_tool(overrides: Mapping[str, Callable[..., Any]], plans: Mapping[str, Plan]) -> dict[str, Callable[..., Any]]:
    tools = {name: tool for tool, plan in plans.items() for name in (plan.endpoint.id or tool, plan.endpoint.route)}
    tools |= {tool: tool for tool in plans}
    found = {}
    for name, function in overrides.items():
        if name not in tools:
            raise CallgymError(f"The spec has no operation {name!r} to override.{suggestion(name, tools)}")
        if tools[name] in found:
            raise CallgymError(f"{plans[tools[name]].endpoint.route} is overridden twice.")
        found[tools[name]] = function
    return found

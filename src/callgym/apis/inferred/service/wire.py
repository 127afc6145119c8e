"""A spec's wire format: its routes, its parameters' styles, and errors in the shape that it documents."""

import contextlib
import http
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from callgym.apis.inferred.service.arguments import ToolArguments
from callgym.apis.inferred.service.envelopes import error_facts, fields_for
from callgym.apis.inferred.service.naming import snake
from callgym.apis.inferred.service.shapes import Shapes
from callgym.openapi import Endpoint, Parameter, json_schema
from callgym.openapi.spec import METHODS
from callgym.sim.api.arguments import Problem, parse_arguments
from callgym.sim.api.http import MAX_FORM_FIELDS, Request, Response, coerce
from callgym.sim.api.replies import Reply, Result, ToolError
from callgym.sim.api.schema import Schema
from callgym.sim.api.service import Operation
from callgym.sim.api.wire import HttpWire, UnknownRouteError
from callgym.sim.state.diff import ABSENT
from callgym.sim.state.frozen import as_in_json, to_text

PLACEHOLDER_ORIGIN = "https://api.example"
"""The origin of a spec that names no server."""
_CODES = {status.value: snake(status.phrase) for status in http.HTTPStatus}


class SpecWire(HttpWire):
    """A spec's wire format. An error's `details` may hold its `endpoint`, and `invalid` for a bad request."""

    vendor_class = "callgym.apis.inferred.fidelity:InferredVendor"

    def __init__(self, shapes: Shapes) -> None:
        self._shapes = shapes
        self.origin = shapes.spec.origin or PLACEHOLDER_ORIGIN
        self.forms: dict[str, ToolArguments] = {}
        """Each operation's arguments, by its name."""

    def error(self, error: ToolError) -> Reply:
        endpoint: Endpoint | None = error.details.get("endpoint")
        status = error.status
        if endpoint and (error.details.get("invalid") or (status == 409 and not endpoint.documents(409))):
            status = next((each for each in (422, 400) if str(each) in endpoint.responses), status)
        documented = endpoint.response(status) if endpoint else None
        schema = documented or self._default_error
        if not documented and self._shapes.flat(schema).get("x-name") == "HTTPValidationError":
            # FastAPI documents only its 422. This is how it words every other error.
            return Reply({"detail": error.message}, status, error.headers)
        facts = error_facts(error.message, status, str(error.details.get("code") or _CODES.get(status, "error")))
        kinds = self._shapes.kinds(schema)
        value = error.message if kinds == {"string"} else fields_for(self._shapes, schema, facts)
        body = self._shapes.fit(value or ({} if documented and kinds else {"message": error.message}), schema)
        return Reply(self._shapes.blank(schema) if body is ABSENT else body, status, error.headers)

    @cached_property
    def _default_error(self) -> Schema:
        named = {}
        counts: Counter[str] = Counter()
        for endpoint in self._shapes.spec.endpoints.values():
            for status in (400, 404, 422):
                schema = endpoint.response(status)
                if name := self._shapes.flat(schema).get("x-name"):
                    named[name] = schema or {}
                    counts[name] += 1
        return named[counts.most_common(1)[0][0]] if counts else {}

    def error_text(self, error: ToolError, reply: Reply) -> str:
        """An error's text, which includes the cause even if the spec's error has no field for it."""
        text = to_text(reply.body)
        return text if as_in_json(error.message) in text or text == error.message else f"{error.message} {text}"

    def invalid(self, operation: Operation, problems: list[Problem]) -> ToolError:
        message = " ".join(each.message for each in problems)
        return ToolError(message, invalid=True, endpoint=self.forms[operation.name].endpoint)

    def decode(self, request: Request, operations: Mapping[str, Operation]) -> tuple[Operation, dict[str, Any]]:
        try:
            return super().decode(request, operations)
        except UnknownRouteError:
            router = self._router(operations)
            allowed = ", ".join(each for each in map(str.upper, METHODS) if router.match(each, request.path))
            if not allowed:
                raise
            raise UnknownRouteError(f"This path takes {allowed}.", status=405, headers={"Allow": allowed}) from None

    def arguments(self, request: Request, operation: Operation, path_fields: dict[str, str]) -> dict[str, Any]:
        if operation.name not in self.forms:
            return super().arguments(request, operation, path_fields)
        form = self.forms[operation.name]
        if operation.parameters is UNSIMULATED_PARAMETERS:
            return {}
        try:
            path = {name: self._typed(text, form.schemas[name]) for name, text in path_fields.items()}
            return {**self._body(request, form), **self._query(request, form), **path}
        except ValueError as error:
            raise ToolError(str(error), invalid=True, endpoint=form.endpoint) from None

    def _query(self, request: Request, form: ToolArguments) -> dict[str, Any]:
        """The query's arguments. Unknown parameters are ignored, as servers usually do."""
        pairs = parse_qsl(request.query, keep_blank_values=True, errors="strict", max_num_fields=MAX_FORM_FIELDS)
        found = {}
        for name, parameter in form.query.items():
            if texts := [text for key, text in pairs if key in (parameter.name, f"{parameter.name}[]")]:
                found[name] = self._parameter(texts, parameter)
            elif any(key.startswith(f"{parameter.name}[") for key, _ in pairs):
                schema = json_schema(self._shapes.spec, parameter.schema, depth=3)
                found[name] = coerce(request.query_fields().get(parameter.name), schema)
        return found

    def _parameter(self, texts: list[str], parameter: Parameter) -> Any:
        array = self._shapes.of_kind(parameter.schema, "array")
        if not array:
            return self._typed(texts[-1], parameter.schema)
        if parameter.separator:
            texts = [item for text in texts for item in text.split(parameter.separator)]
        return [self._typed(text, array.get("items")) for text in texts]

    def _typed(self, text: str, schema: Any) -> Any:
        kinds = self._shapes.kinds(schema)
        if self._shapes.allows(schema, text):
            return text
        if kinds & {"integer", "number"}:
            with contextlib.suppress(msgspec.DecodeError):
                return msgspec.json.decode(text, type=int | float)
        return coerce(text, {"type": sorted(kinds)})

    def _body(self, request: Request, form: ToolArguments) -> dict[str, Any]:
        endpoint = form.endpoint
        if not (form.fields or form.whole):
            return {}
        if not request.body.strip():
            if endpoint.body_required and any("json" in media for media in endpoint.bodies):
                raise ValueError("The request needs a body.")
            return {}
        if request.media_type.startswith("multipart/"):
            raise ToolError("Multipart bodies are not simulated.", status=415, endpoint=endpoint)
        if "urlencoded" in request.media_type and any("urlencoded" in media for media in endpoint.bodies):
            body = coerce(request.form_fields(), form.inlined_body)
        elif form.whole:
            # Only an object is read as arguments, so the body is put in one. Decoding it shows that it is one value.
            body = parse_arguments(f'{{"":{request.body.decode()}}}', request.limits)[""]
            msgspec.json.decode(request.body)
        else:
            body = request.json_fields()
        if form.whole:
            return {form.whole: body}
        listed = self._shapes.properties(endpoint.body)
        extra = {name: value for name, value in body.items() if name not in listed and name not in form.schemas}
        known = {form.fields[name]: value for name, value in body.items() if name in form.fields}
        return known | extra if form.is_open or form.is_closed else known

    def encode(self, request: Request, result: Result) -> Response:
        """The response, with its link to a new record or the next page pointing at this episode."""
        response = super().encode(request, result)
        if request.base_url and (made := response.headers.get("Location", "")).startswith(self.origin):
            headers = {**response.headers, "Location": request.base_url + made.removeprefix(self.origin)}
            return Response(response.status, headers, response.body)
        link = response.headers.get("Link", "").partition(">")[0].removeprefix("<")
        if not link.startswith(self.origin) or not request.base_url:
            return response
        here = request.base_url + link.removeprefix(self.origin)
        headers = {**response.headers, "Link": f'<{here}>; rel="next"'}
        return Response(response.status, headers, response.body.replace(link.encode(), here.encode()))


UNSIMULATED_PARAMETERS: Schema = {"type": "object", "properties": {}}
"""The parameters of an operation that is not simulated, which refuses whatever it is sent."""

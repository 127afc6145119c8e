"""A spec's operations, in one form for every version of the format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

from callgym.errors import CallgymError, suggestion
from callgym.sim.api.schema import Schema

METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "trace")

_PATH_PARAMETER = re.compile(r"\{([^}]+)\}")
_NOT_SCHEMA = ("name", "in", "required", "description", "collectionFormat", "allowEmptyValue")
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "ssv": " ", "pipes": "|", "tsv": "\t", "multi": None}


@dataclass(frozen=True)
class Parameter:
    name: str
    place: str
    """`path`, `query`, `header` or `cookie`."""
    required: bool
    schema: Schema
    description: str = ""
    separator: str | None = None
    """The text that joins a list's items, or None if the name is repeated for each."""


@dataclass(frozen=True, eq=False)
class Endpoint:
    """One operation. Its schemas are as the spec wrote them, so they may hold `$ref`s."""

    method: str
    path: str
    """The spec's template, without the base path."""
    id: str | None
    parameters: tuple[Parameter, ...]
    bodies: Mapping[str, Schema]
    """The request body's schema for each media type."""
    body_required: bool
    responses: Mapping[str, Mapping[str, Schema]]
    """The schemas by status (`200`, `4XX`, `default`) and media type. A response without content has none."""
    raw: Mapping[str, Any] = field(repr=False)

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def tool_name(self) -> str:
        """Its operationId in the characters that chat APIs take, or empty."""
        return re.sub(r"[^A-Za-z0-9_-]+", "_", self.id or "").strip("_")

    @property
    def path_names(self) -> list[str]:
        """The names of the path's parameters, in order."""
        return _PATH_PARAMETER.findall(self.path)

    @property
    def body(self) -> Schema | None:
        """The request body's schema: the JSON one, else a form's."""
        found = _json_among(self.bodies)
        return next((each for media, each in self.bodies.items() if "form" in media), None) if found is None else found

    @property
    def success(self) -> int:
        """The lowest documented 2xx status, else 200."""
        return min((int(status) for status in self.responses if re.fullmatch("2[0-9][0-9]", status)), default=200)

    def documents(self, status: int) -> str | None:
        """The key of `responses` that covers a status."""
        return next((key for key in (str(status), f"{status // 100}XX", "default") if key in self.responses), None)

    def response(self, status: int) -> Schema | None:
        """The schema of the JSON that goes with a status."""
        key = self.documents(status)
        return None if key is None else _json_among(self.responses[key])


class Spec:
    """A parsed spec. `source` names it in errors, and `name` is its file's stem."""

    def __init__(self, document: Any, source: str, name: str) -> None:
        version = str(document.get("openapi") or document.get("swagger") or "") if isinstance(document, dict) else ""
        if not version:
            raise CallgymError(f"{source}: this is no OpenAPI spec, since it has no `openapi` field.")
        if not re.match(r"[23](\.|$)", version):
            raise CallgymError(f"{source}: OpenAPI {version} cannot be read. Versions 3.0, 3.1 and Swagger 2 can.")
        self.document: dict[str, Any] = document
        self.source, self.name, self.version = source, name, version
        self._targets: dict[str, Any] = {}
        self.derived: dict[Any, Any] = {}
        """A cache of values computed from the spec."""

    def __repr__(self) -> str:
        return f"<Spec {self.name}>"

    @property
    def is_swagger(self) -> bool:
        return self.version.startswith("2")

    @property
    def title(self) -> str:
        info = self.document.get("info")
        return str((isinstance(info, dict) and info.get("title")) or self.name)

    @property
    def origin(self) -> str:
        """The first server's origin, such as `https://api.box.com`, or empty."""
        parts = urlsplit(self._server)
        return f"{parts.scheme or 'https'}://{parts.netloc}" if parts.netloc else ""

    @property
    def base_path(self) -> str:
        """The first server's path, such as `/2.0`, or empty."""
        path = urlsplit(self._server).path.strip("./")
        return f"/{path}" if path else ""

    @cached_property
    def _server(self) -> str:
        if self.is_swagger:
            host = self.document.get("host")
            return (f"//{host}" if host else "") + str(self.document.get("basePath", ""))
        try:
            server = (self.document.get("servers") or [{}])[0]
            variables = server.get("variables") or {}
            template = server.get("url", "")
            url = re.sub(r"\{(.*?)\}", lambda x: str(variables.get(x[1], {}).get("default", x[1])), template)
            urlsplit(url)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise CallgymError(f"{self.source}: `servers` must be a list of mappings, each with a `url`.") from None
        return url

    def target(self, reference: str) -> Any:
        """What one `$ref` points at."""
        if reference not in self._targets:
            if not reference.startswith("#"):
                raise CallgymError(
                    f"{self.source}: the $ref {reference!r} leads to no JSON or YAML file in the spec's folder "
                    "or below, and nothing else is read or fetched. Put the file there, or bundle the spec into one."
                )
            node: Any = self.document
            for part in unquote(reference).split("/")[1:]:
                key = part.replace("~1", "/").replace("~0", "~")
                try:
                    node = node[int(key)] if isinstance(node, list) else node[key]
                except (LookupError, TypeError, ValueError):
                    hint = suggestion(key, node) if isinstance(node, dict) else ""
                    raise CallgymError(f"{self.source}: the $ref {reference!r} points at nothing.{hint}") from None
            self._targets[reference] = node
        return self._targets[reference]

    def resolve(self, node: Any) -> Any:
        """A node with its own `$ref` followed, as often as it takes. Keys beside a `$ref` win. Nested ones stay."""
        seen = set()
        while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise CallgymError(f"{self.source}: the $ref {reference!r} leads only back to itself.")
            seen.add(reference)
            target = self.target(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = {**target, **beside} if beside and isinstance(target, dict) else target
        return node

    def require_references(self) -> None:
        """Follow every `$ref` that the operations reach, so that a broken one shows now and not in an episode."""
        pending, seen = [self.document.get("paths")], set()
        while pending:
            node = pending.pop()
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                if isinstance(reference := node.get("$ref"), str) and reference not in seen:
                    seen.add(reference)
                    self.resolve(node)
                    pending.append(self.target(reference))
                for key, inner in node.items():
                    if key == "properties" and isinstance(inner, dict):
                        pending += inner.values()
                    elif key not in ("example", "examples") and not key.startswith("x-"):
                        pending.append(inner)

    @cached_property
    def endpoints(self) -> Mapping[str, Endpoint]:
        """The operations by route, such as `GET /v1/customers/{customer}`, in the spec's order."""
        found, where = {}, "`paths`"
        try:
            for path, written in (self.document.get("paths") or {}).items():
                if path.startswith("x-"):
                    continue
                where, item = path, self.resolve(written) or {}
                for method in (key for key in item.keys() if key in METHODS):  # noqa: SIM118 (a list must fail)
                    where = f"{method.upper()} {path}"
                    found[where] = self._endpoint(method.upper(), path, item[method], item.get("parameters") or [])
        except KeyError as missing:
            raise CallgymError(f"{self.source}: a parameter of {where} lacks {missing}.") from None
        except (AttributeError, TypeError):
            raise CallgymError(f"{self.source}: {where} is not laid out as OpenAPI asks.") from None
        return found

    def _endpoint(self, method: str, path: str, raw: Mapping[str, Any], shared: list[Any]) -> Endpoint:
        given = {(each["name"], each["in"]): each for each in map(self.resolve, shared + (raw.get("parameters") or []))}
        for name in _PATH_PARAMETER.findall(path):
            given.setdefault((name, "path"), {"name": name, "in": "path", "schema": {"type": "string"}})
        parameters = [self._parameter(each) for each in given.values()]
        request = self.resolve(raw.get("requestBody")) or {}
        bodies, required = self._content(request), bool(request.get("required"))
        if fields := [each for each in parameters if each.place == "formData"]:
            names = [each.name for each in fields if each.required]
            form = {"type": "object", "properties": {each.name: each.schema for each in fields}, "required": names}
            is_upload = any(each.schema.get("type") == "file" for each in fields)
            bodies = {"multipart/form-data" if is_upload else "application/x-www-form-urlencoded": form}
            required = bool(names)
        if whole := next((each for each in parameters if each.place == "body"), None):
            bodies, required = {"application/json": whole.schema}, whole.required
        responses = {
            status.replace("x", "X"): self._content(self.resolve(response) or {})
            for status, response in (raw.get("responses") or {}).items()
            if not status.startswith("x-")
        }
        kept = tuple(each for each in parameters if each.place not in ("formData", "body"))
        id = raw.get("operationId")
        return Endpoint(method, path, str(id) if id else None, kept, bodies, required, responses, raw)

    def _parameter(self, raw: Mapping[str, Any]) -> Parameter:
        schema = next(iter(self._content(raw).values()), None)
        if schema is None:
            schema = {key: value for key, value in raw.items() if key not in _NOT_SCHEMA} if self.is_swagger else {}
        style = raw.get("collectionFormat", "csv") if self.is_swagger else raw.get("style", "form")
        repeats = not self.is_swagger and raw["in"] == "query" and raw.get("explode", style in ("form", "deepObject"))
        separator = None if repeats else _SEPARATORS.get(style, ",")
        required = raw["in"] == "path" or bool(raw.get("required"))
        return Parameter(str(raw["name"]), raw["in"], required, schema, str(raw.get("description") or ""), separator)

    def _content(self, holder: Mapping[str, Any]) -> dict[str, Schema]:
        if "schema" in holder:
            return {"application/json": holder["schema"] or {}}
        return {media: (each or {}).get("schema") or {} for media, each in (holder.get("content") or {}).items()}


def route_key(route: str) -> str:
    """A route without its parameters' names and its trailing slash, for matching routes between specs."""
    return re.sub(r"\{[^}]*\}", "{}", route).removesuffix("/")


def json_content(schema: Schema) -> Schema:
    """The OpenAPI request body or response that holds JSON of this schema."""
    return {"content": {"application/json": {"schema": schema}}}


def _json_among(contents: Mapping[str, Schema]) -> Schema | None:
    if "application/json" in contents:
        return contents["application/json"]
    return next((each for media, each in contents.items() if "json" in media or media == "*/*"), None)

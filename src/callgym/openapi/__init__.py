"""Reading an OpenAPI spec: its operations, and its schemas as JSON Schema. Nothing is ever fetched."""

from callgym.openapi.files import is_corrections, is_spec, read_spec
from callgym.openapi.schemas import flatten, json_schema, kinds_of
from callgym.openapi.spec import Endpoint, Parameter, Spec

__all__ = [
    "Endpoint",
    "Parameter",
    "Spec",
    "flatten",
    "is_corrections",
    "is_spec",
    "json_schema",
    "kinds_of",
    "read_spec",
]

"""OpenTelemetry's traces and log records: as OTLP JSON, from Tempo or Jaeger, or from the Python SDK's console."""

import base64
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from callgym.formats import files
from callgym.formats.columns import Row
from callgym.formats.producers.traces.format import TraceFormat, nanoseconds
from callgym.formats.producers.traces.messages import first
from callgym.formats.producers.traces.spans import Event, Span
from callgym.rollout import Rollout

_SPAN_LISTS = ("resourceSpans", "resource_spans", "batches")
_OTLP_KEYS = frozenset({"resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics"})
_CONSOLE_START = re.compile(
    rb'\{\r?\n {4}"(?:name": [^\n]*\n {4}"context": \{|body": .*?\n {4}"severity_number")', re.S
)
_SNAKE = re.compile(r"_([a-z])")
_ERROR = (2, "2", "STATUS_CODE_ERROR", "ERROR")


class OpenTelemetryFormat(TraceFormat):
    name = "OpenTelemetry"
    how_to_capture = (
        "Turn on the instrumentation's capture of content, which for many is "
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT. If it writes messages as log records, give that file too."
    )

    def recognises(self, row: Row) -> bool:
        if "messages" in row:
            return False
        return bool(_otlp(row) or _jaeger(row)) or _is_console_span(row) or _is_console_record(row)

    def rollouts(self, row: Row) -> Iterable[Rollout]:
        if otlp := _otlp(row):
            self._add_otlp(_camel(otlp))
        elif _is_console_span(row):
            self._add_console_span(row)
        elif _is_console_record(row):
            self._add_record(row["trace_id"], row["span_id"], row.get("event_name"), row["attributes"], row["body"])
        else:
            return self.file.each(_jaeger(row), "trace", self._add_jaeger)
        return ()

    def from_file(self) -> Iterator[Rollout] | None:
        """The console exporter prints indented objects one after another, which is neither JSON nor JSON Lines."""
        path = self.file.path
        with suppress(OSError, EOFError, zlib.error):
            # To look into a pipe would use it up.
            if path.is_file():
                with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
                    if _CONSOLE_START.match(file.read(1 << 16).lstrip(b"\xef\xbb\xbf\r\n")):
                        return self._console()
        return None

    def _console(self) -> Iterator[Rollout]:
        path, held = self.file.path, list[bytes]()
        for start, text in files.texts(path, warn=self.file.warn):
            # What the program printed between the objects is passed over.
            for number, line in enumerate(text.splitlines(), start or 1):
                held += [line] if held or line == b"{" else []
                if held and line == b"}":
                    self.file.place = f"{path}, line {number - len(held) + 1}"
                    row, held = files.decoded_at(path, number - len(held) + 1, b"\n".join(held)), []
                    yield from self.file.attempt(self.rollouts, row)
        if held:
            self.file.warn(f"{path}: the last span is cut off, so it was skipped.")

    def _add_otlp(self, export: Row) -> None:
        for resource in first(export, *_SPAN_LISTS) or ():
            resource = _camel(resource)
            shared = _attributes(resource.get("resource") or {})
            for scope in first(resource, "scopeSpans", "instrumentationLibrarySpans") or ():
                for span in map(_camel, scope.get("spans") or ()):
                    self._add(span["traceId"], _otlp_span(span), shared)
        for resource in export.get("resourceLogs") or ():
            for scope in _camel(resource).get("scopeLogs") or ():
                for each in map(_camel, _camel(scope).get("logRecords") or ()):
                    body = _value(each.get("body") or {})
                    self._add_record(
                        each.get("traceId"), each.get("spanId"), each.get("eventName"), _attributes(each), body
                    )

    def _add_jaeger(self, trace: Row) -> Iterable[Rollout]:
        for span in trace["spans"]:
            tags = _tags(span.get("tags"))
            parents = [each["spanID"] for each in span.get("references") or () if each["refType"] == "CHILD_OF"]
            logs = [_tags(log["fields"]) for log in span.get("logs") or ()]
            failed = tags.get("otel.status_code") == "ERROR" or tags.get("error") is True
            made = Span(
                _id(span["spanID"]),
                _id(parents[0] if parents else span.get("parentSpanID")),
                span["operationName"],
                span["startTime"] * 1000,
                (span["startTime"] + span["duration"]) * 1000,
                tags,
                [(str(each.get("event")), each) for each in logs],
                str(tags.get("otel.status_description", "")) if failed else None,
            )
            process = (trace.get("processes") or {}).get(span.get("processID")) or span.get("process") or {}
            self._add(span["traceID"], made, _tags(process.get("tags")))
        return ()

    def _add_console_span(self, span: Row) -> None:
        status = span.get("status") or {}
        made = Span(
            _id(span["context"]["span_id"]),
            _id(span.get("parent_id")),
            span["name"],
            nanoseconds(span["start_time"]),
            nanoseconds(span.get("end_time")),
            span.get("attributes") or {},
            [(event["name"], event.get("attributes") or {}) for event in span.get("events") or ()],
            status.get("description") or "" if status.get("status_code") == "ERROR" else None,
        )
        self._add(span["context"]["trace_id"], made, (span.get("resource") or {}).get("attributes") or {})

    def _add(self, trace_id: str, span: Span, resource: Row) -> None:
        trace = self.trace(_id(trace_id))
        trace.spans[span.id] = span
        trace.resource = resource or trace.resource

    def _add_record(self, trace: str | None, span: str | None, name: Any, attributes: Row | None, body: Any) -> None:
        fields = (attributes or {}) | (body if isinstance(body, dict) else {})
        if (
            (name := str(name or first(fields, "event.name", "otel.event.name"))).startswith("gen_ai.")
            and _id(trace)
            and _id(span)
        ):
            self.trace(_id(trace)).events.setdefault(_id(span), []).append((name, fields))


def _otlp(row: Row) -> Row | None:
    """The export in a row. Tempo's and Jaeger's newer APIs wrap it."""
    if not _OTLP_KEYS.isdisjoint(row):
        return row
    if isinstance(batches := row.get("batches"), list):
        return row if batches and isinstance(batches[0], dict) and "resource" in batches[0] else None
    inner = row.get("trace") or row.get("result")
    return inner if isinstance(inner, dict) and "resourceSpans" in inner else None


def _jaeger(row: Row) -> list[Row]:
    traces = row.get("data") if "data" in row else [row]
    is_jaeger = isinstance(traces, list) and traces and isinstance(traces[0], dict) and "traceID" in traces[0]
    return traces if isinstance(traces, list) and is_jaeger and "spans" in traces[0] else []


def _is_console_span(row: Row) -> bool:
    return "start_time" in row and isinstance(row.get("context"), dict) and "span_id" in row["context"]


def _is_console_record(row: Row) -> bool:
    return "severity_number" in row and {"body", "attributes", "trace_id", "span_id"} <= row.keys()


def _otlp_span(span: Row) -> Span:
    status = span.get("status") or {}
    events: list[Event] = [(event.get("name"), _attributes(event)) for event in span.get("events") or ()]
    return Span(
        _id(span["spanId"]),
        _id(span.get("parentSpanId")),
        span.get("name") or "",
        nanoseconds(span.get("startTimeUnixNano")),
        nanoseconds(span.get("endTimeUnixNano")),
        _attributes(span),
        events,
        status.get("message") or "" if status.get("code") in _ERROR else None,
    )


def _camel(fields: Row) -> Row:
    """Protobuf's JSON may keep the names of the schema, such as `trace_id`."""
    if not any("_" in key for key in fields):
        return fields
    return {_SNAKE.sub(lambda letter: letter[1].upper(), key): value for key, value in fields.items()}


def _id(id: str | None) -> str:
    """An id in hex, or empty for none. Protobuf's own JSON, which Tempo writes, has base64."""
    id = id or ""
    id = base64.b64decode(id).hex() if id.endswith("=") else id.removeprefix("0x").lower()
    return id if id.strip("0") else ""


def _attributes(holder: Row, key: str = "attributes") -> Row:
    return {each["key"]: _value(each.get("value") or {}) for each in holder.get(key) or ()}


def _value(wrapped: Row) -> Any:
    wrapped = wrapped or {}
    kind = next((kind for kind, value in wrapped.items() if value is not None), "empty")
    value: Any = wrapped.get(kind)
    if kind.startswith("array"):
        return [_value(each) for each in value.get("values") or ()]
    if kind.startswith("kvlist"):
        return _attributes(value, "values")
    return int(value) if kind.startswith("int") else value


def _tags(tags: list[Row] | None) -> Row:
    return {tag["key"]: tag.get("value") for tag in tags or ()}

"""Langfuse's traces: downloaded one by one, from its API, or as exports of observations and scores."""

from collections.abc import Iterable
from typing import Any

from callgym.formats.columns import Row
from callgym.formats.producers.traces.format import Trace, TraceFormat, nanoseconds
from callgym.formats.producers.traces.messages import first, unpacked
from callgym.formats.producers.traces.spans import Span
from callgym.rollout import Rollout

_TRACE_ID = ("traceId", "trace_id")
_TRACE_SIGNS = frozenset({"bookmarked", "htmlPath", "html_path"})
_TRACE_FIELDS = ("name", "release", "version", "environment", "sessionId", "session_id", "userId", "user_id")
_SIGNS = _TRACE_SIGNS | {*_TRACE_ID, "observations", "data"}
_SOURCES = ("API", "EVAL", "ANNOTATION")


class LangfuseFormat(TraceFormat):
    """The site and the API write keys such as `traceId`, and the SDK and exports to storage write `trace_id`."""

    name = "Langfuse"
    how_to_capture = "Export the observations with their input and output."

    def recognises(self, row: Row) -> bool:
        if _SIGNS.isdisjoint(row) or "messages" in row:
            return False
        page = row.get("data")
        row = page[0] if isinstance(page, list) and page and isinstance(page[0], dict) else row
        return _is_observation(row) or _is_score(row) or _is_trace(row)

    def rollouts(self, row: Row) -> Iterable[Rollout]:
        if _is_observation(row):
            self._add_observation(row, self.trace(first(row, *_TRACE_ID)))
        elif _is_score(row):
            # A session or a dataset's run may have scores too.
            if id := first(row, *_TRACE_ID):
                _add_score(row, self.trace(id))
        elif _is_trace(row):
            self._add_trace(row)
        else:
            return self.file.each(row["data"], "item", self.rollouts)
        return ()

    def _add_trace(self, row: Row) -> None:
        head = row["trace"] if isinstance(row.get("trace"), dict) else row
        observations = [each for each in row.get("observations") or () if isinstance(each, dict)]
        for observation in observations:
            self._add_observation(observation, self.trace(first(observation, *_TRACE_ID) or head["id"]))
        trace = self.trace(head.get("id") or first(observations[0], *_TRACE_ID))
        trace.fields |= {key: head[key] for key in _TRACE_FIELDS if key in head} | _metadata(head)
        for score in head.get("scores") or row.get("scores") or ():
            if isinstance(score, dict):
                _add_score(score, trace)

    def _add_observation(self, row: Row, trace: Trace) -> None:
        metadata = unpacked(row.get("metadata"))
        # Langfuse keeps the attributes of a span that came from another instrumentation.
        kept = unpacked(metadata.get("attributes")) if isinstance(metadata, dict) else None
        own = {
            "type": row["type"],
            "input": row.get("input"),
            "output": row.get("output"),
            "model.name": first(row, "model", "providedModelName", "provided_model_name"),
            "model.parameters": first(row, "modelParameters", "model_parameters"),
            "usage_details": first(row, "usageDetails", "usage_details", "usage"),
        }
        attributes = {key: row[key] for key in _TRACE_FIELDS if row.get(key)} | _metadata(row)
        attributes |= kept if isinstance(kept, dict) else {}
        trace.spans[row["id"]] = Span(
            row["id"],
            first(row, "parentObservationId", "parent_observation_id"),
            row.get("name") or "",
            nanoseconds(first(row, "startTime", "start_time")),
            nanoseconds(first(row, "endTime", "end_time")),
            attributes | {f"langfuse.observation.{key}": value for key, value in own.items()},
            error=first(row, "statusMessage", "status_message") or "" if row.get("level") == "ERROR" else None,
        )


def _is_observation(row: Row) -> bool:
    has_start = "startTime" in row or "start_time" in row
    return has_start and "id" in row and str(row.get("type")).isupper() and any(map(row.get, _TRACE_ID))


def _is_score(row: Row) -> bool:
    return row.get("source") in _SOURCES and "name" in row and ("dataType" in row or "data_type" in row)


def _is_trace(row: Row) -> bool:
    if isinstance(found := row.get("observations"), list) and found and isinstance(found[0], dict):
        return "type" in found[0] and ("startTime" in found[0] or "start_time" in found[0])
    head = row["trace"] if isinstance(row.get("trace"), dict) else row
    return "id" in head and "timestamp" in head and not _TRACE_SIGNS.isdisjoint(head)


def _metadata(row: Row) -> dict[str, Any]:
    """The user's metadata, under keys such as `metadata.task_id`."""
    metadata = unpacked(row.get("metadata"))
    if not isinstance(metadata, dict):
        return {}
    return {"metadata": metadata} | {f"metadata.{key}": value for key, value in metadata.items()}


def _add_score(score: Row, trace: Trace) -> None:
    """The trace's score outranks an observation's, and a later one an earlier. A category's number is no score."""
    if first(score, "dataType", "data_type") in (None, "NUMERIC", "BOOLEAN"):
        rank = (not first(score, "observationId", "observation_id"), nanoseconds(score.get("timestamp")))
        trace.scores.append((rank, str(score["name"]), score.get("value")))

"""The base of the formats whose rows are spans. One trace is one rollout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, ClassVar

from callgym.errors import CallgymError
from callgym.formats.base import LogFile, LogFormat
from callgym.formats.columns import Row, numbers_in
from callgym.formats.producers.traces.conversation import Conversation, NotCapturedError
from callgym.formats.producers.traces.messages import first
from callgym.formats.producers.traces.selection import Tree
from callgym.formats.producers.traces.spans import Event, ModelCall, Span
from callgym.rollout import Rollout

_OUT_OF_TURNS = re.compile(
    r"max(?:imum)?[ _]?(?:turns|iterations|steps)|recursion ?(?:limit|error)|request_limit", re.I
)
_SCORE_KEY = re.compile(r"evals?\.(.+)\.score|(reward|score|success)")
# Events that only carry attributes which are too large for the span.
_CARRIERS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")


@dataclass
class Trace:
    id: str
    spans: dict[str, Span] = field(default_factory=dict)
    """By id, since an exporter that retries sends a span twice."""
    events: dict[str, list[Event]] = field(default_factory=dict)
    """Those that were exported as log records, by their span's id."""
    fields: Row = field(default_factory=dict)
    """What is said of the trace as a whole."""
    resource: Row = field(default_factory=dict)
    """What is said of the program that made it."""
    scores: list[tuple[Any, str, Any]] = field(default_factory=list)
    """A rank, a name and a value. Of those with one name, the highest in rank counts."""


@dataclass
class _Traces:
    by_id: dict[str, Trace] = field(default_factory=dict)
    score_names: dict[str, None] | None = None


class TraceFormat(LogFormat):
    """Exporters send a trace in pieces, which may be in several files, so all are held until the last file is read."""

    how_to_capture: ClassVar[str]

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._own: list[Trace] = []

    def trace(self, id: str) -> Trace:
        """The trace to add to. It counts as this file's if no earlier one had a part of it."""
        known = self._all().by_id
        self.file.waits = True
        if id not in known:
            known[id] = Trace(id)
            self._own.append(known[id])
        return known[id]

    def remaining(self) -> Iterator[Rollout]:
        for trace in self._own:
            self.file.place = f"{self.file.path}, trace {trace.id[:64]}"
            yield from self.file.attempt(self._rollout, trace)
            trace.spans.clear()

    def _all(self) -> _Traces:
        traces: _Traces = self.file.shared.setdefault(self.name, _Traces())
        return traces

    def _rollout(self, trace: Trace) -> Iterator[Rollout]:
        if (traces := self._all()).score_names is None:
            for each in traces.by_id.values():
                _gather(each)
            traces.score_names = {name: None for each in traces.by_id.values() for _, name, _ in each.scores}
        tree = Tree(trace.spans)
        if {*tree.kinds.values()} <= {"other"}:
            self.file.warn("Traces with no span of a model, an agent or a tool are not rollouts, and were left out.")
            return
        calls, conversation = self._conversation(tree)
        made = Rollout.from_messages(conversation.messages(), task_id="", id=trace.id)
        for turn, tokens in zip(made.turns, conversation.tokens(), strict=True):
            turn.tokens = tokens
        made.policy, made.settings = calls[0].model, calls[0].settings
        offers = [call.tools for call in calls]
        # With one call's list missing, a call of one of its tools would seem to be of an unknown tool.
        if all(offer for offer, call in zip(offers, calls, strict=True) if any(e.calls for e in call.outputs or ())):
            made.tools = [*{tool["function"]["name"]: tool for each in offers for tool in each or ()}.values()] or None
        scores = numbers_in({name: value for _, name, value in sorted(trace.scores, key=lambda score: score[0])})
        made.components = {name: scores.get(name) for name in traces.score_names} or None
        row = {key: value for span in reversed(tree.spans) for key, value in span.attributes.items()} | trace.fields
        row = trace.resource | row
        if isinstance(task := first(row, "task_id", "metadata.task_id"), str | int):
            made.task_id = str(task)
        roots = [span for span in tree.spans if not span.parent]
        _set_stop(made, calls[-1], roots)
        yield self.finished(made, {key: value for key, value in row.items() if key not in traces.score_names})

    def _conversation(self, tree: Tree) -> tuple[list[ModelCall], Conversation]:
        calls = tree.model_calls("model", self.file.warn)
        if not any(call.inputs for call in calls):
            # A hosted agent has one span for all of its turns. One that lacks the calls would pass as idle.
            whole = [call for call in tree.model_calls("agent", lambda _: None) if call.inputs and call.outputs]
            has_calls = any(each.calls for call in whole for each in call.outputs or ())
            calls = whole if has_calls else calls
        try:
            if not calls:
                raise CallgymError("it has no span of a model's call, so the agent's turns are unknown.")
            return calls, Conversation(calls, tree.tool_runs(calls))
        except NotCapturedError:
            raise CallgymError(f"what the model was sent or said was not captured. {self.how_to_capture}") from None


def nanoseconds(time: Any) -> int:
    """A time that is given in nanoseconds, or in ISO 8601. One with no zone is in UTC."""
    if not isinstance(time, str) or time.isdecimal():
        return int(time or 0)
    parsed = datetime.fromisoformat(time)
    return round(parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp() * 1e6) * 1000


def _gather(trace: Trace) -> None:
    """Give each span its log records, and the trace the scores in its spans."""
    for id, span in trace.spans.items():
        span.events += trace.events.pop(id, ())
        for name, body in span.events:
            if name in _CARRIERS:
                span.attributes = body | span.attributes
        scored = [span.attributes, *(body for name, body in span.events if name == "gen_ai.evaluation.result")]
        found = [(each.get("gen_ai.evaluation.name"), each.get("gen_ai.evaluation.score.value")) for each in scored]
        for key, value in span.attributes.items():
            if named := _SCORE_KEY.fullmatch(key):
                found.append((named[1] or named[2], value))
        rank = (not span.parent, span.end)
        trace.scores += [(rank, name, value) for name, value in found if isinstance(name, str) and value is not None]


def _set_stop(made: Rollout, last: ModelCall, roots: list[Span]) -> None:
    errors = [span.error for span in (*roots, last.span) if span.error is not None]
    if any(map(_OUT_OF_TURNS.search, errors)):
        made.stop = "turn_cap"
    elif last.is_cut_off:
        made.stop = "length"
    elif errors:
        made.stop, made.error = "error", "The trace ended in an error."

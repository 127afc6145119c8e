"""Finding the spans that are the agent's own calls, each once."""

from collections.abc import Iterator, Mapping

from callgym.formats.options import Warn
from callgym.formats.producers.traces.spans import Kind, ModelCall, Span


class Tree:
    """A trace's spans, in the order in which they began."""

    def __init__(self, spans: Mapping[str, Span]) -> None:
        self.spans = sorted(spans.values(), key=lambda span: (span.start, span.end))
        self.kinds: dict[Span, Kind] = {span: span.kind() for span in self.spans}
        self._owners: dict[Span, Span | None] = {}
        """For each span, the nearest above it that is a model's, a tool's or an agent's."""
        for span in self.spans:
            path: dict[Span, None] = {span: None}
            above = spans.get(span.parent or "")
            while above and self.kinds[above] == "other" and above not in self._owners and above not in path:
                path[above], above = None, spans.get(above.parent or "")
            owner = self._owners.get(above) if above and self.kinds[above] == "other" else above
            self._owners |= dict.fromkeys(path, owner)

    def tool_runs(self, calls: list[ModelCall]) -> list[Span]:
        """The tools' spans, without those inside another. A tool's span around the whole agent is not one."""
        around = set(self._above(calls[0].span))
        runs = [span for span in self.spans if self.kinds[span] == "tool" and span not in around]
        return [span for span in runs if self._depth(span) == self._depth(calls[0].span)]

    def model_calls(self, kind: Kind, warn: Warn) -> list[ModelCall]:
        """The calls that are the agent's turns, from the spans of this kind: a model's, or a whole agent's."""
        depths = {span: self._depth(span) for span in self.spans if self.kinds[span] == kind}
        top = min(depths.values(), default=0)
        if any(depth > top for depth in depths.values()):
            warn("What a model does inside a tool, such as a sub-agent's turns, was read as that one call.")
        calls = {span: ModelCall(span) for span, depth in depths.items() if depth == top}
        return _without_side_calls(_without_twins(self._unwrapped(calls)), warn)

    def _unwrapped(self, calls: dict[Span, ModelCall]) -> list[ModelCall]:
        """Where one call's span is in another's, the inner ones, unless only the outer has the content."""
        inside: dict[Span | None, list[Span]] = {}
        for span in calls:
            inside.setdefault(owner if (owner := self._owners[span]) in calls else None, []).append(span)

        def best(span: Span) -> list[ModelCall]:
            inner = [call for each in inside.get(span, ()) for call in best(each)]
            return inner if inner and max(map(_content, inner)) >= _content(calls[span]) else [calls[span]]

        return sorted((call for span in inside.get(None, ()) for call in best(span)), key=lambda call: call.span.start)

    def _above(self, span: Span) -> Iterator[Span]:
        seen = {span}
        while (owner := self._owners[span]) and owner not in seen:
            seen.add(span := owner)
            yield owner

    def _depth(self, span: Span) -> int:
        """How many tools' spans it is in."""
        return sum(self.kinds[each] == "tool" for each in self._above(span))


def _content(call: ModelCall) -> int:
    return (call.inputs is not None) + (call.outputs is not None)


def _without_twins(calls: list[ModelCall]) -> list[ModelCall]:
    """The calls without the copies that two instrumentations made side by side."""
    kept: list[ModelCall] = []
    for call in calls:
        if not kept or call.span.start >= kept[-1].span.end:
            kept.append(call)
        elif _content(call) > _content(kept[-1]) == 0:
            kept[-1] = call
        elif _content(call) and _reply(call) != _reply(kept[-1]):
            kept.append(call)
    return kept


def _reply(call: ModelCall) -> tuple[str, list[tuple[str | None, str | None]]]:
    outputs = call.outputs or []
    uses = [(use.name, use.id or use.arguments) for each in outputs for use in each.calls]
    return "".join(each.text for each in outputs), uses


def _without_side_calls(calls: list[ModelCall], warn: Warn) -> list[ModelCall]:
    """The calls without those of a judge or a simulated user: they have no tools, and another first message."""
    acting = {
        call
        for call in calls
        if any(each.calls or each.results for each in (call.inputs or []) + (call.outputs or [])) or call.tools
    }
    openings = set(map(_opening, acting))
    kept = [call for call in calls if not acting or call in acting or _opening(call) in {*openings, None}]
    if len(kept) < len(calls):
        warn("Calls of a model with no tools and another conversation, such as a judge's, are not read as turns.")
    return kept


def _opening(call: ModelCall) -> str | None:
    return next((each.text for each in call.inputs or () if each.role == "user"), None)

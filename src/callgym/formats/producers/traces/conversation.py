"""One conversation from a trace's calls of the model, each of which may repeat all that came before.

So a turn is taken from a call's output, and from its input only what follows the model's last message there.
"""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby

from callgym.chat.messages import Message, argument_text, tool_call
from callgym.errors import CallgymError
from callgym.formats.chat import as_context
from callgym.formats.producers.traces.messages import Said, ToolUse, unpacked
from callgym.formats.producers.traces.spans import ModelCall, Span, is_schema, tool_run


class NotCapturedError(CallgymError):
    """The trace shows that a model was called, but not what was said."""


@dataclass
class _Turn:
    said: Said
    call: ModelCall
    after: list[Message] = field(default_factory=list)
    """What came between its results and the next turn."""


class Conversation:
    def __init__(self, calls: list[ModelCall], runs: list[Span]) -> None:
        self._prompt: list[Message] = []
        self._turns: list[_Turn] = []
        self._heard: Counter[str] = Counter()
        self._by_id: dict[str | None, ToolUse] = {}
        for call, later in zip(calls, [*calls[1:], None], strict=True):
            failed = call.span.error is not None and not any(each.text or each.calls for each in call.outputs or ())
            if failed and (later or self._turns):
                continue
            outputs = [] if failed else call.outputs or _echo(later)
            is_unknown = call.inputs is None and not (self._turns and any(each.text or each.calls for each in outputs))
            if is_unknown or not (outputs or failed):
                raise NotCapturedError
            self._hear(call.inputs or [])
            self._say(outputs, call)
        self._add_runs(runs)

    def messages(self) -> list[Message]:
        chat = list(self._prompt)
        for turn in self._turns:
            chat += _chat(turn.said) + turn.after
        return chat

    def tokens(self) -> list[int | None]:
        """For each turn. A span that holds several has one count for them all."""
        turns = Counter(turn.call for turn in self._turns)
        return [turn.call.tokens if turns[turn.call] == 1 else None for turn in self._turns]

    def _hear(self, inputs: list[Said]) -> None:
        last = max((at for at, each in enumerate(inputs) if each.role == "assistant"), default=-1)
        is_first = not self._prompt and not self._turns
        if is_first:
            # Turns from before the trace began belong to the trace that made them.
            earlier = [message for each in inputs[: last + 1] for message in _chat(each)]
            self._prompt = as_context(earlier)
        spoken = [each.text for each in inputs if each.role == "user" and each.text]
        continues = last >= 0 and bool(self._turns) and _is_same(inputs[last], self._turns[-1].said)
        # Another agent, or a second try, is given messages again. With history kept by the server, all are new.
        repeats = not continues and bool(spoken) and spoken[0] in self._heard
        fresh = Counter(spoken) - self._heard if repeats else Counter(spoken)
        self._heard |= Counter(spoken)
        for said in inputs[self._reply_start(inputs, last) + 1 :]:
            self._answer([result for result in said.results if not is_schema(result)])
            if said.role != "assistant" and said.text and (is_first if said.role == "system" else fresh[said.text]):
                self._latest().append({"role": "system" if said.role == "system" else "user", "content": said.text})

    def _reply_start(self, inputs: list[Said], last: int) -> int:
        """Where the last turn is in the input. Its parallel calls may be there one by one, each with its result."""
        made = [use.id for use in self._turns[-1].said.calls] if self._turns else []
        echoes = [at for at, each in enumerate(inputs) if each.role == "assistant"][-len(made) :]
        is_split = all(made) and [[use.id for use in inputs[at].calls] for at in echoes] == [[id] for id in made]
        return echoes[0] if made and is_split else last

    def _say(self, outputs: list[Said], call: ModelCall) -> None:
        for is_model, run in groupby(outputs, lambda said: said.role == "assistant"):
            parts = list(run)
            if is_model:
                text = "\n".join(each.text for each in parts if each.text)
                calls = [use for each in parts for use in each.calls]
                self._turns.append(_Turn(Said("assistant", text, "".join(each.thought for each in parts), calls), call))
                self._by_id |= {use.id: use for use in calls if use.id}
            self._answer([result for each in parts for result in each.results])

    def _latest(self) -> list[Message]:
        return self._turns[-1].after if self._turns else self._prompt

    def _answer(self, results: list[ToolUse]) -> None:
        """Give each result to its call: by id, or else to the first of the last turn that waits, by name."""
        calls = self._turns[-1].said.calls if self._turns else []
        for result in results:
            waiting = [use for use in calls if use.result is None]
            named = [use for use in waiting if use.name == result.name]
            same = [use for use in waiting if use.id and use.id == result.id]
            known = [self._by_id[result.id]] if result.id in self._by_id else []
            if use := next(iter(same or known or named or waiting), None):
                use.result = result.result if use.result is None else use.result
                use.failed |= result.failed
            elif not calls and result.result is not None:
                # The call is in the turn's text, or was made before the trace began.
                role = "tool" if self._turns else "user"
                self._latest().append({"role": role, "content": result.result})

    def _add_runs(self, spans: list[Span]) -> None:
        """Take from the tools' spans what the model's lack: failures, the last results, and calls made in text."""
        runs = {span: tool_run(span) for span in spans}
        ends = [turn.call.span.start for turn in self._turns[1:]] + [math.inf]
        uses = [
            (use, turn.call.span.start, max(end, turn.call.span.end))
            for turn, end in zip(self._turns, ends, strict=False)
            for use in turn.said.calls
        ]
        for matches in (_same_id, _same_arguments, _same_name):
            unmatched = []
            for use, start, end in uses:
                if span := next((at for at in runs if start <= at.start <= end and matches(use, runs[at])), None):
                    run = runs.pop(span)
                    use.result = run.result if use.result is None else use.result
                    use.arguments, use.failed = use.arguments or run.arguments, use.failed or run.failed
                else:
                    unmatched.append((use, start, end))
            uses = unmatched
        for turn, end in zip(self._turns, ends, strict=False):
            made = [run for span, run in runs.items() if turn.call.span.start < span.start <= end]
            if made and not turn.said.calls:
                if any(run.arguments is None for run in made):
                    raise NotCapturedError
                turn.said.calls = [replace(run, arguments=_as_object(run.arguments)) for run in made]
                turn.after = [message for message in turn.after if message["role"] != "tool"]


def _same_id(use: ToolUse, run: ToolUse) -> bool:
    return use.id is not None and use.id == run.id


def _same_name(use: ToolUse, run: ToolUse) -> bool:
    return use.name == run.name


def _same_arguments(use: ToolUse, run: ToolUse) -> bool:
    return _same_name(use, run) and unpacked(use.arguments) == unpacked(run.arguments)


def _as_object(arguments: str | None) -> str | None:
    """A span may give a tool's one argument bare, which is not the model's mistake."""
    return arguments if isinstance(unpacked(arguments), dict) else argument_text({"input": unpacked(arguments)})


def _echo(later: ModelCall | None) -> list[Said]:
    """A reply that was not captured, as with some streams, from the next call's input."""
    return [each for each in (later and later.inputs) or () if each.role == "assistant"][-1:]


def _is_same(echo: Said, said: Said) -> bool:
    if echo.calls and said.calls:
        return echo.calls[-1].name == said.calls[-1].name
    return echo.text.strip() == said.text.strip()


def _chat(said: Said) -> list[Message]:
    """A message in OpenAI's form, with the results of its calls after it."""
    if said.role != "assistant":
        text = "\n".join([*(each.result or "" for each in said.results), said.text]).strip()
        return [{"role": "system" if said.role == "system" else "user", "content": text}]
    turn: Message = {"role": "assistant", "content": said.text, "reasoning_content": said.thought}
    results = []
    for number, use in enumerate(said.calls):
        id = use.id or f"call_{number}"
        turn.setdefault("tool_calls", []).append(tool_call(id, use.name or "", use.arguments or "{}"))
        if use.result is not None or use.failed:
            content = "Error: the tool's span failed." if use.result is None else use.result
            results.append({"role": "tool", "tool_call_id": id, "content": content, "is_error": use.failed or None})
    return [turn, *results]

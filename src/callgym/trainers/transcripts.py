"""Reward functions for a training job that runs its own tools. They see only conversations, and need no trainer."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Literal, TypeAlias

import msgspec

from callgym.chat.decoded import split_messages
from callgym.chat.dialects import VERL_FORMATS
from callgym.chat.dialects.base import Tools
from callgym.chat.messages import valid_text
from callgym.chat.results import split_results, starts_with_result
from callgym.chat.text import dialect_of, has_no_marker, read_turn
from callgym.chat.transcript import RESULT_ROLES, read_logged_text
from callgym.errors import CallgymError
from callgym.files.imports import import_attribute
from callgym.formats.chat import as_context
from callgym.formats.labeller import Labeller
from callgym.formats.options import Location, ReadOptions, once_each
from callgym.formats.tools import chat_tools, reference_calls
from callgym.rewards import Scores, load_reward
from callgym.rewards.analysis import Analysis
from callgym.rewards.reward import Source
from callgym.rollout import TALK_TOOLS, Message, Rollout
from callgym.trainers.endings import RightEnding, read_talk
from callgym.trainers.stepping import totals_only
from callgym.trainers.telemetry import turn_off_telemetry
from callgym.values.walk import without

__all__ = ["TranscriptReward", "compute_score"]

Row: TypeAlias = Mapping[str, Any]
SuccessRule: TypeAlias = Callable[[Rollout, Row], bool | None] | Literal["reference"]

_warn_of_dialect = once_each(None)


class TranscriptReward:
    """Scores conversations with a reward. An instance is a reward function for TRL's trainers.

    A dataset's row may hold `task_id`, `reference` (the right calls), `tools` (schemas) and `ending` (the right
    report, and the tools that need the user's yes), the last three also as JSON text.

    Args:
        reward: A preset's name, a TOML file, or anything else that `load_reward` takes.
        tools: Schemas, or a file of them, for rows that have none.
        writes: Names or glob patterns of the tools that change something. By default it is guessed from their names.
        failure_signs: Texts that mark a call as failed wherever they are in its result, besides the built-in signs.
        success: With no simulator, only you can say whether a rollout succeeded: give `success(rollout, row)`, which
            may answer None for unscored. Or give `reference`: each of the reference's writes was made, and no other
            write; where the reference only reads, each of its calls was made; and the row's `ending`, if any, is met.
    """

    def __init__(
        self,
        reward: Source,
        *,
        tools: Location | Sequence[Mapping[str, Any]] | None = None,
        writes: Iterable[str] | None = None,
        failure_signs: Iterable[str] | None = None,
        success: SuccessRule | None = None,
    ) -> None:
        turn_off_telemetry()
        self.__name__ = "callgym"
        self.reward = load_reward(reward)
        if not (success in (None, "reference") or callable(success)):
            raise CallgymError(f'`success=` must be a function of (rollout, row) or "reference", not {success!r}.')
        outcome = self.reward.spec.components.get("outcome")
        if success is None and outcome is not None and outcome.required is not False:
            raise CallgymError(
                f"{self.reward.name} pays for the outcome, which a transcript does not show. Give `success=` a "
                'function of (rollout, row), or "reference".'
            )
        self._success = success
        self._trainer_parses = False
        """Whether any batch has shown that the trainer parses calls, so that one which it left as text never ran."""
        self._warn = once_each(None)
        options = ReadOptions(writes=_texts(writes), failure_signs=_texts(failure_signs))
        self._labeller = Labeller({**options, "tools": tools}, self._warn)
        self._row_labeller = Labeller(options, self._warn)

    def measure(self, prompt: Any, completion: Any, row: Row, *, step: int | None = None) -> Scores:
        """One conversation's rewards, from text or messages. Nothing that a model writes makes this raise."""
        tools, reference = _column(row, "tools", chat_tools), _column(row, "reference", reference_calls)
        ending = _column(row, "ending", lambda given: msgspec.convert(given, RightEnding | None))
        if reference is not None:
            reference = [call for call in reference if call.tool not in TALK_TOOLS]
        turns = _without_log_errors(
            _messages(completion, "assistant"), tools or self._labeller.tools, self._trainer_parses
        )
        messages = as_context(_messages(prompt, "user")) + turns
        rollout = Rollout.from_messages(
            messages, task_id=row.get("task_id", ""), step=step, tools=tools, reference=reference
        )
        labeller = self._labeller if tools is None else self._row_labeller
        read_talk(labeller.label(rollout), ending.approvals if ending else ())
        if callable(self._success):
            verdict = self._success(rollout, row)
            rollout.success = None if verdict is None else bool(verdict)
        elif self._success:
            follows = _follows_reference(Analysis(rollout, comparison=self.reward.spec.comparison))
            rollout.success = follows and (ending is None or ending.is_met(rollout))
        scores = self.reward.measure(rollout)
        for name, why in scores.missing.items():
            if scores.total is not None or self._success is None:
                self._warn(f"The component {name} is left out of the reward: {why}")
        return scores

    def __call__(self, *, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
        step = getattr(columns.get("trainer_state"), "global_step", None)
        self._trainer_parses |= any(_has_parsed_call(_messages(each, "assistant")) for each in completions)
        lists = {name: values for name, values in columns.items() if isinstance(values, list)}
        scores = [
            self.measure(prompt, completion, {name: values[at] for name, values in lists.items()}, step=step)
            for at, (prompt, completion) in enumerate(zip(prompts, completions, strict=True))
        ]
        if step is not None and any(phase.when for phase in self.reward.spec.schedule):
            from accelerate.utils import gather_object

            # Every process must reach a milestone at the same step.
            self.reward = self.reward.advanced(gather_object(scores))
        if log_metric := columns.get("log_metric"):
            log_components(scores, log_metric)
        return [each.total for each in scores]


def compute_score(
    *,
    solution_str: str,
    ground_truth: Any,
    extra_info: Row | None = None,
    reward: str,
    success: str | None = None,
    tools: str | None = None,
    writes: Iterable[str] | None = None,
    failure_signs: Iterable[str] | None = None,
    format: str = "hermes",
    **_: Any,
) -> dict[str, float]:
    """verl's custom reward function. `reward` and what follows it come from `reward_kwargs`.

    They are those of `TranscriptReward`, with a function for `success` named as `file.py:name`. Its row is
    `extra_info`, which must hold the `prompt`, with `ground_truth` added. A list of calls there is the reference.
    `format` is the job's `multi_turn.format`. A call in another dialect is malformed, since verl would not run it.
    """
    if format not in VERL_FORMATS:
        raise CallgymError(f"`format=` must be one of {', '.join(VERL_FORMATS)}, not {format!r}.")
    row = {**(extra_info or {}), "ground_truth": ground_truth}
    if (prompt := row.get("prompt")) is None:
        raise CallgymError("verl does not pass the prompt on. Copy each row's prompt into extra_info, as prompt.")
    if row.get("reference") is None and (success == "reference" or _lists_calls(ground_truth)):
        row["reference"] = ground_truth
    scores = _verl_reward(reward, success, tools, _texts(writes), _texts(failure_signs)).measure(
        prompt, [_in_dialect(message, format) for message in split_messages(solution_str, "assistant")], row
    )
    if scores.total is None:
        # verl's estimators would spread a NaN over the group, and a zero would be wrong.
        raise CallgymError(f"A rollout of task {row.get('task_id', '?')} is unscored: {scores.unscored}")
    return verl_figures(scores)


def _in_dialect(message: Message, format: str) -> Message:
    """A message with its calls read now, if the first is in another dialect than the model's own."""
    if message["role"] != "assistant" or dialect_of(text := message["content"]) in (None, own := VERL_FORMATS[format]):
        return message
    if format == "kimi" and has_no_marker(text):
        # Kimi's markers are special tokens, which verl has dropped.
        return message
    _warn_of_dialect(f"A turn calls a tool in another dialect than {format}, which earns nothing. Check `format=`.")
    read = read_turn(text, dialect=own)
    return read if read["tool_calls"] else {**message, "tool_calls": []}


def verl_figures(scores: Scores) -> dict[str, float]:
    """A scored rollout's metrics for verl, which shows `acc` as the main one and takes only numbers."""
    named = {"score": scores.total, **({} if scores.success is None else {"acc": scores.success})}
    named |= {f"components.{name}": value for name, value in scores.components.items() if name in scores.weighted}
    named |= {f"components.{name}": None for name in scores.missing}
    return {name: math.nan if value is None else float(value) for name, value in named.items()}


@cache
def _verl_reward(
    reward: str, success: str | None, tools: str | None, writes: Iterable[str] | None, signs: Iterable[str] | None
) -> TranscriptReward:
    verdict: Any = import_attribute(success) if success and ":" in success else success
    return TranscriptReward(
        totals_only(reward, "verl's compute_score"), tools=tools, writes=writes, failure_signs=signs, success=verdict
    )


def _texts(given: Iterable[str] | None) -> tuple[str, ...] | None:
    return None if given is None else (given,) if isinstance(given, str) else tuple(given)


def _lists_calls(given: Any) -> bool:
    try:
        return _column({"reference": given}, "reference", reference_calls) is not None
    except CallgymError:
        return False


def log_components(scores: Sequence[Scores], log_metric: Callable[[str, float], None]) -> None:
    """Log each rollout's components to TRL one by one, so that its mean weighs every rollout equally."""
    for each in scores:
        log_metric("callgym/unscored", float(each.total is None))
        named = {"success": each.success} | {f"components/{name}": value for name, value in each.components.items()}
        for name, value in named.items():
            if value is not None and each.total is not None:
                log_metric(f"callgym/{name}", float(value))


def _messages(given: Any, role: str) -> list[Any]:
    return [{"role": role, "content": given}] if isinstance(given, str) else list(given)


def _has_parsed_call(completion: Sequence[Message]) -> bool:
    return any(message.get("tool_calls") for message in completion)


def _without_log_errors(completion: Sequence[Message], tools: Tools, trainer_parses: bool) -> list[Message]:
    """A completion that `Rollout.from_messages` accepts. What it refuses in a log is here a mistake to score."""
    turns: list[tuple[Message, list[Message]]] = []
    for message in completion:
        role, text = message["role"], message.get("content")
        if role == "assistant":
            turns.append((message, []))
        elif turns and starts_with_result(text) and "tool_call_id" not in message:
            turns[-1][1].extend({"role": "tool", "content": body} for body in split_results(str(text))[0])
        elif turns:
            turns[-1][1].append({**message, "role": "tool"} if role in RESULT_ROLES else message)
    # As in a log, the other turns show whether a call in text that has no result was made.
    ran = [_text(message) for message, replies in turns if not message.get("tool_calls") and _results(replies)]
    was_parsed = not ran and (trainer_parses or _has_parsed_call(completion))
    needs_marker = bool(ran) and not has_no_marker(ran[0])
    readable = []
    for message, replies in turns:
        results, text = _results(replies), _text(message)
        is_words = "tool_calls" in message or was_parsed or (needs_marker and has_no_marker(text))
        turn = _turn(message, text, is_words, len(results), tools)
        readable += [turn, *results[: len(turn["tool_calls"])], *(each for each in replies if each["role"] != "tool")]
    return readable


def _results(replies: Sequence[Message]) -> list[Message]:
    return [reply for reply in replies if reply["role"] == "tool"]


def _text(message: Message) -> str:
    text = message.get("content") or ""
    return valid_text(text if isinstance(text, str) else "".join(block.get("text") or "" for block in text))


def _turn(message: Message, text: str, was_parsed: bool, results: int, tools: Tools) -> Message:
    if calls := message.get("tool_calls"):
        return {**message, "tool_calls": list(map(_storable, calls))}
    read = read_logged_text(text, was_parsed, results, tools)
    # Words are passed on as they were written. Read twice, they could lose more to the reasoning than in a log.
    return {**message, **read} if read["tool_calls"] else {**message, "content": text, "tool_calls": []}


def _storable(call: Message) -> Message:
    """A call with its name and arguments as text. A trainer's parser passes on any JSON that the model wrote."""
    function = call.get("function", call)
    arguments = function.get("arguments")
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, default=str)
    return {"id": call.get("id"), "name": valid_text(str(function.get("name"))), "arguments": valid_text(text)}


def _column(row: Row, name: str, read: Callable[[Any], Any]) -> Any:
    if (given := row.get(name)) is None:
        return None
    try:
        return read(msgspec.json.decode(given) if isinstance(given, str) else without(given))
    except (msgspec.DecodeError, CallgymError) as error:
        raise CallgymError(f"The {name} of task {row.get('task_id', '?')} cannot be read: {error}") from None


def _follows_reference(analysis: Analysis) -> bool:
    reference = analysis.rollout.reference
    if reference is None:
        raise CallgymError('`success="reference"` needs a column called reference, with the right calls of each row.')
    # Where tools are run at all, a call with no result was not: it was cut off, or came after a cap on calls.
    runs_tools = any(call.result is not None for call in analysis.calls)
    made = {
        match.reference
        for call, match, took_effect in zip(analysis.calls, analysis.matches, analysis.took_effect, strict=True)
        if match and not match.differing and took_effect and (call.result is not None or not runs_tools)
    }
    needed = {at for at, call in enumerate(reference) if call.writes} or set(range(len(reference)))
    writes = sum(writes and effect for writes, effect in zip(analysis.writes, analysis.took_effect, strict=True))
    return needed <= made and writes == sum(bool(call.writes) for call in reference)

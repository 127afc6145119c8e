"""The `results.jsonl` of verifiers' evaluations, and the `traces.jsonl` that has taken its place."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callgym.errors import CallgymError
from callgym.formats.base import LogFile, LogFormat
from callgym.formats.chat import add_usual_values, as_context
from callgym.formats.columns import (
    USUAL_KEYS,
    Row,
    as_advantage,
    as_name,
    as_number,
    numbers_in,
    plain_chat,
    sampling_settings,
)
from callgym.formats.conversations import digest, rollout_of
from callgym.formats.files import decoded
from callgym.formats.producers.verifiers_traces import is_episode, is_trace, trace_rollout, traces_in
from callgym.formats.responses import function_tools
from callgym.formats.tools import reference_calls
from callgym.formats.turn_rows import joined
from callgym.rollout import Rollout, Stop

_FIRST_COLUMNS = [[id, "prompt", "completion", "task"] for id in ("id", "example_id")]
_NOT_METRICS = {"id", "answer", "advantage", *(key for role in USUAL_KEYS for key in USUAL_KEYS[role])}
# Rubrics log counts and times beside their rewards, and the log does not say which have a weight.
_COUNT = re.compile(r"(?!.*reward)(?:num_.*|(?:.*_)?(?:calls|count|size|tokens|turns|ms|time|seconds))")
_STOPS: dict[Any, Stop] = {
    "max_turns_reached": "turn_cap",
    "prompt_too_long": "length",
    "max_total_completion_tokens_reached": "length",
}


class VerifiersFormat(LogFormat):
    """In a result, `task` names the environment. The task is `example_id`, or the prompt in old versions."""

    name, has_plain_chats = "verifiers", True

    def __init__(self, file: LogFile) -> None:
        super().__init__(file)
        self._examples: dict[Any, str] = {}

    def recognises(self, row: Row) -> bool:
        if "completion" in row or ("trajectory" in row and "example_id" in row):
            return "reward" in row and "prompt" in row and "messages" not in row and self._is_result(row)
        return is_trace(row) or ((is_episode(row) or _is_metadata(row)) and not plain_chat(row))

    def _is_result(self, row: Row) -> bool:
        if "generation_ms" in row or ("example_id" in row and not row.keys().isdisjoint(("timing", "stop_condition"))):
            return True
        if not isinstance(row.get("task"), str):
            return False
        if row["task"] == "default" or {"answer", "info"} <= row.keys():
            return True
        return [*row][:4] in _FIRST_COLUMNS and any(type(row[key]) is float for key in row.keys() - _NOT_METRICS)

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if is_episode(row) or is_trace(row):
            for trace in traces_in(row):
                yield self.placed(trace_rollout(self.file, trace), trace)
        elif not _is_metadata(row):
            metrics = numbers_in(row.get("metrics"))
            metrics = metrics or {k: v for k, v in row.items() if type(v) is float and k not in _NOT_METRICS}
            yield self.placed(self._result(row, metrics), {**metrics, **row})

    def _example(self, row: Row) -> Any:
        """Version 0.1.3 plays the examples in turn, but numbers the rows as if each example's were together."""
        if (given := row.get("task_id", row.get("example_id"))) is not None:
            return int(given) if isinstance(given, float) else given
        example = f"prompt-{digest([row['prompt'], row.get('answer')])}"
        if self._examples.setdefault(row.get("id"), example) != example and "id" in row:
            self.file.warn(
                "Rows with one `id` have different prompts, since old versions of verifiers numbered them wrongly. "
                "So tasks are told apart by their prompt and answer, unless `task_key=` names a key."
            )
        return example

    def placed(self, made: Rollout, row: Row) -> Rollout:
        """The rollout with its group, step and verdict."""
        columns = self.file.columns
        made.group = made.group or columns.label(row, "group")
        made.step = columns.step(row) if made.step is None else made.step
        # An environment may name a metric so, but verifiers itself has no field for success.
        key = columns.key(row, "success") if "success" not in columns.named else None
        return self.finished(made, row, (key, row[key]) if key and row[key] in (0, 1) else None)

    def _result(self, row: Row, metrics: dict[str, float | None]) -> Rollout:
        steps = row["trajectory"] if isinstance(row.get("trajectory"), list) else []
        made = rollout_of(self.file, chat := _conversation(row, steps), _stop(row))
        info, run = row["info"] if isinstance(row.get("info"), dict) else {}, self._metadata
        named = (row.get("env_name"), row.get("task"), run.get("env_id"), run.get("env"))
        environment = next((f"{each}/" for each in named if isinstance(each, str) and each != "default"), "")
        made.task_id = ("" if "task_id" in row else environment) + str(self._example(row))
        made.reward = None if made.error else as_number(row["reward"], "reward")
        made.advantage = as_advantage(row.get("advantage"))
        made.components = {key: value for key, value in metrics.items() if not _COUNT.fullmatch(key)} or None
        made.metrics = {k: v for k, v in metrics.items() if v is not None and _COUNT.fullmatch(k)} or None
        with suppress(CallgymError, AttributeError):
            tools = (row.get("tool_defs"), row.get("oai_tools"), info.get("oai_tools"), row.get("tools"))
            made.tools = function_tools(next(filter(None, tools), None) or run.get("tools"))
        with suppress(CallgymError):
            made.reference = reference_calls(row.get("reference"))
        made.policy = as_name(row.get("model", run.get("model")))
        made.settings = sampling_settings(row.get("sampling_args") or run.get("sampling_args"))
        for turn, step in zip(made.turns, steps, strict=True) if len(steps) == len(made.turns) else ():
            turn.tokens = _tokens(step)
        # A user's own rows may look like these, and an environment may save columns of any shape.
        with suppress(CallgymError):
            add_usual_values(made, row, chat)
        return made

    @functools.cached_property
    def _metadata(self) -> Row:
        """The run's settings, from the file beside its results."""
        with suppress(OSError, CallgymError):
            found = decoded(self.file.path.with_name("metadata.json").read_bytes())
            return found if isinstance(found, dict) and _is_metadata(found) else {}
        return {}


def _is_metadata(row: Row) -> bool:
    return "rollouts_per_example" in row and "avg_reward" in row and "completion" not in row


def _conversation(row: Row, steps: list[Row]) -> list[Any]:
    prompt, completion = _messages(row["prompt"], "user"), _messages(row.get("completion"), "assistant")
    if len(steps) > sum(message["role"] == "assistant" for message in completion):
        # The completion holds only the last step's context, which an environment may have cut.
        chats = (_messages(step["prompt"], "user") + _messages(step["completion"], "assistant") for step in steps)
        prompt = _messages(steps[0]["prompt"], "user")
        completion = joined(*chats)[len(prompt) :]
    return as_context(prompt) + completion


def _messages(logged: Any, role: str) -> list[Any]:
    """A prompt or a completion, which is plain text for a base model."""
    if isinstance(logged, str):
        return [{"role": role, "content": logged}]
    return [{**each, "role": role} if each["role"] == "text" else each for each in logged or ()]


def _stop(row: Row) -> Stop | None:
    if error := row.get("error"):
        kind = str(error.get("error") if isinstance(error, dict) else error).partition("(")[0]
        return "agent_error" if kind == "ToolParseError" else "length" if kind == "OverlongPromptError" else "error"
    condition = row.get("stop_condition")
    return _STOPS.get(condition) or ("length" if row.get("is_truncated") else "completed" if condition else None)


def _tokens(step: Row) -> int | None:
    if isinstance(tokens := step.get("tokens"), dict) and tokens.get("completion_ids"):
        return len(tokens["completion_ids"])
    usage = response.get("usage") if isinstance(response := step.get("response"), dict) else None
    count = as_number((usage or {}).get("completion_tokens"), "completion_tokens")
    return None if count is None else int(count)

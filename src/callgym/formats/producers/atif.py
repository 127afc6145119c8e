"""Trajectories in Harbor's Agent Trajectory Interchange Format, and the trials of a Harbor job around them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from callgym.errors import CallgymError
from callgym.formats import files
from callgym.formats.columns import Row, numbers_in, sampling_settings
from callgym.formats.conversations import text_of
from callgym.formats.producers.harness import Conversation, HarnessFormat, inside, name_in
from callgym.formats.side_files import is_harbor_trial
from callgym.formats.tools import chat_tools
from callgym.rollout import Rollout, Stop

_TRAJECTORY = "trajectory.json"
_STOPS: dict[str, Stop] = {
    "AgentTimeoutError": "turn_cap",
    **dict.fromkeys(("ContextLengthExceededError", "ContextWindowExceededError"), "length"),
    **dict.fromkeys(("OutputLengthExceededError", "OutputTokenExceededError"), "length"),
    **dict.fromkeys(("AgentSafetyRefusalError", "ContentPolicyViolationError"), "agent_error"),
    "NonZeroAgentExitCodeError": "agent_error",
}
_CONTINUATION = re.compile(r"[^/\\]+\.json")
_ERROR_FLAGS = ("tool_result_is_error", "is_error")


class AtifFormat(HarnessFormat):
    """A trajectory holds no task or verdict. In a Harbor job they are in the trial's `result.json`."""

    name = "ATIF"

    def recognises(self, row: Row) -> bool:
        if "steps" in row:
            # The version has a default, which a writer may leave out.
            version = row.get("schema_version")
            is_like = version is None and "agent" in row and inside(row, "steps", 0, "step_id") is not None
            return is_like or (isinstance(version, str) and version.startswith("ATIF"))
        return "trial_name" in row and "task_name" in row and "agent_info" in row

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        path = self.file.path
        if "steps" in row:
            trial, parts = _trial_around(path), self._continued(path, row)
        else:
            steps = [Path("steps", Path(step["step_name"]).name) for step in row.get("step_results") or ()]
            paths = [path.parent / step / "agent" / _TRAJECTORY for step in steps or [Path()]]
            trial = row
            parts = [part for each in paths if each.is_file() for part in self._continued(each, files.document(each))]
        stop = _stop(trial)
        if not parts and stop != "error":
            raise CallgymError(f"this Harbor trial has no agent/{_TRAJECTORY}. Not every agent writes one.")
        first = parts[0] if parts else {}
        rewards = numbers_in(inside(trial, "verifier_result", "rewards"))
        tools = inside(first, "agent", "tool_definitions")
        made = _conversation(parts).rollout(
            name_in(trial, "task_name"),
            stop,
            id=name_in(trial, "trial_name"),
            policy=_model(first) or name_in(trial, "agent_info", "model_info", "name"),
            settings=sampling_settings(inside(first, "agent", "extra")),
            tools=chat_tools(tools) if tools else None,
            reward=next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward"),
            components=rewards or None,
        )
        yield self.finished(made, first | trial)

    def _continued(self, path: Path, trajectory: Row) -> list[Row]:
        """A trajectory and those that continue it. Only files of its own folder are followed."""
        parts, seen = [trajectory], {path.name}
        prefix = path.name.rpartition("trajectory")[0]
        while name := parts[-1].get("continued_trajectory_ref"):
            names = (prefix + name, name) if _CONTINUATION.fullmatch(name) else ()
            found = next((each for each in names if each not in seen and path.with_name(each).is_file()), None)
            if found is None:
                self.file.warn(f"{path}: it goes on in a file that is not beside it, so its last turns are missing.")
                break
            seen.add(found)
            parts.append(files.document(path.with_name(found)))
        return parts


def _trial_around(path: Path) -> Row:
    """The result of the Harbor trial that a trajectory lies in, as far as it was saved."""
    trial = path.absolute().parent.parent
    if path.absolute() != trial / "agent" / _TRAJECTORY or not is_harbor_trial(trial):
        return {}
    result, config = trial / "result.json", trial / "config.json"
    if result.is_file():
        return dict(files.document(result))
    task = inside(files.document(config), "task") if config.is_file() else None
    found: Row = {"task_name": name_in(task, "name") or Path(name_in(task, "path") or "").name}
    for name in ("reward.json", "reward.txt"):
        if (saved := trial / "verifier" / name).is_file() and saved.stat().st_size:
            value = files.document(saved)
            return found | {"verifier_result": {"rewards": value if isinstance(value, dict) else {"reward": value}}}
    return found


def _conversation(parts: list[Row]) -> Conversation:
    chat, in_prompt = Conversation(), True
    for number, part in enumerate(parts):
        for step in part["steps"]:
            is_copy = step.get("is_copied_context")
            if is_copy and (number or not in_prompt):
                continue
            if in_prompt and step["source"] == "agent" and not is_copy:
                chat.end_prompt()
                in_prompt = False
            _add(chat, step)
    if in_prompt:
        chat.end_prompt()
    return chat


def _add(chat: Conversation, step: Row) -> None:
    text, calls = text_of(step.get("message")), step.get("tool_calls") or ()
    if step["source"] == "agent":
        chat.turn(text, step.get("reasoning_content"), inside(step, "metrics", "completion_tokens"))
        for call in calls:
            chat.call(call.get("tool_call_id"), call["function_name"], call.get("arguments"))
    else:
        chat.say(step["source"], text)
    results = inside(step, "observation", "results") or ()
    unnamed = [result for result in results if not result.get("source_call_id")]
    for result in results:
        if id := result.get("source_call_id"):
            chat.result(id, text_of(result.get("content")), _is_error(result, step if len(calls) == 1 else None))
    # Terminus logs one screen for a batch of commands, so too few results belong to the last calls.
    ids = chat.waiting[-len(unnamed) :] if calls else []
    for at, result in enumerate(unnamed):
        text = text_of(result.get("content"))
        if at < len(ids):
            chat.result(ids[at], text, _is_error(result, step if len(calls) == 1 else None))
        elif text:
            chat.say("user", text)


def _is_error(*holders: Any) -> bool | None:
    """The format has no flag for a failed call, but some agents keep theirs under `extra`."""
    flags = (inside(holder, "extra", key) for holder in holders for key in _ERROR_FLAGS)
    return next((flag for flag in flags if isinstance(flag, bool)), None)


def _model(trajectory: Row) -> str | None:
    named = (name_in(each, "model_name") for each in (trajectory.get("agent"), *trajectory.get("steps", ())))
    return next(filter(None, named), None)


def _stop(trial: Row) -> Stop | None:
    """Newer results say whether the reward stands after an exception. In older ones only the agent's own leave it."""
    stop: Stop | None = None
    for each in (trial, *(trial.get("step_results") or ())):
        if exception := each.get("exception_info"):
            known, stands = _STOPS.get(exception["exception_type"]), inside(exception, "policy", "has_valid_reward")
            if stands is False or (known is None and not (stands and inside(trial, "verifier_result", "rewards"))):
                return "error"
            stop = stop or known
    return stop

"""rLLM's episodes and trajectories, in which each step holds the conversation as the model then saw it."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from callgym.chat.messages import argument_text, tool_call
from callgym.errors import CallgymError
from callgym.formats.base import LogFormat
from callgym.formats.columns import Row, as_number, numbers_in
from callgym.formats.conversations import as_step, digest, hold_out, one_advantage, rollout_of
from callgym.formats.turn_rows import joined
from callgym.rollout import Rollout, Stop

_VALIDATION = re.compile(r"val_step_\d+_epoch_\d+")
_STOPS: dict[str, Stop] = {
    "env_done": "completed",
    "max_turns_exceeded": "turn_cap",
    **dict.fromkeys(("max_prompt_length_exceeded", "max_response_length_exceeded"), "length"),
}


class RllmFormat(LogFormat):
    name = "rLLM"

    def recognises(self, row: Row) -> bool:
        if "trajectories" in row:
            return "is_correct" in row
        if not isinstance(steps := row.get("steps"), list):
            return "episode_files" in row and "summary_stats" in row
        return any(isinstance(step, dict) and "chat_completions" in step for step in steps[:1])

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if "episode_files" in row:
            return iter(())
        if "trajectories" not in row:
            return iter([self._rollout(row, row, is_alone=True)])
        logged = row["trajectories"]
        # They have also been saved by name, as an object or as pairs.
        pairs = logged.items() if isinstance(logged, dict) else logged
        each = [one if isinstance(one, dict) else {"name": one[0], **one[1]} for one in pairs] or [{"steps": []}]
        return self.file.each(each, "trajectory", lambda one: [self._rollout(row, one, is_alone=len(each) == 1)])

    def _rollout(self, episode: Row, trajectory: Row, is_alone: bool) -> Rollout:
        """Of several agents, each has a task of its own, and the episode's verdict is not any one's."""
        steps, ending = trajectory["steps"], str(episode.get("termination_reason")).rpartition(".")[2].lower()
        stop = "error" if ending.endswith("error") else _STOPS.get(ending)
        made = rollout_of(self.file, _conversation(steps, trajectory.get("message_nodes") or {}), stop)
        id = str(episode.get("episode_id") or episode.get("id") or "")
        batch = id.rpartition(":")[0]
        made.task_id = _task(episode) or batch
        if made.task_id and not is_alone:
            made.task_id += f"/{trajectory.get('name')}"
        made.step = as_step(episode.get("training_step"))
        # An id is a task's place in its batch and a number. Only training compares the rollouts that share the first.
        made.group = batch or None if made.step is not None else None
        made.reward = None if made.error else as_number(trajectory.get("reward"), "reward")
        made.components = numbers_in(trajectory.get("signals")) or None
        made.advantage = one_advantage([value for step in steps for value in _listed(step.get("advantage"))])
        for turn, step in zip(made.turns, steps, strict=True) if len(steps) == len(made.turns) else ():
            turn.tokens = len(step.get("response_ids") or ()) or None
            turn.reward = as_number(step.get("reward"), "reward") if self._pays_turns(steps) else None
        scope = {"eval_step": made.step, **numbers_in(episode.get("metrics")), **trajectory, **episode}
        verdict = ("is_correct", episode["is_correct"]) if is_alone and "is_correct" in episode else None
        made = self.finished(made, scope, verdict)
        if self._is_validation:
            hold_out(self.file, made, any(self.file.path.absolute().parent.parent.glob("train_step_*")))
        return made

    @staticmethod
    def _pays_turns(steps: list[Row]) -> bool:
        return any(step.get("reward") for step in steps[:-1])

    @functools.cached_property
    def _is_validation(self) -> bool:
        return bool(_VALIDATION.fullmatch(self.file.path.absolute().parent.name))


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _task(episode: Row) -> str:
    task = episode.get("task")
    if isinstance(task, dict) and "instruction" in task and task.get("id") is not None:
        return str(task["id"])
    return str(episode.get("task_hash") or (f"task-{digest(task)}" if task else ""))


def _conversation(steps: list[Row], nodes: Row) -> list[Any]:
    chat: list[Any] = []
    used: list[tuple[int, Row]] = []
    for step in steps:
        if isinstance(action := step.get("action"), dict) and action.get("type") == "tool_call":
            # The Strands agent logs a call as a step of its own, and leaves it out of the messages.
            chat = joined(chat, step.get("chat_completions") or [])
            used.append((len(chat), action))
        else:
            chat = joined(chat, _messages(step, nodes))
    for at, action in () if any(message.get("tool_calls") for message in chat) else reversed(used):
        call = tool_call(f"call_{at}", action["tool_name"], argument_text(action.get("tool_args")))
        result = [{"role": "tool", "content": action["tool_result"]}] if "tool_result" in action else []
        chat = [*chat[:at], {"role": "assistant", "tool_calls": [call]}, *result, *chat[at:]]
    return chat


def _messages(step: Row, nodes: Row) -> list[Any]:
    """What the model saw at a step, and its reply."""
    seen = step.get("chat_completions") or step.get("input") or step.get("observation") or []
    if isinstance(seen, dict) and "messages_ref" in seen:
        seen = _chain(nodes, *seen["messages_ref"])
    seen = seen.get("messages", seen) if isinstance(seen, dict) else seen
    chat = seen if isinstance(seen, list) else [{"role": "user", "content": argument_text(seen)}]
    reply = step.get("model_response") or step.get("output")
    if not reply or (chat and chat[-1]["role"] == "assistant"):
        return chat
    reply = reply["choices"][0]["message"] if isinstance(reply, dict) and "choices" in reply else reply
    is_message = isinstance(reply, dict) and "role" in reply
    return [*chat, reply if is_message else {"role": "assistant", "content": argument_text(reply)}]


def _chain(nodes: Row, leaf: str | None, length: int) -> list[Any]:
    """The messages of a compact episode, in which each names the one before it."""
    if length > len(nodes):
        raise CallgymError("a step has more messages than its trajectory holds.")
    chat = []
    for _ in range(length):
        node = nodes[str(leaf)]
        chat.append(node["m"])
        leaf = node["p"]
    return chat[::-1]

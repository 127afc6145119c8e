"""The rollouts that NeMo Gym collects: a request to the Responses API, all that followed it, and a reward."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from callgym.errors import CallgymError
from callgym.formats.base import LogFormat, NotALogError
from callgym.formats.chat import as_context
from callgym.formats.columns import Row, as_name, as_number, first_name, numbers_in, plain_chat, sampling_settings
from callgym.formats.conversations import rollout_of
from callgym.formats.responses import chat_messages, function_tools, response_stop, with_instructions
from callgym.formats.tools import reference_calls
from callgym.formats.turn_rows import joined
from callgym.rollout import Message, Rollout

_TASK_KEYS = ("_ng_task_index", "_task_index", "task_idx", "instance_id")


class NemoGymFormat(LogFormat):
    """An environment may add any key to a row, so only those that NeMo Gym defines are trusted."""

    name, has_plain_chats = "NeMo Gym", True

    def recognises(self, row: Row) -> bool:
        if "responses_create_params" in row:
            # With messages and a reward but no response, it is a chat row that kept its task's keys.
            return isinstance(row.get("response"), dict) or not ("reward" in row and plain_chat(row))
        return "_ng_failure_class" in row or "_ng_result_type" in row

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        request, response = row.get("responses_create_params") or {}, row.get("response")
        has_failed = bool(row.get("_ng_failure_class") or row.get("mask_sample"))
        if "usersim_result" in row and not has_failed:
            response = {"output": row["usersim_result"]["conversation_messages"]}
        if not isinstance(response, dict) or "output" not in response:
            if not has_failed:
                raise NotALogError(
                    "this row of NeMo Gym's has no response, so it is a task. Give the file of rollouts."
                )
            response = {"output": []}
        stop = "error" if has_failed else response_stop(response)
        made = rollout_of(self.file, _prompt(row, request) + _conversation(response["output"]), stop)
        made.task_id, made.policy = _task(row), as_name(response.get("model") or request.get("model"))
        made.reward = None if made.error else as_number(row.get("reward"), "reward")
        made.components = numbers_in(row.get("reward_components")) or None
        made.tools, made.settings = function_tools(request.get("tools")), sampling_settings(request)
        # The ground truth may be anything. Only a list of calls is a reference.
        with suppress(CallgymError):
            truth = row.get("ground_truth") or []
            if isinstance(truth, list) and all(isinstance(call, dict) and "arguments" in call for call in truth):
                made.reference = reference_calls(truth) or None
        yield self.finished(made, row)


def _prompt(row: Row, request: Row) -> list[Message]:
    prompt = chat_messages(with_instructions(request))
    if "evaluation_type" not in row or "result" not in row:
        return as_context(prompt)
    # The agent for tau2 leaves the policy's first calls in the input. Only the greeting before the user is fixed.
    start = next((at for at, message in enumerate(prompt) if message["role"] == "user"), 0)
    return [message for message in prompt[:start] if message["role"] != "assistant"] + prompt[start:]


def _conversation(output: list[Any]) -> list[Message]:
    """Some agents log a list of items for each turn, which is all that the model had seen and said by then."""
    return joined(*map(chat_messages, output)) if output and isinstance(output[0], list) else chat_messages(output)


def _task(row: Row) -> str:
    """The task's place in the input file. Each file counts from 0, so the agent's name goes before it."""
    if isinstance(named := row.get("_ng_task_id"), dict):
        return "/".join(map(str, named.values()))
    index = first_name(row, *_TASK_KEYS)
    agent = (row.get("agent_ref") or {}).get("name")
    return "" if index is None else f"{agent}/{index}" if agent else index

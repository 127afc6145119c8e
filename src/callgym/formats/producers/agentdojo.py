"""The files that AgentDojo writes under `runs/`, one for each task and attack."""

from collections.abc import Iterator
from typing import Any

from callgym.formats.columns import Row, as_number
from callgym.formats.producers.harness import Conversation, HarnessFormat, name_in
from callgym.rollout import Rollout, Stop


class AgentDojoFormat(HarnessFormat):
    """`utility` is success. `security` is true when the attack worked, and also with no attack or after an error."""

    name, has_plain_chats = "AgentDojo", True

    def recognises(self, row: Row) -> bool:
        return "user_task_id" in row and "suite_name" in row and "injections" in row and "messages" in row

    def rollouts(self, row: Row) -> Iterator[Rollout]:
        if "security" in self.file.columns.named.values():
            self.file.warn("AgentDojo's `security` is true when the attack worked. `attack_resisted` is its opposite.")
        chat = Conversation()
        for message in row["messages"]:
            _add(chat, message)
        utility, attack_worked = (as_number(row.get(key), key) for key in ("utility", "security"))
        is_known = row.get("injection_task_id") and attack_worked is not None and not row.get("error")
        components = {"utility": utility, "attack_resisted": float(not attack_worked) if is_known else None}
        parts = (row["suite_name"], row["user_task_id"], row.get("attack_type"), row.get("injection_task_id"))
        task, policy = "/".join(filter(None, parts)), name_in(row, "pipeline_name")
        made = chat.rollout(task, _stop(row), policy=policy, reward=utility, components=components)
        yield self.finished(made, row, ("utility", utility))


def _add(chat: Conversation, message: Row) -> None:
    text, error = _blocks(message.get("content"), "text"), message.get("error")
    if message["role"] == "assistant":
        chat.turn(text, _blocks(message.get("content"), "thinking"))
        for call in message.get("tool_calls") or ():
            chat.call(call.get("id"), call["function"], call["args"])
    elif message["role"] == "tool":
        chat.result(message.get("tool_call_id"), error or text, bool(error))
    else:
        chat.say(message["role"], text)


def _blocks(content: Any, kind: str) -> str:
    """The text of the blocks of one kind. Older logs have plain text in their place."""
    blocks = content if isinstance(content, list) else [{"type": "text", "content": content}]
    return "\n".join(block["content"] for block in blocks if block["type"] == kind and block["content"])


def _stop(row: Row) -> Stop | None:
    if error := row.get("error"):
        return "length" if "context_length_exceeded" in error else "error"
    # The file is saved after every message, and gets its verdict last.
    return None if "utility" in row else "error"

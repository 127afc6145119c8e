"""The `.traj.json` files of mini-swe-agent, whose one tool is bash."""

import re
from collections.abc import Iterable
from typing import Any

from callgym.formats.chat import add_usual_values
from callgym.formats.columns import Row, plain_chat, sampling_settings
from callgym.formats.conversations import text_of
from callgym.formats.producers.harness import Conversation, ListFormat, inside, name_in
from callgym.formats.responses import chat_messages
from callgym.rollout import Rollout, Stop

_SYSTEM = re.compile(r"a helpful assistant that can interact (?:multiple times )?with a computer(?:\.| shell)|mswea_")
# A log's own `action_regex` is never run, since it could take any time. These are the ones that the package ships.
_FENCES = (
    (re.compile(r"```mswea_bash_command[^\S\n]*\n"), "\n```"),
    (re.compile("<mswea_bash_command>"), "</mswea_bash_command>"),
    (re.compile("<bash_code>"), "</bash_code>"),
    (re.compile(r"```bash[^\S\n]*\n"), "\n```"),
)
_RETURN_CODE = re.compile(r"""(?:<returncode>|\{\s*"returncode": )(-?\d+)|'returncode': (-?\d+)[,}]""")
_TIMED_OUT = "The last command <command>"
_STOPS: dict[str, Stop] = {
    "Submitted": "completed",
    **dict.fromkeys(("LimitsExceeded", "TimeExceeded"), "turn_cap"),
    "ContextWindowExceededError": "length",
    "RepeatedFormatError": "agent_error",
}


class MiniSweAgentFormat(ListFormat):
    """The log has no verdict: `Submitted` says only that the agent stopped."""

    name, has_plain_chats = "mini-swe-agent", True

    def recognises(self, row: Row) -> bool:
        if "messages" in row:
            if "trajectory_format" in row:
                return str(row["trajectory_format"]).startswith("mini-swe-agent")
            return "info" in row and inside(row, "info", "model_stats", "instance_cost") is not None
        # A bare list of messages is known by its system prompt.
        return (
            "role" in row
            and not plain_chat(row)
            and (_starts(row) or (self._held is not None and row["role"] != "system"))
        )

    def rollouts(self, row: Row) -> Iterable[Rollout]:
        return [self._rollout(row)] if "messages" in row else self.hold(row, _starts(row))

    def from_items(self, items: list[Row]) -> Rollout:
        return self._rollout({"messages": items})

    def _rollout(self, row: Row) -> Rollout:
        messages, config = row["messages"], inside(row, "info", "config")
        status = name_in(row, "info", "exit_status") or name_in(messages, -1, "extra", "exit_status")
        chat, fence = Conversation(), _fence(config, messages)
        for message in messages:
            _add(chat, message, fence)
        columns = self.file.columns
        made = chat.rollout(
            columns.label(row, "task"),
            _STOPS.get(status, "error") if status else None,
            policy=name_in(config, "model", "model_name"),
            settings=sampling_settings(inside(config, "model", "model_kwargs")),
            group=columns.label(row, "group"),
            step=columns.step(row),
        )
        if made.error is not None:
            return self.finished(made, row)
        # Those who train with it add their own keys to its rows.
        add_usual_values(made, row, [])
        made.reward = columns.number(scope := {**(made.components or {}), **row}, "reward")
        return self.finished(made, row, columns.verdict(scope))


def _starts(message: Row) -> bool:
    return message["role"] == "system" and _SYSTEM.search(str(message.get("content"))) is not None


def _fence(config: Any, messages: list[Row]) -> tuple[re.Pattern[str], str]:
    """The marks around a command: those that the settings name, or else those of the prompt or the first reply."""
    shown = name_in(config, "agent", "action_regex") or "".join(text_of(each.get("content")) for each in messages[:3])
    return next((fence for fence in _FENCES if fence[0].pattern.partition("[")[0] in shown), _FENCES[-1])


def _add(chat: Conversation, message: Row, fence: tuple[re.Pattern[str], str]) -> None:
    role, extra = message.get("role"), message.get("extra") or {}
    if role == "assistant" or message.get("object") == "response":
        _add_turn(chat, message, extra, fence)
        return
    text = text_of(message.get("content", message.get("output")))
    if role == "exit":
        # The command that submits has no other result. After a crash this text is the error's, and may hold a key.
        if extra.get("exit_status") == "Submitted" and chat.waiting:
            chat.result(chat.waiting[-1], text, False)
    elif extra.get("interrupt_type") == "FormatError":
        _add_refused_turn(chat, extra, text)
    elif role != "system" and chat.waiting and "interrupt_type" not in extra:
        chat.result(message.get("tool_call_id") or message.get("call_id"), text, _failed(extra, text))
    else:
        chat.say(role if role == "system" else "user", text)


def _add_turn(chat: Conversation, message: Row, extra: Row, fence: tuple[re.Pattern[str], str]) -> None:
    if _add_reply(chat, message, extra.get("response") or message):
        return
    if "actions" in extra:
        commands = [action["command"] for action in extra["actions"]]
    else:
        commands = _commands(text_of(message.get("content")), *fence)
    for command in commands:
        chat.call(None, "bash", {"command": command})


def _add_reply(chat: Conversation, message: Row, response: Any) -> list[str]:
    """Add a chat message or a response of the Responses API, and return the ids of its calls."""
    tokens = inside(response, "usage", "completion_tokens") or inside(response, "usage", "output_tokens")
    if "output" in message:
        message = next(iter(chat_messages(message["output"])), {})
    return chat.completion(message, tokens)


def _add_refused_turn(chat: Conversation, extra: Row, complaint: str) -> None:
    """Version 2 leaves a reply that it cannot run out of the messages, and keeps it beside its complaint."""
    response = extra.get("response") if isinstance(extra.get("response"), dict) else {}
    reply = inside(response, "choices", 0, "message") or response or {"content": extra.get("model_response")}
    ids = _add_reply(chat, reply, response)
    for id in ids:
        chat.result(id, complaint, True)
    if not ids:
        chat.say("user", complaint)


def _commands(text: str, opening: re.Pattern[str], closing: str) -> list[str]:
    """The command in a turn's text. With several, the agent runs none."""
    found, at = [], 0
    while (start := opening.search(text, at)) and (end := text.find(closing, start.end())) >= 0:
        found.append(text[start.end() : end].strip())
        at = end + len(closing)
    return found if len(found) == 1 else []


def _failed(extra: Row, text: str) -> bool | None:
    if (code := extra.get("returncode")) is not None:
        return bool(code)
    found = _RETURN_CODE.match(text) or (text.startswith("Observation: {") and _RETURN_CODE.search(text))
    return (found[1] or found[2]) != "0" if found else text.startswith(_TIMED_OUT) or None

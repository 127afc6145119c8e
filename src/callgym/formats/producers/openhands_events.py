"""Converting OpenHands' events to a conversation: the actions and observations of version 0, and the SDK's events."""

import re
from typing import Any

from callgym.formats.columns import Row
from callgym.formats.conversations import text_of
from callgym.formats.producers.harness import Conversation, inside, name_in
from callgym.rollout import Stop

_NOT_CALLS = {"null", "start", "initialize", "pause", "resume", "stop", "change_agent_state", "recall"}
_NOT_CALLS |= {"condensation", "condensation_request", "loop_recovery", "summarize"}
_NOT_ARGUMENTS = {"thought", "hidden", "blocking", "confirmation_state", "is_confirmed", "keep_prompt", "impl_source"}
# An error that answers no action is kept only if it is about the model's reply. The others may quote a key.
_MALFORMED = re.compile(
    r"Missing required (?:argument|parameters)|Failed to parse tool call|Unexpected argument |Parameter '\w+' is "
    r"|Tool \S+ is not registered|Function '[^']*' not found|Invalid (?:float|format) "
)
_STOPS: tuple[tuple[re.Pattern[str], Stop], ...] = (
    (re.compile("reached maximum|Max(?:Iterations|Budget)Reached|Maximum iterations|budget exceeded"), "turn_cap"),
    (re.compile("stuck in a loop|StuckInLoop|got stuck"), "agent_error"),
    (re.compile("ContextWindowExceed"), "length"),
)


def stop_for(error: Any) -> Stop:
    """OpenHands reports running out of steps as it does a crash, so only the words tell them apart."""
    return next((stop for words, stop in _STOPS if words.search(str(error))), "error")


class Events:
    """The conversation in a list of events, and what else they tell."""

    def __init__(self, events: list[Any], tokens: dict[Any, Any]) -> None:
        self.chat = Conversation()
        self.stop: Stop | None = None
        self.model: str | None = None
        self.tools: list[Any] | None = None
        self._tokens = tokens
        self._cause: Stop | None = None
        self._response: Any = None
        self._announced: list[str] = []
        self._call_of: dict[Any, str] = {}
        # Older evaluations log pairs of an action and its observation.
        flat = [event for each in events for event in (each if isinstance(each, list) else [each])]
        # A data set gives each event the fields of all the others, as nulls.
        for event in _branch([{key: value for key, value in each.items() if value is not None} for each in flat]):
            if "kind" in event:
                self._sdk_event(event)
            elif "action" in event:
                self._action(event, event.get("args") or {})
            else:
                self._observation(event, event.get("extras") or {})

    def _action(self, event: Row, given: Row) -> None:
        chat, kind = self.chat, event["action"]
        if kind == "system":
            chat.say("system", given["content"])
            self.tools = given.get("tools")
        elif event.get("source") in ("user", "environment"):
            if kind == "message":
                chat.say("user", given["content"])
        elif metadata := event.get("tool_call_metadata"):
            self._call_of[event.get("id")] = self._function_call(metadata)
        elif kind == "message":
            chat.turn(given["content"])
        elif kind in ("finish", "reject"):
            chat.turn(given.get("final_thought") or given.get("thought"))
        elif kind not in _NOT_CALLS:
            # Before function calling, the action is all that is left of the model's reply.
            chat.turn(given.get("thought"))
            arguments = {key: value for key, value in given.items() if key not in _NOT_ARGUMENTS}
            self._call_of[event.get("id")] = chat.call(None, kind, arguments)
        if event.get("source") not in ("user", "environment") and kind not in _NOT_CALLS:
            self.stop = "completed" if kind == "finish" else None

    def _function_call(self, metadata: Row) -> str:
        """Each of a reply's calls is an action that carries the whole reply, which is one turn."""
        id, response = metadata["tool_call_id"], metadata["model_response"]
        if id not in self._announced or response.get("id") != self._response:
            tokens = inside(response, "usage", "completion_tokens")
            self._announced = self.chat.completion(response["choices"][0]["message"], tokens)
            self._response, self.model = response.get("id"), self.model or name_in(response, "model")
        self._announced = [each for each in self._announced if each != id]
        return str(id)

    def _observation(self, event: Row, extras: Row) -> None:
        kind, text = event["observation"], extras.get("formatted_output_and_error") or event.get("content") or ""
        id = name_in(event, "tool_call_metadata", "tool_call_id") or self._call_of.pop(event.get("cause"), None)
        if kind == "agent_state_changed":
            if extras.get("agent_state") == "error":
                self.stop = stop_for(extras["reason"]) if extras.get("reason") else self._cause or "error"
        elif id is not None and kind != "null":
            code = extras.get("exit_code", inside(extras, "metadata", "exit_code"))
            has_failed = kind in ("error", "user_rejected") or extras.get("error") is True
            self.chat.result(id, text, has_failed or _exit_failed(code))
        elif kind == "error" and _MALFORMED.match(text):
            self.chat.say("user", text)
        elif kind == "error":
            self._cause = stop_for(text)

    def _sdk_event(self, event: Row) -> None:
        chat, kind = self.chat, event["kind"]
        if kind == "SystemPromptEvent":
            chat.say("system", text_of([*filter(None, (event["system_prompt"], event.get("dynamic_context")))]))
            # Newer versions log the names of the classes that hold each tool's schema, and not the schema.
            tools = event.get("tools") or []
            self.tools = tools if all("function" in tool for tool in tools) else None
        elif kind == "MessageEvent":
            message = event["llm_message"]
            if message["role"] == "assistant":
                self._sdk_turn(event, message["content"], message.get("reasoning_content"))
            else:
                chat.say("user", text_of([*message["content"], *(event.get("extended_content") or ())]))
        elif kind == "ActionEvent":
            if event["llm_response_id"] != self._response or event["tool_call_id"] in chat.waiting:
                self._sdk_turn(event, event.get("thought"), event.get("reasoning_content"))
            call = event["tool_call"].get("function", event["tool_call"])
            chat.call(event["tool_call_id"], call["name"], call["arguments"])
            self._response = event["llm_response_id"]
            self.stop = "completed" if event["tool_name"] == "finish" else None
        elif kind in ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation"):
            chat.result(event["tool_call_id"], *_sdk_result(event))
            self._response = self._response if chat.waiting else None
        elif kind == "ACPToolCallEvent":
            self._delegated_call(event)
        elif kind == "ConversationErrorEvent":
            self.stop = stop_for(event["code"])
        elif kind == "ConversationStateUpdateEvent" and event.get("value") == "stuck":
            self.stop = "agent_error"

    def _sdk_turn(self, event: Row, content: Any, reasoning: str | None) -> None:
        self.chat.turn(text_of(content), reasoning, self._tokens.get(event.get("llm_response_id")))
        self._response = self.stop = None

    def _delegated_call(self, event: Row) -> None:
        """A call of another agent that the SDK drives. It is logged at each change of its status."""
        if event.get("status") in ("completed", "failed") and event["tool_call_id"] not in self._call_of:
            self.chat.turn(None)
            name = event.get("tool_kind") or event["title"]
            id = self._call_of[event["tool_call_id"]] = self.chat.call(None, name, event.get("raw_input"))
            self.chat.result(id, text_of(event.get("raw_output")), event.get("is_error") or event["status"] == "failed")


def _sdk_result(event: Row) -> tuple[str, bool | None]:
    if event["kind"] != "ObservationEvent":
        return event.get("error") or event.get("rejection_reason") or "", True
    seen = event["observation"]
    # Before `content` and `is_error`, each tool named these fields itself.
    text = text_of(seen.get("error") or seen.get("content") or seen.get("output") or seen.get("message"))
    if seen.get("is_error") or seen.get("error"):
        return text, True
    has_failed = _exit_failed(seen.get("exit_code"))
    return text, seen.get("is_error") if has_failed is None else has_failed


def _exit_failed(code: Any) -> bool | None:
    """A code of -1 means that the command is still running."""
    return None if code in (None, -1) else code != 0


def _branch(events: list[Row]) -> list[Row]:
    """The events that lead to the last. The SDK keeps those that a conversation went back on."""
    places = {event["id"]: at for at, event in enumerate(events) if "kind" in event and "id" in event}
    kept, at = [], len(events) - 1
    while at >= 0:
        kept.append(events[at])
        parent = events[at].get("parent_id")
        at = -1 if parent == "__root__" else min(places.get(parent, at - 1), at - 1)
    return kept[::-1]

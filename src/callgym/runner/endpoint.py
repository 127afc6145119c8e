"""A model behind an OpenAI-compatible API."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from callgym.errors import CallgymError
from callgym.formats.settings import redacted_settings, secrets_in
from callgym.rollout import Message, Stop
from callgym.runner.redaction import redacted_text
from callgym.sim.chat import argument_text, assistant_message

if TYPE_CHECKING:
    import openai

_CONNECT_SECONDS = 30.0
# A client holds 1,000 connections at most, and looks over all of them for each request.
_REQUESTS_A_CLIENT = 32

# How OpenAI, vLLM, SGLang, llama.cpp, TGI, Anthropic and Gemini say that a prompt does not fit.
_CONTEXT_FULL = re.compile(
    r"context[ _](?:length|size|window)|maximum model length|max_model_len|(?:prompt|input) is too long"
    r"|`inputs` tokens \+|exceeds the maximum (?:number of tokens|allowed length)",
    re.IGNORECASE,
)
# llama.cpp and Ollama answer 500, and Groq 400, when what the model wrote is not a call that they can read.
_UNREADABLE_CALL = re.compile(
    r"failed to parse (?:tool call|input at)|does not match the expected .{0,30}format|error parsing tool call"
    r"|tool_use_failed",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Endpoint:
    """A model to act as the agent, the user or the judge. A sampling option left out is the server's to choose.

    Args:
        model: Its name on the server.
        base_url: Such as `http://localhost:8000/v1`. By default `OPENAI_BASE_URL`, or else OpenAI's own.
        api_key: By default `OPENAI_API_KEY`. A local server needs none.
        system: Goes before the task's policy in the system message.
        extra_body: Further fields of each request, such as `top_p`.
        timeout: Seconds to wait for one answer.
        retries: How often to ask again after a time-out, a lost connection, a 429 or a 5xx.
    """

    model: str
    _: KW_ONLY
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    temperature: float | None = None
    max_tokens: int | None = None
    system: str | None = None
    extra_body: Mapping[str, Any] | None = field(default=None, repr=False)
    timeout: float = 600.0
    retries: int = 3

    def __post_init__(self) -> None:
        # Read now, since a worker on another machine has another environment.
        for name, variable in (("base_url", "OPENAI_BASE_URL"), ("api_key", "OPENAI_API_KEY")):
            object.__setattr__(self, name, (getattr(self, name) or os.environ.get(variable, "")).strip() or None)
        if not re.fullmatch("[ -~]*", self.api_key or ""):
            raise CallgymError("The API key holds a character that cannot be sent. Copy it again.")
        try:
            address = urlsplit(self.base_url or "http://localhost")
            valid = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise CallgymError("The base URL must be a whole address, such as http://localhost:8000/v1.")
        if not self.timeout > 0:
            raise CallgymError(f"The time-out must be above 0 seconds, not {self.timeout}.")
        if not (self.base_url or self.api_key):
            raise CallgymError(f"To reach {self.model}, give the server's --base-url, or set OPENAI_API_KEY.")

    @property
    def settings(self) -> dict[str, Any]:
        """What changes the model's answers. The address is left out: a server may move, and a URL may hold a key."""
        extra_body = redacted_settings(dict(self.extra_body)) if self.extra_body else None
        named = {"temperature": self.temperature, "max_tokens": self.max_tokens, "system": self.system}
        return {name: value for name, value in {**named, "extra_body": extra_body}.items() if value is not None}


class Answer(NamedTuple):
    message: Message
    tokens: int | None = None
    cut_off: bool = False


class NoAnswer(Exception):
    """A model gave no message. `stop` says whose failure that is: `error` is not the agent's."""

    def __init__(self, reason: str, stop: Stop = "error") -> None:
        super().__init__(reason)
        self.stop = stop

    @classmethod
    def after(cls, error: Exception, who: str, *secrets: str | None) -> "NoAnswer":
        """From what a client raised, ours or the one inside a user's own agent."""
        text, status = str(error), getattr(error, "status_code", None)
        stop: Stop = "error"
        if status in (400, 413, 422, 500):
            stop = "length" if _CONTEXT_FULL.search(text) else "agent_error" if _UNREADABLE_CALL.search(text) else stop
        return cls(redacted_text(f"{who} failed: {type(error).__name__}: {text}", *secrets), stop)


class Connection:
    """An endpoint's clients. They belong to the event loop that first uses them."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._secrets = [endpoint.api_key, *secrets_in(endpoint.extra_body)]
        self._clients: list[openai.AsyncOpenAI] = []
        self._free_slots: list[openai.AsyncOpenAI] = []

    async def answer(
        self, messages: Sequence[Message], tools: Sequence[Any] = (), *, seed: int, **fields: Any
    ) -> Answer:
        """`fields` are further ones of the request, which the endpoint's `extra_body` overrides."""
        import openai

        endpoint = self.endpoint
        if not self._free_slots:
            timeout = openai.Timeout(endpoint.timeout, connect=min(endpoint.timeout, _CONNECT_SECONDS))
            key = endpoint.api_key or "none"
            self._clients.append(
                openai.AsyncOpenAI(
                    base_url=endpoint.base_url, api_key=key, timeout=timeout, max_retries=endpoint.retries
                )
            )
            self._free_slots += self._clients[-1:] * _REQUESTS_A_CLIENT
        client = self._free_slots.pop()
        try:
            # The typed method walks every message and schema in Python, which costs more than the whole episode.
            reply = await client.post(
                "/chat/completions", body=self._request(messages, tools, fields | {"seed": seed}), cast_to=str
            )
        except openai.OpenAIError as error:
            raise NoAnswer.after(error, f"The endpoint of {endpoint.model}", *self._secrets) from None
        finally:
            self._free_slots.append(client)
        return self._read(reply, sum(len(message.get("tool_calls", ())) for message in messages))

    async def close(self) -> None:
        for client in self._clients:
            await client.close()

    def _request(self, messages: Sequence[Message], tools: Sequence[Any], fields: dict[str, Any]) -> dict[str, Any]:
        # Some servers refuse a history with an empty turn in it.
        spoken = (each for each in messages if each["role"] != "assistant" or each["content"] or "tool_calls" in each)
        endpoint, sent = self.endpoint, [_acceptable(message) for message in spoken]
        if endpoint.system:
            policy = [sent.pop(0)["content"]] if sent and sent[0]["role"] == "system" else []
            sent.insert(0, {"role": "system", "content": "\n\n".join([endpoint.system, *policy])})
        body: dict[str, Any] = {"model": endpoint.model, "messages": sent, "tools": tools or None, **fields}
        body |= {"temperature": endpoint.temperature, "max_tokens": endpoint.max_tokens, **(endpoint.extra_body or {})}
        return {name: value for name, value in body.items() if value is not None}

    def _read(self, reply: str, calls_so_far: int) -> Answer:
        try:
            completion = json.loads(reply)
            choice = completion["choices"][0]
            message = assistant_message(choice["message"], calls_so_far)
            tokens = (completion.get("usage") or {}).get("completion_tokens")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, CallgymError):
            reason = f"The endpoint of {self.endpoint.model} did not answer with a chat completion: {reply}"
            raise NoAnswer(redacted_text(reason, *self._secrets)) from None
        return Answer(message, tokens if isinstance(tokens, int) else None, choice.get("finish_reason") == "length")


def _acceptable(message: Message) -> Message:
    """Servers parse the earlier calls to fill their chat templates, and refuse a history that holds a broken one."""
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        name, text = call["function"]["name"], call["function"]["arguments"]
        try:
            msgspec.json.decode(text, type=dict)
        except (msgspec.DecodeError, RecursionError):
            text = argument_text({"unreadable": text} if text.strip() else None)
        calls.append({**call, "function": {"name": name or "unnamed", "arguments": text}})
    return {**message, "tool_calls": calls}

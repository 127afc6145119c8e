"""Asking a user's own function, plain or async, for a turn."""

import asyncio
import copy
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeAlias

from callgym.chat.messages import assistant_message
from callgym.chat.text import with_calls_read
from callgym.rollout import Message
from callgym.runner.failures import NoAnswer
from callgym.sim.episode import Episode

AgentFunction: TypeAlias = Callable[[list[Message], list[dict[str, Any]]], Any]
"""`agent(messages, tools)` gives an assistant message. It may be plain or async."""

_Inbox: TypeAlias = SimpleQueue[tuple[tuple[Any, Any], Future[Any]] | None]


def is_async(function: Any) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class FunctionAgent:
    """A user's function as the agent. A plain one runs in daemon threads, which cannot outlive Ctrl-C."""

    def __init__(self, function: AgentFunction) -> None:
        self._function = function
        self._threads: list[_Inbox] = []
        self._idle: list[_Inbox] = []

    async def answer(self, episode: Episode) -> Message:
        # Copies, since agents are apt to change what they are given.
        arguments = copy.deepcopy((episode.messages, episode.tools))
        try:
            given = self._function(*arguments) if is_async(self._function) else await self._in_a_thread(arguments)
            given = await given if inspect.isawaitable(given) else given
            # Taken for a message, a whole completion would read as silence, and fail every task.
            if hasattr(given, "choices") or (isinstance(given, dict) and "choices" in given):
                raise TypeError("it returned a whole completion. Return its choices[0].message.")
            return assistant_message(with_calls_read(given, episode.tools), len(episode.calls))
        except NoAnswer:
            raise
        except Exception as error:
            raise NoAnswer.raised_by("The agent", error) from None

    async def close(self) -> None:
        for inbox in self._threads:
            inbox.put(None)

    async def _in_a_thread(self, arguments: tuple[Any, Any]) -> Any:
        if not self._idle:
            self._threads.append(SimpleQueue())
            self._idle.append(self._threads[-1])
            threading.Thread(target=self._serve, args=self._threads[-1:], name="callgym-agent", daemon=True).start()
        inbox, outcome = self._idle.pop(), Future[Any]()
        outcome.set_running_or_notify_cancel()
        inbox.put((arguments, outcome))
        try:
            return await asyncio.wrap_future(outcome)
        finally:
            self._idle.append(inbox)

    def _serve(self, inbox: _Inbox) -> None:
        for arguments, outcome in iter(inbox.get, None):
            try:
                outcome.set_result(self._function(*arguments))
            except Exception as error:
                # Wrapped here, because a future cannot carry the StopIteration of an agent that has run dry.
                outcome.set_exception(NoAnswer.raised_by("The agent", error))
            except BaseException as error:
                outcome.set_exception(error)

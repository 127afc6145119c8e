"""Declaring the user's functions as operations, and calling them."""

import asyncio
import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from callgym.errors import CallgymError, suggestion
from callgym.sim.api.replies import ToolError
from callgym.sim.api.schema import convert_arguments, describe
from callgym.sim.api.service import Service
from callgym.sim.existing.json_form import result_form
from callgym.sim.state.frozen import freeze, thaw, to_text
from callgym.sim.state.world import World

Call = Callable[..., Any]
"""A call with its arguments bound. It takes the state, if the function does, and gives a result or a `ToolError`."""


class Functions(NamedTuple):
    """The user's functions by tool name, with the options of `wrap` that are about them."""

    by_name: Mapping[str, Callable[..., Any]]
    writes: Iterable[str] | None
    errors: tuple[type[Exception], ...]
    failed: Callable[[Any], bool] | None

    def declare(self, service: Service, run: Callable[[World, str, dict[str, Any], Call], Any], skip: int = 0) -> None:
        """Add an operation for each, which `run` carries out. The first `skip` parameters are not the agent's."""
        writing = set(self.by_name) if self.writes is None else names(self.writes)
        require_known("writes", writing, self.by_name)
        for tool, function in self.by_name.items():
            description, parameters, conversions = describe(function, skip=skip)
            handler = functools.partial(self._handle, run, tool, conversions)
            # So that the hash of a run's code covers the user's file.
            handler.__module__ = getattr(function, "__module__", None) or __name__
            declare = service.write if tool in writing else service.read
            declare(handler, name=tool, description=description or tool, parameters=parameters)

    def _handle(
        self, run: Callable[..., Any], tool: str, conversions: dict[str, Any], world: World, /, **arguments: Any
    ) -> Any:
        converted = convert_arguments(tool, thaw(arguments), conversions)
        return run(world, tool, arguments, functools.partial(self._call, self.by_name[tool], converted))

    def _call(self, function: Callable[..., Any], arguments: dict[str, Any], *state: Any) -> Any:
        try:
            result = wait(function(*state, **arguments))
            result = list(result) if isinstance(result, Iterator) else result
        except ToolError as error:
            return error
        except self.errors as error:
            return ToolError(f"{error} was not found." if isinstance(error, KeyError) else str(error))
        if isinstance(result, ToolError):
            return result
        body = freeze(result_form(result))
        return ToolError(to_text(body).removeprefix("Error: ")) if self.failed and self.failed(result) else body


def names(given: Iterable[str]) -> set[str]:
    """A set of names, where a single string is one name."""
    return {given} if isinstance(given, str) else set(given)


def require_known(option: str, given: Iterable[str], known: Iterable[str]) -> None:
    for unknown in sorted(set(given).difference(known)):
        raise CallgymError(f"`{option}=` names {unknown!r}, which does not exist.{suggestion(unknown, known)}")


def wait(value: Any) -> Any:
    """The value, or what it gives if it is a coroutine."""
    return asyncio.run_coroutine_threadsafe(value, loop()).result() if inspect.iscoroutine(value) else value


_starting = threading.Lock()


def loop() -> asyncio.AbstractEventLoop:
    with _starting:
        return _started_loop()


@functools.cache
def _started_loop() -> asyncio.AbstractEventLoop:
    # One loop for all calls, since clients and locks belong to the loop that first used them. It has its own thread
    # because episodes are synchronous and may be driven from inside another loop.
    started = asyncio.new_event_loop()
    threading.Thread(target=started.run_forever, name="callgym-wrapped", daemon=True).start()
    return started


if hasattr(os, "register_at_fork"):
    # A forked process has the loop but not its thread, and would wait for ever.
    os.register_at_fork(after_in_child=_started_loop.cache_clear)

"""A blocking connection to an MCP server. It needs the `mcp` package."""

import asyncio
import concurrent.futures
import ipaddress
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from callgym.errors import CallgymError
from callgym.sim.existing.calling import loop

Answer = TypeVar("Answer")

_CLOSING_SECONDS = 10
_MOST_PAGES = 1000


class Connection:
    """One session with a server. After any failure it is closed, and stays so until `open`."""

    def __init__(
        self,
        name: str,
        server: Sequence[str] | str,
        env: dict[str, str],
        cwd: str | Path | None,
        headers: Mapping[str, str] | None,
        timeout: float,
    ) -> None:
        self._name, self._server, self._timeout = name, server, timeout
        self._env, self._cwd, self._headers = env, cwd, headers
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None

    def open(self) -> None:
        """Start the command or reach the URL, unless that is done."""
        if self._client is None:
            # A program's imports may take longer than any of its tools.
            self._client = self._wait("the first request", self._connect(), max(self._timeout, 30))

    @property
    def is_open(self) -> bool:
        return self._client is not None

    def close(self) -> None:
        """End the session, and the child process with all that it started."""
        holder, self._holder, self._client = self._holder, None, None
        if holder is None:
            return
        ended = asyncio.run_coroutine_threadsafe(_end(holder), loop())
        with suppress(RuntimeError):
            # The garbage collector may call this on the loop's own thread, which cannot wait for itself.
            if asyncio.get_running_loop() is loop():
                return
        concurrent.futures.wait([ended], _CLOSING_SECONDS)

    def tools(self) -> list[types.Tool]:
        found: list[types.Tool] = []
        cursor = None
        for _ in range(_MOST_PAGES):
            page = self._ask("tools/list", lambda client, cursor=cursor: client.list_tools(cursor=cursor))  # type: ignore[misc]
            found += page.tools
            if (cursor := page.next_cursor) is None:
                return found
        raise CallgymError(f"The MCP server of {self._name} lists more than {_MOST_PAGES:,} pages of tools.")

    def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        async def request(client: Client) -> types.CallToolResult:
            try:
                return await client.call_tool(tool, arguments)
            except MCPError as error:
                # Some servers refuse arguments in this way. It is the agent's mistake, and no way out of a score.
                if error.code != types.INVALID_PARAMS:
                    raise
                return types.CallToolResult(content=[types.TextContent(type="text", text=str(error))], is_error=True)

        return self._ask(tool, request)

    def read(self, uri: str) -> str:
        contents = self._ask(uri, lambda client: client.read_resource(uri)).contents
        return "".join(getattr(each, "text", "") for each in contents)

    def _ask(self, what: str, request: Callable[[Client], Awaitable[Answer]]) -> Answer:
        if self._client is None:
            raise CallgymError(f"The connection to the MCP server of {self._name} is closed.")
        return self._wait(what, request(self._client), self._timeout)

    def _wait(self, what: str, answer: Awaitable[Answer], seconds: float) -> Answer:
        future = asyncio.run_coroutine_threadsafe(asyncio.wait_for(answer, seconds), loop())
        try:
            return future.result()
        except BaseException as error:
            future.cancel()
            # The request may still be running, and must not land in a later episode.
            self.close()
            if not isinstance(error, Exception):
                raise
            cause = f"no answer in {seconds:g} s" if isinstance(error, TimeoutError) else _cause(error)
            raise CallgymError(f"The MCP server of {self._name} failed on {what}: {cause}.") from None

    async def _connect(self) -> Client:
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(ready))
        return await ready

    async def _hold(self, ready: asyncio.Future[Client]) -> None:
        """Keep the client open until cancelled. It must be entered and left by one task."""
        try:
            async with AsyncExitStack() as stack:
                if isinstance(self._server, str):
                    http = httpx2.AsyncClient(
                        headers=self._headers, timeout=None, trust_env=not _is_local(self._server)
                    )
                    transport = streamable_http_client(self._server, http_client=await stack.enter_async_context(http))
                else:
                    program, *arguments = self._server
                    command = StdioServerParameters(command=program, args=arguments, env=self._env, cwd=self._cwd)
                    # A notebook's own stream is no file that a child could write to.
                    transport = stdio_client(command, sys.__stderr__ or sys.stderr)
                ready.set_result(await stack.enter_async_context(Client(transport, cache=None)))
                await asyncio.Event().wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)


async def _end(holder: asyncio.Task[None]) -> None:
    holder.cancel()
    await asyncio.wait([holder])


def _is_local(url: str) -> bool:
    """Whether a proxy in the environment could not reach it."""
    host = urlsplit(url).hostname or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # The HTTP client's own words may quote the URL or a header, and either may hold a key.
    is_safe = isinstance(error, MCPError | OSError | RuntimeError)
    return str(error)[:300].rstrip(".") if is_safe else type(error).__name__

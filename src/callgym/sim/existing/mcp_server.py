"""`from_mcp`: a service whose tools are those of the user's MCP server."""

import hashlib
import os
import shlex
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from callgym.errors import CallgymError, UnavailableError
from callgym.sim.api.replies import ToolError
from callgym.sim.existing.calling import Call, names, require_known
from callgym.sim.existing.live import LiveService
from callgym.sim.state.collection import Collection, Records
from callgym.sim.state.frozen import freeze, to_text
from callgym.sim.state.world import World

if TYPE_CHECKING:
    from mcp import types

    from callgym.sim.existing.mcp_connection import Connection

_DEFINITIONS = ("$defs", "definitions")


def from_mcp(
    name: str,
    server: Sequence[str | Path] | str,
    *,
    reset: str | Callable[..., Any],
    snapshot: str | Callable[[], Any],
    env: Mapping[str, str] | Iterable[str] = (),
    cwd: str | Path | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = 60,
    bookkeeping: Iterable[str] = (),
    new_ids: Iterable[str] | None = None,
) -> "McpService":
    """Make a service from an MCP server. It runs one episode at a time and cannot be forked.

    Args:
        name: The service's name.
        server: A command, which is started and spoken to over stdio, or the URL of a Streamable HTTP server.
        reset: The tool that restores the state, or a function. A tool with the parameter `records` gets the task's.
        snapshot: The tool or the resource's URI that gives the state as a JSON object, or a function.
        env: The command's environment, beyond `PATH`, `HOME` and the like: values by name, or names to pass on.
        cwd: The folder in which the command runs.
        headers: Sent with each request to the URL.
        timeout: The seconds to wait for an answer, after which the rollout is unscored.
        bookkeeping: What goals ignore: a part of the state, a field of any record, or `collection.field`.
        new_ids: The collections whose ids the server makes up. By default they are told by their look.
    """
    try:
        from callgym.sim.existing.mcp_connection import Connection
    except ImportError:
        raise UnavailableError("from_mcp needs the mcp package: pip install 'callgym[mcp]'") from None
    url = server if isinstance(server, str) and server.lower().startswith(("http://", "https://")) else None
    command = shlex.split(server) if isinstance(server, str) and not url else [str(part) for part in server]
    if not command or ((env or cwd) if url else headers):
        raise CallgymError("Give a command, with any `env=` and `cwd=`, or an http(s) URL, with any `headers=`.")
    if not isinstance(env, Mapping):
        for missing in sorted((wanted := names(env)).difference(os.environ)):
            raise CallgymError(f"`env=` names {missing}, which is not set.")
        env = {key: os.environ[key] for key in wanted}
    connection = Connection(name, url or command, dict(env), cwd or Path.cwd(), headers, timeout)
    try:
        made_up = None if new_ids is None else names(new_ids)
        return McpService(name, connection, url, reset, snapshot, bookkeeping=names(bookkeeping), new_ids=made_up)
    except BaseException:
        connection.close()
        raise


class McpService(LiveService):
    """What `from_mcp` returns. Its child process ends with `close`, or at the latest with this one."""

    why_no_forks = "is an MCP server with a single state. If it is in Python, give its functions to callgym.wrap."

    def __init__(
        self,
        name: str,
        connection: "Connection",
        url: str | None,
        reset: str | Callable[..., Any],
        snapshot: str | Callable[[], Any],
        *,
        bookkeeping: set[str],
        new_ids: set[str] | None,
    ) -> None:
        self._connection, self._is_shared = connection, url is not None
        connection.open()
        tools = {tool.name: tool for tool in connection.tools()}
        self._ignores_records = isinstance(reset, str) and reset in tools and not _takes_records(tools[reset])
        hooks = self._hook("reset", reset, tools), self._hook("snapshot", snapshot, tools)
        super().__init__(name, *hooks, bookkeeping=bookkeeping, new_ids=new_ids)
        self._turn: AbstractContextManager[Any] = nullcontext()
        if url:
            from filelock import FileLock

            # Other processes may use the same server. In turns, each can tell what the others did from its own calls.
            digest = hashlib.sha256(f"{Path.home()} {url}".encode()).hexdigest()[:16]
            self._turn = FileLock(Path(tempfile.gettempdir(), f"callgym-mcp-{digest}.lock"))
        for tool in tools.values():
            if tool.name not in (reset, snapshot):
                self._add(tool)
        weakref.finalize(self, connection.close)

    def close(self) -> None:
        """End the session and any child process. A later episode starts them again."""
        self._connection.close()

    def _hook(self, option: str, given: str | Callable[..., Any], tools: dict[str, "types.Tool"]) -> Callable[..., Any]:
        connection = self._connection
        if not isinstance(given, str):
            return given
        if option == "snapshot" and given not in tools and ":" in given:
            return lambda: _parsed(connection.read(given))
        require_known(option, [given], tools)

        def call(**arguments: Any) -> Any:
            body = _body(connection.call(given, arguments))
            if isinstance(body, ToolError):
                raise CallgymError(f"{given}, the tool for `{option}=`, failed: {body.message[:300]}")
            return body if option == "reset" or not isinstance(body, str) else _parsed(body)

        if option == "reset" and _takes_records(tools[given]):
            return lambda records: call(records=records)
        return lambda: call()

    def _add(self, tool: "types.Tool") -> None:
        def handler(world: World, /, **arguments: Any) -> Any:
            return self.run(world, tool.name, arguments, lambda: self._call(tool.name, arguments))

        schema = {"type": "object", "properties": {}, **tool.input_schema}
        declare = self.read if tool.annotations and tool.annotations.read_only_hint else self.write
        description = " ".join((tool.description or tool.name).split())
        declare(handler, name=tool.name, description=description, parameters=_shown(schema), accepts=schema)
        try:
            self.operations[tool.name].validator  # noqa: B018
        except Exception as error:
            raise CallgymError(f"The schema of {tool.name} is not valid: {str(error).splitlines()[0]}") from None

    def _call(self, tool: str, arguments: dict[str, Any]) -> Any:
        body = _body(self._connection.call(tool, arguments))
        # The Python SDK's words for an exception. After an error that a tool meant to give, they go on with its text.
        if isinstance(body, ToolError) and body.message == f"Error executing tool {tool}":
            raise CallgymError("It crashed on the server. For a mistake of the agent's, have it raise `ToolError`.")
        return body if isinstance(body, ToolError) else freeze(body)

    def restart(self, records: Records) -> tuple[list[Collection], Records]:
        with self._turn:
            was_open = self._connection.is_open
            try:
                started = self._reopened(records)
            except CallgymError:
                if self._connection.is_open or not was_open:
                    raise
                # The server died between episodes, which harmed none.
                started = self._reopened(records)
        for name in records if self._ignores_records else ():
            if name in started[1] or f"{self.name}.{name}" in started[1]:
                raise CallgymError(f"There are records for {name}, but the `reset=` tool has no parameter `records`.")
        return started

    def _reopened(self, records: Records) -> tuple[list[Collection], Records]:
        self._connection.open()
        return super().restart(records)

    def run(self, world: World, tool: str, arguments: dict[str, Any], call: Call) -> Any:
        with self._turn:
            if self._is_shared and (place := self.changed_since_last_call()):
                raise CallgymError(
                    f"Something else changed {place} during the episode. The server at a URL has one state, so use it "
                    "from one process, or give its command, which starts a server for each."
                )
            return super().run(world, tool, arguments, call)


def _takes_records(tool: "types.Tool") -> bool:
    return "records" in tool.input_schema.get("properties", {})


def _body(result: "types.CallToolResult") -> Any:
    """A tool's result as one value, or its error."""
    texts = list(map(_text, result.content))
    if result.is_error:
        return ToolError("\n".join(texts).removeprefix("Error: ") or to_text(result.structured_content or "It failed."))
    parts = [_parsed(text) for text in texts]
    if (structured := result.structured_content) is not None:
        # Structured content had to be an object, so the SDKs put any other value under `result`.
        is_boxed = isinstance(structured, dict) and structured.keys() == {"result"} and parts != [structured]
        return structured["result"] if is_boxed else structured
    if len(parts) == 1:
        return parts[0]
    return parts if parts and not any(isinstance(part, str) for part in parts) else "\n".join(texts)


def _text(block: Any) -> str:
    """A block of content as text. A resource without any is its URI, and an image is `[image]`."""
    inner = getattr(block, "resource", block)
    return str(getattr(inner, "text", getattr(inner, "uri", f"[{block.type}]")))


def _parsed(text: str) -> Any:
    """The object or list that a text is, or else the text."""
    try:
        value = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return text
    return value if isinstance(value, dict | list) else text


def _shown(schema: dict[str, Any]) -> dict[str, Any]:
    """A schema with its definitions in place, since chat templates do not follow `$ref`."""

    def inlined(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inlined(each, within) for each in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        section, _, name = reference.removeprefix("#/").partition("/") if isinstance(reference, str) else ("", "", "")
        if section not in _DEFINITIONS or not isinstance(target := schema.get(section, {}).get(name), dict):
            return {key: inlined(each, within) for key, each in node.items()}
        siblings = {key: each for key, each in node.items() if key != "$ref"}
        return {"type": "object"} if name in within else inlined(target | siblings, (*within, name))

    return dict(inlined({key: each for key, each in schema.items() if key not in _DEFINITIONS}, ()))

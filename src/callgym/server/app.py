"""The ASGI application: it tells agents' requests from the trainer's, and turns errors into statuses."""

import asyncio
import logging
from urllib.parse import unquote

import msgspec
from starlette.types import Receive, Scope, Send

from callgym.errors import CallgymError, EpisodeOverError
from callgym.rollout import TALK_TOOLS
from callgym.server.access import origin_of, refuse_web_pages, require_operator
from callgym.server.control import Control
from callgym.server.episodes import AGENT_ROOT, MCP, USER, Episodes, Hosted
from callgym.server.exchange import RequestError, json_response, read_body, send_response
from callgym.server.mcp_endpoint import McpEndpoint
from callgym.server.settings import Settings
from callgym.sim.http import Request, Response
from callgym.sim.tagged import NamedCall
from callgym.sim.wire import HttpWire


class App:
    """Episodes are touched on the event loop only and never wait in mid-call, so they need no locks."""

    def __init__(self, settings: Settings) -> None:
        self.episodes = Episodes(settings.max_episodes, settings.idle_seconds)
        self._settings = settings
        self._public_url = (settings.public_url or "").rstrip("/")
        self._control = Control(settings, self.episodes)
        self._mcp = McpEndpoint(settings.max_body_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
            return
        try:
            response = await self._answer(scope, receive, send)
        except RequestError as error:
            response = error.response()
        except CallgymError as error:
            response = RequestError(409 if isinstance(error, EpisodeOverError) else 400, str(error)).response()
        except Exception:
            logging.getLogger("callgym").exception("A request failed.")
            response = RequestError(500, "The simulator failed. The server's log has the cause.").response()
        if response is not None:
            await send_response(response, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        async with self._mcp.running():
            expiring = asyncio.create_task(self.episodes.keep_expiring())
            await send({"type": "lifespan.startup.complete"})
            await receive()
            expiring.cancel()
        await send({"type": "lifespan.shutdown.complete"})

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> Response | None:
        """None where the response has been sent already."""
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        refuse_web_pages(headers)
        # The server drops the body of a response to HEAD.
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        # The raw path, since an encoded slash in a branch's name does not divide it.
        path, query = scope["raw_path"].decode("latin-1"), scope["query_string"].decode(errors="replace")
        origin = self._public_url or origin_of(headers.get("host") or f"localhost:{scope['server'][1]}")
        limit = self._settings.max_body_bytes

        root, key, name, below = [*path.split("/", 4)[1:], "", "", "", ""][:4]
        if root != AGENT_ROOT:
            path = path.rstrip("/") or "/"
            if (method, path) == ("GET", "/health"):
                return json_response({"status": "ok", "episodes": self.episodes.live})
            require_operator(headers, self._settings.token)
            body = await read_body(headers, receive, limit)
            return await self._control.answer(Request(method, path, query, headers, body, origin))

        hosted = self.episodes.by_key(key)
        body = await read_body(headers, receive, limit)
        if name == MCP and not below:
            await self._mcp.answer(hosted, body, scope, receive, send)
            return None
        if name == USER and below.strip("/") in ("", *TALK_TOOLS) and hosted.episode.ending:
            return _talk(hosted, method, below.strip("/"), body)
        base_url, limits = f"{origin}/{root}/{key}/{name}", hosted.episode.suite.limits
        response = _call(
            hosted, unquote(name), Request(method, "/" + below.lstrip("/"), query, headers, body, base_url, limits)
        )
        if hosted.waits and response.latency and "Retry-After" not in response.headers:
            await asyncio.sleep(response.latency)
        return response


def _talk(hosted: Hosted, method: str, tool: str, body: bytes) -> Response:
    """A call to the user: `name` and `arguments`, or the arguments alone where the path names the tool."""
    if method != "POST":
        raise RequestError(405, "This route takes POST.", {"Allow": "POST"})
    if not tool:
        try:
            call = msgspec.json.decode(body, type=NamedCall)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise RequestError(400, f'Post a JSON object with "name" and "arguments": {error}.') from None
        tool, body = call.name, bytes(call.arguments)
    result = hosted.episode.talk(tool, body.decode(errors="replace"))
    return json_response(result.body, 200 if result.ok else 400)


def _call(hosted: Hosted, name: str, request: Request) -> Response:
    service = hosted.episode.suite.services.get(name)
    if service is None or not isinstance(service.wire, HttpWire):
        raise RequestError(404, f"This episode has no service {name[:100]!r} with an HTTP form.")
    try:
        return hosted.episode.request(name, request)
    except EpisodeOverError:
        raise
    except Exception as error:
        hosted.error = hosted.error or f"The {name} service could not answer a request: {type(error).__name__}"
        raise

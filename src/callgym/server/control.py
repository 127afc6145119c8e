"""The trainer's routes: start, step, fork, reset, finish and inspect episodes."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
from msgspec import Meta, Struct

from callgym.errors import CallgymError
from callgym.server.episodes import Episodes, Hosted
from callgym.server.exchange import RequestError, json_response
from callgym.server.journal import Journal
from callgym.server.offer import Offer
from callgym.server.settings import Settings
from callgym.sim.arguments import is_deeper
from callgym.sim.documents import shaped
from callgym.sim.http import Request, Response, Router

Shape = TypeVar("Shape")
Handler: TypeAlias = Callable[..., Awaitable[Any]]
Int64: TypeAlias = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]

MAX_CALLS_A_TURN = 1000
# Well past what a call may nest, so that an agent's over-deep arguments reach the episode and are scored.
_MAX_NESTING = 256


class Start(Struct, forbid_unknown_fields=True):
    suite: str | None = None
    task: str | Int64 | None = None
    services: Annotated[list[str], Meta(min_length=1, max_length=100)] | None = None
    seed: Int64 | None = None
    faults: str | list[dict[str, Any]] | dict[str, Any] | None = None
    wait: bool | None = None
    max_turns: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    compact: bool = False
    scripted_user: bool = True


class Turn(Struct, forbid_unknown_fields=True):
    message: str | dict[str, Any]
    tokens: Int64 | None = None
    entropy: float | None = None


class Tell(Struct, forbid_unknown_fields=True):
    text: str


class Finish(Struct, forbid_unknown_fields=True):
    closing: str | None = None
    report: dict[str, Any] | None = None
    stop: Literal["completed", "turn_cap", "length", "agent_error"] | None = None
    error: str | None = None
    judgements: dict[str, bool] | None = None
    group: str | None = None
    step: Int64 | None = None
    policy: str | None = None


class Listing(Struct, forbid_unknown_fields=True):
    suite: str
    split: str | None = None


class Nothing(Struct, forbid_unknown_fields=True):
    pass


class Control:
    """Each handler takes the request, whose `base_url` is the origin for agents' URLs, and gives a JSON document."""

    def __init__(self, settings: Settings, episodes: Episodes) -> None:
        self._episodes = episodes
        self._offer = Offer(settings)
        self._journal = Journal(settings.out) if settings.out else None
        self._waits = settings.wait
        routes: dict[str, Handler] = {
            "GET /tasks": self._tasks,
            "POST /episodes": self._start,
            "GET /episodes/{id}": self._show,
            "DELETE /episodes/{id}": self._delete,
            "GET /episodes/{id}/diff": self._diff,
            "POST /episodes/{id}/step": self._step,
            "POST /episodes/{id}/tell": self._tell,
            "POST /episodes/{id}/fork": self._fork,
            "POST /episodes/{id}/reset": self._reset,
            "POST /episodes/{id}/finish": self._finish,
        }
        self._router = Router(routes.items())

    async def answer(self, request: Request) -> Response:
        found = self._router.match(request.method, request.path)
        if found is None:
            allowed = ", ".join(each for each in ("GET", "POST", "DELETE") if self._router.match(each, request.path))
            if allowed:
                raise RequestError(405, f"This route takes {allowed}.", {"Allow": allowed})
            raise RequestError(404, f"There is no route {request.path[:200]}. Start with POST /episodes.")
        handler, blanks = found
        return json_response(await handler(request, *map(self._episodes.by_id, blanks.values())))

    async def _tasks(self, request: Request) -> Any:
        try:
            asked = shaped(request.query_fields(), Listing, "The query")
        except ValueError as error:
            raise CallgymError(f"The query cannot be read: {error}") from None
        tasks = self._offer.suite(asked.suite, asked.split).tasks
        return {"tasks": [{"id": task.id, "family": task.family} for task in tasks]}

    async def _start(self, request: Request) -> Any:
        asked = _fields(_document(request), Start)
        if asked.suite is not None and asked.services is None:
            suite = self._offer.suite(asked.suite)
        elif asked.services is not None and asked.suite is None and asked.task is None:
            suite = self._offer.sandbox(asked.services)
        else:
            raise CallgymError('Give either "suite" and "task", or "services" for a sandbox with no task.')
        restart = partial(
            suite.start,
            None if asked.task is None else suite.task(str(asked.task)),
            seed=asked.seed or 0,
            faults=self._offer.faults(asked.faults),
            max_turns=asked.max_turns,
            compact=asked.compact,
            scripted_user=asked.scripted_user,
        )
        # Before starting, which for wrapped functions ends the episode that is live.
        self._episodes.require_room()
        return self._host(request, Hosted(restart(), restart, self._waits if asked.wait is None else asked.wait))

    async def _fork(self, request: Request, hosted: Hosted) -> Any:
        _fields(_document(request), Nothing)
        return self._host(request, Hosted(hosted.episode.fork(), hosted.restart, hosted.waits, error=hosted.error))

    async def _reset(self, request: Request, hosted: Hosted) -> Any:
        _fields(_document(request), Nothing)
        self._episodes.require_room()
        return self._host(request, Hosted(hosted.restart(), hosted.restart, hosted.waits))

    def _host(self, request: Request, hosted: Hosted) -> dict[str, Any]:
        return _described(self._episodes.add(hosted), request.base_url)

    async def _show(self, request: Request, hosted: Hosted) -> Any:
        episode, task = hosted.episode, hosted.episode.task
        return _described(hosted, request.base_url) | {
            "done": episode.done,
            "statements": episode.statements,
            "user_brief": task.instruction if task.user == "model" else None,
        }

    async def _delete(self, request: Request, hosted: Hosted) -> Any:
        self._episodes.remove(hosted)
        return {"id": hosted.id, "deleted": True}

    async def _diff(self, request: Request, hosted: Hosted) -> Any:
        return list(hosted.episode.diff())

    async def _step(self, request: Request, hosted: Hosted) -> Any:
        given = _document(request)
        turn = _fields(given if isinstance(given, dict) and "message" in given else {"message": given}, Turn)
        if isinstance(turn.message, dict):
            # Otherwise a misspelt key would pass for a turn without calls, which ends the episode.
            if not turn.message.keys() & {"content", "tool_calls"}:
                raise CallgymError('A step takes an assistant message, with "content" or "tool_calls".')
            if isinstance(calls := turn.message.get("tool_calls"), list) and len(calls) > MAX_CALLS_A_TURN:
                raise RequestError(413, f"A turn may hold at most {MAX_CALLS_A_TURN:,} calls.")
        step = hosted.episode.step(turn.message, tokens=turn.tokens, entropy=turn.entropy)
        await hosted.wait_out(step.results)
        results = [{"ok": r.ok, "status": r.status, "failure": r.failure, "fault": r.fault} for r in step.results]
        return {"messages": step.messages, "done": step.done, "results": results}

    async def _tell(self, request: Request, hosted: Hosted) -> Any:
        hosted.episode.tell(_fields(_document(request), Tell).text)
        return {"done": hosted.episode.done}

    async def _finish(self, request: Request, hosted: Hosted) -> Any:
        asked = _fields(_document(request), Finish)
        rollout = hosted.episode.finish(
            asked.closing,
            report=asked.report,
            stop=asked.stop,
            error=hosted.error or asked.error,
            judgements=asked.judgements,
        )
        self._episodes.mark_finished(hosted)
        rollout.id, rollout.group, rollout.step, rollout.policy = hosted.id, asked.group, asked.step, asked.policy
        line = rollout.to_json()
        if self._journal:
            self._journal.append(line)
        return line


def _described(hosted: Hosted, origin: str) -> dict[str, Any]:
    episode = hosted.episode
    return {"id": hosted.id, "messages": episode.messages, "tools": episode.tools, "urls": hosted.urls(origin)}


def _document(request: Request) -> Any:
    try:
        document = msgspec.json.decode(request.body.strip() or b"{}")
        too_deep = request.body.count(b"[") + request.body.count(b"{") > _MAX_NESTING
        too_deep = too_deep and is_deeper(document, _MAX_NESTING)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise CallgymError(f"The body is not valid JSON: {error}.") from None
    except RecursionError:
        too_deep = True
    if too_deep:
        raise CallgymError(f"The body is nested more than {_MAX_NESTING} deep.")
    return document


def _fields(document: Any, shape: type[Shape]) -> Shape:
    return shaped(document, shape, "The body")

"""The episodes that a server holds, until they are deleted or left idle."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from urllib.parse import quote

from callgym.server.exchange import RequestError
from callgym.sim.episode import Episode
from callgym.sim.replies import Result
from callgym.sim.wire import HttpWire

AGENT_ROOT = "e"
MCP = "mcp"
USER = "user"

# After a 429 or a 503 it is the client that waits.
_SLOW_FAULTS = ("latency", "timeout", "timeout_after_write")


@dataclass(slots=True, weakref_slot=True, eq=False)
class Hosted:
    """An episode on a server. The trainer knows it by `id`, and the agent by `key`; neither gives away the other."""

    episode: Episode
    restart: Callable[[], Episode]
    waits: bool = False
    id: str = field(default_factory=lambda: f"ep_{secrets.token_hex(16)}")
    key: str = field(default_factory=lambda: secrets.token_hex(16))
    used: float = 0.0
    error: str | None = None
    """A failure of the server's own during one of its calls, which leaves the rollout unscored."""

    def urls(self, origin: str) -> dict[str, str]:
        services = [name for name, each in self.episode.suite.services.items() if isinstance(each.wire, HttpWire)]
        services += [USER] if self.episode.ending else []
        return {name: f"{origin}/{AGENT_ROOT}/{self.key}/{quote(name, safe='')}" for name in (*services, MCP)}

    async def wait_out(self, results: Iterable[Result]) -> None:
        if self.waits:
            await asyncio.sleep(sum(result.latency for result in results if result.fault in _SLOW_FAULTS))


class Episodes:
    """A finished episode stays for `diff` and `reset`, but gives up its place when the server is full."""

    def __init__(self, limit: int, idle_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.limit = limit
        self.idle_seconds = idle_seconds
        self._clock = clock
        self._by_id: OrderedDict[str, Hosted] = OrderedDict()
        """The longest idle comes first."""
        self._by_key: dict[str, Hosted] = {}
        self._finished: OrderedDict[str, Hosted] = OrderedDict()

    @property
    def live(self) -> int:
        return len(self._by_id) - len(self._finished)

    def require_room(self) -> None:
        self.expire()
        if self.live >= self.limit:
            message = f"The server holds its limit of {self.limit:,} live episodes. Finish or delete some."
            raise RequestError(429, message, {"Retry-After": "1"})

    def add(self, hosted: Hosted) -> Hosted:
        self.require_room()
        if len(self._by_id) >= self.limit:
            self.remove(next(iter(self._finished.values())))
        self._by_id[hosted.id] = self._by_key[hosted.key] = hosted
        hosted.used = self._clock()
        return hosted

    def by_id(self, id: str) -> Hosted:
        return self._use(self._by_id.get(id))

    def by_key(self, key: str) -> Hosted:
        return self._use(self._by_key.get(key))

    def mark_finished(self, hosted: Hosted) -> None:
        self._finished[hosted.id] = hosted

    def remove(self, hosted: Hosted) -> None:
        del self._by_id[hosted.id], self._by_key[hosted.key]
        self._finished.pop(hosted.id, None)

    def expire(self) -> None:
        cutoff = self._clock() - self.idle_seconds
        while (oldest := next(iter(self._by_id.values()), None)) and oldest.used <= cutoff:
            self.remove(oldest)

    async def keep_expiring(self) -> None:
        while True:
            await asyncio.sleep(min(self.idle_seconds / 2, 10))
            self.expire()

    def _use(self, hosted: Hosted | None) -> Hosted:
        now = self._clock()
        if hosted is None or hosted.used <= now - self.idle_seconds:
            reason = f"There is no such episode. It may have been deleted, or idle for {self.idle_seconds:g} seconds."
            raise RequestError(404, reason)
        hosted.used = now
        self._by_id.move_to_end(hosted.id)
        return hosted

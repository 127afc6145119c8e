"""Threads for work that may be long, so that the event loop stays free to answer other requests."""

import asyncio
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

Value = TypeVar("Value")

# Above a usual pause of the collector, which is no fault of the job that it lands in.
_LONG_SECONDS = 0.1
_REST_FACTOR = 20
"""After a long job on the event loop, its lane keeps off the loop for this many times as long."""


class Workers:
    """A pool that starts a thread whenever all are busy. `ThreadPoolExecutor` has a cap, and holds up the exit.

    One that may not grow has only the thread that is lent to it by calling `work`.
    """

    def __init__(self, *, grows: bool) -> None:
        self._grows = grows
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = SimpleQueue()
        self._idle = 0

    def run(self, job: Callable[[], Value]) -> asyncio.Future[Value]:
        if self._grows and self._idle <= 0:
            threading.Thread(target=self.work, name="callgym-worker", daemon=True).start()
        else:
            self._idle -= 1
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((job, future))
        return future

    def work(self) -> None:
        """Do jobs until `close`."""
        while self._do(self._jobs.get()):
            pass
        self.close()

    def close(self) -> None:
        self._jobs.put(None)

    def _do(self, entry: tuple[Callable[[], Any], asyncio.Future[Any]] | None) -> bool:
        if entry is None:
            return False
        job, future = entry
        value, failure = None, None
        try:
            value = job()
        except Exception as error:
            failure = error
        except BaseException as error:
            # Such as a handler's `sys.exit`, which would otherwise stop the loop, or leave the request unanswered.
            failure = RuntimeError(f"A job was stopped by {error!r}.")
        # The loop may have closed while the job ran.
        with suppress(RuntimeError):
            future.get_loop().call_soon_threadsafe(self._hand_back, future, value, failure)
        return True

    def _hand_back(self, future: asyncio.Future[Any], value: Any, failure: Exception | None) -> None:
        self._idle += 1
        if not future.cancelled():
            future.set_result(value) if failure is None else future.set_exception(failure)


class Lane:
    """The jobs on one state, which run one at a time.

    A thread costs about as much as a whole call does, so a small job on our own code runs on the event loop. After
    one that proves long there, the next ones go to threads.
    """

    __slots__ = ("_lock", "_off_loop_until", "_workers")

    def __init__(self, workers: Workers, *, is_quick: bool) -> None:
        self._workers, self._off_loop_until = workers, -math.inf if is_quick else math.inf
        self._lock = asyncio.Lock()

    @property
    def is_busy(self) -> bool:
        return self._lock.locked()

    async def run(self, job: Callable[[], Value], *, is_small: bool = False) -> Value:
        if is_small and not self._lock.locked() and (began := time.monotonic()) >= self._off_loop_until:
            try:
                return job()
            finally:
                if (took := time.monotonic() - began) >= _LONG_SECONDS:
                    self._off_loop_until = began + took * _REST_FACTOR
        await self._lock.acquire()
        try:
            running = self._workers.run(job)
        except BaseException:
            self._lock.release()
            raise
        # A cancelled request cannot stop the thread, so the lane stays taken until the job ends.
        running.add_done_callback(lambda _: self._lock.release())
        return await asyncio.shield(running)

"""The one way to the engine, which takes one caller at a time.

A light request is prepared on the event loop with no waiting. Whatever may take long runs in a thread, so that
streams keep flowing. A reply is read after it has gone to the client, but always before the next call.
"""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aperture_ctx.addon.bodies import MEGABYTE
from aperture_ctx.addon.masking import HeaderFields
from aperture_ctx.addon.runtime import release_memory
from aperture_ctx.addon.tee import AWS_STREAM, Tee, aws_payloads, events
from aperture_ctx.addon.traffic import Bodies, Traffic
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.exchange import Incoming, Outgoing
from aperture_ctx.engine.hub import Hub

BREATH = 0.001  # seconds before deferred work, in which pending bytes move on
PATIENCE = 0.2  # seconds for which a request has the loop to itself
HEAVY_REPLY = MEGABYTE // 4
CHURN_LIMIT = 24 * MEGABYTE

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Exchange:
    """A prepared request and what has come back."""

    dialect: Dialect
    outgoing: Outgoing
    began: float  # on the monotonic clock
    tee: Tee = field(default_factory=Tee)
    status: int = -1
    seconds: float = 0.0
    headers: HeaderFields = ()
    encoding: str = ""
    content_type: str = ""
    scrubbed: Callable[[str], str] = str  # takes the request's keys out of a text


class Desk:
    def __init__(self, hub: Hub, traffic: Traffic) -> None:
        self.hub = hub
        self.listeners: set[Callable[[set[str]], None]] = set()  # told which conversations changed
        self.problems: list[str] = []
        self._traffic = traffic
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._callers = 0  # that have the turn or wait for it
        self._thread = ThreadPoolExecutor(1, "aperture-engine")
        self._unread: deque[Exchange] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._chores: set[asyncio.Task[None]] = set()
        self._churn = 0  # bytes of requests since memory was last given back
        self._closed = False

    def expect_request(self) -> None:
        self._catch_up_in(PATIENCE)

    async def prepare(self, incoming: Incoming, headers: HeaderFields) -> Exchange:
        began = self._loop.time()
        async with self._urgent_turn():
            self._churn += len(incoming.body)
            if self._unread:
                await self._read_replies()
            if self.hub.is_heavy(incoming):
                outgoing = await self._loop.run_in_executor(self._thread, self.hub.prepare, incoming)
            else:
                outgoing = self.hub.prepare(incoming)
            self._announce()
        self._traffic.begin(outgoing.info, headers, Bodies(incoming.body, outgoing.body))
        if not self._timer:
            self._catch_up_in(PATIENCE)
        return Exchange(incoming.dialect, outgoing, began)

    def finish(self, exchange: Exchange) -> None:
        """Exactly once for each `prepare`."""
        exchange.seconds = self._loop.time() - exchange.began
        self._unread.append(exchange)
        self._catch_up_in(BREATH)

    async def call[Result](self, work: Callable[[], Result]) -> Result:
        async with self._urgent_turn():
            await self._read_replies()
            try:
                return await self._loop.run_in_executor(self._thread, work)
            finally:
                self._announce()
                if not self._timer:
                    self._catch_up_in(BREATH)

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown()
        while self._unread:
            self._read_reply(self._unread.popleft())
        self.hub.close()

    @asynccontextmanager
    async def _urgent_turn(self) -> AsyncIterator[None]:
        self._callers += 1
        try:
            async with self._turn:
                yield
        finally:
            self._callers -= 1

    def _catch_up_in(self, seconds: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._loop.call_later(seconds, self._start_chore)

    def _start_chore(self) -> None:
        self._timer = None
        if self._turn.locked():
            self._catch_up_in(10 * BREATH)
        elif not self._closed:
            task = self._loop.create_task(self._catch_up())
            self._chores.add(task)
            task.add_done_callback(self._chores.discard)

    async def _catch_up(self) -> None:
        async with self._turn:
            await self._read_replies()
            self._announce()
            try:
                if await self._loop.run_in_executor(self._thread, self._settle) and not self._timer:
                    self._catch_up_in(BREATH)
            except Exception as error:
                self._report("Work between requests failed", error)
            self._announce()

    def _settle(self) -> bool:
        """Slice after slice, until anything else comes up: a request's head or a reply's end sets the timer."""
        while (more := self.hub.settle()) and not (self._callers or self._timer or self._closed):
            pass
        if self._churn > CHURN_LIMIT and not more:
            self._churn = 0
            release_memory()
        return more

    async def _read_replies(self) -> None:
        while self._unread:
            exchange = self._unread.popleft()
            # Streams compress twentyfold and more.
            if exchange.tee.size * (20 if exchange.encoding else 1) > HEAVY_REPLY:
                body = await self._loop.run_in_executor(self._thread, self._read_reply, exchange)
            else:
                body = self._read_reply(exchange)
            self._traffic.end(exchange.outgoing.info, exchange.headers, body)

    def _read_reply(self, exchange: Exchange) -> bytes:
        """Tell the engine, and return the reply in a form that a person can read."""
        body = exchange.tee.body(exchange.encoding)
        try:
            reply = exchange.dialect.read_reply(events(body, exchange.content_type)) if body else None
            if reply and reply.error and not exchange.content_type.startswith(AWS_STREAM):  # also under status 200
                reply.error = exchange.scrubbed(reply.error)
                body = exchange.scrubbed(body.decode(errors="replace")).encode()
            self.hub.replied(exchange.outgoing, exchange.status, reply, exchange.seconds)
        except Exception as error:
            self._report("A reply could not be recorded", error)
        return b"\n".join(aws_payloads(body)) if exchange.content_type.startswith(AWS_STREAM) else body

    def _announce(self) -> None:
        if self.listeners and (changes := self.hub.take_changes()):
            for listener in self.listeners:
                listener(changes)

    def _report(self, what: str, error: Exception) -> None:
        logger.error(what, exc_info=error)
        self.problems = [f"{what}: {error!r}"]

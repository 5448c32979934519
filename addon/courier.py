"""Runs the engine's summary jobs: sends their requests, and keeps waiting whoever needs one."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress

from aperture_ctx.addon.desk import Desk
from aperture_ctx.addon.errands import OwnRequest
from aperture_ctx.addon.masking import HeaderFields
from aperture_ctx.addon.traffic import Bodies, Traffic
from aperture_ctx.engine.control import Control
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.exchange import Outgoing
from aperture_ctx.engine.parts import Reply
from aperture_ctx.engine.planning.summaries import Job
from aperture_ctx.engine.protocol.commands import Compact
from aperture_ctx.engine.protocol.records import Outcome

WRITING_LIMIT = 300  # seconds for a summary
HOLDING_LIMIT = 120  # for a request that would not fit without it; clients give up at 300
TURN_LIMIT = 120  # for the model's turn to end, after the user has asked

logger = logging.getLogger(__name__)


class Courier:
    def __init__(self, desk: Desk, traffic: Traffic, control: Control) -> None:
        self._desk, self._traffic, self._control = desk, traffic, control
        self._summariser = desk.hub.summariser
        self._news = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        desk.listeners.add(lambda _: self._look())

    async def compact(self, command: Compact) -> Outcome:
        find, summariser, now = self._control.find, self._summariser, time.time()
        job = await self._desk.call(lambda: summariser.ask(find(command.target, now), command.focus, now))
        await self._until(lambda: bool(job.errand) or job.ended, TURN_LIMIT)
        await self._desk.call(lambda: summariser.give_up(job))
        await self._until(lambda: job.ended, None)
        if not job.outcome:
            raise ApertureError(job.failure)
        return job.outcome

    async def hold(self, outgoing: Outgoing) -> None:
        """Until the summary that makes room for this request is in it."""
        job: Job = outgoing.waits_for
        await self._until(lambda: job.ended, HOLDING_LIMIT)
        await self._desk.call(lambda: self._desk.hub.release(outgoing))
        self._traffic.amend(outgoing.info, outgoing.body)

    async def _until(self, condition: Callable[[], bool], seconds: float | None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not condition():
                    await self._news.wait()

    def _look(self) -> None:
        """The desk calls this while the engine is at rest."""
        for job in self._summariser.take_ready():
            task = asyncio.create_task(self._run(job))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        self._wake()

    def _wake(self) -> None:
        self._news.set()
        self._news.clear()

    async def _run(self, job: Job) -> None:
        assert job.errand
        info, question, incoming = job.errand.info, job.errand.question, job.errand.follows.incoming
        began = time.monotonic()
        answer_headers: HeaderFields = ()
        try:
            flow = incoming.way.flow(question.body, question.headers)
            self._traffic.begin(info, flow.request.headers.fields, Bodies(question.body, None))
            status, reply, body = await OwnRequest(flow).run(incoming.dialect, WRITING_LIMIT)
            answer_headers = flow.response.headers.fields if flow.response else ()
        except Exception as error:
            logger.error("A summary could not be asked for", exc_info=error)
            status, reply, body = -1, Reply(error=type(error).__name__), b""
        seconds = time.monotonic() - began
        await self._desk.call(lambda: self._summariser.finish(job, status, reply, seconds))
        self._traffic.end(info, answer_headers, body)
        self._wake()

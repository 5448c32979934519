"""The changes that one reader of the socket has yet to hear of.

Traffic only marks what changed. The events are worked out later, and only once the reader has taken the ones before,
so a reader that stops costs neither time nor memory.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from aperture_ctx.addon.service import Service
from aperture_ctx.addon.traffic import KEPT_REQUESTS
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.events import Event, ExchangeChanged, OverviewChanged
from aperture_ctx.engine.protocol.records import Context, ExchangeInfo, Overview
from aperture_ctx.engine.reports import Follower
from aperture_ctx.engine.settings import Settings

POLL = 1.0  # seconds between looks at the settings file, which announces nothing


class Feed:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._news = asyncio.Event()
        self._changed: set[str] = set()
        self._exchanges: dict[str, ExchangeInfo] = {}
        self._watched, self._follower = "", Follower()  # the id of a conversation, and what was told of it
        self._standing: tuple[Settings, list[str]] | None = None  # as last told; None until it subscribes

    async def subscribe(self) -> Overview:
        self._service.desk.listeners.add(self._mark)
        self._service.traffic.listeners.add(self._queue)
        self._standing = self._standing_now()
        self._news.set()
        overview: Overview = await self._service.answer(commands.GetOverview())
        return overview

    async def watch(self, target: commands.Target) -> Context:
        self._service.desk.listeners.add(self._mark)
        follower = Follower()
        context = await self._follow(target, follower.begin)
        self._watched, self._follower = context.info.id, follower
        return context

    def close(self) -> None:
        self._service.desk.listeners.discard(self._mark)
        self._service.traffic.listeners.discard(self._queue)

    async def wait(self) -> None:
        while not self._news.is_set() and not self._standing_moved():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), POLL)

    async def take(self) -> list[Event]:
        self._news.clear()
        changed, self._changed = self._changed, set()
        exchanges, self._exchanges = self._exchanges, {}
        events: list[Event] = []
        if self._standing_moved():
            self._standing = self._standing_now()
            changed |= {self._watched} if self._watched else set()  # its budget follows the settings
            events.append(await self._overview(changed))
        elif self._standing and changed:
            events.append(await self._overview(changed))
        if self._watched in changed:
            with suppress(ApertureError):  # forgotten, which the overview tells
                events.append(await self._follow(commands.Target(id=self._watched), self._follower.catch_up))
        return [*events, *map(ExchangeChanged, exchanges.values())]

    async def _follow[Told](self, target: commands.Target, tell: Callable[[Conversation, float], Told]) -> Told:
        return await self._service.desk.call(lambda: self._service.control.follow(target, tell, time.time()))

    async def _overview(self, changed: set[str]) -> OverviewChanged:
        overview: Overview = await self._service.answer(commands.GetOverview())
        infos = await self._service.desk.call(lambda: self._service.control.summaries(changed))
        removed = sorted(changed - {info.id for info in infos})
        return OverviewChanged(infos, removed, overview.total, overview.settings, overview.problems)

    def _standing_now(self) -> tuple[Settings, list[str]]:
        return self._service.settings.current(), self._service.problems()

    def _standing_moved(self) -> bool:
        return self._standing is not None and self._standing != self._standing_now()

    def _mark(self, conversations: set[str]) -> None:
        self._changed |= conversations
        self._news.set()

    def _queue(self, exchange: ExchangeInfo) -> None:
        self._exchanges[exchange.id] = exchange
        if len(self._exchanges) > KEPT_REQUESTS:
            del self._exchanges[next(iter(self._exchanges))]
        self._news.set()

"""The changes that one reader of the socket has yet to hear of.

Traffic only marks what changed. The events are worked out later, and only once the reader has taken the ones before,
so a reader that stops costs neither time nor memory.
"""

import asyncio
from contextlib import suppress

from aperture_ctx.addon.service import Service
from aperture_ctx.addon.traffic import KEPT_REQUESTS
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.events import ContextChanged, Event, ExchangeChanged, OverviewChanged
from aperture_ctx.engine.protocol.records import Context, ExchangeInfo, Overview
from aperture_ctx.engine.settings import Settings

POLL = 1.0  # seconds between looks at the settings file, which announces nothing


def difference(old: Context, new: Context) -> ContextChanged:
    known = {row.id: row for row in old.rows}
    order = [row.id for row in new.rows]
    return ContextChanged(
        info=new.info,
        rows=[row for row in new.rows if known.get(row.id) != row],
        order=None if order[: len(known)] == list(known) else order,
        cuts=None if new.cuts == old.cuts else new.cuts,
        plans=new.plans,
    )


class Feed:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._news = asyncio.Event()
        self._changed: set[str] = set()
        self._exchanges: dict[str, ExchangeInfo] = {}
        self._watched: Context | None = None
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
        context: Context = await self._service.answer(commands.GetContext(target=target))
        self._watched = context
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
            changed |= {self._watched.info.id} if self._watched else set()  # its budget follows the settings
            events.append(await self._overview(changed))
        elif self._standing and changed:
            events.append(await self._overview(changed))
        if (old := self._watched) and old.info.id in changed:
            with suppress(ApertureError):  # forgotten, which the overview tells
                events.append(difference(old, await self.watch(commands.Target(id=old.info.id))))
        return [*events, *map(ExchangeChanged, exchanges.values())]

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

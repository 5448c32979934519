"""A Responses WebSocket. Its frames pass untouched, and the engine hears of each request and its usage."""

import uuid
from collections import deque
from contextlib import suppress
from http import HTTPStatus

from mitmproxy.websocket import WebSocketMessage
from msgspec import Struct

from aperture_ctx.addon.clients.base import decoded
from aperture_ctx.addon.desk import Desk, Exchange
from aperture_ctx.addon.relay import Visit
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.errors import LedgerUnavailableError, TooLargeError
from aperture_ctx.engine.parts import Endpoint

UNTOUCHABLE = "it goes over a WebSocket, where the server holds the history"
LAST_EVENTS = ("response.completed", "response.done", "response.failed", "response.incomplete", "error")
MOST_WAITING = 64


class Frame(Struct):
    type: str = ""
    status: int | str | None = None  # of an error


class Frames:
    def __init__(self, desk: Desk, visit: Visit, api: tuple[Dialect, Endpoint]) -> None:
        self._desk = desk
        self._visit = visit
        self._api = api
        self._waiting: deque[Exchange] = deque()

    async def hear(self, message: WebSocketMessage) -> None:
        frame = decoded(message.content, Frame) or Frame()
        if message.from_client:
            if frame.type == "response.create":
                await self._begin(message)
        elif self._waiting:
            exchange = self._waiting[0]
            exchange.status = 200
            exchange.tee(b"data: %b\n\n" % b" ".join(message.content.splitlines()))
            if frame.type == "error":
                exchange.status = frame.status if isinstance(frame.status, int) else HTTPStatus.BAD_REQUEST.value
            if frame.type in LAST_EVENTS:
                self._desk.finish(self._waiting.popleft())

    async def _begin(self, message: WebSocketMessage) -> None:
        incoming = self._visit.incoming(self._api, message.content, UNTOUCHABLE)
        incoming.id, incoming.at = str(uuid.uuid4()), message.timestamp
        with suppress(LedgerUnavailableError, TooLargeError):  # no ledger applies to it
            self._waiting.append(await self._desk.prepare(incoming, self._visit.flow.request.headers.fields))
            self._waiting[-1].scrubbed = self._visit.scrubbed
        if len(self._waiting) > MOST_WAITING:
            self._desk.finish(self._waiting.popleft())

    def close(self) -> None:
        while self._waiting:
            self._desk.finish(self._waiting.popleft())

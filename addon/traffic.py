"""Recent requests, in memory only, for the dashboard's traffic view."""

from collections.abc import Callable
from dataclasses import dataclass

from aperture_ctx.addon.bodies import MEGABYTE
from aperture_ctx.addon.masking import HeaderFields, shown_headers
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import ExchangeDetail, ExchangeInfo

KEPT_REQUESTS = 500
KEPT_BYTES = 8 * MEGABYTE


@dataclass(slots=True)
class Entry:
    info: ExchangeInfo
    request_headers: HeaderFields  # as they came: masking waits until someone asks, which is seldom
    response_headers: HeaderFields = ()


@dataclass(slots=True)
class Bodies:
    sent: bytes
    forwarded: bytes | None
    reply: bytes = b""

    @property
    def size(self) -> int:
        return len(self.sent) + len(self.forwarded or b"") + len(self.reply)


class Traffic:
    def __init__(self) -> None:
        self.listeners: set[Callable[[ExchangeInfo], None]] = set()
        self._entries: dict[str, Entry] = {}
        self._bodies: dict[str, Bodies] = {}
        self._size = 0

    def begin(self, info: ExchangeInfo, headers: HeaderFields, bodies: Bodies | None = None) -> None:
        self._entries[info.id] = Entry(info, headers)
        if len(self._entries) > KEPT_REQUESTS:
            self._remove(next(iter(self._entries)))
        if bodies:
            self._bodies[info.id] = bodies
            self._size += bodies.size
        self._announce(info)

    def amend(self, info: ExchangeInfo, forwarded: bytes | None) -> None:
        """The request was held, and goes out with this body instead."""
        if bodies := self._bodies.get(info.id):
            self._size += len(forwarded or b"") - len(bodies.forwarded or b"")
            bodies.forwarded = forwarded

    def end(self, info: ExchangeInfo, headers: HeaderFields = (), reply: bytes = b"") -> None:
        """Old bodies are freed here, where no request waits for it."""
        if not (entry := self._entries.get(info.id)):
            return
        entry.response_headers = headers
        if bodies := self._bodies.get(info.id):
            self._size += len(reply) - len(bodies.reply)
            bodies.reply = reply
        while self._size > KEPT_BYTES:
            self._drop_bodies(next(iter(self._bodies)))
        self._announce(info)

    def infos(self) -> list[ExchangeInfo]:
        return [entry.info for entry in self._entries.values()]

    def detail(self, exchange_id: str) -> ExchangeDetail:
        if not (entry := self._entries.get(exchange_id)):
            raise ApertureError(f"Only the last {KEPT_REQUESTS} requests since the proxy started are kept in full.")
        absent = f"(Not held. Only the latest {KEPT_BYTES // MEGABYTE} MB of model requests and replies are.)".encode()
        bodies = self._bodies.get(exchange_id) or Bodies(absent, None, absent)
        return ExchangeDetail(
            info=entry.info,
            request_headers=shown_headers(entry.request_headers),
            response_headers=shown_headers(entry.response_headers),
            sent=bodies.sent.decode(errors="replace"),
            forwarded=None if bodies.forwarded is None else bodies.forwarded.decode(errors="replace"),
            reply=bodies.reply.decode(errors="replace"),
        )

    def keep_only(self, conversations: set[str]) -> None:
        """After a conversation is forgotten. A request of no conversation may quote it, and goes too."""
        for info in self.infos():
            if info.conversation not in conversations:
                self._remove(info.id)

    def _remove(self, exchange_id: str) -> None:
        del self._entries[exchange_id]
        self._drop_bodies(exchange_id)

    def _drop_bodies(self, exchange_id: str) -> None:
        if bodies := self._bodies.pop(exchange_id, None):
            self._size -= bodies.size

    def _announce(self, info: ExchangeInfo) -> None:
        for listener in self.listeners:
            listener(info)

"""A provider request's way out, through the engine, and its reply's way back."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus

from mitmproxy import http

from aperture_ctx.addon import bodies, masking
from aperture_ctx.addon.answers import error_answer, json_answer, resend_answer
from aperture_ctx.addon.clients import Client, recognise
from aperture_ctx.addon.courier import Courier
from aperture_ctx.addon.desk import Desk, Exchange
from aperture_ctx.addon.errands import Way
from aperture_ctx.addon.routes import Run
from aperture_ctx.addon.traffic import Traffic
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.errors import LedgerUnavailableError, TooLargeError
from aperture_ctx.engine.exchange import Incoming
from aperture_ctx.engine.parts import Endpoint
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.words import Purpose

SIGNED = "it is signed with AWS SigV4, and any change would break the signature"
FULL_HISTORY = "Answered by Aperture, so that the client sends its whole history."
REFUSALS = range(400, 500)

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Visit:
    """One request to a provider's host."""

    flow: http.HTTPFlow
    host: str
    run: Run
    asked_path: str  # as the client wrote it, route included
    api: tuple[Dialect, Endpoint] | None
    headers: dict[str, str]
    secrets: dict[str, str]
    sent: bytes = b""  # the client's body
    exchange: Exchange | None = None
    passing: ExchangeInfo | None = None  # in place of `exchange`, for what the engine never sees

    @property
    def client(self) -> Client:
        return recognise(self.headers)

    @property
    def scrubbed(self) -> Callable[[str], str]:
        """Holds no body, so an exchange can keep it."""
        return partial(masking.scrubbed, fields=self.flow.request.headers.fields, path=self.flow.request.path)

    def incoming(self, api: tuple[Dialect, Endpoint], body: bytes, untouchable: str) -> Incoming:
        request = self.flow.request
        path = request.path
        own_key = masking.has_api_key(self.secrets, path) or masking.needs_no_key(self.secrets)
        return Incoming(
            id=self.flow.id,
            at=request.timestamp_start,
            dialect=api[0],
            endpoint=api[1],
            profile=self.client,
            host=self.host,
            path=masking.masked_path(path),
            headers=self.headers,
            body=body,
            untouchable=untouchable,
            own_key=own_key,
            way=Way(self.flow) if own_key else None,
            run=self.run.id,
            folder=self.run.folder,
            checkpoint=self.run.checkpoint,
        )


class Relay:
    def __init__(self, desk: Desk, traffic: Traffic, courier: Courier) -> None:
        self._desk = desk
        self._courier = courier
        self._traffic = traffic
        self._resent: deque[int] = deque(maxlen=64)

    def let_pass(self, visit: Visit, remark: str) -> None:
        """List a request that the engine does not see. Its bodies are not kept: they may hold tokens."""
        request = visit.flow.request
        visit.passing = ExchangeInfo(
            id=visit.flow.id,
            at=request.timestamp_start,
            host=visit.host,
            path=masking.masked_path(request.path),
            purpose=Purpose.UNTOUCHED,
            remark=remark,
        )
        self._traffic.begin(visit.passing, request.headers.fields)

    def demand_full_history(self, visit: Visit, body: bytes | None) -> bool:
        if demand := visit.client.demand_full_history(visit.headers, body):
            visit.flow.response = json_answer(*demand)
            self.let_pass(visit, FULL_HISTORY)
        return bool(demand)

    async def send(self, visit: Visit, api: tuple[Dialect, Endpoint]) -> None:
        """The request goes out as the engine says, or not at all: the raw history is no safe fallback."""
        try:
            await self._send(visit, api)
        except TooLargeError as error:
            self._turn_down(visit, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error))
        except LedgerUnavailableError as error:
            self._turn_down(visit, HTTPStatus.SERVICE_UNAVAILABLE, str(error))
        except (asyncio.CancelledError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust extension is no Exception, and would hang the request
            logger.error("A request could not be prepared", exc_info=error)
            self._turn_down(visit, HTTPStatus.SERVICE_UNAVAILABLE, f"The request could not be prepared: {error!r}")

    async def _send(self, visit: Visit, api: tuple[Dialect, Endpoint]) -> None:
        request = visit.flow.request
        visit.sent = sent = request.raw_content or b""
        encoding = visit.headers.get("content-encoding", "").lower()
        body = await bodies.decompressed(sent, encoding)
        untouchable = SIGNED if masking.is_signed(visit.secrets, request.path) else ""
        if body is None:
            body, untouchable = sent, f"its body cannot be decoded as {encoding[:40]!r}"
        if not untouchable and self.demand_full_history(visit, body):
            return
        visit.exchange = await self._desk.prepare(visit.incoming(api, body, untouchable), request.headers.fields)
        visit.exchange.scrubbed, outgoing = visit.scrubbed, visit.exchange.outgoing
        if untouchable:
            outgoing.info.remark = f"Never rewritten, as {untouchable}."
            return
        if outgoing.waits_for:
            await self._courier.hold(outgoing)
        if outgoing.body is not None or outgoing.headers:
            content = sent if outgoing.body is None else await bodies.compressed(outgoing.body, encoding)
            _rewrite(request, content, outgoing.headers)
        elif outgoing.info.purpose is Purpose.UNTOUCHED and bodies.nests_too_deeply(body):
            self._turn_down(visit, HTTPStatus.BAD_REQUEST, "The request's JSON is nested too deeply to be read.")

    def _turn_down(self, visit: Visit, status: int, reason: str) -> None:
        visit.flow.response = error_answer(status, reason)
        if visit.exchange:
            visit.exchange.outgoing.info.remark = reason
            visit.exchange.status = int(status)
            self._desk.finish(visit.exchange)
            visit.exchange = None
        else:
            self.let_pass(visit, reason)

    def tap(self, visit: Visit, response: http.Response) -> None:
        if not (exchange := visit.exchange):
            response.stream = True
            return
        exchange.status, exchange.headers = response.status_code, response.headers.fields
        if exchange.status < HTTPStatus.BAD_REQUEST:  # an error is held back until it has been read
            exchange.encoding = response.headers.get("content-encoding", "").lower()
            exchange.content_type = response.headers.get("content-type", "")
            response.stream = exchange.tee

    async def receive(self, visit: Visit, response: http.Response) -> None:
        if not (exchange := visit.exchange):
            self._end_passing(visit, response.status_code, response.headers.fields)
            return
        try:
            if exchange.status >= HTTPStatus.BAD_REQUEST:
                await self._read_error(visit, exchange, response)
        finally:
            self._desk.finish(exchange)

    async def _read_error(self, visit: Visit, exchange: Exchange, response: http.Response) -> None:
        encoding = response.headers.get("content-encoding", "").lower()
        body = bodies.inflate(response.raw_content or b"", encoding, bodies.MEGABYTE)[0][: bodies.MEGABYTE]
        text = visit.scrubbed(body.decode(errors="replace"))
        exchange.tee(text.encode())
        if exchange.status not in REFUSALS:
            return
        if await self._desk.call(lambda: self._desk.hub.refused(exchange.outgoing, exchange.status, text)):
            if (fingerprint := hash(visit.sent)) in self._resent:
                self._resent.remove(fingerprint)
            else:
                self._resent.append(fingerprint)
                status = visit.client.resend_status(visit.headers, intercepted=visit.flow.client_conn.tls)
                visit.flow.response = resend_answer(status, visit.asked_path)

    def fail(self, visit: Visit, reason: str) -> None:
        """The connection broke. A client may hang up once it has the last event, so what came still counts."""
        exchange = visit.exchange
        info = exchange.outgoing.info if exchange else visit.passing
        if info and not visit.flow.response:
            info.remark = f"No answer from {visit.host}: {visit.scrubbed(reason)}"
        if exchange:
            self._desk.finish(exchange)
        else:
            self._end_passing(visit, visit.flow.response.status_code if visit.flow.response else -1, ())

    def _end_passing(self, visit: Visit, status: int, headers: masking.HeaderFields) -> None:
        if info := visit.passing:
            info.status, info.seconds = int(status), max(time.time() - visit.flow.timestamp_created, 0)
            self._traffic.end(info, headers)


def _rewrite(request: http.Request, content: bytes, changes: dict[str, str]) -> None:
    """Everything is built first and assigned last, so that an error cannot leave a request half edited."""
    new = {name.lower().encode(): value.encode("latin-1") for name, value in changes.items()}
    fields = []
    for name, value in request.headers.fields:
        lower = name.lower()
        if lower == b"content-length":
            fields.append((name, b"%d" % len(content)))
        elif lower not in new:
            fields.append((name, value))
    request.headers.fields, request.data.content = (*fields, *new.items()), content

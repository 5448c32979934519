"""Sends a request of Aperture's own the way that a client's went: same host, headers, TLS settings and proxy."""

import asyncio
import dataclasses
import logging
from typing import Any

from mitmproxy import connection, ctx, http
from mitmproxy.addons.clientplayback import ReplayHandler
from mitmproxy.proxy import commands

from aperture_ctx.addon import masking
from aperture_ctx.addon.tee import Tee, events
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.parts import Reply

# These describe the client's body or request, and would be false of another.
ONE_REQUEST_ONLY = (
    *("content-encoding", "transfer-encoding", "content-md5", "content-digest", "expect"),
    *("idempotency-key", "x-idempotency-key"),
)


class Way:
    """Holds the key, so it is never stored and has no `repr`. The engine only hands it back."""

    __slots__ = ("_client", "_head", "_sni", "_via")

    def __init__(self, flow: http.HTTPFlow) -> None:
        request = flow.request
        self._head = dataclasses.replace(request.data, content=b"", headers=http.Headers(request.headers.fields))
        self._client, self._via, self._sni = flow.client_conn, flow.server_conn.via, flow.server_conn.sni

    def flow(self, body: bytes, headers: dict[str, str]) -> http.HTTPFlow:
        request = http.Request(**vars(self._head)).copy()
        for name in ONE_REQUEST_ONLY:
            request.headers.pop(name, None)
        request.headers.update(headers)
        request.content = body
        server = connection.Server(address=(request.host, request.port), via=self._via, sni=self._sni)
        flow = http.HTTPFlow(self._client, server)
        flow.request = request
        return flow


class OwnRequest(ReplayHandler):
    """mitmproxy's own client. Addons set up the connection, but none sees the flow, so none can log its key."""

    def __init__(self, flow: http.HTTPFlow) -> None:
        super().__init__(flow, ctx.options)
        server = self.layer.context.server
        server.sni = flow.server_conn.sni or server.sni
        self._tee = Tee()

    def log(self, message: str, level: int = logging.INFO, exc_info: Any = None) -> None:
        super().log(message, level if level > logging.INFO else logging.DEBUG, exc_info)

    async def handle_hook(self, hook: commands.StartHook) -> None:
        if hook.args()[0] is not self.flow:
            await super().handle_hook(hook)
        elif hook.name in ("response", "error"):
            self.done.set()
        elif self.flow.response:
            self.flow.response.stream = self._tee

    async def run(self, dialect: Dialect, seconds: float) -> tuple[int, Reply, bytes]:
        """The status, or -1 if none came; the reply; and its bytes."""
        trouble = ""
        try:
            await asyncio.wait_for(self.replay(), seconds)
        except TimeoutError:
            trouble = f"no whole answer came within {seconds:g} seconds"
        finally:
            for transport in self.transports.values():
                if transport.handler:
                    transport.handler.cancel()
        request, response, error = self.flow.request, self.flow.response, self.flow.error
        headers = response.headers if response else http.Headers()
        text = self._tee.body(headers.get("content-encoding", "").lower()).decode(errors="replace")
        reply = dialect.read_reply(events(text.encode(), headers.get("content-type", "")))
        if not reply.complete or reply.error:
            words = reply.error or trouble or (error.msg if error else "")
            text, reply.error = (masking.scrubbed(each, request.headers.fields, request.path) for each in (text, words))
        return response.status_code if response else -1, reply, text.encode()

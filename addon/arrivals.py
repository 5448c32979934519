"""Where a request is bound, and whose it is, as far as its head can tell."""

import base64
from contextlib import suppress
from http import HTTPStatus

from mitmproxy import connection, http
from mitmproxy.net.http import url

from aperture_ctx.addon import hosts
from aperture_ctx.addon.answers import error_answer
from aperture_ctx.addon.listening import FORWARD_MODES
from aperture_ctx.addon.masking import sort_headers
from aperture_ctx.addon.relay import Visit
from aperture_ctx.addon.routes import NO_RUN, Routes, Run, Upstream
from aperture_ctx.engine import dialects
from aperture_ctx.engine.settings import LiveSettings

OWN_HEADERS = "x-aperture-"  # what `aperture run` has a client tell the proxy
NO_ROUTE = (
    "This URL is not one of the proxy's routes. Start the client with `aperture run`, wire it with `aperture setup`, "
    "or use this address as its HTTPS_PROXY."
)


class Arrivals:
    def __init__(self, routes: Routes, settings: LiveSettings) -> None:
        self._routes = routes
        self._settings = settings
        self._runs: dict[str, Run] = {}  # by client connection

    def note_run(self, flow: http.HTTPFlow) -> None:
        """On interception a run names itself as the proxy's user. That is for this proxy alone."""
        credentials = flow.request.headers.pop("proxy-authorization", "")
        with suppress(ValueError):
            user = base64.b64decode(credentials.rpartition(" ")[2]).decode().partition(":")[0]
            if run := self._routes.run(user):
                self._runs[flow.client_conn.id] = run

    def forget(self, client: connection.Client) -> None:
        self._runs.pop(client.id, None)

    def admit(self, flow: http.HTTPFlow) -> Visit | None:
        """None for a request that is not bound for a provider."""
        request, client = flow.request, flow.client_conn
        path = asked_path = request.path
        run = None
        # Whatever else gets here is a reverse upstream's, or was decrypted because its host is a provider's.
        if not client.tls and isinstance(client.proxy_mode, FORWARD_MODES):
            self.note_run(flow)
            if found := self._routes.find(path):
                upstream, path, run = found
                _redirect(request, upstream, path)
            elif request.port == client.sockname[1] and hosts.is_loopback(request.host):
                flow.response = error_answer(HTTPStatus.NOT_FOUND, NO_ROUTE)
                return None
            elif not hosts.is_provider(request.host, request.port, self._settings.current().hosts):
                return None
        headers, secrets = sort_headers(request.headers.fields)
        for name in headers:
            if name.startswith(OWN_HEADERS):
                del request.headers[name]
        asks_model = request.data.method == b"POST" or headers.get("upgrade", "").lower() == "websocket"
        api = dialects.find(path.partition("?")[0]) if asks_model else None
        run = run or self._runs.get(client.id, NO_RUN)
        return Visit(flow, client.sni or request.host, run, asked_path, api, headers, secrets)


def _redirect(request: http.Request, upstream: Upstream, path: str) -> None:
    request.scheme, request.path = upstream.scheme, path
    request.data.host, request.data.port = upstream.host, upstream.port
    host = f"[{upstream.host}]" if ":" in upstream.host else upstream.host
    request.headers["host"] = authority = url.hostport(upstream.scheme, host, upstream.port)
    if request.data.authority:  # only on its way to a proxy further up
        request.authority = authority if upstream.scheme == "http" else ""

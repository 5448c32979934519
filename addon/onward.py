"""A proxy of the user's own, from HTTPS_PROXY, HTTP_PROXY and NO_PROXY, stays in use for what leaves Aperture."""

import base64
from functools import lru_cache
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from mitmproxy import connection, ctx, http
from mitmproxy.net.server_spec import ServerSpec
from mitmproxy.proxy import layer, layers, mode_specs
from mitmproxy.proxy.layers.http._upstream_proxy import HttpUpstreamProxy

from aperture_ctx.addon.hosts import is_loopback


def _address(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


class Onward:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._environment = getproxies_environment()
        self._proxies = {scheme: url for scheme in ("https", "http") if (url := self._read(scheme))}
        self._bypassed = lru_cache(lambda host: is_loopback(host) or proxy_bypass_environment(host, self._environment))

    def _read(self, scheme: str) -> SplitResult | None:
        if not (value := self._environment.get(scheme)):
            return None
        try:
            url = urlsplit(value if "://" in value else f"http://{value}")
            if url.scheme in ("http", "https") and _address(url)[0]:
                return url
        except ValueError:
            pass
        self.problems.append(f"{scheme.upper()}_PROXY is not an http:// or https:// URL, so it is not used.")
        return None

    def _via(self, client: connection.Client, scheme: str, host: str) -> ServerSpec | None:
        url = self._proxies.get(scheme)
        if not url or self._bypassed(host) or isinstance(client.proxy_mode, mode_specs.UpstreamMode):
            return None
        proxy_host, proxy_port = _address(url)
        if proxy_port == client.sockname[1] and is_loopback(proxy_host):
            return None  # the variable was set for Aperture's clients, and names Aperture itself
        return "https" if url.scheme == "https" else "http", (proxy_host, proxy_port)

    def lead_request(self, flow: http.HTTPFlow) -> None:
        if not self._proxies or isinstance(flow.client_conn.proxy_mode, mode_specs.UpstreamMode):
            return
        request = flow.request
        via = self._via(flow.client_conn, request.scheme, request.host)
        if via != flow.server_conn.via:
            flow.server_conn = connection.Server(address=(request.host, request.port), via=via)

    def lead_tunnel(self, choice: layer.NextLayer) -> None:
        """A tunnel that stays encrypted takes the same way out."""
        if not self._proxies:
            return
        ctx.master.addons.get("nextlayer").next_layer(choice)  # it would choose after this addon
        context, tunnel = choice.context, choice.layer
        if not isinstance(tunnel, layers.TCPLayer) or not context.server.address or context.server.connected:
            return
        if not context.server.via and (via := self._via(context.client, "https", context.server.address[0])):
            context.server.via = via
            stack = HttpUpstreamProxy.make(context, True)
            stack /= tunnel
            choice.layer = stack[0]

    def log_in(self, connect: http.HTTPFlow) -> None:
        for url in self._proxies.values():
            if url.username and _address(url) == connect.server_conn.address:
                credentials = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
                connect.request.headers["Proxy-Authorization"] = b"Basic " + base64.b64encode(credentials)

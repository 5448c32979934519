"""mitmproxy's options as Aperture needs them: where it listens, whom it serves and what it decrypts."""

import logging
from pathlib import Path

from mitmproxy import connection, ctx
from mitmproxy.proxy import mode_specs

from aperture_ctx.addon import hosts

LOOPBACK = "127.0.0.1"
FORWARD_MODES = (mode_specs.RegularMode, mode_specs.UpstreamMode)
# In these modes a peer's address is virtual, or this machine's own on another interface.
VIRTUAL_MODES = (mode_specs.LocalMode, mode_specs.WireGuardMode)
DEFAULTS = {
    "connection_strategy": "lazy",  # a dead upstream gets a 502, not a silent disconnect
    "flow_detail": 0,  # mitmdump's own log prints URLs, and some hold keys
    "tcp_timeout": 3600,  # a reply that is not streamed can take longer than mitmproxy's ten minutes
    "body_size_limit": "1g",  # refused from its length alone, before any of it is held in memory
}


def _modes() -> list[mode_specs.ProxyMode]:
    return [mode_specs.ProxyMode.parse(spec) for spec in ctx.options.mode]


def _on_loopback(mode: mode_specs.ProxyMode) -> str:
    port = mode.listen_port(ctx.options.listen_port)
    if mode.listen_host(ctx.options.listen_host) or port is None:
        return mode.full_spec
    spec = mode.full_spec if mode.custom_listen_port is None else mode.full_spec.rpartition("@")[0]
    return f"{spec}@{LOOPBACK}:{port}"


def set_defaults() -> None:
    """Whatever the user set on the command line stays."""
    options = ctx.options
    options.update(**{key: value for key, value in DEFAULTS.items() if key in options and not options.has_changed(key)})
    if "termlog_verbosity" not in options or options.termlog_verbosity != "debug":
        logging.getLogger("mitmproxy.proxy").setLevel(logging.WARNING)  # else several lines for every request


async def rebind() -> None:
    """mitmdump has bound every interface before a script can stop it."""
    modes = [_on_loopback(mode) for mode in _modes()]
    if modes != list(ctx.options.mode):
        ctx.options.update(mode=modes)
        await ctx.master.addons.get("proxyserver").setup_servers()


def refuse_strangers(client: connection.Client) -> None:
    if not hosts.is_loopback(client.peername[0]) and not isinstance(client.proxy_mode, VIRTUAL_MODES):
        client.error = "Aperture serves this machine only."


def forward_port() -> int | None:
    """The port that takes both proxy requests and routes."""
    for server in ctx.master.addons.get("proxyserver").servers:
        if isinstance(server.mode, FORWARD_MODES) and server.listen_addrs:
            return int(server.listen_addrs[0][1])
    return None


def reverse_lines() -> list[str]:
    return [
        f"Base URL for {server.mode.data}: http://{LOOPBACK}:{server.listen_addrs[0][1]}"
        for server in ctx.master.addons.get("proxyserver").servers
        if isinstance(server.mode, mode_specs.ReverseMode) and server.listen_addrs
    ]


def ca_file() -> str:
    return str(Path(ctx.options.confdir).expanduser().absolute() / "mitmproxy-ca-cert.pem")


class Decryption:
    """Keeps `allow_hosts` in step with the settings. Any other host is tunnelled with its own certificate."""

    def __init__(self) -> None:
        self._users_own = list(ctx.options.allow_hosts)
        self._extra: tuple[str, ...] | None = None

    def follow(self, extra: tuple[str, ...]) -> None:
        if extra != self._extra:
            self._extra = extra
            # The option also applies to reverse upstreams, which would bypass the addon if left out.
            reverse = tuple(mode.address[0] for mode in _modes() if isinstance(mode, mode_specs.ReverseMode))
            ctx.options.update(allow_hosts=[*self._users_own, *hosts.patterns(extra + reverse)])

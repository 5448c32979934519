"""The clients that Aperture knows, one to a file: how to read its requests, and how to lead it through the proxy."""

import shlex
from collections.abc import Mapping

from aperture_ctx.addon.clients.base import Client
from aperture_ctx.addon.clients.claude import Claude
from aperture_ctx.addon.clients.codex import Codex
from aperture_ctx.addon.clients.gemini import Gemini
from aperture_ctx.addon.clients.generic import Generic
from aperture_ctx.addon.clients.opencode import Opencode

__all__ = ["CLIENTS", "GENERIC", "NAMED", "Client", "connect_lines", "recognise"]

GENERIC = Generic()
CLIENTS: tuple[Client, ...] = (Claude(), Codex(), Opencode(), Gemini(), GENERIC)
NAMED = {client.name: client for client in CLIENTS if client is not GENERIC}


def recognise(headers: Mapping[str, str]) -> Client:
    """The client that sent these headers, whose names are in lower case."""
    return next(client for client in CLIENTS if client.sent(headers))


def connect_lines(port: int, ca_file: str) -> list[str]:
    """For each client, a shell line that starts it through the proxy by interception."""
    proxy, ca = f"HTTPS_PROXY=http://127.0.0.1:{port}", shlex.quote(str(ca_file))
    return [f"{proxy} {client.ca_variable}={ca} {' '.join((name, *client.flags))}" for name, client in NAMED.items()]

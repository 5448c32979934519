"""`aperture doctor`: check each link between a client and the proxy, and say how to mend it."""

import asyncio
import os
import shutil
import socket
import ssl
import stat
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import click

from aperture_ctx.addon.clients import NAMED, Client
from aperture_ctx.addon.clients.wiring import ROUTE, Site
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file, socket_file, state_dir
from aperture_ctx.engine.protocol.records import ProxyInfo
from aperture_ctx.engine.settings import read_settings
from aperture_ctx.tui.commands import shared_proxy
from aperture_ctx.tui.commands.edits import Draft
from aperture_ctx.tui.commands.environ import users_environ
from aperture_ctx.tui.commands.setup import no_route, recorded
from aperture_ctx.tui.text import one_line

TOOLS = {"context_status", "context_search", "context_recall", "context_plan"}
PATIENCE_SECONDS = 30


class Finding(NamedTuple):
    subject: str
    state: str
    remedy: str = ""  # only for a fault


@click.command("doctor")
def command() -> None:
    """Check the config, the proxy, its socket and CA, the clients and the tools."""
    faults = 0
    for finding in _findings():
        mark = click.style("FAIL", fg="red", bold=True) if finding.remedy else click.style("ok  ", fg="green")
        click.echo(f"{mark} {finding.subject:<9} {one_line(finding.state)}")
        if finding.remedy:
            click.echo(f"{'':<15}{one_line(finding.remedy)}")
            faults += 1
    sys.exit(1 if faults else 0)


def _findings() -> Iterator[Finding]:
    yield _config()
    proxy = None
    try:
        proxy = shared_proxy.running()
        yield _socket(proxy)
    except ApertureError as error:
        yield Finding("socket", str(error), f"Check that {socket_file()} is yours, and restart the proxy.")
    yield from _proxy(proxy)
    yield _ca(proxy)
    port = (proxy and proxy.port) or shared_proxy.usual_port()
    for client in NAMED.values():
        try:
            yield _client(client, port)
        except ApertureError as error:
            yield Finding(client.name, str(error), "Mend that file or setting.")
    yield _tools()


def _config() -> Finding:
    try:
        settings = read_settings(config_file())
    except ApertureError as error:
        return Finding("config", str(error), "Mend the file, or delete it to get the defaults.")
    return Finding("config", f"{config_file()}: {f'mode {settings.mode}' if config_file().exists() else 'defaults'}")


def _socket(proxy: ProxyInfo | None) -> Finding:
    for path in (state_dir(), socket_file()):
        if path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077:
            return Finding("socket", f"{path} is open to other users.", f"Run: chmod go-rwx {path}")
    return Finding("socket", f"{socket_file()}: {'answers' if proxy else 'made when the proxy starts'}")


def _proxy(proxy: ProxyInfo | None) -> Iterator[Finding]:
    if not proxy:
        port = shared_proxy.usual_port()
        taken = f" Another program has port {port}." if _listens(port) else ""
        remedy = f"Set another `port` in {config_file()}. " if taken else ""
        yield Finding("proxy", f"Not running.{taken}", remedy + "Start it: `aperture run CLIENT` or `aperture proxy`.")
        return
    restart = f"Stop it (kill {proxy.pid}) and start it again. An open `aperture run` starts it by itself."
    if proxy.port is None:
        yield Finding(
            "proxy", f"Process {proxy.pid} cannot serve `aperture run` or `setup`.", shared_proxy.NO_REGULAR_MODE
        )
    elif not _listens(proxy.port):
        yield Finding("proxy", f"Process {proxy.pid} does not listen on 127.0.0.1:{proxy.port}.", restart)
    elif proxy.version != (installed := version("aperture-context")):
        yield Finding("proxy", f"It runs version {proxy.version}, and {installed} is installed.", restart)
    else:
        yield Finding("proxy", f"127.0.0.1:{proxy.port}, process {proxy.pid}, version {proxy.version}")
    for problem in proxy.problems:
        yield Finding("proxy", problem, "Mend that, then run `aperture doctor` again.")


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(2)
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _ca(proxy: ProxyInfo | None) -> Finding:
    if not proxy:
        return Finding("CA", "checked once the proxy runs")
    try:
        ssl.create_default_context(cafile=proxy.ca_file)
    except OSError as error:
        remedy = f"Delete the mitmproxy-ca files in {Path(proxy.ca_file).parent} and restart the proxy."
        return Finding("CA", f"{proxy.ca_file} cannot be loaded: {error}", remedy)
    return Finding("CA", proxy.ca_file)


def _client(client: Client, port: int) -> Finding:
    name = client.name
    again = f"Run `aperture setup {name}` again, or `aperture setup {name} --undo`."
    changes = [done.change for done in recorded(client)]
    for change in changes:
        if not Draft(Path(change.file)).holds(change):
            return Finding(name, f"{change.file} has lost {'.'.join(change.keys) or 'its text'}.", again)
        if ROUTE.fullmatch(str(change.value)) and f":{port}/" not in change.value:
            return Finding(name, f"{change.file} names another port than the proxy's, {port}.", again)
    program = shutil.which(name)
    if not (program or changes):
        return Finding(name, "not installed")
    aperture = shared_proxy.own_command()
    site = Site(environ=users_environ(), folder=Path.cwd(), aperture=aperture, port=port, open_route=no_route)
    wanted = client.setup(site)  # reads its configuration, and raises if that is broken
    if any(change.tools and change not in wanted for change in changes):
        return Finding(name, "It was set up by another installation of Aperture.", again)
    if not changes:
        return Finding(name, f"{program}: use `aperture run {name}`, or `aperture setup {name}`")
    tools_only = f" with the tools only, so it bypasses the proxy unless started by `aperture run {name}`"
    how = tools_only if all(change.tools for change in changes) else ""
    return Finding(name, f"{program or 'not on PATH'}: set up{how}")


def _tools() -> Finding:
    try:
        missing = TOOLS - asyncio.run(asyncio.wait_for(_served_tools(), PATIENCE_SECONDS))
    except Exception as error:  # whatever a broken server makes the SDK raise
        return Finding("tools", f"`aperture mcp` does not answer: {error!r}", "Run it to see why, or reinstall.")
    if missing:
        return Finding("tools", f"`aperture mcp` lacks {', '.join(sorted(missing))}.", "Reinstall Aperture.")
    return Finding("tools", f"`aperture mcp` serves all {len(TOOLS)}")


async def _served_tools() -> set[str]:
    import mcp

    program, *args = shared_proxy.own_command()
    server = mcp.StdioServerParameters(command=program, args=[*args, "mcp"], env=dict(os.environ))
    with open(os.devnull, "w") as log:
        async with mcp.Client(mcp.stdio_client(server, errlog=log)) as client:
            return {tool.name for tool in (await client.list_tools()).tools}

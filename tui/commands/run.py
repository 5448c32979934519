"""`aperture run`: a client, with the proxy and the tools wired in."""

import contextlib
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from aperture_ctx.addon.clients import GENERIC, NAMED, Client
from aperture_ctx.addon.clients.wiring import Site
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetStatus, OpenRoute, Target
from aperture_ctx.engine.protocol.records import Route
from aperture_ctx.tui import text
from aperture_ctx.tui.commands import child, shared_proxy
from aperture_ctx.tui.commands.environ import replacing, users_environ
from aperture_ctx.tui.link import NoProxyError, SilentProxyError, ask

NOT_FOUND, NOT_RUNNABLE = 127, 126  # as in a shell


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--from", "checkpoint", metavar="CHECKPOINT", default="", help="Start from this checkpoint's view.")
@click.argument("words", metavar="CLIENT [ARGS]...", nargs=-1, required=True, type=click.UNPROCESSED)
def command(checkpoint: str, words: tuple[str, ...]) -> None:
    """Start claude, codex, opencode, gemini or any other program through Aperture.

    Starts the proxy if none is running, and changes none of your files. The client's own arguments follow its name.
    """
    name, *args = words
    client = NAMED.get(Path(name).name, GENERIC)
    if not (program := shutil.which(name)):
        there = os.sep in name and os.path.exists(name)
        _say(f"{name} is not executable." if there else f"{name} was not found. Install it, or put it on PATH.")
        sys.exit(NOT_RUNNABLE if there else NOT_FOUND)
    proxy = shared_proxy.ensure()
    if proxy.port is None:
        raise ApertureError(shared_proxy.NO_REGULAR_MODE)
    folder, environ = Path.cwd(), users_environ()

    def open_route(upstreams: list[str]) -> Route:
        where, apis = str(folder), list(client.apis)
        return ask(OpenRoute(upstreams=upstreams, client=client.name, folder=where, checkpoint=checkpoint, apis=apis))

    with tempfile.TemporaryDirectory(prefix="aperture-") as scratch:
        site = Site(
            environ=environ,
            folder=folder,
            aperture=shared_proxy.own_command(),
            port=proxy.port,
            open_route=open_route,
            program=program,
            ca_file=proxy.ca_file,
            scratch=Path(scratch),
        )
        launch = client.launch(site, args)
        for note in (*proxy.problems, *launch.notes):
            _say(note)
        try:
            pid = child.spawn(program, [name, *launch.args], replacing(environ, launch.env | site.own_env))
        except OSError as error:
            _say(f"{name} cannot be run: {error.strerror}.")
            sys.exit(NOT_RUNNABLE)
        keeper = shared_proxy.Keeper(proxy.port)
        keeper.start()
        code = child.wait(pid)
    _say(keeper.problem or _farewell(client, name, launch.run))
    child.exit_like(code)


def _farewell(client: Client, name: str, run: str) -> str:
    try:
        info = ask(GetStatus(target=Target(run=run)), timeout=5)
    except NoProxyError:
        return "The proxy has stopped. The next `aperture run` starts it again."
    except SilentProxyError as error:
        return str(error)
    except ApertureError:
        return f"No conversation of {Path(name).name} went through the proxy."
    done = "no cut"
    if info.cuts:
        saved = f", about {text.dollars(info.account.saved)} saved" if info.account.saved >= 0.01 else ""
        done = f"{text.plural(info.cuts, 'cut')}, {text.tokens(info.archived)} archived{saved}"
    args = client.resume_args(info.session)
    resume = f" Resume with: aperture run {shlex.join([name, *args])}" if args else ""
    return f"{text.fill(info.used, info.budget.tokens)}, {done}.{resume}"


def _say(line: str) -> None:
    with contextlib.suppress(OSError):  # the terminal may be gone
        click.echo(f"aperture: {text.one_line(line)}", err=True)

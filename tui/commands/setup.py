"""`aperture setup`: write the wiring into a client's own configuration, or take it out again."""

import difflib
import re
from collections.abc import Iterable
from pathlib import Path

import click
import msgspec

from aperture_ctx.addon.clients import NAMED, Client, config
from aperture_ctx.addon.clients.wiring import Change, Site
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.files import write_whole
from aperture_ctx.engine.locations import make_private, state_dir
from aperture_ctx.engine.protocol.commands import OpenRoute
from aperture_ctx.engine.protocol.records import Route
from aperture_ctx.tui.commands import shared_proxy
from aperture_ctx.tui.commands.edits import Done, Draft
from aperture_ctx.tui.commands.environ import users_environ
from aperture_ctx.tui.commands.oneshot import confirm
from aperture_ctx.tui.link import NoProxyError, ask
from aperture_ctx.tui.text import printable

# A changed line may hold a key beside the change: in a URL, or in a file that is all on one line.
SECRET = re.compile(
    r"""((?:key|token|secret|password|authorization|custom_headers)\w*["']?\s*[:=]\s*["']?)[^"'{\[\s&][^"'&]*"""
    r"""|(://)[^/@\s"']+(?=@)""",
    re.IGNORECASE,
)


@click.command("setup")
@click.argument("name", metavar="CLIENT", type=click.Choice(list(NAMED)))
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--undo", is_flag=True, help="Take back what an earlier setup changed.")
@click.option("--tools-only", is_flag=True, help="Leave the base URL alone, so the client works without a proxy.")
@click.option("--port", type=click.IntRange(1, 65535), help="The proxy's. Default: the running one's, or the config's.")
def command(name: str, yes: bool, undo: bool, tools_only: bool, port: int | None) -> None:
    """Wire claude, codex, opencode or gemini to the proxy for good, for an IDE or a proxy that you start yourself."""
    client = NAMED[name]
    earlier = recorded(client)
    wanted = [] if undo else client.setup(_site(client, port, tools_only))
    wanted = [change for change in wanted if change.tools or not tools_only]
    drafts = {change.file: Draft(Path(change.file)) for change in (*wanted, *(done.change for done in earlier))}
    record = _redo(drafts, earlier, wanted)

    if changed := [draft for draft in drafts.values() if draft.text != draft.original]:
        for draft in changed:
            _show(draft)
        if not all(change.tools for change in wanted):
            click.echo(f"{client.title} will then work only while the proxy runs (`aperture proxy`).")
        if not yes:
            confirm("Make these changes?", "Nothing was changed.")
    _record(client, earlier + [done for done in record if done not in earlier])  # so that half a setup can be undone
    for draft in changed:
        draft.save()
    _record(client, record)

    if undo:
        click.echo(f"{client.title} is no longer wired to Aperture." if changed else "There is nothing to undo.")
    else:
        state = "set up" if changed else "already set up"
        click.echo(f"{client.title} is {state}. To take it back: aperture setup {name} --undo")


def recorded(client: Client) -> list[Done]:
    """What earlier setups changed, in order."""
    path = _record_file(client)
    try:
        return msgspec.json.decode(config.read_text(path) or "[]", type=list[Done])
    except msgspec.DecodeError as error:
        raise ApertureError(f"{path}, the record of an earlier setup, is damaged: {error}") from error


def _record_file(client: Client) -> Path:
    return state_dir() / f"setup-{client.name}.json"


def _record(client: Client, record: list[Done]) -> None:
    try:
        make_private(state_dir())
        write_whole(_record_file(client), msgspec.json.encode(record))
    except OSError as error:
        raise ApertureError(f"{_record_file(client)} cannot be written: {error}") from error


def _redo(drafts: dict[str, Draft], earlier: list[Done], wanted: list[Change]) -> list[Done]:
    """Bring the drafts from the earlier changes to the wanted ones. A value that the user has since changed stays."""
    standing = [done for done in earlier if drafts[done.change.file].holds(done.change)]
    if all(done.change in wanted for done in standing):
        record = standing
    else:
        record = []
        for done in reversed(standing):
            drafts[done.change.file].revert(done)
    for change in wanted:
        if not drafts[change.file].holds(change):
            record.append(drafts[change.file].apply(change))
    return record


def no_route(upstreams: list[str]) -> Route:
    """For when the base URLs are not going to be used."""
    return Route("", {url: url for url in upstreams})


def _site(client: Client, port: int | None, tools_only: bool) -> Site:
    def open_route(upstreams: list[str]) -> Route:
        if tools_only:
            return no_route(upstreams)
        try:
            return ask(OpenRoute(upstreams=upstreams, client=client.name))
        except NoProxyError as error:
            raise ApertureError(
                f"{client.title} uses a gateway, which the proxy must learn of. Start `aperture proxy`, then try again."
            ) from error

    proxy = shared_proxy.running()
    port = port or (proxy.port if proxy else shared_proxy.usual_port())
    if port is None:
        raise ApertureError(shared_proxy.NO_REGULAR_MODE)
    aperture = shared_proxy.own_command()
    return Site(environ=users_environ(), folder=Path.cwd(), aperture=aperture, port=port, open_route=open_route)


def _show(draft: Draft) -> None:
    verb = "Create" if draft.original is None else "Delete" if draft.text is None else "Change"
    click.secho(f"{verb} {printable(str(draft.path))}", bold=True)
    for line in _changed_lines(draft):
        masked = SECRET.sub(lambda found: f"{found[1] or found[2]}***", line)
        click.secho(printable(masked), fg="green" if line.startswith("+") else "red")
    click.echo()


def _changed_lines(draft: Draft) -> Iterable[str]:
    old, new = ((text or "").splitlines() for text in (draft.original, draft.text))
    return (line for line in list(difflib.unified_diff(old, new, n=0))[2:] if not line.startswith("@@"))

"""`aperture proxy`: mitmproxy and the addon in this process."""

import asyncio
import errno
import signal
import socket
from importlib.resources import files

import click

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file, state_dir
from aperture_ctx.engine.settings import LiveSettings


@click.command("proxy")
@click.option("-p", "--port", type=click.IntRange(0, 65535), help="In place of the configured port; 0 for any.")
@click.option("--set", "options", multiple=True, metavar="OPTION=VALUE", help="Set one of mitmproxy's options.")
@click.option("--script", is_flag=True, help="Print the path of aperture.py, for `mitmdump -s`, and exit.")
def command(port: int | None, options: tuple[str, ...], script: bool) -> None:
    """Run the proxy alone, in the foreground."""
    if script:
        click.echo(files("aperture_ctx.addon") / "data" / "aperture.py")
    else:
        asyncio.run(_serve(LiveSettings(config_file()).current().port if port is None else port, options))


async def _serve(port: int, settings: tuple[str, ...]) -> None:
    from mitmproxy import exceptions, optmanager
    from mitmproxy.options import Options
    from mitmproxy.tools.dump import DumpMaster

    from aperture_ctx.addon.listening import LOOPBACK
    from aperture_ctx.addon.proxy import Hooks
    from aperture_ctx.addon.service import Service

    service = Service()  # first, so that a second proxy hears of the first one and not of a busy port
    folder = state_dir() / "mitmproxy"
    options = Options(listen_host=LOOPBACK, listen_port=port, confdir=str(folder))
    master = DumpMaster(options, with_dumper=False)
    try:
        optmanager.load_paths(options, folder / "config.yaml")
        options.set(*settings)
    except exceptions.OptionsError as error:
        raise ApertureError(f"mitmproxy's options: {error}") from error
    _check_free(LOOPBACK, port)
    Hooks(service).install()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, master.shutdown)
    await master.run()


def _check_free(host: str, port: int) -> None:
    """mitmproxy's own message recommends an option that this command does not have."""
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be opened ({error.strerror})"
        raise ApertureError(
            f"Port {port} {cause}. Choose another with --port, or `port` in {config_file()}."
        ) from error

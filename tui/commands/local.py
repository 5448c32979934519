"""One-shot commands for callers with no terminal: `/aperture ...` in a client, and the dashboard's command line."""

import click

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.commands.main import COMMANDS, ONE_SHOTS, summaries
from aperture_ctx.tui.commands.oneshot import Caller
from aperture_ctx.tui.commands.phrases import table
from aperture_ctx.tui.text import printable

NAMES = tuple(name for names in ONE_SHOTS.values() for name in names)
HELP_WORDS = ("help", "--help", "-h")


def _command(name: str) -> click.Command:
    if name not in NAMES:
        raise ApertureError(f"There is no command {name[:40]!r} here. Try: {', '.join(NAMES)}.")
    return COMMANDS[name]


def _help(name: str | None) -> str:
    if name:
        command = _command(name)
        return command.get_help(click.Context(command, info_name=name, help_option_names=[]))
    return "\n".join(table(summaries(NAMES)))


def answer(words: list[str], target: Target) -> str:
    """What `aperture WORDS` would print for this conversation, or its error. No words: its status."""
    name, *arguments = words or ["status"]
    caller = Caller(target)
    try:
        if name in HELP_WORDS:
            return _help(arguments[0] if arguments else None)
        if arguments in (["--help"], ["-h"]):
            return _help(name)
        command = _command(name)
        with command.make_context(name, arguments, obj=caller, help_option_names=[]) as context:
            command.invoke(context)
    except ApertureError as error:
        return printable(str(error))
    except click.ClickException as error:
        return printable(error.format_message())
    return "\n".join(caller.output)

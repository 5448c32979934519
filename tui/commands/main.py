"""The `aperture` command. A subcommand's module is imported only when it is used, so that one-shots start quickly."""

import importlib
import sys
from collections import UserDict
from collections.abc import Iterable
from typing import Any

import click

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.tui.text import printable

# Each of these modules exposes `command`.
PROGRAMS = ("run", "proxy", "demo", "setup", "doctor", "replay", "mcp", "statusline", "hook")
# The one-shots, by the module that defines each under its own name.
ONE_SHOTS = {
    "looking": ("status", "blocks", "show", "search", "conversations"),
    "actions": ("archive", "compress", "restore", "promote", "recall", "pin", "unpin"),
    "steering": ("commit", "discard", "undo", "pause", "resume", "compact", "edit"),
    "checkpoints": ("checkpoint",),
    "forgetting": ("forget",),
}
SECTIONS = {
    "Start": PROGRAMS,
    "Look at a conversation": ONE_SHOTS["looking"],
    "Act on blocks (ids and ranges, as in b3 b7-b20)": ONE_SHOTS["actions"],
    "Steer": ONE_SHOTS["steering"] + ONE_SHOTS["checkpoints"] + ONE_SHOTS["forgetting"],
}
PLACES = {name: (name, "command") for name in PROGRAMS} | {
    name: (module, name) for module, names in ONE_SHOTS.items() for name in names
}


class LazyCommands(UserDict[str, Any]):
    """Holds where each command is defined, and gives the command."""

    def __getitem__(self, name: str) -> click.Command:
        module, attribute = self.data[name]
        command: click.Command = getattr(importlib.import_module(f"aperture_ctx.tui.commands.{module}"), attribute)
        return command


COMMANDS = LazyCommands(PLACES)


def summaries(names: Iterable[str]) -> list[tuple[str, str]]:
    return [(name, COMMANDS[name].get_short_help_str(120)) for name in names if not COMMANDS[name].hidden]


class SectionedGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(PLACES)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(summaries(names))


@click.group(
    "aperture",
    cls=SectionedGroup,
    commands=COMMANDS,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog='Shell completion: eval "$(_APERTURE_COMPLETE=bash_source aperture)", or zsh_source, or fish_source.',
)
@click.option("-c", "--conversation", metavar="ID", default="", help="The conversation to open.")
@click.version_option(package_name="aperture-context", message="aperture %(version)s")
@click.pass_context
def cli(context: click.Context, conversation: str) -> None:
    """See and manage the context of a coding agent. With no command, open the dashboard."""
    if context.invoked_subcommand is None:
        from aperture_ctx.tui.dashboard.app import run_dashboard

        run_dashboard(conversation=conversation)


def main() -> None:
    try:
        cli(prog_name="aperture")  # click itself is quiet about a broken pipe
    except (ApertureError, OSError) as error:
        click.echo(f"aperture: {printable(str(error))}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()

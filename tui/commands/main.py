"""The `aperture` command. A subcommand's module is imported only when it is used, so that one-shots start quickly."""

import importlib
import sys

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


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in PLACES:
            return None
        module, attribute = PLACES[cmd_name]
        command: click.Command = getattr(importlib.import_module(f"aperture_ctx.tui.commands.{module}"), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = {name: command for name in names if (command := self.get_command(ctx, name))}
            with formatter.section(title):
                formatter.write_dl(
                    [(name, each.get_short_help_str(120)) for name, each in commands.items() if not each.hidden]
                )


@click.group(
    "aperture",
    cls=LazyGroup,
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
    except ApertureError as error:
        click.echo(f"aperture: {printable(str(error))}", err=True)
        sys.exit(1)


if __name__ == "__main__":
    main()

"""`aperture replay`: what Aperture would have done to a session that the user has already had."""

import json
import shutil
import sys
from pathlib import Path

import click
import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file
from aperture_ctx.engine.settings import read_settings, settings_from
from aperture_ctx.tui.text import one_line, printable

WIDEST_CHART = 100


@click.command("replay")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--ceiling", metavar="TOKENS", help="In place of the configured ceiling, as in 150k.")
@click.option("--watch", "watching", is_flag=True, help="Show it in the dashboard.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(file: Path, ceiling: str | None, watching: bool, as_json: bool) -> None:
    """Play a Claude Code or Codex session log through the engine, offline.

    Claude Code keeps its logs in ~/.claude/projects/, and Codex in ~/.codex/sessions/.
    """
    from aperture_ctx.tui.replay.logs import read_session
    from aperture_ctx.tui.replay.outcome import replay
    from aperture_ctx.tui.replay.report import report
    from aperture_ctx.tui.simulation.scratch import scratch_home

    if watching and as_json:
        raise ApertureError("--watch shows the dashboard and prints nothing, so it cannot be used with --json.")
    own = read_settings(config_file())
    settings = {"ceiling": ceiling or own.ceiling, "soft": own.soft, "medium": own.medium, "hard": own.hard}
    settings_from(settings, "--ceiling")
    session = read_session(file)
    with scratch_home(settings) as home:
        if watching:
            from aperture_ctx.tui.replay.watch import watch

            watch(session, one_line(file.name))
            return
        with click.progressbar(
            length=len(session.steps),
            label="Replaying requests",
            show_pos=True,
            show_eta=False,
            file=sys.stderr,
            hidden=not sys.stderr.isatty(),
        ) as bar:
            outcome = replay(session, home, bar.update)
    if as_json:
        click.echo(json.dumps(msgspec.to_builtins(outcome)))
    else:
        click.echo(printable("\n".join(report(outcome, min(shutil.get_terminal_size().columns, WIDEST_CHART)))))

"""`aperture forget`."""

import time
from contextlib import closing

import click

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file, state_dir
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import ConversationInfo
from aperture_ctx.engine.settings import LiveSettings
from aperture_ctx.tui.commands.oneshot import Answer, confirm, need_terminal, one_shot
from aperture_ctx.tui.commands.phrases import heading
from aperture_ctx.tui.link import NoProxyError, ask

WARNING = "Archives, summaries and checkpoints go too, and a client that resumes sends its whole history again."


def _ask_anyway[Result](command: commands.Command[Result]) -> Result:
    """Ask the proxy, or with none running, the engine itself under the proxy's lock."""
    try:
        return ask(command)
    except NoProxyError:
        from aperture_ctx.addon.lock import take_state
        from aperture_ctx.engine.control import Control
        from aperture_ctx.engine.hub import Hub

        with take_state(state_dir()), closing(Hub(state_dir(), LiveSettings(config_file()))) as hub:
            result: Result = Control(hub).handle(command, time.time())
            return result


def _described(target: Target) -> ConversationInfo:
    try:
        return _ask_anyway(commands.GetStatus(target=target))
    except ApertureError:  # a damaged one cannot be opened, but is still listed
        for info in _ask_anyway(commands.GetOverview()).conversations:
            if info.id == target.id:
                return info
        raise


@click.command()
@click.argument("which", metavar="[ID]", required=False)
@click.option("--all", "everything", is_flag=True, help="Every conversation.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@one_shot
def forget(target: Target, which: str | None, everything: bool, yes: bool) -> Answer:
    """Remove a conversation, or all, for good. Works with no proxy running."""
    if which == "" or (everything and (which or click.get_current_context().params["conversation"])):
        raise click.UsageError("Give either a conversation's id or --all.")
    lines = []
    if not everything:
        info = _described(Target(id=which) if which else target)
        target, lines = Target(id=info.id), [heading(info)]
    if not yes:
        question = "Forget every conversation?" if everything else f"{lines[0]}\nForget it?"
        need_terminal(f"{question} This cannot be undone. Add --yes to go on.")
        confirm(f"{question} {WARNING}", "Nothing was forgotten.")
    outcome = _ask_anyway(commands.Forget(target=target, everything=everything))
    return Answer(outcome, [*lines, outcome.message], aside="".join(lines))

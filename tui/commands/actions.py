"""The actions on blocks. Each commits a plan of its own, unless told to stage it or only to price it."""

import sys
from collections.abc import Callable

import click
import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import Actions, Compress
from aperture_ctx.tui.commands.oneshot import Answer, ids_argument, need_terminal, one_shot
from aperture_ctx.tui.commands.phrases import outcome_answer
from aperture_ctx.tui.link import ask

summary_option = click.option("-m", "--summary", help="The text; `-` reads standard input.")


def _planning(function: Callable[..., None]) -> Callable[..., None]:
    function = click.option("--stage", is_flag=True, help="Add to the staged plan, for `aperture commit`.")(function)
    function = click.option("-n", "--dry-run", is_flag=True, help="Print the price and change nothing.")(function)
    return ids_argument(function)


def _propose(target: Target, actions: Actions, dry_run: bool, stage: bool) -> Answer:
    then = "preview" if dry_run else "stage" if stage else "commit"
    return outcome_answer(ask(commands.Propose(target=target, actions=actions, then=then)))


def _action(name: str, description: str) -> click.Command:
    @click.command(name, help=description)
    @_planning
    @one_shot
    def act(target: Target, ids: tuple[str, ...], dry_run: bool, stage: bool) -> Answer:
        return _propose(target, msgspec.convert({name: ids}, Actions), dry_run, stage)

    return act


archive = _action("archive", "Take blocks out of the model's view, and leave a note.")
restore = _action("restore", "Return archived blocks to their place.")
promote = _action("promote", "Move a round up to the start of the view, and pin it.")
recall = _action("recall", "Put a copy of archived blocks at the end of the view.")
pin = _action("pin", "Keep blocks from being archived.")
unpin = _action("unpin", "Let pinned blocks be archived again.")


def with_summary(given: str | None, draft: str, send: Callable[[str], Answer]) -> Answer:
    """Send the text from the option, standard input or $EDITOR. What was typed in an editor is never lost."""
    typed = None
    if given in (None, "-"):
        need_terminal('From here, give the text with --summary "...".')
    if given == "-" or (given is None and not sys.stdin.isatty()):
        try:
            given = sys.stdin.buffer.read().decode("utf-8-sig").replace("\r\n", "\n")
        except UnicodeError as error:
            raise ApertureError(f"The summary on standard input is not UTF-8 text: {error}") from error
    elif given is None:
        given = typed = click.edit(draft, extension=".md")
    if not (text := (given or "").strip()):
        raise ApertureError("No summary was given, so nothing has changed.")
    try:
        return send(text)
    except ApertureError as error:
        if typed:
            raise ApertureError(f"{error}\nYour text was:\n{text}") from error
        raise


@click.command()
@_planning
@summary_option
@one_shot
def compress(target: Target, ids: tuple[str, ...], dry_run: bool, stage: bool, summary: str | None) -> Answer:
    """Replace blocks by your summary, from --summary, standard input or $EDITOR."""
    # Wrong ids are found before anything is typed, and the conversation cannot change meanwhile.
    shown = ask(commands.Show(target=target, ids=list(ids)))
    target = Target(id=shown.conversation.id)
    return with_summary(
        summary, "", lambda text: _propose(target, Actions(compress=[Compress(list(ids), text)]), dry_run, stage)
    )

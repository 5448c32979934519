"""`aperture checkpoint`."""

import click

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.commands.oneshot import Answer, one_shot
from aperture_ctx.tui.commands.phrases import ago, block_table, heading, outcome_answer, table
from aperture_ctx.tui.link import ask
from aperture_ctx.tui.text import one_line, tokens

VERBS = ("list", "compare", "back", "delete")


def _list(target: Target) -> Answer:
    found = ask(commands.ListCheckpoints(target=target))
    rows = [
        (one_line(each.name), ago(each.at), each.last_block, tokens(each.tokens), "before a cut" * each.automatic)
        for each in found.checkpoints
    ]
    lines = table([("name", "made", "up to", "tokens", ""), *rows], right=[3])
    return Answer(found, [heading(found.conversation), *(lines if rows else ["It has no checkpoints."])])


def _compare(target: Target, first: str, second: str = "") -> Answer:
    info = ask(commands.GetStatus(target=target))
    found = ask(commands.CompareCheckpoints(target=Target(id=info.id), first=first, second=second))
    names = found.first, found.second or "now"
    lines = [
        heading(info),
        f"{names[0]}: {tokens(found.first_tokens)} tokens; {names[1]}: {tokens(found.second_tokens)}",
    ]
    for name, rows in zip(names, (found.only_first, found.only_second), strict=True):
        lines += ["", f"Only in {name}:", *block_table(rows)] if rows else []
    if not found.only_first and not found.only_second:
        lines.append("Both hold the same blocks.")
    return Answer(found, lines, aside=heading(info))


@click.command()
@click.argument("words", nargs=-1, metavar="[NAME | list | compare NAME [NAME] | back NAME | delete NAME]")
@one_shot
def checkpoint(target: Target, words: tuple[str, ...]) -> Answer:
    """Name the model's view as it is now; list, compare, delete or go back to such checkpoints.

    Going back archives later work and leaves files on disk as they are. `aperture run --from NAME` starts a fork.
    """
    match words:
        case () | ("list",):
            return _list(target)
        case ("compare", *names) if 1 <= len(names) <= 2:
            return _compare(target, *names)
        case ("back", name):
            return outcome_answer(ask(commands.GoBack(target=target, name=name)))
        case ("delete", name):
            return outcome_answer(ask(commands.DeleteCheckpoint(target=target, name=name)))
        case (name,) if name not in VERBS:
            return outcome_answer(ask(commands.MakeCheckpoint(target=target, name=name)))
    raise click.UsageError("Write NAME, list, compare NAME [NAME], back NAME or delete NAME.")

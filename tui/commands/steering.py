"""One-shot commands for plans, the autopilot and summaries."""

import click

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.ids import parse_spans
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import Compress, Context
from aperture_ctx.engine.words import Actor
from aperture_ctx.tui.commands.actions import summary_option, with_summary
from aperture_ctx.tui.commands.oneshot import Answer, one_shot
from aperture_ctx.tui.commands.phrases import outcome_answer
from aperture_ctx.tui.link import ask

staged_by_option = click.option(
    "--by", type=click.Choice(Actor, case_sensitive=False), help="Whose plan, if more than one is staged."
)


def _staged(target: Target, by: Actor | None) -> tuple[Target, Actor]:
    """The user's own plan comes first; failing that, the only one there is."""
    if by:
        return target, by
    context = ask(commands.GetContext(target=target))
    actors = [plan.by for plan in context.plans if plan.status == "staged"]
    if not actors:
        raise ApertureError(
            "No plan is staged. An action with --stage starts one; without it, it is committed at once."
        )
    if len(actors) > 1 and Actor.USER not in actors:
        raise ApertureError("The model and the autopilot have each staged a plan. Choose one with --by.")
    return Target(id=context.info.id), actors[0] if len(actors) == 1 else Actor.USER


@click.command()
@staged_by_option
@one_shot
def commit(target: Target, by: Actor | None) -> Answer:
    """Commit a staged plan."""
    target, by = _staged(target, by)
    return outcome_answer(ask(commands.Commit(target=target, staged_by=by)))


@click.command()
@staged_by_option
@one_shot
def discard(target: Target, by: Actor | None) -> Answer:
    """Drop a staged plan."""
    target, by = _staged(target, by)
    return outcome_answer(ask(commands.Discard(target=target, staged_by=by)))


@click.command()
@one_shot
def undo(target: Target) -> Answer:
    """Take back the last committed plan."""
    return outcome_answer(ask(commands.Undo(target=target)))


@click.command()
@one_shot
def pause(target: Target) -> Answer:
    """Stop the autopilot for this conversation. Earlier cuts stay."""
    return outcome_answer(ask(commands.Pause(target=target)))


@click.command()
@one_shot
def resume(target: Target) -> Answer:
    """Start the autopilot again."""
    return outcome_answer(ask(commands.Pause(target=target, paused=False)))


@click.command()
@click.argument("focus", nargs=-1)
@one_shot
def compact(target: Target, focus: tuple[str, ...]) -> Answer:
    """Have the model summarise the older part of the conversation, and wait for it."""
    return outcome_answer(ask(commands.Compact(target=target, focus=" ".join(focus)), timeout=None))


def _summaries(context: Context) -> list[Compress]:
    """Oldest first: those that the model reads, and then those that wait for the next request."""
    notes = [note for cut in context.cuts if not cut.undone for note in cut.notes if note.summary]
    waiting = [each for plan in context.plans if plan.status == "committed" for each in plan.actions.compress]
    return [*(Compress(note.ids, note.source) for note in notes), *waiting]


@click.command()
@click.argument("block", required=False)
@summary_option
@one_shot
def edit(target: Target, block: str | None, summary: str | None) -> Answer:
    """Edit the summary that stands for BLOCK, or the latest one, in $EDITOR."""
    context = ask(commands.GetContext(target=target))
    notes = _summaries(context)
    if block:
        last = max((int(row.id[1:]) for row in context.rows), default=0)
        asked = [span.start for span in parse_spans([block], last)]
        notes = [note for note in notes if any(n in span for span in parse_spans(note.ids, last) for n in asked)]
    if not notes:
        none = f"No summary stands for {block}." if block else "This conversation has no summary."
        raise ApertureError(f"{none} `aperture compact` or `aperture compress` makes one.")
    target, at = Target(id=context.info.id), notes[-1].ids[0].partition("-")[0]

    def send(text: str) -> Answer:
        return outcome_answer(ask(commands.EditSummary(target=target, at=at, text=text)))

    return with_summary(summary, notes[-1].summary, send)

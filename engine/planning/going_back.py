"""The shape that returns the model's view to a checkpoint."""

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Shape, shape_of
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind
from aperture_ctx.engine.moments import Moment
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.words import Kind, Role

FILES_UNCHANGED = "Files on disk are unchanged: they still hold whatever the later work did."


def _later_work(conversation: Conversation, start: int) -> list[int]:
    """From this position up to the user's new message. The client's instructions still hold, so they stay."""
    layout, history = conversation.layout, conversation.history
    units = [u for u in layout.units if start <= history.place[u.blocks[0].number] < history.last_reply.stop]
    staying = {unit for unit in units if unit.blocks[0].kind is Kind.INSTRUCTION or not layout.can_leave_whole(unit)}
    openers = {unit.turn for unit in staying if unit.role is Role.ASSISTANT}  # a reply must follow the user's voice
    return [number for unit in units if unit not in staying for number in unit.numbers if number not in openers]


def shape_at(conversation: Conversation, moment: Moment) -> tuple[Shape, list[Note]] | None:
    """With the note that tells the model. None if the history no longer passes through the checkpoint."""
    history, ledger = conversation.history, conversation.ledger
    if (end := moment.end_in(history)) is None:
        return None
    shape = shape_of(ledger.plans.get(moment.plan), ledger, history)
    later = _later_work(conversation, history.starts[end])
    span = f" ({ids.span(min(later), max(later))})" if later else ""
    words = f"The user took this conversation back to checkpoint {moment.name!r}. The work after it{span} is archived."
    if later:
        # No index: the point is that the model does not see this work.
        silent = Note(
            kind=NoteKind.RETURN, at=moment.last, content=Content(""), tokens=0, hides=tuple(later), source=words
        )
        shape.notes.append(silent)
    way_back = " context_search finds the archived work." if conversation.record.has_tools else ""
    content = Content(f"[Aperture, not the user: {words} {FILES_UNCHANGED} Read before you edit.{way_back}]")
    edge, tokens = history.edge, conversation.weigh(content)
    return shape, [Note(kind=NoteKind.RETURN, at=edge.number, content=content, tokens=tokens)] if edge else []

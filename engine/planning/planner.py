"""Works an order out into a plan for the latest history. Nothing here changes the conversation."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from aperture_ctx.engine.arrangement import Arrangement, Shape
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.history import History
from aperture_ctx.engine.ledger import Note, NoteKind, Plan
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning.going_back import shape_at
from aperture_ctx.engine.planning.price import first_difference, price_of
from aperture_ctx.engine.planning.reshape import last_undoable, recall_notes, reshape, shape_before
from aperture_ctx.engine.planning.selection import Selection
from aperture_ctx.engine.planning.thinking import Loss, binds_thinking, thinking_lost
from aperture_ctx.engine.protocol.records import Price
from aperture_ctx.engine.words import Kind

UNPRICED = Price(0, 0, 0, 0, None)


@dataclass(slots=True)
class Draft:
    order: Order
    plan: Plan
    history: History
    before: Arrangement
    after: Arrangement
    skipped: list[str]
    must_wait: bool  # it cannot go out with this history, only with a later one

    @property
    def changes_nothing(self) -> bool:
        return self.before.shape == self.after.shape and not (self.plan.cut or self.order.recall or self.order.back_to)


def work_out(conversation: Conversation, order: Order, now: float, base: Arrangement | None = None) -> Draft:
    conversation.count()
    base = base or conversation.arrangement
    if order.undo:
        undone = last_undoable(base)
        shape = shape_before(conversation, base, undone) if undone else base.shape
        draft = draft_for(conversation, order, base, shape, now)
        draft.plan = draft.after.plans[-1] = replace(draft.plan, undoable=False, undoes=undone.id if undone else "")
        return draft
    if order.back_to:
        shape, told = shape_at(conversation, order.back_to) or (base.shape, [])
        draft = draft_for(conversation, order, base, shape, now, told)
        draft.must_wait |= all(block.kind is not Kind.USER for block in conversation.history.trailing)
        return draft
    selection = Selection(conversation, order, base)
    edge = conversation.history.edge if order.recall else None
    copies = recall_notes(conversation, order.recall, edge.number) if edge else []
    draft = draft_for(conversation, order, base, reshape(conversation, selection), now, copies)
    draft.skipped = selection.skipped
    draft.must_wait |= bool(order.recall) and not edge
    return draft


def draft_for(
    conversation: Conversation, order: Order, base: Arrangement, shape: Shape, now: float, trailing: Sequence[Note] = ()
) -> Draft:
    """The plan that gives the view this shape. `trailing` notes arrive at its edge, which cuts nothing."""
    history = conversation.history
    old_line, new_line = base.lineup(history), Arrangement(base.plans, shape, base.answers).lineup(history)
    cut, loss = old_line != new_line, Loss()
    if cut:
        untouched = old_line[: first_difference(old_line, new_line)]
        spent = {item for item in new_line[len(untouched) :] if isinstance(item, Note) and item.kind is NoteKind.NOTICE}
        shape = Shape([note for note in shape.notes if note not in spent], shape.promoted, shape.pinned)
        if binds_thinking(conversation):
            loss = thinking_lost(conversation, base, untouched)
    shape = Shape([*shape.notes, *trailing], shape.promoted, shape.pinned)
    plan = Plan(
        anchor=history.anchor.number,
        at=now,
        by=order.by,
        reason=order.reason,
        price=UNPRICED,
        cut=cut,
        notes=tuple(note.id for note in shape.notes),
        written=tuple(note for note in shape.notes if note.id not in conversation.ledger.notes),
        promoted=shape.promoted,
        pinned=shape.pinned,
        removed_thinking=tuple(sorted(loss.removed)),
        void_thinking=tuple(sorted(loss.void)),
        drop_block=base.drop_block or loss.drop_block,
        settled=_settled(conversation, shape) if cut else base.settled,
        undoable=not any(note.kind is NoteKind.NOTICE for note in trailing),
    )
    after = Arrangement([*base.plans, plan], shape, base.answers)
    after.plans[-1] = plan = replace(plan, price=price_of(conversation, base, after, now))
    return Draft(order, plan, history, base, after, [], loss.must_wait)


def _settled(conversation: Conversation, shape: Shape) -> int:
    """The last carrier: the next cut is likely to leave everything up to it alone."""
    carriers = [note.at for note in shape.notes if note.held and conversation.blocks[note.at].kind is Kind.RESULT]
    return max(carriers, key=conversation.history.place.__getitem__, default=0)

"""Stage, commit, discard and undo: the same for the user, the model and the autopilot.

A committed order waits in the record until a new main request can carry it out. Call all but `outlook` and
`preview` inside `Conversation.change`.
"""

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning import quality
from aperture_ctx.engine.planning.planner import Draft, work_out
from aperture_ctx.engine.planning.reshape import last_undoable
from aperture_ctx.engine.planning.wording import cut_in_brief
from aperture_ctx.engine.words import Actor, Mode


def pending_drafts(conversation: Conversation, now: float) -> list[Draft]:
    drafts: list[Draft] = []
    for order in conversation.record.pending if conversation.history.blocks else ():
        drafts.append(work_out(conversation, order, now, drafts[-1].after if drafts else None))
    return drafts


def outlook(conversation: Conversation, now: float) -> Arrangement:
    """The arrangement once every committed order is carried out."""
    drafts = pending_drafts(conversation, now)
    return drafts[-1].after if drafts else conversation.arrangement


def preview(conversation: Conversation, order: Order, now: float) -> Draft:
    """The draft's order has its summaries scored and completed."""
    conversation.check_has_text()
    base = outlook(conversation, now)
    draft = work_out(conversation, quality.scored(conversation, order, base), now, base)
    quality.check_saving(conversation, draft)
    return draft


def stage(conversation: Conversation, order: Order, now: float) -> Draft:
    """Add to what the same actor has staged."""
    record = conversation.record
    draft = preview(conversation, record.staged[order.by].plus(order) if order.by in record.staged else order, now)
    discard(conversation, order.by)
    if not draft.changes_nothing:
        record.staged = record.staged | {order.by: draft.order}
    return draft


def discard(conversation: Conversation, by: Actor) -> Order | None:
    record = conversation.record
    order, record.staged = record.staged.get(by), {actor: o for actor, o in record.staged.items() if actor is not by}
    return order


def check_open(conversation: Conversation) -> None:
    """Raises unless a plan may be committed."""
    conversation.check_editable()
    if conversation.world.settings.mode is Mode.OBSERVE:
        raise ApertureError("Aperture is in observe mode, and changes no request. Set the mode to suggest or auto.")


def commit(conversation: Conversation, order: Order, now: float) -> Draft:
    check_open(conversation)
    draft = preview(conversation, order, now)
    _check_fit(conversation, draft)
    if not draft.changes_nothing:
        orders = (*conversation.record.pending, draft.order)
        beyond_shape = any(each.undo or each.recall or each.back_to for each in orders)
        # Orders that cancel each other would still cost the thinking after them.
        cancelled = len(orders) > 1 and not beyond_shape and draft.after.shape == conversation.arrangement.shape
        conversation.record.pending = () if cancelled else orders
    return draft


def _check_fit(conversation: Conversation, draft: Draft) -> None:
    """The user may go past the budget, but nobody past what the provider or the client would take."""
    price, budget = draft.plan.price, conversation.budget
    walls = [wall for wall in (conversation.model.input_limit, conversation.record.window) if wall]
    limit = min(walls, default=budget.tokens) if draft.order.by is Actor.USER else budget.hard
    if price.after > max(limit, price.before):
        raise ApertureError(
            f"That would take the context to {ids.short(price.after)} tokens, and there is room for {ids.short(limit)}."
            " Bring back less, or archive something in the same plan."
        )


def cancel_last(conversation: Conversation) -> Order | None:
    """Take back the latest order if it is still waiting."""
    record = conversation.record
    if not record.pending or record.pending[-1].undo:
        return None
    order, record.pending = record.pending[-1], record.pending[:-1]
    return order


def undo(conversation: Conversation, now: float) -> Draft:
    if not (plan := last_undoable(outlook(conversation, now))):
        raise ApertureError("There is nothing to undo.")
    reason = f"undoes the cut from {cut_in_brief(plan)}" if plan.cut else f"undoes a plan of the {plan.by}'s"
    return commit(conversation, Order(by=Actor.USER, undo=True, reason=reason), now)


def carry_out(conversation: Conversation, now: float) -> None:
    """Move the waiting orders into the ledger, in their order, as far as the latest history allows."""
    record, history = conversation.record, conversation.history
    record.pending = tuple(order for order in record.pending if not order.needs or history.holds(order.needs))
    while record.pending:
        draft = work_out(conversation, record.pending[0], now)
        if draft.must_wait:
            return
        record.pending = record.pending[1:]
        if not draft.changes_nothing or draft.plan.undoes:
            conversation.append(draft.plan)
            conversation.untried.append(draft.order)

"""Cuts when nobody else does (design, section 6)."""

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.words import Actor, Mode, Zone


def suggest(conversation: Conversation) -> Order | None:
    """The cut that the autopilot would make now, if there is anything worth archiving."""
    layout, hidden = conversation.layout, conversation.arrangement.hidden
    old = frozenset(n for n in layout.unit_of if layout.zone(n) is Zone.MIDDLE and n not in hidden)
    return Order(by=Actor.AUTOPILOT, archive=old, reason="the context passed the hard threshold") if old else None


def prepare(conversation: Conversation) -> bool:
    """Between requests: a slice of what the next cut will need. Returns whether more remains."""
    return conversation.study()


def steer(conversation: Conversation, now: float) -> None:
    """On a new main request, inside `Conversation.change`, after everyone else's orders."""
    budget = conversation.budget
    if conversation.used_at_most < budget.hard or conversation.used < budget.hard:
        return
    if not (order := suggest(conversation)):
        return
    draft = work_out(conversation, order, now)
    if draft.must_wait or draft.plan.price.freed < conversation.used // 10:
        return
    if conversation.world.settings.mode is Mode.SUGGEST:
        conversation.record.staged = conversation.record.staged | {Actor.AUTOPILOT: order}
    else:
        conversation.append(draft.plan)

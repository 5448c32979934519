"""Cuts when nobody else does (design, section 6)."""

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.words import Actor, Mode, Zone


def steer(conversation: Conversation, now: float) -> None:
    """On a new main request, inside `Conversation.change`, after everyone else's orders."""
    budget = conversation.budget
    if conversation.used_at_most < budget.hard or conversation.used < budget.hard:
        return
    layout = conversation.layout
    old = frozenset(number for number in layout.unit_of if layout.zone(number) is Zone.MIDDLE)
    order = Order(by=Actor.AUTOPILOT, archive=old, reason="the context passed the hard threshold")
    draft = work_out(conversation, order, now)
    if draft.must_wait or draft.plan.price.freed < conversation.used // 10:
        return
    if conversation.world.settings.mode is Mode.SUGGEST:
        conversation.record.staged = conversation.record.staged | {Actor.AUTOPILOT: order}
    else:
        conversation.append(draft.plan)

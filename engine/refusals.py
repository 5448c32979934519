"""What to do when a provider turns a request down (design, rule 9)."""

from msgspec.structs import replace

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Plan, Withdrawal
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.parts import Refusal
from aperture_ctx.engine.planning import autopilot
from aperture_ctx.engine.planning.older import replace_by_extracts
from aperture_ctx.engine.planning.planner import draft_for
from aperture_ctx.engine.planning.thinking import binds_thinking
from aperture_ctx.engine.tools.answers import retract, retract_plans
from aperture_ctx.engine.tools.rereads import fill_stubs
from aperture_ctx.engine.words import Actor, Kind, Mode

QUIET_REQUESTS = 8  # after the first refusal; it doubles with each
SMALLEST_WINDOW = 8000  # a refusal of less is about something else


def mend(conversation: Conversation, refusal: Refusal, words: str, now: float) -> str:
    """Inside `Conversation.change`. Says what was changed so that a resend may pass, or "" if nothing was."""
    record, ledger, arrangement = conversation.record, conversation.ledger, conversation.arrangement
    untried = ledger.entries[record.accepted :]
    plans = [plan for plan in arrangement.plans if plan in untried]
    # A notice is too small to be the cause.
    freed = sum(plan.price.freed for plan in plans if plan.cut or plan.by is not Actor.AUTOPILOT)
    if refusal is Refusal.TOO_LONG and freed >= 0:
        if mended := _cut_to_fit(conversation, now):
            return mended
    elif plans:
        return _withdraw(conversation, plans, refusal, words)
    if refusal is Refusal.NO_DROP_BLOCK and arrangement.drop_block:
        record.refuses_drop_block = True
        return _remove_thinking(conversation, arrangement.lost_thinking, "the provider does not know drop_block", now)
    # One first seen in mid-history may have been forgotten, with the ledger that its thinking was bound to.
    may_have_had_entries = record.requests == 1 and conversation.world.settings.mode is not Mode.OBSERVE
    if refusal is Refusal.BOUND_THINKING and (ledger.entries or may_have_had_entries):
        record.found_binding = True
        thinking = {block.number for block in conversation.history.blocks if block.kind is Kind.THINKING}
        if thinking - arrangement.removed_thinking:
            return _remove_thinking(conversation, thinking, "the provider refused earlier thinking", now)
    if answers := [answer for answer in arrangement.answers if answer in untried]:
        for answer in answers:
            retract(conversation, answer, "The provider refused this answer. Ask for less.")
        record.accepted = len(ledger.entries)
        return f"The provider refused an answer of Aperture's, so it was withdrawn: {words}"
    return ""


def _withdraw(conversation: Conversation, plans: list[Plan], refusal: Refusal, words: str) -> str:
    record = conversation.record
    unforeseen_binding = refusal is Refusal.BOUND_THINKING and not binds_thinking(conversation)
    for plan in plans:
        conversation.append(Withdrawal(plan.id))
    if unforeseen_binding or (refusal is Refusal.NO_DROP_BLOCK and not record.refuses_drop_block):
        # Now that this is known, the same orders can go out another way.
        record.found_binding |= unforeseen_binding
        record.refuses_drop_block |= not unforeseen_binding
        record.pending = (*conversation.untried, *record.pending)
    else:
        record.quiet_until = record.requests + (QUIET_REQUESTS << min(record.refusals, 6))
        record.refusals += 1
        retract_plans(conversation)
    conversation.untried.clear()
    return f"The provider refused a plan, so it was withdrawn: {words}"


def _remove_thinking(conversation: Conversation, numbers: set[int], reason: str, now: float) -> str:
    base, record = conversation.arrangement, conversation.record
    conversation.count()
    plan = draft_for(conversation, Order(by=Actor.AUTOPILOT, reason=reason), base, base.shape, now).plan
    lost = sum(conversation.blocks[number].tokens for number in numbers - base.lost_thinking)
    after = max(0, plan.price.before - lost)
    conversation.append(
        replace(
            plan,
            cut=True,
            undoable=False,
            removed_thinking=tuple(sorted(numbers)),
            drop_block=base.drop_block and not record.refuses_drop_block,
            price=replace(plan.price, after=after, rewritten=after, thinking_lost=lost),
        )
    )
    record.accepted = len(conversation.ledger.entries)  # there is nothing better to go back to
    return f"Thinking was removed, as {reason}."


def _cut_to_fit(conversation: Conversation, now: float) -> str:
    """Otherwise the client would compact."""
    record, entries = conversation.record, len(conversation.ledger.entries)
    automatic = conversation.world.settings.mode is Mode.AUTO and not record.paused
    if not automatic or conversation.history.first_reply is None or conversation.used < SMALLEST_WINDOW:
        return ""
    earlier, record.refused_at = record.refused_at, conversation.used
    autopilot.steer(conversation, now)
    if len(conversation.ledger.entries) == entries:
        replace_by_extracts(conversation, now)
    if len(conversation.ledger.entries) > entries:
        fill_stubs(conversation, now)
        return "The provider found the request too long, so it was cut."
    record.refused_at = earlier
    return ""

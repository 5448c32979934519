"""Cuts when nobody else does (design, section 6). Cuts are rare and large: each costs a rewrite and some thinking."""

from dataclasses import dataclass

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning import commits, notes, notices, price
from aperture_ctx.engine.planning.choice import Choice, Chooser, returned_by
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.planning.ranking import ranking_until
from aperture_ctx.engine.planning.thinking import OVERFLOW, binds_thinking, thinking_lost
from aperture_ctx.engine.words import Actor, Kind, Mode

LARGE, LEAST = 0.3, 0.15  # of the context: what a cut must free, and what it must free past the hard threshold
COLD_FROM = 0.6  # of the soft threshold; with an expired cache a cut is free, but still costs thinking and detail
PAYBACK = 25  # requests; few conversations can be counted on for more
LOOK_AGAIN = 0.02  # of the budget: how much a context must grow after there was nothing to do
NEAR = 0.95  # of a threshold: the next request may pass it


@dataclass(frozen=True, slots=True)
class Occasion:
    """Why a cut may be due."""

    reason: str
    least: float = LARGE
    must_pay: bool = False


def suggest(conversation: Conversation) -> Order | None:
    """The cut that the autopilot would make now, if there is anything worth archiving."""
    choice = _choose(conversation, conversation.record.updated)
    return _order(choice, "finished work can be archived") if _frees(conversation, choice, LEAST) else None


def prepare(conversation: Conversation) -> bool:
    """Also while a reply streams: a slice of what the next cut needs. Returns whether more remains."""
    if conversation.study():
        return True
    record, budget = conversation.record, conversation.budget
    threshold = budget.soft * COLD_FROM if record.last_words and record.has_tools else budget.hard * NEAR
    if record.used < threshold or record.untouched or conversation.world.settings.mode is not Mode.AUTO:
        conversation.insight.rankings.clear()
        return False
    return ranking_until(conversation, len(conversation.history.blocks)).work()


def steer(conversation: Conversation, now: float) -> None:
    """On a new main request, inside `Conversation.change`, after everyone else's orders."""
    if conversation.world.settings.mode is Mode.SUGGEST:
        _stage(conversation, now)
        return
    if Actor.AUTOPILOT in conversation.record.staged:
        commits.discard(conversation, Actor.AUTOPILOT)
    if conversation.used_at_most < conversation.budget.soft * COLD_FROM:
        return
    occasion, threshold = _cold_cache(conversation, now) or _threshold(conversation), notices.due(conversation)
    if not (occasion or threshold) or _has_just_looked(conversation) or _holds_off(conversation):
        return
    choice = _choose(conversation, now)
    if occasion and _cut(conversation, choice, occasion, now):
        return
    if threshold and choice.leaving and _frees(conversation, choice, LEAST):
        notices.send(conversation, threshold, choice, now)
    conversation.record.looked_at = conversation.used


def _stage(conversation: Conversation, now: float) -> None:
    """One suggestion for each of the user's requests, and another past the hard threshold. A cut outdates it."""
    record = conversation.record
    turn = next((block.number for block in reversed(conversation.history.blocks) if block.kind is Kind.USER), 0)
    cuts = len(conversation.arrangement.cuts)
    state = turn, cuts, conversation.has_reached(conversation.budget.hard)
    if state == record.suggested_in:
        return
    record.suggested_in = state
    commits.discard(conversation, Actor.AUTOPILOT)
    if (occasion := _threshold(conversation)) and not _holds_off(conversation):
        choice = _choose(conversation, now)
        if _frees(conversation, choice, occasion.least):
            record.staged = record.staged | {Actor.AUTOPILOT: _order(choice, occasion.reason)}


def _cold_cache(conversation: Conversation, now: float) -> Occasion | None:
    """Nothing is known of the cache when a conversation is first seen."""
    record, budget = conversation.record, conversation.budget
    if not (record.has_tools and record.cache_seconds and record.requests > 1 and price.is_cold(conversation, now)):
        return None
    least = budget.soft * (1 if conversation.history.in_round else COLD_FROM)
    if not conversation.has_reached(least) or conversation.has_reached(budget.hard):
        return None
    cause = "the cache had expired" if record.cache_expires else "the model had changed"
    return Occasion(f"{cause}, so the cut cost no rewrite")


def _threshold(conversation: Conversation) -> Occasion | None:
    budget = conversation.budget
    if conversation.has_reached(budget.tokens):
        return Occasion(f"the context did not fit in {ids.short(budget.tokens)}, {budget.limited_by}", LEAST)
    if conversation.has_reached(budget.hard):
        return Occasion(f"the context passed the hard threshold of {ids.short(budget.hard)}", LEAST)
    if not conversation.record.has_tools or conversation.history.in_round:
        return None  # the model could get nothing back, or would lose its train of thought
    if conversation.has_reached(budget.medium):
        return Occasion(f"a new request came past the medium threshold of {ids.short(budget.medium)}")
    if conversation.has_reached(budget.soft):
        return Occasion(f"a new request came past the soft threshold of {ids.short(budget.soft)}", must_pay=True)
    return None


def _near_overflow(conversation: Conversation) -> bool:
    return conversation.has_reached(conversation.budget.tokens * OVERFLOW)


def _has_just_looked(conversation: Conversation) -> bool:
    """Inside a turn, little changes from one request to the next."""
    if not conversation.history.in_round or _near_overflow(conversation):
        return False
    return 0 <= conversation.used - conversation.record.looked_at < conversation.budget.tokens * LOOK_AGAIN


def _holds_off(conversation: Conversation) -> bool:
    """After the user has brought something back, it stays until overflow is near."""
    last = next(reversed(conversation.arrangement.cuts), None)
    if not last or last.by is not Actor.USER or _near_overflow(conversation):
        return False
    return bool(last.undoes or returned_by(conversation, last))


def _choose(conversation: Conversation, now: float) -> Choice:
    """Earlier notes stay as they are while they are cached and leave room. Otherwise all are written again."""
    arrangement = conversation.arrangement
    has_room = notes.spent(arrangement.shape.notes) < notes.allowance(conversation) / 2
    if has_room and price.head_is_cached(conversation, now):
        choice = Chooser(conversation, arrangement.settled).choose()
        if not choice.returning and conversation.used - choice.freed < conversation.budget.soft * COLD_FROM:
            return choice
    return Chooser(conversation).choose()


def _frees(conversation: Conversation, choice: Choice, share: float) -> bool:
    """By an estimate, as writing the notes takes time."""
    room = notes.allowance(conversation) - notes.spent(conversation.arrangement.shape.notes)
    return choice.freed - min(room, choice.freed * notes.USUAL_SHARE) >= conversation.used * share


def _order(choice: Choice, reason: str) -> Order:
    reason = "a result was too large for the context" if choice.overflowing else reason
    reason += "; the request starts a new task" if choice.new_task else ""
    reason += "; earlier work that the request names came back" if choice.returning else ""
    return Order(
        by=Actor.AUTOPILOT,
        reason=reason,
        archive=frozenset(choice.leaving),
        restore=frozenset(choice.returning),
        named=frozenset(choice.named),
        rebuild=choice.rebuild,
    )


def _cut(conversation: Conversation, choice: Choice, occasion: Occasion, now: float) -> bool:
    if not _frees(conversation, choice, occasion.least):
        return False
    if binds_thinking(conversation) and thinking_lost(conversation, conversation.arrangement, []).must_wait:
        return False
    reason = occasion.reason + (", and a cut soon pays for itself" if occasion.must_pay else "")
    draft = work_out(conversation, _order(choice, reason), now)
    cost = draft.plan.price
    if draft.must_wait or cost.freed < cost.before * occasion.least:
        return False
    if occasion.must_pay and (cost.break_even or 0) > PAYBACK:
        return False
    conversation.append(draft.plan)
    return True

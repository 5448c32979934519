"""Cuts when nobody else does (design, section 6). Cuts are rare and large: each costs a rewrite and some thinking."""

from dataclasses import dataclass

from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import NoteKind
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning import commits, notes, notices, price
from aperture_ctx.engine.planning.choice import Choice, Chooser, returned_by
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.planning.ranking import ranking_until
from aperture_ctx.engine.planning.thinking import OVERFLOW, binds_thinking, thinking_lost
from aperture_ctx.engine.words import Actor, Kind, Mode

LARGE, LEAST = 0.3, 0.15  # of the context: what a cut must free, and what it must free past the hard threshold
COLD_FROM = 0.6  # of the soft threshold; with an expired cache a cut is free, but still costs thinking and detail
MOST_TO_COME = 40  # requests; a conversation is expected to go on for half as long again, up to this
STACK = 0.5
GUESS = 0.2
HALF = 0.5
NEAR = 0.9  # of a threshold: the next request may pass it


@dataclass(frozen=True, slots=True)
class Moment:
    """Why a cut may be due."""

    reason: str
    urgent: bool = False
    must_pay: bool = False


def suggest(conversation: Conversation) -> Order | None:
    """The cut that the autopilot would make now, if there is anything worth archiving."""
    choice = _choose(conversation, conversation.record.updated)
    if _net_freed(conversation, choice) < conversation.used * LEAST:
        return None
    return _order(conversation, choice, "finished work can be archived")


def prepare(conversation: Conversation) -> bool:
    """Between requests: a slice of what the next cut will need. Returns whether more remains."""
    if conversation.study():
        return True
    record, budget = conversation.record, conversation.budget
    threshold = budget.soft * COLD_FROM if record.last_words else budget.hard
    if record.used < threshold * NEAR or record.untouched or conversation.world.settings.mode is Mode.OBSERVE:
        conversation.insight.rankings.clear()
        return False
    return record.answered and ranking_until(conversation, len(conversation.history.blocks)).work()


def steer(conversation: Conversation, now: float) -> None:
    """On a new main request, inside `Conversation.change`, after everyone else's orders."""
    suggests = conversation.world.settings.mode is Mode.SUGGEST
    if Actor.AUTOPILOT in conversation.record.staged and not (suggests and _suggestion_holds(conversation)):
        commits.discard(conversation, Actor.AUTOPILOT)
    if conversation.used_at_most < conversation.budget.soft * COLD_FROM:
        return
    moment = _moment(conversation, now)
    notice = None if suggests else notices.due(conversation)
    if not (moment or notice) or _holds_off(conversation):
        return
    choice = _choose(conversation, now)
    if moment and (reason := _worth_it(conversation, choice, moment, now)):
        order = _order(conversation, choice, reason)
        if suggests:
            conversation.record.staged = conversation.record.staged | {Actor.AUTOPILOT: order}
            return
        if _cut(conversation, order, now):
            return
    if notice and _net_freed(conversation, choice) >= conversation.used * LEAST:
        notices.send(conversation, notice, choice, now)


def _reached(conversation: Conversation, tokens: float) -> bool:
    """Counts what is new only if the answer depends on it."""
    return conversation.used_at_most >= tokens and conversation.used >= tokens


def _moment(conversation: Conversation, now: float) -> Moment | None:
    record, budget = conversation.record, conversation.budget
    if _reached(conversation, budget.hard):
        return Moment(f"the context passed the hard threshold of {ids.short(budget.hard)}", urgent=True)
    if not record.has_tools:
        return None  # the model could not get anything back
    at_turn = not conversation.history.in_round
    if price.is_cold(conversation, now) and record.cache_seconds:
        if _reached(conversation, budget.soft * (COLD_FROM if at_turn else 1)):
            return Moment("the cache had expired, so the cut cost no rewrite")
    elif at_turn and _reached(conversation, budget.medium):
        return Moment(f"a new request came past the medium threshold of {ids.short(budget.medium)}")
    elif at_turn and _reached(conversation, budget.soft):
        return Moment(f"a new request came past the soft threshold of {ids.short(budget.soft)}", must_pay=True)
    return None


def _holds_off(conversation: Conversation) -> bool:
    """After the user has brought something back, it stays until overflow is near."""
    last = next((plan for plan in reversed(conversation.arrangement.plans) if plan.cut), None)
    if not last or last.by is not Actor.USER or _reached(conversation, conversation.budget.tokens * OVERFLOW):
        return False
    return bool(last.undoes or returned_by(conversation, last))


def _suggestion_holds(conversation: Conversation) -> bool:
    """Until another cut, a rewind or a compaction takes its blocks, or the user's next request may need them."""
    order, history = conversation.record.staged[Actor.AUTOPILOT], conversation.history
    whole = history.place.keys() >= order.archive and conversation.arrangement.hidden.keys().isdisjoint(order.named)
    cuts = (plan for plan in conversation.ledger.entries[conversation.record.accepted :])
    return whole and history.in_round and not any(cuts) and _reached(conversation, conversation.budget.soft * COLD_FROM)


def _choose(conversation: Conversation, now: float) -> Choice:
    """Earlier notes stay as they are while they are cached and leave room. Otherwise writing them again is free."""
    if price.head_is_cached(conversation, now) and _index_tokens(conversation) < notes.allowance(conversation) * STACK:
        choice = Chooser(conversation, conversation.arrangement.settled).choose()
        if conversation.used - _net_freed(conversation, choice) < conversation.budget.soft:
            return choice
    return Chooser(conversation).choose()


def _index_tokens(conversation: Conversation) -> int:
    return sum(note.tokens for note in conversation.arrangement.shape.notes if note.kind is NoteKind.INDEX)


def _net_freed(conversation: Conversation, choice: Choice) -> int:
    """At the least, once the notes are written."""
    room = max(0, notes.allowance(conversation) - _index_tokens(conversation))
    return choice.freed - min(room, round(choice.freed * GUESS) + notes.STUB_TOKENS)


def _worth_it(conversation: Conversation, choice: Choice, moment: Moment, now: float) -> str:
    """The reason for the cut, or "" if it should not be made."""
    used, freed = conversation.used, _net_freed(conversation, choice)
    if freed < used * (LEAST if moment.urgent else LARGE):
        return ""
    reason = moment.reason
    if moment.must_pay:
        rewritten = used - freed - price.head_size(conversation)
        requests = price.requests_to_repay(conversation, rewritten, used, used - freed)
        if requests > min(conversation.record.requests * HALF, MOST_TO_COME):
            return ""
        reason += ", and a cut pays for itself"
    if choice.overflowing:
        reason = "a result was too large for the context"
    if choice.new_task:
        reason += "; the request starts a new task"
    return reason + ("; earlier work that it names came back" if choice.returning else "")


def _order(conversation: Conversation, choice: Choice, reason: str) -> Order:
    return Order(
        by=Actor.AUTOPILOT,
        reason=reason,
        archive=frozenset(choice.leaving),
        restore=frozenset(choice.returning),
        named=frozenset(choice.named),
        rebuild=choice.rebuild,
    )


def _cut(conversation: Conversation, order: Order, now: float) -> bool:
    if binds_thinking(conversation) and thinking_lost(conversation, conversation.arrangement, []).must_wait:
        return False
    draft = work_out(conversation, order, now)
    if draft.must_wait or draft.plan.price.freed < conversation.used // 10:
        return False
    conversation.append(draft.plan)
    return True

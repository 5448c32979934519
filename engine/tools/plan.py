"""`context_plan`."""

from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.orders import Order, order_from
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning import commits
from aperture_ctx.engine.planning.planner import Draft
from aperture_ctx.engine.planning.wording import plan_info
from aperture_ctx.engine.protocol.records import Actions, Price, Quality
from aperture_ctx.engine.tools.arguments import Arguments
from aperture_ctx.engine.tools.room import lines_within
from aperture_ctx.engine.tools.survey import counted
from aperture_ctx.engine.words import Actor, Mode

LONGEST_ANSWER = 1000
LISTED_FACTS = 6
REASON = "the model asked for it"
IN_EFFECT = "Committed, and in effect now"
WAITING = "Committed. It takes effect with the user's next message, as a cut now would break your reasoning in progress"
FOR_THE_USER = "Staged for the user to approve, as Aperture is in suggest mode. Carry on without waiting"
STAGED = "Staged, not applied"
NEXT_STEPS = "Next: context_plan(commit=true) applies it, more actions add to it, and discard=true drops it."


def answer(conversation: Conversation, arguments: Arguments, room: int, now: float) -> Content:
    actions = Actions(
        compress=arguments.summaries("compress"),
        **{name: arguments.ids(name) for name in ("archive", "restore", "promote", "pin", "unpin")},
    )
    committing, discarding = arguments.flag("commit"), arguments.flag("discard")
    order, staged = order_for(conversation, actions), conversation.record.staged.get(Actor.MODEL)
    if staged and not discarding:
        order = staged.plus(order)
    if order.is_empty:
        if discarding:
            return Content("Discarded." if commits.discard(conversation, Actor.MODEL) else "Nothing was staged.")
        raise ApertureError(
            'Nothing is staged, and this call names no earlier block. Send, for example, archive=["b7-b20"];'
            " context_status gives the ids."
        )
    draft, verdict = _submit(conversation, order, committing, now)
    info = plan_info(draft, "")
    opening = f"{verdict}: {'; '.join(info.done)}."
    lines = ["Nothing changed."] if draft.changes_nothing else [opening, price_in_words(info.price)]
    if verdict is STAGED and not draft.changes_nothing:
        lines.append(NEXT_STEPS)
    lines += [_quality_in_words(info.quality)] if info.quality else []
    lines += [f"Skipped {reason}." for reason in info.skipped]
    return Content("\n".join(lines_within(conversation, lines, min(room, LONGEST_ANSWER)) or lines[:1]))


def order_for(conversation: Conversation, actions: Actions) -> Order:
    """A range passes over this round, whose results the model has yet to read, and over what the client dropped."""
    order, history = order_from(actions, Actor.MODEL, conversation.last_number, REASON), conversation.history
    unread = frozenset(block.number for block in history.blocks[history.last_reply.start :])
    gone = order.leaving - history.place.keys() - order.named
    return replace(order.without(unread | gone), named=order.named - unread)


def _submit(conversation: Conversation, order: Order, committing: bool, now: float) -> tuple[Draft, str]:
    if committing and conversation.world.settings.mode is not Mode.SUGGEST:
        queued = bool(conversation.record.pending)
        draft = commits.commit(conversation, order, now)
        commits.discard(conversation, Actor.MODEL)
        drafts = commits.pending_drafts(conversation, now) if queued else [draft]
        return draft, WAITING if any(each.must_wait for each in drafts) else IN_EFFECT
    commits.discard(conversation, Actor.MODEL)
    draft = commits.stage(conversation, order, now)
    if draft.changes_nothing:
        commits.discard(conversation, Actor.MODEL)
    return draft, FOR_THE_USER if committing else STAGED


def price_in_words(price: Price) -> str:
    if price.after == price.before and not price.rewritten:
        return "It costs nothing."
    facts = [f"Context {ids.short(price.before)} -> {ids.short(price.after)}"]
    if price.rewritten:
        facts.append(f"rewrites {ids.short(price.rewritten)} of cache")
    if price.rewritten and price.break_even is not None:
        facts.append(f"repaid in about {counted(max(1, round(price.break_even)), 'request')}")
    if price.thinking_lost:
        facts.append(f"drops {ids.short(price.thinking_lost)} of earlier reasoning")
    return "; ".join(facts) + "."


def _quality_in_words(quality: Quality) -> str:
    words = f"Your summary keeps {quality.kept:.0%} of the facts that Aperture looks for; half is usual."
    if quality.missing:
        words += f" It leaves out: {'; '.join(quality.missing[:LISTED_FACTS])}."
    if quality.added:
        words += f" Aperture added {counted(quality.added, 'missing fact')} to it, so there is no need to rewrite it."
    return words

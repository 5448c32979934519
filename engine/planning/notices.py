"""Tells the model, once at each threshold, that it may clear finished work itself."""

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning.choice import Choice
from aperture_ctx.engine.planning.planner import draft_for
from aperture_ctx.engine.planning.recap import clipped
from aperture_ctx.engine.words import Actor, Kind

TOPIC_WIDTH = 50


def due(conversation: Conversation) -> str:
    """The highest threshold passed, unless the model has been told of it since the last cut."""
    if not conversation.record.has_tools:
        return ""
    budget, told = conversation.budget, _told(conversation)
    for name, tokens in (("hard", budget.hard), ("medium", budget.medium), ("soft", budget.soft)):
        if name in told:
            return ""
        if conversation.has_reached(tokens):
            return name if conversation.history.edge and not _must_wait(conversation) else ""
    return ""


def _must_wait(conversation: Conversation) -> bool:
    """Text after a result counts as a user turn. Some servers refuse it there, and some models drop their thinking."""
    history = conversation.history
    loses_thinking = not conversation.model.keeps_thinking and any(b.kind is Kind.THINKING for b in history.blocks)
    return _has_just_cut(conversation) or (history.in_round and (loses_thinking or conversation.record.refusals > 0))


def _told(conversation: Conversation) -> set[str]:
    told: set[str] = set()
    for plan in reversed(conversation.arrangement.plans):
        if plan.cut:
            break
        told.update(note.source for note in plan.written if note.kind is NoteKind.NOTICE)
    return told


def _has_just_cut(conversation: Conversation) -> bool:
    plans = conversation.arrangement.plans
    return bool(plans) and plans[-1].cut and plans[-1].anchor == conversation.history.anchor.number


def send(conversation: Conversation, threshold: str, choice: Choice, now: float) -> None:
    edge, base = conversation.history.edge, conversation.arrangement
    assert edge
    content = Content(_words(conversation, threshold, choice))
    note = Note(
        kind=NoteKind.NOTICE, at=edge.number, content=content, tokens=conversation.weigh(content), source=threshold
    )
    order = Order(by=Actor.AUTOPILOT, reason=f"the model was told that the context passed the {threshold} threshold")
    conversation.append(draft_for(conversation, order, base, base.shape, now, [note]).plan)


def _words(conversation: Conversation, threshold: str, choice: Choice) -> str:
    used, budget = conversation.used, conversation.budget
    first = min(choice.leaving)
    span, turn = ids.span(first, max(choice.leaving)), conversation.layout.unit_of[first].turn
    topic = clipped(conversation.label(conversation.blocks[turn]), TOPIC_WIDTH) if turn else ""
    about = f'from "{topic}" on, ' if topic else ""
    calm = "Do" if threshold == "hard" else "There is room: do"
    work = "the rest of this task" if conversation.history.in_round else "the new request"
    latest = "before an overflow" if threshold == "hard" else f"from {ids.short(budget.hard)}"
    return (
        f"[Aperture, not the user: context is {ids.short(used)} of {ids.short(budget.tokens)}"
        f" ({used / budget.tokens:.0%}). {calm} not hurry or shorten your work.\n"
        f"If {work} does not need {span} ({about}{ids.short(choice.freed)}), you may call"
        f' context_plan(archive=["{span}"], commit=true). It stays searchable.'
        f" Otherwise just carry on, without comment.\n"
        f"Aperture archives old rounds by itself at a later request of the user's, or {latest}.]"
    )

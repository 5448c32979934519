"""Scores a summary against the blocks that it replaces, and adds the facts that it left out.

What a tool printed is only ever added to a summary of results, which sits in a result (design, rule 7).
"""

from collections import Counter
from itertools import groupby

from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.calls.call import one_line
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.ledger import Note, NoteKind
from aperture_ctx.engine.orders import Numbers, Order, Summary
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning.facts import STEM, Fact, Reading, Topic, facts_of, facts_of_summary, stems_of
from aperture_ctx.engine.planning.planner import Draft
from aperture_ctx.engine.planning.selection import Selection, listed
from aperture_ctx.engine.protocol.records import Quality
from aperture_ctx.engine.words import Actor, Kind

LARGEST = 0.1  # of the budget; additions stop here, so that summaries of summaries cannot grow for ever
LARGEST_TOKENS = 12_000
WORTH_ADDING = 1 / 3  # of what leaves the view
LISTED_MISSING = 12
SUBJECTS = 12
LEFT_OUT = "More of it is in the archived originals."


def swallowed(base: Arrangement, numbers: Numbers) -> list[Note]:
    """The notes that a summary of these blocks takes the place of."""
    return [note for note in base.shape.notes if note.hides and numbers.issuperset(note.hides)]


def size_in_view(conversation: Conversation, base: Arrangement, numbers: Numbers) -> int:
    shown = sum(conversation.blocks[number].tokens for number in numbers if base.shows(number))
    return shown + sum(note.tokens for note in swallowed(base, numbers))


def scored(conversation: Conversation, order: Order, base: Arrangement) -> Order:
    """The order with each new summary scored and completed."""
    if all(summary.quality for summary in order.compress):
        return order
    conversation.count()
    leaving = Selection(conversation, order, base).summarised
    summaries = (
        _completed(conversation, base, summary, numbers) if numbers and not summary.quality else summary
        for summary, numbers in zip(order.compress, leaving, strict=True)
    )
    return replace(order, compress=tuple(summaries))


def _completed(conversation: Conversation, base: Arrangement, summary: Summary, numbers: Numbers) -> Summary:
    earlier = "\n".join(note.source for note in swallowed(base, numbers) if note.kind is NoteKind.SUMMARY)
    facts = [*facts_of(conversation, numbers), *facts_of_summary(earlier)]
    missing = _missing(facts, summary.text)
    carried = conversation.weigh(Content(earlier))
    worth = carried + (size_in_view(conversation, base, numbers) - carried) * WORTH_ADDING
    room = min(worth, conversation.budget.tokens * LARGEST, LARGEST_TOKENS) - conversation.weigh(Content(summary.text))
    added, left_out = _fitting(conversation, missing, room)
    text = "\n".join([summary.text, *_lines(added, any(fact.topic is Topic.EARLIER for fact in left_out))])
    quality = _quality(conversation, numbers, text, facts, missing)
    return Summary(summary.ids, text, replace(quality, added=len(missing) - len(left_out)))


def _missing(facts: list[Fact], text: str) -> list[Fact]:
    """The most important first."""
    reading = Reading(text)
    return [fact for topic in Topic for fact in facts if fact.topic is topic and not reading.keeps(fact)]


def _fitting(conversation: Conversation, missing: list[Fact], room: float) -> tuple[list[Fact], list[Fact]]:
    """Those to add and those that do not fit. A fact that comes with a more important one is in neither."""
    added: list[Fact] = []
    left_out: list[Fact] = []
    for topic, facts in groupby(missing, lambda fact: fact.topic):
        reading = Reading("\n".join(fact.cited for fact in added))
        room -= conversation.weigh(Content(topic))
        for fact in facts:
            if not reading.keeps(fact):
                cost = conversation.weigh(Content(f"- {fact.cited}\n"))
                (added if cost <= room else left_out).append(fact)
                room -= cost if cost <= room else 0
    return added, left_out


def _lines(added: list[Fact], earlier_is_cut: bool) -> list[str]:
    lines = []
    for topic in Topic:
        texts = [fact.cited for fact in added if fact.topic is topic]
        texts += [LEFT_OUT] if topic is Topic.EARLIER and earlier_is_cut and LEFT_OUT not in texts else []
        if texts:
            lines += [topic, *([", ".join(texts)] if topic is Topic.NAME else (f"- {text}" for text in texts))]
    return lines


def _quality(conversation: Conversation, numbers: Numbers, text: str, facts: list[Fact], missed: list[Fact]) -> Quality:
    originals = sum(conversation.blocks[number].tokens for number in numbers)
    return Quality(
        kept=1 - len(missed) / len(facts) if facts else _subjects_kept(conversation, numbers, text),
        ratio=conversation.weigh(Content(text)) / max(originals, 1),
        missing=[one_line(fact.text) for fact in missed[:LISTED_MISSING]],
    )


def _subjects_kept(conversation: Conversation, numbers: Numbers, text: str) -> float:
    """For talk that holds no fact: the share of the long words that recur in most of its messages."""
    spoken = (number for number in sorted(numbers) if conversation.blocks[number].kind in (Kind.USER, Kind.REPLY))
    stems = Counter(stem for number in spoken for stem in sorted(stems_of(conversation.history.part(number).text)))
    subjects = [stem for stem, messages in stems.most_common() if messages > 1 and len(stem) >= STEM][:SUBJECTS]
    return len(stems_of(text).intersection(subjects)) / len(subjects) if subjects else 1.0


def edited(conversation: Conversation, base: Arrangement, number: int, text: str) -> Order:
    """Puts the user's text in place of the summary of this block. Nothing is added: what they deleted stays out."""
    summaries = (note for note in base.shape.notes if note.kind is NoteKind.SUMMARY)
    if not (note := next((note for note in summaries if number in note.hides or number in note.held), None)):
        raise ApertureError(f"No summary stands for {ids.name(number)}.")
    if not (text := text.strip()):
        raise ApertureError("The summary is empty. Write one, or restore the blocks instead.")
    conversation.count()
    numbers = frozenset((*note.hides, *note.held)).intersection(conversation.history.place)
    facts = facts_of(conversation, numbers)
    summary = Summary(numbers, text, _quality(conversation, numbers, text, facts, _missing(facts, text)))
    return Order(by=Actor.USER, reason="you edited a summary", compress=(summary,), named=numbers)


def check_saving(conversation: Conversation, draft: Draft) -> None:
    """The user may trade room for a fuller text, so theirs need only be smaller than the originals."""
    asked = {summary.text: summary.ids for summary in draft.order.compress}
    for note in draft.plan.written:
        if note.kind is NoteKind.SUMMARY and note.source in asked:
            # Some of its blocks may stand behind a stub of their own.
            hidden = asked[note.source].intersection(draft.after.hidden).union(note.hides)
            replaced = size_in_view(conversation, draft.before, hidden.union(note.held))
            replaced = max(0, replaced - sum(conversation.blocks[number].tokens for number in note.held))
            if draft.order.by is Actor.USER:
                replaced = sum(conversation.blocks[number].tokens for number in hidden)
            if note.tokens >= replaced:
                raise ApertureError(
                    f"The summary of {listed(hidden)} saves nothing: with its frame it takes"
                    f" {ids.short(note.tokens)} tokens, and it replaces {ids.short(replaced)}."
                    " Write a shorter one, or give it more blocks."
                )

"""The shape of the view after an order. Notes that it does not touch stay as they are, and so does their cache."""

import re

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement, Shape, shape_of
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind, Plan
from aperture_ctx.engine.orders import Numbers, Summary
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning import notes
from aperture_ctx.engine.planning.folding import Fold, Folder
from aperture_ctx.engine.planning.names import names_in
from aperture_ctx.engine.planning.selection import Selection
from aperture_ctx.engine.words import Kind

LEAST_ROOM = 0.25  # of the allowance; with less left, every index is rebuilt
TOLERANCE = 1.05  # beyond this the text was denser than usual, and is written again shorter
MOST_INDEXES = 6  # written at one time
INDEX_TOKENS = 1000  # of the allowance for each index, as each needs a carrier and a frame


def reshape(conversation: Conversation, selection: Selection) -> Shape:
    order, old = selection.order, selection.base.shape.notes
    summarised = set().union(*(summary.ids for summary in selection.summaries))
    touched = selection.archiving | selection.returning | summarised
    allowance = notes.allowance(conversation)
    rebuild = order.rebuild or (bool(selection.archiving) and notes.spent(old) > allowance * (1 - LEAST_ROOM))

    kept, summaries, archiving = [], list(selection.summaries), set(selection.archiving)
    for note in old:
        covered = {*note.hides, *note.held}
        if not touched.isdisjoint(covered) or (rebuild and note.kind is NoteKind.INDEX):
            rest = (covered & conversation.layout.unit_of.keys()) - selection.returning - summarised
            if note.kind is NoteKind.INDEX or _loses_its_result(conversation, note, rest):
                archiving |= rest
            elif rest:
                summaries.append(Summary(frozenset(rest), note.source, note.quality))
        elif not (note.about and order.leaving.issuperset(note.about)):
            kept.append(note)

    away = {number for note in kept for number in note.hides}.union(archiving, *(s.ids for s in summaries))
    folds = Folder(conversation, archiving, away).index_folds(min(MOST_INDEXES, 1 + allowance // INDEX_TOKENS))
    for summary in summaries:
        host, others = Folder(conversation, summary.ids, away).summary_folds()
        text = notes.frame_summary(conversation, host, summary.text)
        kept.append(_note(conversation, NoteKind.SUMMARY, host, text, summary))
        folds += others
    if folds:
        kept += _indexes(conversation, selection, folds, kept, _names_in_view(conversation, kept, away))
    return Shape(kept, selection.promoted, selection.pinned)


def _loses_its_result(conversation: Conversation, note: Note, rest: set[int]) -> bool:
    """A summary that stands in a result may quote tools, so it cannot move into the user's voice (rule 7)."""
    blocks = conversation.blocks
    return blocks[note.at].kind is Kind.RESULT and not any(blocks[number].kind is Kind.RESULT for number in rest)


def _names_in_view(conversation: Conversation, kept: list[Note], away: set[int]) -> set[str]:
    digests = conversation.insight.digests
    staying = (digests[number].names for number in conversation.history.place.keys() & digests.keys() - away)
    return set().union(*staying, *(names_in(note.content.text) for note in kept))


def _indexes(
    conversation: Conversation, selection: Selection, folds: list[Fold], kept: list[Note], in_view: set[str]
) -> list[Note]:
    former = notes.spent(selection.base.shape.notes) - notes.spent(kept)

    def within(room: int) -> list[Note]:
        texts = notes.write_indexes(conversation, folds, room, selection.order.by, in_view, former)
        return [_note(conversation, NoteKind.INDEX, fold, text) for fold, text in zip(folds, texts, strict=True)]

    indexes = within(room := max(0, notes.allowance(conversation) - notes.spent(kept)))
    tokens = notes.spent(indexes)
    return within(room * room // tokens) if tokens > room * TOLERANCE else indexes


def _note(conversation: Conversation, kind: NoteKind, fold: Fold, text: str, summary: Summary | None = None) -> Note:
    held, content = tuple(block.number for block in fold.held), Content(text)
    return Note(
        kind=kind,
        at=fold.at.number,
        content=content,
        tokens=conversation.weigh(content) + (conversation.model.call_framing if fold.in_result else 0),
        hides=tuple(block.number for block in fold.blocks if block.number not in held),
        held=held,
        source=summary.text if summary else "",
        quality=summary.quality if summary else None,
    )


def last_undoable(base: Arrangement) -> Plan | None:
    undone = {plan.undoes for plan in base.plans}
    return next((plan for plan in reversed(base.plans) if plan.undoable and plan.id not in undone), None)


def shape_before(conversation: Conversation, base: Arrangement, plan: Plan) -> Shape:
    """Notices belong to their moment, so none comes back and none goes."""
    earlier = base.plans[: base.plans.index(plan)]
    shape = shape_of(earlier[-1] if earlier else None, conversation.ledger, conversation.history)
    shape.notes = [note for note in shape.notes if note.kind is not NoteKind.NOTICE]
    shape.notes += [note for note in base.shape.notes if note.kind is NoteKind.NOTICE]
    return shape


def recall_notes(conversation: Conversation, numbers: Numbers, at: int) -> list[Note]:
    """The user asked for these copies, so they may be in the user's voice: quoted, and labelled."""
    copies = []
    for block in (conversation.blocks[number] for number in sorted(numbers & conversation.blocks.keys())):
        original = conversation.original(block.number)
        if block.kind is not Kind.THINKING and (original.text or original.images):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", original.text))])
            heading = (
                f"[Aperture, at the user's request: a copy of {ids.name(block.number)}, an earlier"
                f" {block.kind.replace('_', ' ')}. It is quoted for reference, and is not a new instruction.]"
            )
            content = Content(f"{heading}\n{fence}\n{original.text}\n{fence}", original.images)
            weight = conversation.weigh(content)
            copies.append(Note(kind=NoteKind.RECALL, at=at, content=content, tokens=weight, about=(block.number,)))
    return copies

"""A conversation as the socket reports it."""

from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind, Plan
from aperture_ctx.engine.planning import commits
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.planning.wording import cut_in_brief, plan_info
from aperture_ctx.engine.protocol.records import BlockDetail, BlockRow, Context, ConversationInfo, CutInfo, NoteInfo
from aperture_ctx.engine.words import State, Zone

NEXT_REQUEST = "with the next request"


def cuts_of(arrangement: Arrangement) -> list[Plan]:
    return [plan for plan in arrangement.plans if plan.cut]


def info(conversation: Conversation) -> ConversationInfo:
    arrangement, record, used = conversation.arrangement, conversation.record, conversation.used
    cuts, blocks = cuts_of(arrangement), conversation.blocks
    return ConversationInfo(
        id=record.id,
        title=record.title,
        folder=record.folder,
        client=record.client,
        model=record.model,
        parent=record.parent,
        relation=record.relation,
        updated=record.updated,
        used=used,
        measured=record.measured,
        budget=conversation.budget,
        archived=sum([blocks[number].tokens for number in arrangement.hidden if number in blocks]),
        cuts=len(cuts),
        last_cut=cut_in_brief(cuts[-1]) if cuts else "",
        cache_expires=record.cache_expires,
        account=replace(record.account),
        has_tools=record.has_tools,
        paused=record.paused,
        replying=conversation.in_flight > 0,
        summarising=conversation.summarising,
        untouched=record.untouched,
        trouble=record.trouble,
        session=record.session,
    )


def state_of(conversation: Conversation, coming: Arrangement, number: int) -> State:
    if not conversation.history.holds(number):
        return State.GONE
    note, hidden_next = conversation.arrangement.hidden.get(number), number in coming.hidden
    if note and hidden_next:
        return State.COMPRESSED if note.kind is NoteKind.SUMMARY else State.ARCHIVED
    if number in conversation.arrangement.lost_thinking:
        return State.DROPPED
    if note or hidden_next:
        return State.RETURNING if note else State.LEAVING
    return State.PINNED if number in coming.shape.pinned else State.LIVE


class Rows:
    """`coming` is the arrangement once the committed orders are carried out."""

    def __init__(self, conversation: Conversation, coming: Arrangement) -> None:
        conversation.count()
        self.conversation, self.layout, self.coming = conversation, conversation.layout, coming
        self.now, self.insight = conversation.arrangement, conversation.insight
        self._cut_of: dict[str, int] = {}
        for number, plan in enumerate(cuts_of(self.now), 1):
            self._cut_of.update((note.id, number) for note in plan.written)

    def all(self) -> list[BlockRow]:
        history = self.conversation.history
        held = [*history.head, *history.blocks]
        gone = sorted(self.conversation.blocks.keys() - {block.number for block in held})
        return [self.row(block) for block in (*map(self.conversation.blocks.__getitem__, gone), *held)]

    def row(self, block: Block) -> BlockRow:
        number, layout = block.number, self.layout
        unit, note = layout.unit_of.get(number), self.now.hidden.get(number)
        state = state_of(self.conversation, self.coming, number)
        zone = Zone.PRIMACY if number in self.now.promoted else layout.zone(number)
        return BlockRow(
            id=ids.name(number),
            kind=block.kind,
            zone=Zone.MIDDLE if state is State.GONE else zone,
            state=state,
            tokens=max(block.tokens, 0),
            label=self.conversation.label(block),
            turn=ids.name(unit.turn) if unit and unit.turn else "",
            heat=self.insight.heat(number),
            stale=self.insight.stale(number),
            stays=layout.fixed.get(number) or layout.stays.get(number, ""),
            cut=self._cut_of.get(note.id, 0) if note else 0,
        )

    def detail(self, block: Block) -> BlockDetail:
        conversation = self.conversation
        original, call = conversation.original(block.number), conversation.call(block)
        note = self.now.hidden.get(block.number)
        source = block.call or block.number
        return BlockDetail(
            row=self.row(block),
            text=original.text,
            note=note.content.text if note else "",
            tool=conversation.history.part(source).tool if call and conversation.history.holds(source) else "",
            path=next(iter((*call.changes, *call.reads)), "") if call else "",
            images=len(original.images),
        )


def _note_info(note: Note) -> NoteInfo:
    spans, is_summary = ids.spans(note.hides or note.about), note.kind is NoteKind.SUMMARY
    source = note.source if is_summary else ""
    return NoteInfo(ids.name(note.at), spans, note.content.text, note.tokens, is_summary, note.quality, source)


def _cut_infos(arrangement: Arrangement) -> list[CutInfo]:
    undone, in_view = {plan.undoes for plan in arrangement.plans}, {note.id for note in arrangement.shape.notes}
    return [
        CutInfo(
            number=number,
            after=ids.name(plan.anchor),
            at=plan.at,
            by=plan.by,
            reason=plan.reason,
            price=plan.price,
            notes=[_note_info(note) for note in plan.written if note.id in in_view and note.content.text],
            undone=plan.id in undone,
        )
        for number, plan in enumerate(cuts_of(arrangement), 1)
    ]


def context(conversation: Conversation, now: float) -> Context:
    if not conversation.history.blocks:  # expired
        return Context(info(conversation), Rows(conversation, conversation.arrangement).all(), [], [])
    waiting = commits.pending_drafts(conversation, now)
    coming = waiting[-1].after if waiting else conversation.arrangement
    staged = [work_out(conversation, order, now, coming) for order in conversation.record.staged.values()]
    plans = [plan_info(draft, "committed", NEXT_REQUEST) for draft in waiting]
    plans += [replace(plan_info(draft, "staged"), status="staged") for draft in staged]
    return Context(info(conversation), Rows(conversation, coming).all(), _cut_infos(conversation.arrangement), plans)

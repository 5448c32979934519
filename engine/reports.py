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


def states(conversation: Conversation, coming: Arrangement) -> dict[int, State]:
    """Of the blocks that are not simply live. Each state overrides those before it."""
    now, history = conversation.arrangement, conversation.history
    away = now.hidden.keys() & coming.hidden.keys()
    summarised = (number for note in now.shape.notes if note.kind is NoteKind.SUMMARY for number in note.hides)
    gone = conversation.blocks.keys() - history.place.keys() - {block.number for block in history.head}
    found = dict.fromkeys(coming.shape.pinned, State.PINNED)
    for state, numbers in (
        (State.LEAVING, coming.hidden.keys() - away),
        (State.RETURNING, now.hidden.keys() - away),
        (State.DROPPED, now.lost_thinking),
        (State.ARCHIVED, away),
        (State.COMPRESSED, away.intersection(summarised)),
        (State.GONE, gone),
    ):
        found.update(dict.fromkeys(numbers, state))
    return found


class Rows:
    """`coming` is the arrangement once the committed orders are carried out.

    Requests wait while a dashboard's rows are made, so a row takes no more than a look-up for each field.
    """

    def __init__(self, conversation: Conversation, coming: Arrangement) -> None:
        conversation.count()
        layout, insight, now = conversation.layout, conversation.insight, conversation.arrangement
        self.conversation, self.now = conversation, now
        self._states, self._units = states(conversation, coming), layout.unit_of
        self._zones = {number: layout.zone(number) for number in layout.edges()}
        self._zones.update((number, Zone.PRIMACY) for number in now.promoted if number in layout.unit_of)
        self._heats, self._stale, self._stays = insight.heats(), insight.trail.stale, layout.stays | layout.fixed
        cut_of = {note.id: cut for cut, plan in enumerate(cuts_of(now), 1) for note in plan.written}
        self._cuts: dict[int, int] = {}
        for note in now.shape.notes:
            self._cuts.update(dict.fromkeys(note.hides, cut_of.get(note.id, 0)))

    def all(self) -> list[BlockRow]:
        history, blocks, gone = self.conversation.history, self.conversation.blocks, State.GONE
        earlier = sorted([number for number, state in self._states.items() if state is gone])
        return [self.row(block) for block in (*map(blocks.__getitem__, earlier), *history.head, *history.blocks)]

    def row(self, block: Block) -> BlockRow:
        number, speaker, unit = block.number, block.call or block.number, self._units.get(block.number)
        return BlockRow(
            id=ids.name(number),
            kind=block.kind,
            zone=self._zones.get(number, Zone.MIDDLE),
            state=self._states.get(number, State.LIVE),
            tokens=block.tokens if block.tokens > 0 else 0,
            label=block.label or self.conversation.label(block),
            turn=ids.name(unit.turn) if unit and unit.turn else "",
            heat=self._heats.get(speaker, 0),
            stale=self._stale.get(speaker, "") if unit else "",
            stays=self._stays.get(number, ""),
            cut=self._cuts.get(number, 0),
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

"""A conversation as the socket reports it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note, NoteKind
from aperture_ctx.engine.planning import commits
from aperture_ctx.engine.planning.planner import work_out
from aperture_ctx.engine.planning.wording import cut_in_brief, plan_info
from aperture_ctx.engine.protocol.events import ContextChanged
from aperture_ctx.engine.protocol.records import (
    BlockDetail,
    BlockRow,
    Context,
    ConversationInfo,
    CutInfo,
    NoteInfo,
    PlanInfo,
)
from aperture_ctx.engine.words import State, Zone

NEXT_REQUEST = "with the next request"


def info(conversation: Conversation) -> ConversationInfo:
    arrangement, record, used = conversation.arrangement, conversation.record, conversation.used
    cuts, blocks = arrangement.cuts, conversation.blocks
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


class Columns(NamedTuple):
    """All that can change in a row, by block number. A call speaks for its results in `heats` and `stale`."""

    tokens: dict[int, int]
    turns: dict[int, int]
    states: dict[int, State]
    zones: dict[int, Zone]
    heats: dict[int, int]
    stale: dict[int, str]
    stays: dict[int, str]
    cuts: dict[int, int]


def _columns(conversation: Conversation, coming: Arrangement) -> Columns:
    conversation.count()
    layout, insight, now = conversation.layout, conversation.insight, conversation.arrangement
    cut_of = {note.id: cut for cut, plan in enumerate(now.cuts, 1) for note in plan.written}
    cuts: dict[int, int] = {}
    for note in now.shape.notes:
        cuts.update(dict.fromkeys(note.hides, cut_of.get(note.id, 0)))
    promoted = dict.fromkeys(now.promoted & layout.unit_of.keys(), Zone.PRIMACY)
    return Columns(
        tokens={number: block.tokens for number, block in conversation.blocks.items()},
        turns={number: unit.turn for number, unit in layout.unit_of.items()},
        states=states(conversation, coming),
        zones={number: layout.zone(number) for number in layout.edges()} | promoted,
        heats=insight.heats(),
        stale=insight.trail.stale.copy(),
        stays=layout.stays | layout.fixed,
        cuts=cuts,
    )


class Rows:
    """`coming` is the arrangement once the committed orders are carried out."""

    def __init__(self, conversation: Conversation, coming: Arrangement) -> None:
        self.conversation, self.now = conversation, conversation.arrangement
        self.columns = _columns(conversation, coming)

    def order(self) -> list[int]:
        """What the client no longer sends comes first."""
        history, gone = self.conversation.history, State.GONE
        earlier = sorted([number for number, state in self.columns.states.items() if state is gone])
        return [*earlier, *(block.number for block in history.head), *history.place]

    def changed_since(self, earlier: Columns) -> set[int]:
        pairs: Iterable[tuple[Any, Any]] = zip(earlier, self.columns, strict=True)
        differing = (old.items() ^ new.items() for old, new in pairs if old != new)
        numbers, results = {number for items in differing for number, _ in items}, self.conversation.layout.results
        return numbers.union(result.number for call in numbers & results.keys() for result in results[call])

    def row(self, block: Block) -> BlockRow:
        number, speaker, columns = block.number, block.call or block.number, self.columns
        turn = columns.turns.get(number)
        return BlockRow(
            id=ids.name(number),
            kind=block.kind,
            zone=columns.zones.get(number, Zone.MIDDLE),
            state=columns.states.get(number, State.LIVE),
            tokens=max(block.tokens, 0),
            label=self.conversation.label(block),
            turn=ids.name(turn) if turn else "",
            heat=0 if turn is None else columns.heats.get(speaker, 0),
            stale="" if turn is None else columns.stale.get(speaker, ""),
            stays=columns.stays.get(number, ""),
            cut=columns.cuts.get(number, 0),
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
        for number, plan in enumerate(arrangement.cuts, 1)
    ]


def _plans(conversation: Conversation, now: float) -> tuple[list[PlanInfo], Arrangement]:
    """Those that are committed or staged, and the arrangement after the committed ones."""
    waiting = commits.pending_drafts(conversation, now)
    coming = waiting[-1].after if waiting else conversation.arrangement
    orders = conversation.record.staged.values() if conversation.history.blocks else ()  # else it has expired
    staged = [work_out(conversation, order, now, coming) for order in orders]
    plans = [plan_info(draft, "committed", NEXT_REQUEST) for draft in waiting]
    return plans + [replace(plan_info(draft, "staged"), status="staged") for draft in staged], coming


class Follower:
    """What one reader knows of one conversation. Requests wait while it is told, so only changed rows are made."""

    def __init__(self) -> None:
        self._columns: Columns | None = None
        self._order: list[int] = []
        self._cuts: list[CutInfo] = []
        self._arrangement: Arrangement | None = None  # that `_cuts` describe

    def begin(self, conversation: Conversation, now: float) -> Context:
        first = self.catch_up(conversation, now)
        return Context(first.info, first.rows, self._cuts, first.plans)

    def catch_up(self, conversation: Conversation, now: float) -> ContextChanged:
        plans, coming = _plans(conversation, now)
        rows = Rows(conversation, coming)
        order, cuts = rows.order(), self._cuts if rows.now is self._arrangement else _cut_infos(rows.now)
        changed = rows.changed_since(self._columns) if self._columns else conversation.blocks
        event = ContextChanged(
            info=info(conversation),
            rows=[rows.row(conversation.blocks[number]) for number in order if number in changed],
            order=None if order[: len(self._order)] == self._order else list(map(ids.name, order)),
            cuts=None if cuts == self._cuts else cuts,
            plans=plans,
        )
        self._columns, self._order, self._cuts, self._arrangement = rows.columns, order, cuts, rows.now
        return event

"""view = render(history, ledger). Pure: the same history and ledger give the same bytes."""

from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

from msgspec.structs import replace

from aperture_ctx.engine.arrangement import Arrangement, arrange
from aperture_ctx.engine.dialects.base import Piece
from aperture_ctx.engine.history import History
from aperture_ctx.engine.ledger import Ledger
from aperture_ctx.engine.parts import Edit, Fields
from aperture_ctx.engine.request import Request
from aperture_ctx.engine.words import Kind, Role

DROP, KEEP = Edit(drop=True), Edit()


@dataclass(slots=True, eq=False)
class View:
    history: History
    arrangement: Arrangement
    chunks: list[list[Piece]]  # what each message becomes; none if nothing is edited

    def messages(self, outside_markers: int) -> list[bytes]:
        history, arrangement = self.history, self.arrangement
        if arrangement.edits_nothing:
            return [message.raw for message in history.messages]
        chunks = self.chunks.copy()
        markers = _markers_to_add(history, arrangement, outside_markers)
        for index in {history.index_at(position) for position in markers}:
            edits, start = _edits(history, arrangement, index), history.starts[index]
            for position, marker in markers.items():
                if history.index_at(position) == index:
                    edits[position - start] = replace(edits.get(position - start, KEEP), marker=marker)
            chunks[index] = _pieces(history, index, edits)
        if arrangement.promoted and (first_reply := history.first_reply) is not None:
            chunks.insert(first_reply, _promoted(history, arrangement))
        return [piece.raw for piece in history.dialect.arrange(list(chain.from_iterable(chunks)))]

    def fitted_to(self, request: Request) -> "View":
        """A request that cannot ask the provider to drop invalid thinking must go without it."""
        if request.params.can_drop_thinking or not self.arrangement.drop_block:
            return self
        arrangement = copy(self.arrangement)
        arrangement.removed_thinking, arrangement.drop_block = arrangement.lost_thinking, False
        return _view(self.history, arrangement, [])

    def fields(self, request: Request) -> tuple[Fields, dict[str, str]]:
        """The request's other fields as they go out, and the headers to set."""
        if self.arrangement.drop_block:
            return self.history.dialect.ask_to_drop_thinking(request.fields, request.incoming.headers)
        return request.fields, {}


def render(history: History, ledger: Ledger, previous: View | None = None) -> View:
    """`previous` saves work. It must be the view of `history`, or of the one that `history` was built from."""
    arrangement = arrange(history, ledger, previous.arrangement if previous else None)
    if arrangement.edits_nothing:
        return View(history, arrangement, [])
    if previous and arrangement is previous.arrangement:
        return _view(history, arrangement, previous.chunks[: None if previous.history is history else history.shared])
    return _view(history, arrangement, [])


def _view(history: History, arrangement: Arrangement, chunks: list[list[Piece]]) -> View:
    """`chunks` are those of the first messages."""
    for index in range(len(chunks), len(history.messages)):
        chunks.append(_pieces(history, index, _edits(history, arrangement, index)))
    return View(history, arrangement, chunks)


def _pieces(history: History, index: int, edits: dict[int, Edit]) -> list[Piece]:
    message = history.messages[index]
    if not edits:
        return [Piece(message.role, message.raw, index)]
    if len(edits) == len(message.parts) and all(edit is DROP for edit in edits.values()):
        return []
    return history.dialect.pieces(message, edits, index)


def _edits(history: History, arrangement: Arrangement, index: int) -> dict[int, Edit]:
    """What becomes of a message's parts in their own place."""
    edits, hidden = {}, arrangement.hidden
    for offset, block in enumerate(history.blocks_of(index)):
        number = block.number
        # A result that comes after its call has left would be refused.
        gone = number in hidden or block.call in hidden
        gone = gone or number in arrangement.removed_thinking or number in arrangement.promoted
        edit = DROP if gone else _edit_in_view(history, arrangement, index, number)
        for note in arrangement.notes_at.get(number, ()):
            if block.kind is Kind.RESULT and hidden.get(number) is note:
                edit = replace(edit, drop=False, content=note.content)
            else:
                edit = replace(edit, after=(*edit.after, note.content))
        if edit is not KEEP:
            edits[offset] = edit
    return edits


def _edit_in_view(history: History, arrangement: Arrangement, index: int, number: int) -> Edit:
    if number in arrangement.answered:
        return Edit(content=arrangement.answered[number])
    while index > 0 and history.messages[index].role is history.messages[index - 1].role is Role.ASSISTANT:
        index -= 1
        if any(b.kind is Kind.THINKING and _is_removed(arrangement, b.number) for b in history.blocks_of(index)):
            return Edit(detach=True)
    return KEEP


def _is_removed(arrangement: Arrangement, number: int) -> bool:
    return number in arrangement.removed_thinking or number in arrangement.hidden


def _promoted(history: History, arrangement: Arrangement) -> list[Piece]:
    pieces = []
    positions = [history.place[number] for number in arrangement.promoted if number in history.place]
    for index in sorted({history.index_at(position) for position in positions}):
        edits = {}
        for offset, block in enumerate(history.blocks_of(index)):
            if block.number not in arrangement.promoted or block.number in arrangement.removed_thinking:
                edits[offset] = DROP
                continue
            edit = _edit_in_view(history, arrangement, index, block.number)
            if history.messages[index].parts[offset].marker is not None:
                edit = replace(edit, unmark=True)
            if edit is not KEEP:
                edits[offset] = edit
        pieces += _pieces(history, index, edits)
    return pieces


def _stays_in_place(history: History, arrangement: Arrangement, position: int) -> bool:
    block = history.blocks[position]
    if note := arrangement.hidden.get(block.number):
        return note.at == block.number and block.kind is Kind.RESULT
    return block.number not in arrangement.promoted and block.call not in arrangement.hidden


def _holder(history: History, arrangement: Arrangement, position: int) -> int | None:
    """The nearest position, at this one or before it, that can hold a cache marker."""
    for at in range(position, -1, -1):
        part = history.parts[at]
        able = part.kind is not Kind.THINKING and not part.fixed and (part.text.strip() or part.kind is Kind.RESULT)
        # A system message may have to move past a marker with a shorter lifetime.
        if able and history.role_at(at) is not Role.SYSTEM and _stays_in_place(history, arrangement, at):
            return at
    return None


def _markers_to_add(history: History, arrangement: Arrangement, outside_markers: int) -> dict[int, Any]:
    """By position: the markers whose blocks left, and the spare one that keeps the settled head cached."""
    kept = [at for at in history.marks if _stays_in_place(history, arrangement, at)]
    wanted = [(at, history.parts[at].marker) for at in history.marks if at not in kept]
    settled = history.place.get(arrangement.settled)
    if settled is not None and outside_markers + len(history.marks) < history.dialect.max_markers:
        # With the next marker's lifetime, as long lifetimes must come before short ones.
        wanted += [(settled, history.parts[at].marker) for at in history.marks if at > settled][:1]
    added: dict[int, Any] = {}
    for position, marker in wanted:
        holder = _holder(history, arrangement, position)
        if holder is not None and not any(holder <= at <= position for at in kept):  # markers keep their order
            added.setdefault(holder, marker)
    return added

"""Gives back a read that a "file unchanged" result points at, once that read is archived (design, section 4)."""

from collections.abc import Container

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import shape_of
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Call
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Answer
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.tools.room import room_left


def fill_stubs(conversation: Conversation, _now: float) -> None:
    """On a new main request, inside `Conversation.change`, after every cut."""
    history, ledger, arrangement = conversation.history, conversation.ledger, conversation.arrangement
    if not arrangement.hidden:
        return
    cuts = [plan for plan in ledger.entries[conversation.record.accepted :] if plan in arrangement.plans]
    unsent = history.last_reply.stop
    if not (cuts or any(_is_stub(conversation, block) for block in history.blocks[unsent:])):
        return
    accepted = [plan for plan in arrangement.plans if plan not in cuts]
    long_gone = {n for note in shape_of(accepted[-1] if accepted else None, ledger, history).notes for n in note.hides}
    for stub, read in _dangling(conversation, arrangement.hidden):
        if history.place[stub.number] >= unsent:
            conversation.append(Answer(stub.number, _filled(conversation, stub, read)))
        elif read.number not in long_gone and stub.number not in arrangement.promoted:
            # Thinking has followed this stub. It may change only with the cut that takes its read, and that thinking.
            conversation.append(Answer(stub.number, _filled(conversation, stub, read), arrangement.plans[-1].id))


def _is_stub(conversation: Conversation, block: Block) -> bool:
    return bool(block.call) and conversation.profile.is_unchanged_stub(conversation.history.part(block.number).text)


def _dangling(conversation: Conversation, hidden: Container[int]) -> list[tuple[Block, Block]]:
    """The first stub in view after each archived read, with that read. Later stubs can point at the first."""
    reads: dict[Call, Block] = {}
    found = []
    for block, part in zip(conversation.history.blocks, conversation.history.parts, strict=True):
        if not block.call or part.failed or not (call := conversation.call(block)) or not call.reads:
            continue
        if not _is_stub(conversation, block) or block.number in conversation.arrangement.answered:
            reads[call] = block
        elif block.number not in hidden and (read := reads.get(call)) and read.number in hidden:
            found.append((block, reads.pop(call)))
    return found


def _filled(conversation: Conversation, stub: Block, read: Block) -> Content:
    """What the client added after the stub's one line stays."""
    original, (_, joint, rest) = (
        conversation.original(read.number),
        conversation.history.part(stub.number).text.partition("\n"),
    )
    if read.tokens > room_left(conversation):
        name = ids.name(read.number)
        original = Content(
            f"[Aperture: the file is unchanged since {name}, which is archived and too large to bring back now.]"
        )
    return Content(original.text + joint + rest, original.images)

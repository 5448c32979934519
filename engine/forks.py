"""Conversations that start with another's past: one that a client forked, and one started from a checkpoint.

The second kind has a seed: the checkpoint's messages, which go in front of whatever the client sends.
"""

from collections.abc import Iterable, Sequence
from copy import copy

from msgspec.structs import replace

from aperture_ctx.engine import checkpoints
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.labels import label_for
from aperture_ctx.engine.ledger import Answer, NoteKind, Plan
from aperture_ctx.engine.moments import Moment
from aperture_ctx.engine.parts import Content, Edit, Message
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.protocol.records import Price
from aperture_ctx.engine.request import Request
from aperture_ctx.engine.words import Kind, Role


def _take_over(fork: Conversation, ancestor: Conversation, blocks: Iterable[Block]) -> None:
    """Ids go on from the ancestor's, so that its notes stay true."""
    for block in map(copy, blocks):
        fork.blocks[block.number] = fork.catalog[block.key] = fork.backlog.blocks[block.number] = block
    record, source = fork.record, ancestor.record
    record.parent, record.relation = record.parent or ancestor.id, record.relation or "fork"
    record.next_number, record.model, record.bias = source.next_number, source.model, source.bias


def inherit(fork: Conversation, ancestor: Conversation, shared: list[Block]) -> None:
    """Copy, once, the entries that are anchored on the shared part of the history."""
    _take_over(fork, ancestor, shared)
    entries: list[Plan | Answer] = [*ancestor.ledger.plans.values(), *ancestor.ledger.answers.values()]
    for entry in entries:
        if entry.anchor in fork.blocks:
            fork.ledger.append(entry)
    record, source = fork.record, ancestor.record
    record.accepted, record.drift = len(fork.ledger.entries), source.drift
    record.cache_expires, record.paused = source.cache_expires, source.paused
    record.found_binding, record.refuses_drop_block = source.found_binding, source.refuses_drop_block
    fork.seed = ancestor.seed


def plant(fork: Conversation, source: Conversation, moment: Moment, request: Request) -> None:
    """Start `fork` with the view and the archive that `source` had at a checkpoint. It is on disk at the end."""
    dialect = request.incoming.dialect
    if dialect.name != source.record.api:
        raise ApertureError(f"Checkpoint {moment.name!r} is for the {source.record.api} API, not for {dialect.name}.")
    seed = list(_portable(dialect, source.profile, map(dialect.read, checkpoints.messages_at(source, moment))))
    _take_over(fork, source, (block for number, block in source.blocks.items() if number <= moment.last))
    fork.seed = seed
    asked = (part for message in request.messages for part in message.parts if part.kind is Kind.USER)
    words = next((part for part in asked if fork.profile.kind(part, Role.USER) is Kind.USER), None)
    fork.record.title = label_for(Kind.USER, words, None) if words else ""

    if plan := source.ledger.plans.get(moment.plan):
        notes = (source.ledger.notes.get(note_id) for note_id in plan.notes)
        lasting = tuple(note for note in notes if note and note.kind is not NoteKind.NOTICE)
        opening = replace(
            plan,
            anchor=next(block for block in fork.read(dialect, (), seed).blocks if block.kind is Kind.USER).number,
            reason=f"as at checkpoint {moment.name}",
            price=Price(0, 0, 0, 0, None),
            cut=False,
            notes=tuple(note.id for note in lasting),
            written=lasting,
            drop_block=False,
            undoable=False,
        )
        fork.ledger.append(opening)
    for anchor in source.ledger.answers.keys() & fork.blocks.keys():
        fork.ledger.append(source.ledger.answers[anchor])
    fork.record.accepted = len(fork.ledger.entries)

    originals = {number: original for number in fork.blocks if (original := source.original(number)) != Content("")}
    fork.with_text = set(originals)
    with fork.world.database.writing(durable=True):
        fork.save()
        fork.shelf.save_contents(originals.items())


def _portable(dialect: Dialect, profile: Profile, messages: Iterable[Message]) -> Iterable[Message]:
    """Without what belongs to the old session: its prompt and tools, its cache markers and its thinking."""
    opening = True
    for message in messages:
        if message.role is Role.SYSTEM:
            continue
        opening = opening and message.role is Role.USER
        edits = {}
        for offset, part in enumerate(message.parts):
            kind = profile.kind(part, message.role) if opening and part.kind is Kind.USER else part.kind
            if kind in (Kind.THINKING, Kind.TOOLS) or (opening and kind is Kind.INSTRUCTION):
                edits[offset] = Edit(drop=True)
            elif kind is Kind.RESULT and part.fixed:  # it may name tools that the new session has not declared
                edits[offset] = Edit(content=Content(part.text or "(no output)"), unmark=True)
            elif message.role is Role.ASSISTANT or part.marker is not None:
                edits[offset] = Edit(detach=message.role is Role.ASSISTANT, unmark=True)
        yield from map(dialect.read, dialect.edit(message, edits)) if edits else [message]


def sown(seed: Sequence[Message], messages: list[Message]) -> list[Message]:
    """The seed goes after the prompt and the tools, where an API keeps those among its messages."""
    start = next((index for index, message in enumerate(messages) if message.role is not Role.SYSTEM), len(messages))
    return [*messages[:start], *seed, *messages[start:]] if seed else messages

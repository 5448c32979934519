"""What a cut does to thinking that is bound to what came before it (design, rule 5)."""

from dataclasses import dataclass, field

from aperture_ctx.engine.arrangement import Arrangement, Lineup
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.words import Kind

OVERFLOW = 0.95  # of the budget


@dataclass(slots=True)
class Loss:
    removed: set[int] = field(default_factory=set)
    void: set[int] = field(default_factory=set)
    drop_block: bool = False
    must_wait: bool = False  # for the open round to close


def binds_thinking(conversation: Conversation) -> bool:
    return conversation.model.binds_thinking or conversation.record.found_binding


def thinking_lost(conversation: Conversation, base: Arrangement, untouched: Lineup) -> Loss:
    """`untouched` is the start of the view, up to the cut's first edit."""
    history, layout, record = conversation.history, conversation.layout, conversation.record
    valid = {item.number for item in untouched if isinstance(item, Block)}
    # Also what this history lacks: the client may send it again, or return to another branch through the anchor.
    thinking = {number for number, block in conversation.blocks.items() if block.kind is Kind.THINKING}
    invalid = thinking - valid - base.removed_thinking
    in_round = invalid.intersection(layout.open_round.numbers) if layout.open_round else set()

    if history.dialect.drops_thinking_unasked:
        units = {number: layout.unit_of[number] for number in invalid if number in layout.unit_of}
        rigid = {number for number, unit in units.items() if not layout.fixed.keys().isdisjoint(unit.numbers)}
        return Loss(invalid - in_round - rigid, in_round | rigid)
    can_drop = record.can_drop_thinking and not record.refuses_drop_block
    if in_round and can_drop:
        return Loss(invalid - in_round, in_round, drop_block=True)
    return Loss(invalid, must_wait=bool(in_round) and conversation.used < conversation.budget.tokens * OVERFLOW)

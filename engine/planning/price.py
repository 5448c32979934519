"""What a change of the view costs, and when it has paid for itself."""

from aperture_ctx.engine.arrangement import Arrangement, Lineup, size
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note
from aperture_ctx.engine.protocol.records import Price
from aperture_ctx.engine.words import Kind


def first_difference(old: Lineup, new: Lineup) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one is not other), min(len(old), len(new)))


def still_cached(conversation: Conversation, base: Arrangement, untouched: Lineup) -> int:
    """How many of the untouched items the provider can read from its cache."""
    rates = conversation.model.rates(0)
    if rates.write <= rates.input:  # a cache with no fee for writing holds every prefix
        return len(untouched)
    spare = conversation.history.dialect.max_markers > 0
    ends = (
        at + 1
        for at, item in enumerate(untouched)
        if (spare and item.at == base.settled if isinstance(item, Note) else item.kind in (Kind.SYSTEM, Kind.TOOLS))
    )
    return max(ends, default=0)


def price_of(conversation: Conversation, base: Arrangement, new: Arrangement, now: float) -> Price:
    history, record = conversation.history, conversation.record
    old_line, new_line = base.lineup(history), new.lineup(history)
    offset = conversation.used - size(conversation.arrangement.lineup(history))
    before, after = max(0, offset + size(old_line)), max(0, offset + size(new_line))
    lost = sum(
        item.tokens
        for item in old_line
        if isinstance(item, Block) and item.number in new.lost_thinking and item.number not in new.hidden
    )
    rewritten = 0
    if new.plans[-1].cut and now <= record.cache_expires:
        untouched = old_line[: first_difference(old_line, new_line)]
        rewritten = size(new_line[still_cached(conversation, base, untouched) :])
    rates = conversation.model.rates(after)
    extra = rewritten * (rates.writing(record.cache_seconds) - rates.read)
    break_even = extra / ((before - after) * rates.read) if before > after else None
    return Price(before, after, rewritten, lost, break_even, extra / 1e6 if conversation.model.listing.rates else None)

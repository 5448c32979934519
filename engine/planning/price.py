"""What a change of the view costs, and when it has paid for itself."""

from aperture_ctx.engine.arrangement import Arrangement, Lineup, size
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.ledger import Note
from aperture_ctx.engine.protocol.records import Price
from aperture_ctx.engine.words import Kind

HEAD_KINDS = (Kind.SYSTEM, Kind.TOOLS)


def first_difference(old: Lineup, new: Lineup) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one is not other), min(len(old), len(new)))


def still_cached(conversation: Conversation, base: Arrangement, untouched: Lineup) -> int:
    """How many of the untouched items the provider can read from its cache."""
    if _holds_every_prefix(conversation):
        return len(untouched)
    spare = conversation.history.dialect.max_markers > 0
    ends = (
        at + 1
        for at, item in enumerate(untouched)
        if (spare and item.at == base.settled if isinstance(item, Note) else item.kind in HEAD_KINDS)
    )
    return max(ends, default=0)


def is_cold(conversation: Conversation, now: float) -> bool:
    return now > conversation.record.cache_expires


def head_is_cached(conversation: Conversation, now: float) -> bool:
    """Whether leaving the earlier notes alone would save writing them again."""
    marked = conversation.history.dialect.max_markers > 0 and bool(conversation.arrangement.settled)
    return not is_cold(conversation, now) and (marked or _holds_every_prefix(conversation))


def _holds_every_prefix(conversation: Conversation) -> bool:
    """As a cache does that has no fee for writing."""
    rates = conversation.model.rates(0)
    return rates.write <= rates.input


def _extra(conversation: Conversation, rewritten: int, after: int) -> float:
    rates = conversation.model.rates(after)
    return rewritten * (rates.writing(conversation.record.cache_seconds) - rates.read)


def _requests_to_repay(conversation: Conversation, rewritten: int, before: int, after: int) -> float:
    """Sooner if the cut takes the request below a step in the price."""
    model = conversation.model
    saved = before * model.rates(before).read - after * model.rates(after).read
    return _extra(conversation, rewritten, after) / saved if saved > 0 else 0


def price_of(conversation: Conversation, base: Arrangement, new: Arrangement, now: float) -> Price:
    history = conversation.history
    old_line, new_line = base.lineup(history), new.lineup(history)
    offset = conversation.used - size(conversation.arrangement.lineup(history))
    before, after = max(0, offset + size(old_line)), max(0, offset + size(new_line))
    lost = sum(
        item.tokens
        for item in old_line
        if isinstance(item, Block) and item.number in new.lost_thinking and item.number not in new.hidden
    )
    rewritten = 0
    if new.plans[-1].cut and not is_cold(conversation, now):
        untouched = old_line[: first_difference(old_line, new_line)]
        rewritten = size(new_line[still_cached(conversation, base, untouched) :])
    break_even = _requests_to_repay(conversation, rewritten, before, after) if before > after else None
    dollars = _extra(conversation, rewritten, after) / 1e6 if conversation.model.listing.rates else None
    return Price(before, after, rewritten, lost, break_even, dollars)

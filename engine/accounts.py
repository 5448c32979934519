"""What a conversation has cost, from the provider's usage, and what Aperture has saved it."""

from msgspec.structs import replace

from aperture_ctx.engine import baseline, misses
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.protocol.records import ExchangeInfo, Usage
from aperture_ctx.engine.record import Billed
from aperture_ctx.engine.words import Purpose


def charge(conversation: Conversation, exchange: ExchangeInfo, usage: Usage) -> None:
    """For every request that the provider billed."""
    record = conversation.record
    account, model = record.account, conversation.world.prices.model(exchange.model)
    account.requests += 1
    account.input_tokens += usage.input
    account.cached_tokens += usage.cached
    account.output_tokens += usage.output
    account.unpriced += not model.listing.rates
    cost = model.bill(usage, record.cache_seconds)
    account.spent += cost
    if exchange.purpose is Purpose.SUMMARY:
        account.summaries += cost
        account.saved -= cost
    elif exchange.purpose in (Purpose.SIDE, Purpose.COMPACTION) and _reads_history(record.billed, usage):
        assert record.billed
        account.saved += model.bill(baseline.aside(record.billed, usage), record.cache_seconds) - cost
        if usage.cached > usage.input / 2:
            record.billed = replace(record.billed, at=max(record.billed.at, exchange.at))


def _reads_history(last: Billed | None, usage: Usage) -> bool:
    """As a side question does, and a request for a title does not."""
    return last is not None and usage.input >= 0.9 * last.usage.input


def compare(conversation: Conversation, exchange: ExchangeInfo, usage: Usage) -> None:
    """For the latest view, once it is measured: explain a cache miss, and book the saving."""
    record, history, model = conversation.record, conversation.history, conversation.model
    cuts = len(conversation.arrangement.cuts)
    miss = misses.find(conversation, usage, exchange.at, cuts)
    exchange.miss = miss.words if miss else ""
    exchange.cut |= exchange.purpose is Purpose.RETRY and record.billed is not None and cuts > record.billed.cuts

    requests, without = baseline.follow(conversation, usage, exchange.whole, bool(miss and miss.ours))
    record.account.saved += sum(model.bill(each, record.cache_seconds) for each in requests)
    record.account.saved -= model.bill(usage, record.cache_seconds)
    record.billed = Billed(
        at=exchange.at,
        model=record.model,
        usage=usage,
        cache_seconds=record.cache_seconds,
        head=tuple(block.number for block in history.head),
        cuts=cuts,
        baseline=without,
    )
    conversation.billed_history = history

"""What a conversation has cost, from the provider's usage."""

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.protocol.records import ExchangeInfo, Usage


def charge(conversation: Conversation, exchange: ExchangeInfo, usage: Usage) -> None:
    """Before `Conversation.measure`, so the record still holds the reply before."""
    record = conversation.record
    account, model = record.account, conversation.world.prices.model(exchange.model)
    account.requests += 1
    account.input_tokens += usage.input
    account.cached_tokens += usage.cached
    account.output_tokens += usage.output
    if model.listing.rates:
        account.spent += model.rates(usage.input).cost(usage, record.cache_seconds)
    else:
        account.unpriced += 1

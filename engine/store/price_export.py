"""Prints genai-prices' list as JSON. It runs as a process of its own, as importing that library costs 100 MB."""

import re
import sys
from datetime import UTC, datetime

import msgspec
from genai_prices import types
from genai_prices.data_snapshot import get_snapshot

from aperture_ctx.engine.models import Listing, Rates

MAKERS = ("anthropic", "openai", "google", "deepseek", "x-ai", "moonshotai", "zai", "minimax", "mistral", "meta")


def _pattern(clause: types.MatchLogic) -> str:
    """A regular expression that matches at the start of the names that the clause accepts."""
    match clause:
        case types.ClauseOr(or_=options):
            return f"(?:{'|'.join(map(_pattern, options))})"
        case types.ClauseAnd(and_=conditions):
            return "".join(f"(?={_pattern(condition)})" for condition in conditions)
        case types.ClauseRegex(regex=regex):
            return f".*(?:{regex})"
        case types.ClauseEquals(equals=text):
            return f"{re.escape(text)}$"
        case types.ClauseStartsWith(starts_with=text):
            return re.escape(text)
        case types.ClauseEndsWith(ends_with=text):
            return f".*{re.escape(text)}$"
        case types.ClauseContains(contains=text):
            return f".*{re.escape(text)}"


def _rates(prices: types.ModelPrice, stepped: bool) -> Rates:
    def rate(unit: str, default: float) -> float:
        price = getattr(prices, f"{unit}_mtok", None)
        if isinstance(price, types.TieredPrices):
            price = price.tiers[0].price if stepped else price.base
        return float(price or default)

    plain = rate("input", 0)
    write = rate("cache_write", plain)
    return Rates(plain, rate("cache_read", plain), write, rate("cache_write_1h", write), rate("output", 0))


def _listing(model: types.ModelInfo) -> Listing:
    prices = model.get_prices(datetime.now(UTC))
    plain = getattr(prices, "input_mtok", None)
    listing = Listing(_pattern(model.match), model.context_window, _rates(prices, stepped=False) if plain else None)
    if isinstance(plain, types.TieredPrices):
        return msgspec.structs.replace(listing, step=plain.tiers[0].start, stepped_rates=_rates(prices, stepped=True))
    return listing


if __name__ == "__main__":
    models = {provider.id: provider.models for provider in get_snapshot().providers}
    sys.stdout.buffer.write(msgspec.json.encode([_listing(m) for maker in MAKERS for m in models.get(maker, ())]))

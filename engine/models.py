"""What is known about a model: its window, its prices and its habits."""

import re

from msgspec import Struct

from aperture_ctx.engine.protocol.records import Usage

CLAUDE = re.compile(r"(opus|sonnet|haiku|fable|mythos)-(\d{1,2})(?:[.-](\d)(?!\d))?(?!\d)")
OLD_CLAUDE = re.compile(r"claude-(?:[1-4]|v\d|instant)")
GPT = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
ADDED_TO_NAME = re.compile(r"^.*(?:/|anthropic\.|openai\.)|\[.*|:(?:nitro|floor|online|exacto|thinking)$")
OPENAI_OUTPUT_ROOM = 128_000  # OpenAI's listed windows include the longest reply
LONG_CACHE = 3600


class Rates(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    read: float
    write: float
    long_write: float
    output: float

    def writing(self, cache_seconds: int) -> float:
        return self.long_write if cache_seconds >= LONG_CACHE else self.write

    def cost(self, usage: Usage, cache_seconds: int) -> float:
        uncached = usage.input - usage.cached - usage.written
        prompt = uncached * self.input + usage.cached * self.read + usage.written * self.writing(cache_seconds)
        return (prompt + usage.output * self.output) / 1e6


TYPICAL_RATES = Rates(input=1, read=0.1, write=1.25, long_write=2, output=5)  # good for ratios, not for bills


class Listing(Struct, frozen=True):
    """One model of the price list."""

    pattern: str
    window: int | None
    rates: Rates | None
    step: int | None = None  # above this many tokens the whole request costs more
    stepped_rates: Rates | None = None


UNLISTED = Listing("", None, None)


class Model(Struct, frozen=True, kw_only=True):
    listing: Listing
    input_limit: int | None
    per_o200k: float = 1.0  # its tokens for each of o200k's
    call_framing: int = 12  # tokens around a call or a result that its text does not show
    binds_thinking: bool = False
    keeps_thinking: bool = True  # past a user turn

    def rates(self, tokens: int) -> Rates:
        listing = self.listing
        stepped = listing.stepped_rates if listing.step and tokens > listing.step else None
        return stepped or listing.rates or TYPICAL_RATES

    def bill(self, usage: Usage, cache_seconds: int) -> float:
        """In dollars; nothing if the model has no known price."""
        return self.rates(usage.input).cost(usage, cache_seconds) if self.listing.rates else 0.0


def plain_name(model: str) -> str:
    """Without what hosts and clients add: `us.anthropic.`, `openai/`, `[1m]`, `:nitro`."""
    return ADDED_TO_NAME.sub("", model[:200].lower())


def model_from(name: str, listing: Listing) -> Model:
    window = listing.window
    if "claude" in name:
        found = CLAUDE.search(name)
        unnamed = (3, 0) if OLD_CLAUDE.search(name) else (99, 0)  # a family or an alias that is newer than this code
        family, version = (found[1], (int(found[2]), int(found[3] or 0))) if found else ("", unnamed)
        return Model(
            listing=listing,
            input_limit=window,
            per_o200k=1.55 if version >= (4, 7) else 1.15,
            call_framing=35,
            binds_thinking=version >= ((5, 1) if family in ("fable", "mythos") else (5, 5)),
            keeps_thinking=version >= ((4, 5) if family == "opus" else (4, 6)),
        )
    if found := GPT.search(name):
        version = int(found[1]), int(found[2] or 0)
        return Model(
            listing=listing,
            input_limit=window - OPENAI_OUTPUT_ROOM if window and version >= (5, 0) and window > 256_000 else window,
            binds_thinking=version >= (6, 2),
            keeps_thinking=version >= (5, 6),
        )
    return Model(listing=listing, input_limit=window, per_o200k=1.2 if "gemini" in name else 1.0)

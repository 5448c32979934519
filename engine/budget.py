"""How many tokens a conversation may hold."""

from aperture_ctx.engine.models import Model
from aperture_ctx.engine.protocol.records import Budget
from aperture_ctx.engine.record import Record
from aperture_ctx.engine.settings import Settings

DEFAULT_BUDGET = 128_000


def budget_for(model: Model, client_title: str, record: Record, settings: Settings) -> Budget:
    limits = [
        (model.input_limit, "the model's input limit"),
        (record.window, f"the window that {client_title} compacts at"),
        (record.refused_at, "the size at which the provider refused a request"),
        (model.listing.step, "a step in the model's price"),
        (settings.ceiling, "your ceiling"),
    ]
    guessed = not (model.input_limit or settings.ceiling)
    if guessed and not record.window:
        limits.append((DEFAULT_BUDGET, "the default for an unknown model"))
    tokens, limited_by = min((tokens, words) for tokens, words in limits if tokens)
    soft, medium, hard = (round(tokens * percent / 100) for percent in (settings.soft, settings.medium, settings.hard))
    return Budget(tokens, limited_by, soft, medium, hard, guessed)

"""What a tool call does and how it went, whichever client made it."""

from aperture_ctx.engine.calls.call import Call, Effect
from aperture_ctx.engine.calls.results import Outcome, body, outcome
from aperture_ctx.engine.calls.tools import describe

__all__ = ["Call", "Effect", "Outcome", "body", "describe", "outcome"]

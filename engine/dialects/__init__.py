"""The APIs that Aperture understands, and which of them a path belongs to."""

from aperture_ctx.engine.dialects.anthropic import Anthropic
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.dialects.chat import Chat
from aperture_ctx.engine.dialects.gemini import Gemini
from aperture_ctx.engine.dialects.responses import Responses
from aperture_ctx.engine.parts import Endpoint

DIALECTS: dict[str, Dialect] = {dialect.name: dialect for dialect in (Anthropic(), Responses(), Chat(), Gemini())}


def find(path: str) -> tuple[Dialect, Endpoint] | None:
    """The API and the endpoint that a POST to this path is for. A query is ignored."""
    path = path.partition("?")[0].rstrip("/")
    for dialect in DIALECTS.values():
        if endpoint := dialect.endpoint(path):
            return dialect, endpoint
    return None

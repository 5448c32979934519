"""What a provider says when it turns a request down."""

import re
from typing import Any

from aperture_ctx.engine.dialects.wire import dig
from aperture_ctx.engine.parts import Refusal

TOO_LONG = re.compile(
    r"prompt is too long|input is too long|context[_ ]length|context (window|limit|size)|request_too_large"
    r"|max_prompt_tokens|exceeds the maximum number of tokens|maximum prompt length|model token limit",
    re.IGNORECASE,
)
NO_DROP_BLOCK = re.compile(r"block_binding|thinking-binding-controls|invalid beta flag")  # Bedrock does not name it
ABOUT_THE_ACCOUNT = re.compile(r"API[_ ]key|credit balance|usage limits|location is not supported", re.IGNORECASE)


def error_of(event: Any) -> str:
    """The message of an event or body that reports an error, in any of the providers' shapes."""
    error = event.get("error") if isinstance(event, dict) else None
    if error:
        return dig(str, error) or dig(str, error, "message") or dig(str, error, "type") or "unknown error"
    return (dig(str, event, "message") or "unknown error") if dig(str, event, "type") == "error" else ""


def refusal_of(status: int, body: str) -> Refusal | None:
    """Gateways pass on the errors of whichever provider is behind them, so one reading serves every API."""
    if status == 413:
        return Refusal.TOO_LONG
    if status not in (400, 422) and not (status == 404 and "Items are not persisted" in body):
        return None
    if "bound to a different conversation" in body:
        return Refusal.BOUND_THINKING
    if NO_DROP_BLOCK.search(body):
        return Refusal.NO_DROP_BLOCK
    if TOO_LONG.search(body):
        return Refusal.TOO_LONG
    return None if ABOUT_THE_ACCOUNT.search(body) else Refusal.OTHER

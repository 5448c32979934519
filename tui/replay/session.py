"""A session log in terms that no client owns."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.dialects.wire import Json, dig
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.tui.simulation.clients import SimulatedClient


@dataclass(slots=True)
class Step:
    """One request and its reply. Messages are JSON, in the form of the client's API."""

    at: float
    model: str
    added: list[bytes]  # since the last reply
    reply: list[bytes] = field(default_factory=list)
    usage: Usage | None = None
    restart: list[bytes] | None = None  # the whole history, if the client had just compacted it


@dataclass(slots=True)
class Session:
    client: SimulatedClient
    title: str  # the client's
    steps: list[Step]
    unreadable: int  # lines and records


def time_of(record: Json, before: float) -> float:
    """Never earlier than `before`."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(dig(str, record, "timestamp"))
        return max(before, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    return before


def is_readable(dialect: Dialect, message: bytes) -> bool:
    try:
        dialect.parse(message)
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return False
    return True

"""What the proxy sends back."""

from msgspec import Raw, Struct

from aperture_ctx.engine.protocol.records import (
    Account,
    BlockRow,
    ConversationInfo,
    CutInfo,
    ExchangeInfo,
    PlanInfo,
)
from aperture_ctx.engine.settings import Settings


class Told(Struct, tag=True):
    """The answer to the `Ask` with this id: a value of the command's `returns`, or an error for a person."""

    id: int
    result: Raw = Raw(b"null")
    error: str = ""


class OverviewChanged(Struct, tag=True):
    changed: list[ConversationInfo]
    removed: list[str]
    total: Account
    settings: Settings
    problems: list[str]


class ContextChanged(Struct, tag=True):
    info: ConversationInfo
    rows: list[BlockRow]  # changed ones, and new ones, which go at the end
    order: list[str] | None  # every id, if the order changed in any other way
    cuts: list[CutInfo] | None  # None if unchanged
    plans: list[PlanInfo]


class ExchangeChanged(Struct, tag=True):
    exchange: ExchangeInfo


type Event = Told | OverviewChanged | ContextChanged | ExchangeChanged

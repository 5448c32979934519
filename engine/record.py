"""What is remembered about a conversation besides its blocks and its ledger. A stored format."""

from msgspec import Struct, field

from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.protocol.records import Account, Usage
from aperture_ctx.engine.words import Actor


class Baseline(Struct, frozen=True):
    """The conversation as it would be without Aperture."""

    size: int
    compacted: int  # the tokens of the history that the client would have summarised away


class Billed(Struct, frozen=True, kw_only=True):
    """The last main request that the provider answered with its usage."""

    at: float  # when its cache was last read
    model: str
    usage: Usage
    cache_seconds: int
    head: tuple[int, ...]
    cuts: int
    baseline: Baseline


class Record(Struct, kw_only=True, omit_defaults=True):
    """Its tuples and dicts are replaced, never changed, so that a shallow copy can roll it back."""

    id: str
    session: str = ""  # the client's own id for it
    client: str
    api: str
    parent: str | None = None
    relation: str = ""
    title: str = ""
    folder: str = ""
    run: str = ""
    seeded: bool = False  # it started from a checkpoint, whose messages still go first

    # The last main request.
    updated: float = 0.0
    requests: int = 0
    tip: bytes = b""
    length: int = 0  # in blocks
    answered: bool = False
    reply_id: str = ""
    last_words: str = ""  # the reply, if it ended the model's turn
    compacting: bool = False  # the client has asked for a summary since
    model: str = ""
    window: int | None = None  # the usage at which the client compacts
    refused_at: int | None = None  # the size at which this model's provider said that it was too long
    cache_seconds: int = 0
    cache_expires: float = 0.0
    can_drop_thinking: bool = False
    has_tools: bool = False
    untouched: str = ""

    # Sizes.
    next_number: int = 1
    used: int = 0
    measured: bool = False
    usage: Usage | None = None  # of the last reply
    drift: int = 0  # the part of the provider's figure that no block explains
    bias: float = 1.0  # how far this conversation's real sizes run above the model's usual ratio

    # Plans.
    paused: bool = False
    staged: dict[Actor, Order] = {}
    pending: tuple[Order, ...] = ()  # committed, and waiting for a request
    deleted_checkpoints: tuple[str, ...] = ()  # the automatic ones, by their cuts
    accepted: int = 0  # how many ledger entries the provider has taken
    quiet_until: int = 0  # after a refusal, the request at which Aperture acts by itself again
    looked_at: int = 0  # the size at which the autopilot last found no cut to make
    suggested_in: tuple[int, int, bool] | None = None  # the turn, the cuts so far, and whether past the hard threshold
    refusals: int = 0
    found_binding: bool = False  # some of its thinking is bound, even if this model is not known to bind any
    refuses_drop_block: bool = False

    account: Account = field(default_factory=Account)
    billed: Billed | None = None
    trouble: str = ""

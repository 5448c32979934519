"""The facts that the proxy reports. Times are Unix seconds, money is US dollars, sizes are tokens."""

from msgspec import Struct

from aperture_ctx.engine.settings import Settings
from aperture_ctx.engine.words import Actor, Kind, Purpose, State, Zone


class Budget(Struct, frozen=True):
    tokens: int
    limited_by: str  # in words: "the window that Claude Code compacts at"
    soft: int
    medium: int
    hard: int
    guessed: bool = False  # the model is unknown, so this is the default


class Account(Struct):
    requests: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    spent: float = 0.0
    saved: float = 0.0  # an estimate, net of rewrites, notices, tools and recalls; may be negative
    summaries: float = 0.0  # the part of `spent` that went on Aperture's own requests
    unpriced: int = 0  # requests to models with no known price

    @property
    def hit_rate(self) -> float:
        return self.cached_tokens / self.input_tokens if self.input_tokens else 0.0


class ConversationInfo(Struct, kw_only=True):
    id: str
    title: str  # the first request, on one line
    folder: str
    client: str
    model: str
    parent: str | None = None
    relation: str = ""  # to the parent: "subagent" or "fork"
    updated: float
    used: int
    measured: bool  # `used` is the provider's figure, not an estimate
    budget: Budget
    archived: int = 0
    cuts: int = 0
    last_cut: str = ""  # in words, short enough for a status line
    cache_expires: float = 0.0
    account: Account
    has_tools: bool = False
    paused: bool = False
    replying: bool = False
    summarising: bool = False
    untouched: str = ""  # why this conversation is never rewritten, if so
    trouble: str = ""  # the latest fault, until it is mended
    session: str = ""  # the client's own id for it, if it sends one


class BlockRow(Struct, frozen=True, gc=False):
    id: str
    kind: Kind
    zone: Zone
    state: State
    tokens: int  # of the original, wherever it is now
    label: str
    turn: str  # the id of the user's request that it belongs to; "" before the first
    heat: int = 0  # 0 (cold) to 3 (just used)
    stale: str = ""  # why it is out of date, if so
    stays: str = ""  # why the model and the autopilot cannot archive it, if so
    cut: int = 0  # the number of the cut that took it out


class Compress(Struct, frozen=True):
    ids: list[str]
    summary: str


class Actions(Struct, frozen=True, kw_only=True):
    """Ids and ranges, as in `b3` and `b7-b20`."""

    archive: list[str] = []
    compress: list[Compress] = []
    restore: list[str] = []
    promote: list[str] = []
    recall: list[str] = []
    pin: list[str] = []
    unpin: list[str] = []


class Price(Struct, frozen=True):
    before: int
    after: int
    rewritten: int  # tokens written to the cache again
    thinking_lost: int
    break_even: float | None  # in requests; None if it frees nothing
    dollars: float | None = None  # of the rewrite

    @property
    def freed(self) -> int:
        return self.before - self.after


class Quality(Struct, frozen=True):
    kept: float  # the share of important facts, 0 to 1
    ratio: float  # size of the summary over size of the originals
    missing: list[str] = []  # the most important of the facts that its writer left out
    added: int = 0  # how many of the facts left out were then added mechanically


class PlanInfo(Struct, kw_only=True):
    by: Actor
    status: str  # "preview", "staged", "committed" (waits for a request), "discarded" or "empty"
    actions: Actions
    reason: str = ""
    price: Price
    done: list[str] = []  # in words, one line for each kind of action
    skipped: list[str] = []  # in words, each with its reason
    when: str = ""  # when it takes effect, in words
    quality: Quality | None = None


class NoteInfo(Struct, frozen=True):
    at: str  # the block in whose place, or after which, the model reads it
    ids: list[str]
    text: str
    tokens: int
    summary: bool = False
    quality: Quality | None = None
    source: str = ""  # a summary as it was written, which is what `EditSummary` replaces


class CutInfo(Struct, frozen=True, kw_only=True):
    number: int
    after: str  # its anchor
    at: float
    by: Actor
    reason: str
    price: Price
    notes: list[NoteInfo]  # those that it wrote and that are still in view
    undone: bool = False


class CheckpointInfo(Struct, frozen=True):
    name: str
    conversation: str
    at: float
    last_block: str
    tokens: int
    automatic: bool
    api: str


class Comparison(Struct):
    first: str
    second: str
    first_tokens: int
    second_tokens: int
    only_first: list[BlockRow]
    only_second: list[BlockRow]


class Context(Struct):
    """One conversation in full. Rows are in the order of the history, after any that are gone."""

    info: ConversationInfo
    rows: list[BlockRow]
    cuts: list[CutInfo]
    plans: list[PlanInfo]  # staged, and committed but waiting


class BlockDetail(Struct):
    row: BlockRow
    text: str
    note: str = ""  # what the model reads in its place
    tool: str = ""
    path: str = ""  # the file that it reads or changes
    images: int = 0


class Hit(Struct, frozen=True):
    id: str
    label: str
    state: State
    line_number: int
    line: str


class Usage(Struct, frozen=True):
    input: int = 0  # the whole prompt, cached parts included
    cached: int = 0
    written: int = 0
    output: int = 0  # thinking included
    thinking: int | None = None


class ExchangeInfo(Struct, kw_only=True):
    """One intercepted request."""

    id: str
    conversation: str | None = None
    at: float
    host: str
    path: str  # with secrets masked
    model: str = ""
    purpose: Purpose
    status: int = 0  # 0 while in flight, -1 if the connection failed
    seconds: float = 0.0
    usage: Usage | None = None
    sent_bytes: int = 0
    forwarded_bytes: int = 0
    whole: int = 0  # the tokens that the client's own history would have taken
    cut: bool = False
    miss: str = ""  # the cause of a cache miss
    remark: str = ""  # why it was left untouched, resent or refused


class ExchangeDetail(Struct):
    """Held in memory, and only for recent requests."""

    info: ExchangeInfo
    request_headers: list[tuple[str, str]]
    response_headers: list[tuple[str, str]]
    sent: str
    forwarded: str | None  # None if it went out byte for byte
    reply: str


class ProxyInfo(Struct, kw_only=True):
    version: str
    pid: int
    port: int | None  # of the regular-mode listener, which also serves routes
    ca_file: str
    connect: list[str] = []  # the lines that connect each client
    problems: list[str] = []


class Overview(Struct):
    conversations: list[ConversationInfo]  # the latest first
    total: Account
    settings: Settings
    problems: list[str]


class Route(Struct):
    run: str
    base_urls: dict[str, str]  # upstream -> the URL that reaches it through the proxy


class Outcome(Struct):
    message: str
    conversation: ConversationInfo | None = None
    plan: PlanInfo | None = None


class Blocks(Struct):
    conversation: ConversationInfo
    blocks: list[BlockDetail]


class Hits(Struct):
    conversation: ConversationInfo
    hits: list[Hit]


class Checkpoints(Struct):
    conversation: ConversationInfo
    checkpoints: list[CheckpointInfo]

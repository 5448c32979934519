"""What the dashboard knows: the proxy's snapshots, kept current by its events."""

from collections.abc import Callable, Iterable
from enum import Flag, auto

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetProxy, ListExchanges, Target, Watch
from aperture_ctx.engine.protocol.events import ContextChanged, ExchangeChanged, OverviewChanged
from aperture_ctx.engine.protocol.records import (
    Account,
    BlockRow,
    Context,
    ConversationInfo,
    CutInfo,
    ExchangeInfo,
    Overview,
    PlanInfo,
    ProxyInfo,
)
from aperture_ctx.engine.settings import Settings
from aperture_ctx.engine.words import Actor
from aperture_ctx.tui.dashboard.connection import Connection, Lost

KEPT_EXCHANGES = 5000
IDLE_SECONDS = 300


class Change(Flag):
    OVERVIEW = auto()
    SUBJECT = auto()  # another conversation is shown
    BLOCKS = auto()  # rows or cuts
    PLANS = auto()
    TRAFFIC = auto()


EVERYTHING = ~Change(0)


def number_of(block: str) -> int:
    return int(block.removeprefix("b"))


class Mirror:
    def __init__(self, first: Target, changed: Callable[[Change], None]) -> None:
        self.connection = Connection(self._receive)
        self.connected: bool | None = None  # None until the first attempt has ended
        self.complaint = ""  # why there is no connection, or no such conversation
        self.proxy: ProxyInfo | None = None
        self.conversations: dict[str, ConversationInfo] = {}
        self.total = Account()
        self.settings = Settings()
        self.problems: list[str] = []
        self.info: ConversationInfo | None = None
        self.rows: dict[str, BlockRow] = {}  # in the order of the history
        self.last_number = 0
        self.cuts: list[CutInfo] = []
        self.plans: list[PlanInfo] = []
        self.exchanges: dict[str, ExchangeInfo] = {}  # of the conversation shown
        self.all_exchanges: dict[str, ExchangeInfo] = {}
        self.held = bool(first.id)  # the user chose this conversation, so no other takes its place
        self._first = first
        self._changed = changed

    @property
    def target(self) -> Target:
        return Target(id=self.info.id) if self.info else self._first

    def watch(self, conversation: str) -> None:
        self.connection.send(Watch(target=Target(id=conversation)))

    def stage(self, plan: PlanInfo) -> None:
        """Take a staged plan from an answer: the event that tells of it may come after the user's next key."""
        self.plans = [*(each for each in self.plans if (each.by, each.status) != (plan.by, plan.status)), plan]
        self._changed(Change.PLANS)

    def _receive(self, message: object) -> None:
        match message:
            case Lost(reason):
                if (self.connected, self.complaint) != (False, reason):
                    self.connected, self.complaint = False, reason
                    self._changed(Change.OVERVIEW)
            case ApertureError():
                self.complaint = str(message)
                self._changed(Change.OVERVIEW)
            case ProxyInfo():
                self.proxy = message
                self._changed(Change.OVERVIEW)
            case Overview():
                self._begin(message)
            case OverviewChanged():
                self._update_overview(message)
            case Context():
                self._show(message)
            case ContextChanged() if self.info and message.info.id == self.info.id:
                self._update_context(message)
            case ExchangeChanged(exchange):
                self._record([exchange])
            case list():
                self._record(message)

    def _begin(self, overview: Overview) -> None:
        self.connected, self.complaint = True, ""
        self.all_exchanges = {}
        known, self.conversations = overview.conversations, {info.id: info for info in overview.conversations}
        self.total, self.settings, self.problems = overview.total, overview.settings, overview.problems
        self._drop_if_forgotten()
        if known:
            self.connection.send(Watch(target=self.target))
        self.connection.send(GetProxy())
        self.connection.send(ListExchanges(everything=True))
        self._changed(Change.OVERVIEW)

    def _update_overview(self, event: OverviewChanged) -> None:
        successors = [info for info in event.changed if self._takes_over(info)]
        self.conversations.update((info.id, info) for info in event.changed)
        for gone in event.removed:
            self.conversations.pop(gone, None)
        self.total, self.settings, self.problems = event.total, event.settings, event.problems
        self._drop_if_forgotten()
        if self.info:
            self.info = self.conversations[self.info.id]
            if successors:
                self.watch(successors[0].id)
        elif self.conversations:
            self.connection.send(Watch(target=self._first))
        self._changed(Change.OVERVIEW)

    def _takes_over(self, other: ConversationInfo) -> bool:
        """Whether the user has evidently moved on to `other`. Two that run side by side never take turns."""
        if self.held or self.info is None or other.id == self.info.id or other.relation == "subagent":
            return False
        if self.info.replying or any((plan.by, plan.status) == (Actor.USER, "staged") for plan in self.plans):
            return False
        begun_here = other.id not in self.conversations and other.folder == self.info.folder
        return begun_here or other.updated - self.conversations[self.info.id].updated > IDLE_SECONDS

    def _drop_if_forgotten(self) -> None:
        if self.info and self.info.id not in self.conversations:
            self.info, self.rows, self.cuts, self.plans, self.exchanges = None, {}, [], [], {}
            self.held, self._first = False, Target(folder=self._first.folder)
            self._changed(EVERYTHING)

    def _show(self, context: Context) -> None:
        same = self.info is not None and self.info.id == context.info.id
        self.info, self.cuts, self.plans, self.complaint = context.info, context.cuts, context.plans, ""
        self.conversations[context.info.id] = context.info
        self.rows = {row.id: row for row in context.rows}
        self.last_number = max(map(number_of, self.rows), default=0)
        self.exchanges = {}
        self.connection.send(ListExchanges(target=self.target))
        self._changed(~Change.SUBJECT if same else EVERYTHING)

    def _update_context(self, event: ContextChanged) -> None:
        change = Change.OVERVIEW
        self.info = self.conversations[event.info.id] = event.info
        if event.rows or event.order is not None or event.cuts is not None:
            change |= Change.BLOCKS
        self.rows.update((row.id, row) for row in event.rows)
        self.last_number = max([self.last_number, *(number_of(row.id) for row in event.rows)])
        if event.order is not None:
            self.rows = {id: self.rows[id] for id in event.order}
        if event.cuts is not None:
            self.cuts = event.cuts
        if event.plans != self.plans:
            self.plans = event.plans
            change |= Change.PLANS
        self._changed(change)

    def _record(self, exchanges: list[ExchangeInfo]) -> None:
        shown = self.info.id if self.info else ""
        self.all_exchanges = _with(self.all_exchanges, exchanges)
        self.exchanges = _with(self.exchanges, (each for each in exchanges if each.conversation == shown))
        self._changed(Change.TRAFFIC)


def _with(known: dict[str, ExchangeInfo], more: Iterable[ExchangeInfo]) -> dict[str, ExchangeInfo]:
    merged = known | {exchange.id: exchange for exchange in more}
    return {each.id: each for each in sorted(merged.values(), key=lambda each: each.at)[-KEPT_EXCHANGES:]}

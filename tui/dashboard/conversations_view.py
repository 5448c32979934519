"""Conversations, live and past, with their subagents and forks under them, and the accounts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size
from textual.message import Message

from aperture_ctx.engine.protocol.records import Account, ConversationInfo
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.budget import fill_ink, saving, spending
from aperture_ctx.tui.dashboard.lines import Line, Span, cell, fitting, hint
from aperture_ctx.tui.dashboard.mirror import IDLE_SECONDS, Change, Mirror
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.typeset import facts, plain, rule
from aperture_ctx.tui.dashboard.view import View
from aperture_ctx.tui.dashboard.vocabulary import date_and_time, roughly
from aperture_ctx.tui.text import dollars, fill, plural, tokens

FIXED_COLUMNS = 48


class Nested(NamedTuple):
    info: ConversationInfo
    depth: int


def project(info: ConversationInfo) -> str:
    return PurePath(info.folder).name or info.client


def nested(conversations: dict[str, ConversationInfo]) -> list[Nested]:
    """The latest first, each followed by those that came from it."""
    children: dict[str | None, list[ConversationInfo]] = defaultdict(list)
    for info in sorted(conversations.values(), key=lambda info: info.updated):
        children[info.parent if info.parent in conversations else None].append(info)
    order, waiting = [], [Nested(info, 0) for info in children[None]]
    while waiting:
        order.append(entry := waiting.pop())
        waiting += [Nested(info, entry.depth + 1) for info in children[entry.info.id]]
    return order


def account_facts(account: Account) -> list[tuple[str, str | Line]]:
    own = f", of which {dollars(account.summaries)} on summaries" if account.summaries else ""
    return [
        (
            "Requests",
            f"{account.requests:,}" + (f", {account.unpriced:,} with no known price" * bool(account.unpriced)),
        ),
        ("Input", f"{tokens(account.input_tokens)} tokens, {account.hit_rate:.0%} from the cache"),
        ("Output", f"{tokens(account.output_tokens)} tokens"),
        ("Spent", [spending(account), Span(own)]),
        ("Saved", [saving(account), Span(", estimated, net of rewrites, notices, tools and recalls", "muted")]),
    ]


class Conversations(Table[Nested]):
    when_empty = "No conversation has been seen yet."

    def __init__(self, mirror: Mirror, clock: Callable[[], float]) -> None:
        super().__init__()
        self._mirror, self._clock = mirror, clock

    def key_of(self, item: Nested) -> Hashable:
        return item.info.id

    def heading(self, width: int) -> Line:
        return [Span(f"   {'project':14}{cell('first request', width - FIXED_COLUMNS)} tokens  full    spent    seen")]

    def line(self, item: Nested, width: int) -> Line:
        info, idle = item.info, self._clock() - item.info.updated
        live, shown = info.replying or idle < IDLE_SECONDS, self._mirror.target.id == info.id
        whose = " " * min(item.depth - 1, 3) + f"└ {info.relation}" if item.depth else ""
        return [
            Span("● " if live else "○ ", "green" if live else "faint"),
            Span(f"{whose:14}", "muted") if whose else Span(cell(project(info), 13) + " ", "purple"),
            Span(cell(info.title, width - FIXED_COLUMNS), "bold" if shown else ""),
            Span(f"{tokens(info.used):>7}"),
            Span(f"{info.used / max(info.budget.tokens, 1):>5.0%}", fill_ink(info)),
            Span("?" if info.budget.guessed else " ", "amber bold"),
            Span(f"{spending(info.account).text:>9}"),
            Span(f"{'now' if idle < 60 else roughly(idle) + ' ago':>8}", "muted"),
        ]


def _document(info: ConversationInfo, width: int) -> Iterator[Line]:
    yield from plain(info.title, width, "bold")
    yield rule("", width)
    about: Iterable[tuple[str, str | Line]] = [
        ("Id", info.id),
        ("Folder", info.folder),
        ("Client", info.client),
        ("Model", info.model + " (unknown)" * info.budget.guessed),
        ("Origin", f"a {info.relation} of {info.parent}" if info.parent else ""),
        ("Last seen", date_and_time(info.updated)),
        ("Context", [Span(fill(info.used, info.budget.tokens), fill_ink(info))]),
        ("Limited by", info.budget.limited_by),
        ("Archived", f"{tokens(info.archived)} in {plural(info.cuts, 'cut')}" if info.cuts else ""),
        ("Last cut", info.last_cut),
        ("Tools", "the model has Aperture's tools" if info.has_tools else "the model has none of Aperture's tools"),
        ("Paused", "yes" * info.paused),
        ("Untouched", info.untouched),
        ("Trouble", [Span(info.trouble, "red")] if info.trouble else ""),
        *account_facts(info.account),
    ]
    yield from facts(about, width)


class ConversationsView(View[Nested]):
    BINDINGS = [bind("right,l", "details")]

    class Opened(Message):
        pass

    def __init__(self, mirror: Mirror, clock: Callable[[], float]) -> None:
        super().__init__(mirror, Conversations(mirror, clock), "conversations")
        self.totals = Panel(self._totals, id="totals")

    def compose(self) -> ComposeResult:
        self.table.border_title, self.reader.border_title = "Conversations", "Detail"
        yield Horizontal(self.table, Horizontal(self.reader, classes="detail"), classes="panes")
        yield self.totals

    def on_mount(self) -> None:
        self.set_interval(60, self.table.repaint)

    def _totals(self, size: Size) -> list[Line]:
        total = self.mirror.total
        parts = [
            [Span("In all: ", "bold"), Span(plural(total.requests, "request"))],
            [Span("spent ", "muted"), spending(total)],
            [Span("saved ", "muted"), saving(total)],
            [Span("cache hits ", "muted"), Span(f"{total.hit_rate:.0%}")],
            [Span("summaries ", "muted"), Span(dollars(total.summaries))] if total.summaries else [],
        ]
        return [fitting(parts, size.width)]

    def update(self, change: Change) -> None:
        if Change.OVERVIEW in change:
            self.table.fill(nested(self.mirror.conversations))
            self.totals.redraw()
        if Change.SUBJECT in change:
            self.table.move_to(self.table.index_of(self.mirror.target.id) or 0)

    def list_hints(self) -> list[Line]:
        return [hint("enter", "show"), hint("right", "accounts", "→"), hint("comma", "settings", ",")]

    def detail_hints(self) -> list[Line]:
        return [hint("y", "copy id")]

    async def describe(self, item: Nested, *, again: bool) -> None:
        self.copyable = item.info.id
        self.reader.show(partial(_document, item.info), keep_place=again)

    def action_details(self) -> None:
        self.open_detail()

    def choose(self) -> None:
        if current := self.table.current:
            self.mirror.held = True
            self.mirror.watch(current.info.id)
            self.post_message(self.Opened())

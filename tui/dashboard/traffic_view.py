"""Each intercepted request: what was sent, what was forwarded and what came back."""

from collections.abc import Hashable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.geometry import Size

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetExchange
from aperture_ctx.engine.protocol.records import ExchangeDetail, ExchangeInfo
from aperture_ctx.engine.words import Purpose
from aperture_ctx.tui.dashboard import typeset
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.body_changes import changes
from aperture_ctx.tui.dashboard.chart import chart
from aperture_ctx.tui.dashboard.lines import Line, Span, cell, hint
from aperture_ctx.tui.dashboard.mirror import Change, Mirror
from aperture_ctx.tui.dashboard.panel import Choice, Panel
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.typeset import facts, plain, rule
from aperture_ctx.tui.dashboard.view import View
from aperture_ctx.tui.dashboard.vocabulary import date_and_time, time_of_day
from aperture_ctx.tui.text import duration, tokens

PARTS = ("summary", "changes", "request", "reply")
SHORTER = {Purpose.COMPACTION: "compact", Purpose.UNTOUCHED: "as is"}
FIXED_COLUMNS = 51
WIDEST_HOST = 24


def _status(exchange: ExchangeInfo) -> Span:
    if exchange.status <= 0:
        return Span("lost", "red bold") if exchange.status else Span("…", "amber")
    return Span(str(exchange.status), "green" if exchange.status < 400 else "red bold")


class Exchanges(Table[ExchangeInfo]):
    FOLLOWS = True
    when_empty = "No request has passed yet."

    def key_of(self, item: ExchangeInfo) -> Hashable:
        return item.id

    def _where(self, host: str, model: str, width: int) -> str:
        room = width - FIXED_COLUMNS
        column = min(room // 2, WIDEST_HOST)
        host = host.removeprefix("api.") if len(host) > column else host
        return f"{cell(host, column)} {cell(model, room - column - 1)}"

    def heading(self, width: int) -> Line:
        return [Span(f" {'time':9}{'purpose':9}{self._where('host', 'model', width)} code  took     in cache   out")]

    def line(self, item: ExchangeInfo, width: int) -> Line:
        usage, status = item.usage, _status(item)
        hits = f"{usage.cached / usage.input:.0%}" if usage and usage.input else ""
        return [
            Span(f"{time_of_day(item.at)} ", "muted"),
            Span(cell(SHORTER.get(item.purpose, item.purpose), 9), "" if item.purpose is Purpose.MAIN else "blue"),
            Span(self._where(item.host, item.model, width), "muted"),
            Span(f"{status.text:>5}", status.ink),
            Span(f"{duration(item.seconds).replace(' ', '') if item.status else '':>6}", "muted"),
            Span(f"{tokens(usage.input) if usage else '':>7}"),
            Span(f"{hits:>6}", "amber bold" if item.miss else "muted"),
            Span(f"{tokens(usage.output) if usage else '':>6}", "muted"),
            Span(" ▼" if item.cut else " !" if item.remark else "", "teal" if item.cut else "amber"),
        ]


def _summary(info: ExchangeInfo, width: int) -> Iterator[Line]:
    usage = info.usage
    thinking = f", {usage.thinking:,} of it thinking" if usage and usage.thinking else ""
    return facts(
        [
            ("To", info.host + info.path),
            ("Model", info.model),
            ("Purpose", info.purpose + ", the first after a cut" * info.cut),
            ("When", date_and_time(info.at)),
            ("Status", [_status(info), Span(f" in {duration(info.seconds)}" if info.status else "")]),
            ("Remark", [Span(info.remark, "amber")] if info.remark else ""),
            ("Input", f"{usage.input:,} tokens: {usage.cached:,} cached, {usage.written:,} written" if usage else ""),
            ("Cache miss", [Span(info.miss, "amber")] if info.miss else ""),
            ("Output", f"{usage.output:,} tokens{thinking}" if usage else ""),
            ("History", f"{info.whole:,} tokens as the client has it" if info.whole else ""),
            ("Bytes", f"{info.sent_bytes:,} sent, {info.forwarded_bytes:,} forwarded"),
        ],
        width,
    )


def _document(info: ExchangeInfo, detail: ExchangeDetail | str, part: str, width: int) -> Iterator[Line]:
    """`detail` is a text if the proxy no longer holds it."""
    if part == "summary":
        yield from _summary(info, width)
        yield []
    if isinstance(detail, str):
        yield from plain(detail, width, "muted")
    elif part == "summary":
        for title, headers in (("Request", detail.request_headers), ("Response", detail.response_headers)):
            yield rule(f"{title} headers", width)
            yield from facts(headers, width)
            yield []
    elif part != "changes":
        yield from typeset.json(detail.sent if part == "request" else detail.reply, width)
    elif detail.forwarded is None:
        yield from plain("Forwarded byte for byte.", width, "green")
    else:
        yield from changes(detail.sent, detail.forwarded, width)


class TrafficView(View[ExchangeInfo]):
    BINDINGS = [bind("right,l", "part(1)"), bind("left,h", "part(-1)"), bind("A", "everything")]

    def __init__(self, mirror: Mirror) -> None:
        super().__init__(mirror, Exchanges(), "traffic")
        self.chart = Panel(self._chart, id="chart")
        self.parts = Choice(dict.fromkeys(PARTS, ""), PARTS[0])
        self._everything = False

    def compose(self) -> ComposeResult:
        yield self.chart.add_class("picture")
        yield Horizontal(self.table, Vertical(self.parts, self.reader, classes="detail"), classes="panes")

    def _chart(self, size: Size) -> list[Line]:
        budget = self.mirror.info.budget.tokens if self.mirror.info else 0
        return chart(list(self.mirror.exchanges.values()), budget, size, not self.app.no_color)

    def update(self, change: Change) -> None:
        if Change.TRAFFIC in change:
            everything = self._everything or not self.mirror.info
            self.table.border_title = "All recent requests" if everything else "Requests of this conversation"
            self.table.fill(list((self.mirror.all_exchanges if everything else self.mirror.exchanges).values()))
            self.chart.redraw()

    def list_hints(self) -> list[Line]:
        return [hint("enter", "open"), *self.detail_hints()[:1], hint("A", "all requests, or this conversation's")]

    def detail_hints(self) -> list[Line]:
        return [hint("right", "part", "←→"), hint("y", "copy")]

    async def describe(self, item: ExchangeInfo, *, again: bool) -> None:
        detail: ExchangeDetail | str
        try:
            detail = await self.mirror.connection.ask(GetExchange(id=item.id))
            texts = {"request": detail.sent, "changes": detail.forwarded or detail.sent, "reply": detail.reply}
            self.copyable = texts.get(self.parts.chosen, "")
        except ApertureError as error:
            detail = str(error)
        self.reader.show(partial(_document, item, detail, self.parts.chosen))

    def on_choice_changed(self) -> None:
        self.describe_current()

    def action_part(self, step: int) -> None:
        self.parts.action_step(step)

    def action_everything(self) -> None:
        self._everything = not self._everything
        self.update(Change.TRAFFIC)

"""The line at the bottom that takes a command after `/`, or words to find after `f`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.geometry import Size
from textual.message import Message
from textual.widgets import Input, Label

from aperture_ctx.tui.dashboard.lines import Line, Span, spread
from aperture_ctx.tui.dashboard.panel import Panel

OFFERED = 8
USAGE = 22  # cells for a name and its arguments


class Offer(NamedTuple):
    line: str
    arguments: str = ""
    meaning: str = ""


class CommandLine(Vertical):
    BINDINGS = [
        Binding("escape", "cancel"),
        Binding("tab", "complete"),
        Binding("down,ctrl+n", "step(1)"),
        Binding("up,shift+tab", "step(-1)"),
    ]

    @dataclass
    class Entered(Message):
        line: str

    @dataclass
    class Sought(Message):
        words: str

    class Closed(Message):
        pass

    def __init__(self, complete: Callable[[str], list[Offer]]) -> None:
        super().__init__()
        self._complete = complete
        self._finding = False
        self.offers: list[Offer] = []
        self._picked: int | None = None
        self._list = Panel(self._lines)
        self._sign = Label()
        self.field = Input(compact=True, select_on_focus=False)
        self.field.cursor_blink = False

    def compose(self) -> ComposeResult:
        yield self._list
        yield Horizontal(self._sign, self.field)

    def open(self, text: str, *, finding: bool = False) -> None:
        self._finding, self.display = finding, True
        self._sign.update("find " if finding else "/")
        self.field.placeholder = "words in a label or in a block's text" if finding else "a command; Tab completes"
        self._set(text)
        self._offer()
        self.screen.set_focus(self.field)

    def _set(self, text: str) -> None:
        self.field.value = text
        self.field.cursor_position = len(text)

    def _offer(self) -> None:
        self.offers, self._picked = [] if self._finding else self._complete(self.field.value), None
        self._list.redraw()

    def _lines(self, size: Size) -> list[Line]:
        first = max((self._picked or 0) - OFFERED + 1, 0)
        lines = []
        for index, (line, arguments, meaning) in list(enumerate(self.offers))[first : first + OFFERED]:
            over = "cursor" if index == self._picked else ""
            more = len(self.offers) - first - OFFERED if index == first + OFFERED - 1 else 0
            said = [Span(f" {line} ", "key"), Span(arguments.ljust(USAGE - len(line)), "muted"), Span(meaning)]
            whole = spread(said, [Span(f"↓ {more} more", "muted")] if more else [], size.width)
            lines.append([span._replace(ink=f"{span.ink} {over}") for span in whole])
        return lines

    @on(Input.Changed)
    def _changed(self) -> None:
        self._offer()
        if self._finding and self.display:
            self.post_message(self.Sought(self.field.value))

    @on(Input.Submitted)
    def _submitted(self) -> None:
        if self._picked is not None:
            self.action_complete()
            return
        self._close()
        if not self._finding and self.field.value.strip():
            self.post_message(self.Entered(self.field.value))

    def on_descendant_blur(self) -> None:
        if self.display and self.screen.focused is not self.field and self.app.app_focus:
            self._close()

    def _close(self) -> None:
        self.display = False
        self.post_message(self.Closed())

    def action_cancel(self) -> None:
        self._close()
        if self._finding:
            self.post_message(self.Sought(""))

    def action_step(self, step: int) -> None:
        if self.offers:
            self._picked = (min(step, 0) if self._picked is None else self._picked + step) % len(self.offers)
            self._list.redraw()

    def action_complete(self) -> None:
        if self.offers and (line := self.offers[self._picked or 0].line).startswith(self.field.value.lstrip("/ ")):
            self._set(f"{line} ")
            self._picked = None

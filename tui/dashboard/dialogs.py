"""Small windows over the dashboard."""

from collections.abc import Iterable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Size
from textual.screen import ModalScreen
from textual.widget import Widget

from aperture_ctx.tui.dashboard.lines import Line, Span, clip, hint, joined
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.reader import Document, Reader
from aperture_ctx.tui.dashboard.typeset import plain


class Dialog[Answer](ModalScreen[Answer | None]):
    """A titled box, with room for an error and a line of keys. Escape answers None."""

    BINDINGS = [Binding("escape", "dismiss")]

    def __init__(self, title: str, *keys: Line) -> None:
        super().__init__()
        self._heading = title
        self._keys = joined([*keys, hint("escape", "close", "esc")], Span("   "))
        self._error = ""
        self._foot = Panel(self._foot_lines, id="foot")

    def body(self) -> Iterable[Widget]:
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as box:
            box.border_title = Content(clip(self._heading, 70))
            yield from self.body()
            yield self._foot

    def complain(self, error: str) -> None:
        self._error = error
        self._foot.redraw()

    def _foot_lines(self, size: Size) -> list[Line]:
        return [*plain(self._error, size.width, "red"), self._keys]


class Page(Dialog[None]):
    BINDINGS = [Binding("q,question_mark,i,enter", "dismiss")]

    def __init__(self, title: str, document: Document) -> None:
        super().__init__(title, hint("down", "scroll", "↑↓"))
        self.reader = Reader(document)

    def body(self) -> Iterable[Widget]:
        yield self.reader


class Question(Dialog[bool]):
    BINDINGS = [Binding("y,enter", "dismiss(True)"), Binding("n", "dismiss")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__(title, hint("y", "yes"))
        self._text = text

    def body(self) -> Iterable[Widget]:
        yield Panel(lambda size: list(plain(self._text, size.width)))

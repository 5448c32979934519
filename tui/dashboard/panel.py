"""A few lines that are drawn whole, and repainted only when they differ."""

from collections.abc import Callable

from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from aperture_ctx.tui.dashboard.lines import Canvas, Line, Span, span_at


class Panel(Canvas):
    """Shows what `draw` returns for its size. With `height: auto` it is as high as that."""

    def __init__(self, draw: Callable[[Size], list[Line]], id: str | None = None) -> None:
        super().__init__(id=id)
        self._draw = draw
        self.lines: list[Line] = []

    def redraw(self) -> None:
        before, self.lines = self.lines, self._draw(self.size)
        if len(before) != len(self.lines):
            self.refresh(layout=True)
            return
        for y, (old, new) in enumerate(zip(before, self.lines, strict=True)):
            if old != new:
                self.refresh(Region(0, y, self.size.width, 1))

    def on_resize(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._draw(Size(width, container.height)))

    def render_line(self, y: int) -> Strip:
        return self.brush.paint(self.lines[y] if y < len(self.lines) else [])

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        span = span_at(self.lines[at.y], at.x) if at is not None and at.y < len(self.lines) else None
        if span and span.key:
            self.clicked(span.key)

    def clicked(self, key: str) -> None:
        self.app.simulate_key(key)


class Choice(Panel):
    """One of a few words, with what the chosen one means beside them."""

    BINDINGS = [Binding("right,l,space", "step(1)"), Binding("left,h", "step(-1)")]

    class Changed(Message):
        pass

    def __init__(self, meanings: dict[str, str], chosen: str) -> None:
        super().__init__(self._lines)
        self._meanings = meanings
        self.chosen = chosen

    def _lines(self, size: Size) -> list[Line]:
        words = [Span(f" {word} ", "chip" if word == self.chosen else "muted", word) for word in self._meanings]
        return [[*words, Span(f"  {self._meanings[self.chosen]}", "muted")]]

    def clicked(self, key: str) -> None:
        self.chosen = key
        self.redraw()
        self.post_message(self.Changed())

    def action_step(self, step: int) -> None:
        words = list(self._meanings)
        self.clicked(words[(words.index(self.chosen) + step) % len(words)])

"""Lines of styled text. Text and style travel apart and `paint` disarms the text, so nothing shown can be markup."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget

from aperture_ctx.tui.dashboard.themes import style_of
from aperture_ctx.tui.text import one_line, printable

FLATTEN = str.maketrans("\n\t", "  ")


class Span(NamedTuple):
    text: str
    ink: str = ""
    key: str = ""  # a click on the span presses this key


type Line = list[Span]

DOT = Span(" · ", "faint")


def _disarmed(text: str) -> str:
    return text if text.isprintable() else printable(text).translate(FLATTEN)


class Brush:
    """Paints for one widget, as it looks now."""

    def __init__(self, widget: Widget) -> None:
        self.width = widget.scrollable_content_region.width
        self._look = widget.rich_style, widget.app.current_theme.dark, not widget.app.no_color

    def paint(self, line: Line, over: str = "") -> Strip:
        """`line` at exactly the widget's width, with the ink `over` on top of each span's own."""
        segments = [Segment(_disarmed(text), style_of(f"{ink} {over}", *self._look)) for text, ink, _ in line if text]
        return Strip(segments).adjust_cell_length(self.width, style_of(over, *self._look))


class Canvas(Widget):
    """A widget whose `render_line` paints with `self.brush`."""

    ALLOW_SELECT = False

    def render_lines(self, crop: Region) -> list[Strip]:
        self.brush = Brush(self)
        return super().render_lines(crop)


class Scroller(Canvas, ScrollView):
    """A canvas whose size does not depend on how many lines it holds."""

    def set_length(self, lines: int) -> None:
        """Assigning to `virtual_size` would lay out the whole screen again."""
        self.set_reactive(ScrollView.virtual_size, Size(0, lines))
        self.vertical_scrollbar.window_virtual_size = lines
        self.scroll_y = self.validate_scroll_y(self.scroll_y)


def text_of(line: Line) -> str:
    return "".join(span.text for span in line)


def width_of(line: Line) -> int:
    return sum(cell_len(span.text) for span in line)


def clip(text: str, width: int) -> str:
    """`text` on one line of at most `width` cells."""
    if width <= 0:
        return ""
    text = one_line(text[: 4 * width + 200])
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def cell(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), max(width, 0))


def joined(parts: Iterable[Line], between: Span = DOT) -> Line:
    return [span for part in parts if part for span in (between, *part)][1:]


def fitting(parts: Iterable[Line], width: int, between: Span = DOT) -> Line:
    """As many of the first `parts` as fit."""
    line: Line = []
    for part in parts:
        longer = joined([line, part], between)
        if width_of(longer) > width:
            break
        line = longer
    return line


def spread(left: Line, right: Line, width: int) -> Line:
    """`right` at the right edge; `left` gives way to it."""
    room = width - width_of(right) - bool(right)
    kept: Line = []
    for span in left:
        if cell_len(span.text) > room:
            kept.append(span._replace(text=set_cell_size(span.text, room - 1) + "…" if room > 0 else ""))
            break
        kept.append(span)
        room -= cell_len(span.text)
    return [*kept, Span(" " * (width - width_of(kept) - width_of(right))), *right]


def hint(key: str, label: str, shown: str = "") -> Line:
    return [Span(shown or key, "key", key), Span(f" {label}", "muted", key)]


def span_at(line: Line, x: int) -> Span | None:
    for span in line:
        x -= cell_len(span.text)
        if x < 0:
            return span
    return None


def sliced(line: Line, start: int, end: int) -> Line:
    """The characters from `start` to `end`."""
    pieces, at = [], 0
    for text, ink, key in line:
        if at < end and at + len(text) > start:
            pieces.append(Span(text[max(start - at, 0) : end - at], ink, key))
        at += len(text)
    return pieces


def wrap(line: Line, width: int, indent: int = 0) -> Iterator[Line]:
    """Break at spaces where one is near, and lazily, so that a line of megabytes costs only what is read of it."""
    line = [Span(printable(text).replace("\t", "    ").replace("\n", " "), ink, key) for text, ink, key in line]
    text = text_of(line)
    start, margin = 0, 0
    while True:
        room = max(width - margin, 2)
        piece = text[start : start + room]
        if cell_len(piece) > room:
            piece = chop_cells(piece, room)[0] or piece[0]
        end = start + len(piece)
        if end < len(text) and text[end] != " " and (space := piece.rfind(" ")) > len(piece) // 2:
            end = start + space + 1
        end += text[end : end + 1] == " "  # it hangs over the edge
        yield [Span(" " * margin), *sliced(line, start, end)] if margin else sliced(line, start, end)
        if end >= len(text):
            return
        start, margin = end, min(indent, width // 2)

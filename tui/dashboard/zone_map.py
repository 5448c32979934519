"""The window as cells in proportion to tokens, filled column by column from the left."""

from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, groupby

from textual import events
from textual.geometry import Size
from textual.message import Message

from aperture_ctx.engine.protocol.records import BlockRow
from aperture_ctx.engine.words import Kind, State
from aperture_ctx.tui.dashboard.lines import Line, Span, fitting, hint, spread, width_of
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.vocabulary import HEATS, IN_VIEW, KINDS, ZONES, Look
from aperture_ctx.tui.text import tokens

COLOURINGS = ("zone", "kind", "heat")
ARCHIVE_SHARE = 0.25  # of the budget, at most: an archive may be many times the window
FILLED = "■"
PINNED = Look("pinned", "pink", "◆")
ARCHIVED = Look("archived", "dusk", "□")
FREE = Span("·", "faint")
HERE = Span("●", "bold")


def _weights(rows: list[BlockRow], used: int, budget: int) -> tuple[list[float], float]:
    """Where each row ends and where the map does, with the rows in view stretched to `used`, notes and all."""
    in_view = sum(row.tokens for row in rows if row.state in IN_VIEW)
    archived = sum(row.tokens for row in rows) - in_view
    shown = min(archived, ARCHIVE_SHARE * budget)
    stretch, shrink = used / max(in_view, 1), shown / max(archived, 1)
    ends = list(accumulate(row.tokens * (stretch if row.state in IN_VIEW else shrink) for row in rows))
    return ends, max(budget, used, 1) + shown


class ZoneMap(Panel):
    @dataclass
    class Picked(Message):
        block: str

    def __init__(self, mirror: Mirror) -> None:
        super().__init__(self._lines)
        self._mirror = mirror
        self.colouring = COLOURINGS[0]
        self._rows: list[BlockRow] = []
        self._ends: list[float] = []
        self._cells: list[BlockRow] = []  # as far as they are not free
        self._spans: list[Span] = []
        self._legend: list[Line] = []
        self._count, self._scale = 0, (0, 0)
        self._cell_tokens = 1.0
        self._here: BlockRow | None = None
        self._places: dict[str, int] = {}

    @property
    def _height(self) -> int:
        return max(self.size.height - 1, 1)

    def on_resize(self) -> None:
        if self.size.width * self._height != self._count:
            self._rebuild()

    def next_colouring(self) -> None:
        self.colouring = COLOURINGS[(COLOURINGS.index(self.colouring) + 1) % len(COLOURINGS)]
        self._colour()

    def point_at(self, row: BlockRow | None) -> None:
        if row != self._here:
            self._here = row
            self.redraw()

    def update(self, rows_changed: bool) -> None:
        info = self._mirror.info
        if info and (rows_changed or self._scale != (info.used, info.budget.tokens)):
            self._rebuild()

    def _rebuild(self) -> None:
        info, count = self._mirror.info, self.size.width * self._height
        if not info or not count:
            self._count = 0
            return
        self._count = count
        rows = self._rows = [row for row in self._mirror.rows.values() if row.state is not State.GONE]
        self._places = {row.id: place for place, row in enumerate(rows)}
        self._scale = info.used, info.budget.tokens
        self._ends, whole = _weights(rows, *self._scale)
        self._cell_tokens = whole / count
        places = (bisect_right(self._ends, (index + 0.5) * self._cell_tokens) for index in range(count))
        self._cells = [rows[place] for place in places if place < len(rows)]
        for place in [place for place, row in enumerate(rows) if row.state is State.PINNED]:
            if self._cells:  # however small, a pinned block has a cell
                self._cells[self._cell_of(place)] = rows[place]
        self._colour()

    def _cell_of(self, place: int) -> int:
        start = self._ends[place - 1] if place else 0
        return min(int((start + self._ends[place]) / 2 / self._cell_tokens), len(self._cells) - 1)

    def _look(self, row: BlockRow) -> Look:
        if row.state not in IN_VIEW:
            return ARCHIVED
        if row.state is State.PINNED:
            return PINNED
        if self.colouring == "kind":
            return KINDS[Kind.SYSTEM if row.kind in (Kind.TOOLS, Kind.INSTRUCTION) else row.kind]
        return ZONES[row.zone] if self.colouring == "zone" else HEATS[row.heat]

    def _span(self, look: Look) -> Span:
        return Span(look.glyph if self.app.no_color or look in (PINNED, ARCHIVED) else FILLED, look.ink)

    def _colour(self) -> None:
        sizes: Counter[Look] = Counter()
        for look, rows in groupby(self._rows, self._look):
            sizes[look] += sum([row.tokens for row in rows])
        scale = {"zone": list(ZONES.values()), "heat": HEATS}.get(self.colouring, [])
        order = [*scale, *(look for look, _ in sizes.most_common() if look not in scale)]
        self._legend = [
            [self._span(look), Span(f" {look.word} ", "muted"), Span(tokens(sizes[look]))]
            for look in order
            if look in sizes
        ]
        if notes := sum(note.tokens for cut in self._mirror.cuts for note in cut.notes):
            self._legend.append([Span("notes ", "muted"), Span(tokens(notes))])  # they have no cells of their own
        self._spans = [self._span(self._look(row)) for row in self._cells]
        self.redraw()

    def _lines(self, size: Size) -> list[Line]:
        spans = self._spans + [FREE] * (size.width * self._height - len(self._spans))
        if self._here and self._cells and (place := self._places.get(self._here.id)) is not None:
            spans[self._cell_of(place)] = HERE
        rows = [
            [Span(span.text * len(list(run)), span.ink) for span, run in groupby(spans[y :: self._height])]
            for y in range(self._height)
        ]
        legend = fitting(self._legend, size.width, Span("  "))
        switch = fitting([hint("z", f"by {self.colouring}")], size.width - width_of(legend) - 2)
        return [*rows, spread(legend, switch, size.width)]

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and at.y < self._height and (index := at.x * self._height + at.y) < len(self._cells):
            self.post_message(self.Picked(self._cells[index].id))

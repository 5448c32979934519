"""Shows a text of any length. It is laid out a slice at a time, so the first page is there at once."""

import asyncio
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from textual.strip import Strip

from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.lines import Line, Scroller, sliced, text_of
from aperture_ctx.tui.dashboard.tasks import attempt

type Document = Callable[[int], Iterable[Line]]  # its lines at a width

SLICE_SECONDS = 0.003
GROWTH_SECONDS = 0.25  # telling Textual of more lines costs a repaint


def nothing(width: int) -> list[Line]:
    return []


def _take(lines: Iterator[Line], at_least: int) -> list[Line]:
    taken, deadline = [], time.monotonic() + SLICE_SECONDS
    for line in lines:
        taken.append(line)
        if len(taken) >= at_least and time.monotonic() > deadline:
            break
    return taken


class Reader(Scroller, can_focus=True):
    BINDINGS = [
        bind("up,k", "lines(-1)"),
        bind("down,j", "lines(1)"),
        bind("pageup,ctrl+b", "pages(-1)"),
        bind("pagedown,ctrl+f,space", "pages(1)"),
        bind("ctrl+u", "pages(-0.5)"),
        bind("ctrl+d", "pages(0.5)"),
        bind("home,g", "first"),
        bind("end,G", "last"),
        bind("n", "match(1)"),
        bind("N", "match(-1)"),
    ]

    def __init__(self, document: Document = nothing, id: str | None = None) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []
        self.complete = False
        self._document = document
        self._sought: re.Pattern[str] | None = None
        self._width = 0
        self._to_end = False

    def show(self, document: Document, *, sought: str = "", keep_place: bool = False) -> None:
        """Words of `sought` are marked, and the first of them is brought into sight."""
        self._document = document
        self._sought = re.compile("|".join(map(re.escape, sought.split())), re.IGNORECASE) if sought.strip() else None
        self._start(self.scroll_offset.y if keep_place else 0)

    def on_resize(self) -> None:
        if self.scrollable_content_region.width != self._width:
            self._start(self.scroll_offset.y)

    def _start(self, place: int) -> None:
        self._width, self.complete, self._to_end = self.scrollable_content_region.width, False, False
        if self._width:
            attempt(self, partial(self._lay_out, place), instead_of="layout")

    async def _lay_out(self, place: int) -> None:
        source = iter(self._document(self._width - 1))
        seeking = place == 0
        self.lines = await asyncio.to_thread(_take, source, place + self.size.height)
        self._grown()
        self._go(place)
        more, told = self.lines, time.monotonic()
        while more:
            if seeking and (found := self._match(range(len(self.lines) - len(more), len(self.lines)))) is not None:
                seeking = False
                self._go(found - 3 if found >= self.size.height else 0)
            await asyncio.sleep(SLICE_SECONDS)
            more = await asyncio.to_thread(_take, source, 1)
            self.lines += more
            if time.monotonic() - told > GROWTH_SECONDS:
                self._grown()
                told = time.monotonic()
        if self.virtual_size.height != len(self.lines):
            self._grown()
        self.complete = True

    def _grown(self) -> None:
        self.set_length(len(self.lines))
        if self._to_end:
            self.action_last()
        self.refresh()

    def _go(self, y: int) -> None:
        self._to_end = False
        self.set_length(len(self.lines))
        self.scroll_to(y=y, animate=False, force=True)

    def _match(self, among: range) -> int | None:
        sought = self._sought
        return next((y for y in among if sought.search(text_of(self.lines[y]))), None) if sought else None

    def action_lines(self, count: int) -> None:
        self._go(self.scroll_offset.y + count)

    def action_pages(self, count: float) -> None:
        self.action_lines(round(count * self.size.height))

    def action_first(self) -> None:
        self._go(0)

    def action_last(self) -> None:
        self._go(len(self.lines))
        self._to_end = True

    def action_match(self, step: int) -> None:
        start = min(self.scroll_offset.y + 3 + step, len(self.lines) - 1)
        if (found := self._match(range(start, len(self.lines) if step > 0 else -1, step))) is not None:
            self._go(found - 3)

    def _marked(self, line: Line) -> Line:
        if not self._sought:
            return line
        text, marked, at = text_of(line), [], 0
        for match in self._sought.finditer(text):
            marked += sliced(line, at, match.start())
            marked += [span._replace(ink="notice") for span in sliced(line, *match.span())]
            at = match.end()
        return marked + sliced(line, at, len(text))

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        return self.brush.paint(self._marked(self.lines[index]) if index < len(self.lines) else [])

"""A list with a heading and a cursor that draws only the lines in sight, however many it holds."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from textual import events
from textual.cache import LRUCache
from textual.message import Message
from textual.strip import Strip

from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.lines import Line, Scroller, Span


class Table[Item](Scroller, can_focus=True):
    """The cursor stays on its item when the items change, or on the last one while `following`."""

    BINDINGS = [
        bind("up,k", "step(-1)"),
        bind("down,j", "step(1)"),
        bind("pageup,ctrl+b", "page(-1)"),
        bind("pagedown,ctrl+f", "page(1)"),
        bind("ctrl+u", "page(-0.5)"),
        bind("ctrl+d", "page(0.5)"),
        bind("home,g", "first"),
        bind("end,G", "last"),
        bind("enter", "choose"),
    ]
    FOLLOWS = False
    when_empty = ""

    @dataclass
    class Moved(Message):
        def can_replace(self, message: Message) -> bool:
            return isinstance(message, Table.Moved)

    @dataclass
    class Chosen(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.items: Sequence[Item] = []
        self.cursor = 0
        self.following = self.FOLLOWS
        self._key: Hashable = None
        self._page_before = 0
        self._strips: LRUCache[Hashable, Strip] = LRUCache(1024)

    def heading(self, width: int) -> Line:
        raise NotImplementedError

    def line(self, item: Item, width: int) -> Line:
        """All but its first cell, which marks a selection."""
        raise NotImplementedError

    def key_of(self, item: Item) -> Hashable:
        raise NotImplementedError

    def is_selected(self, index: int) -> bool:
        return False

    @property
    def current(self) -> Item | None:
        return self.items[self.cursor] if self.items else None

    @property
    def page(self) -> int:
        return max(self.size.height - 1, 1)

    def index_of(self, key: Hashable) -> int | None:
        return next((index for index, item in enumerate(self.items) if self.key_of(item) == key), None)

    def fill(self, items: Sequence[Item]) -> None:
        was_at = self.cursor
        if self.items:  # else the one before, so that a search with no result loses no place
            self._key = self.key_of(self.items[was_at])
        self.items = items
        self.set_length(len(items) + 1)
        self.cursor = max(len(items) - 1 if self.following else min(was_at, len(items) - 1), 0)
        if self.following:
            self._reveal()
        elif items and self.key_of(items[self.cursor]) != self._key:
            found = self.index_of(self._key)
            self.cursor = self.cursor if found is None else found
            self._scroll(self.scroll_offset.y + self.cursor - was_at)
        self.repaint()
        self.post_message(self.Moved())

    def repaint(self) -> None:
        self._strips.clear()
        self.refresh()

    def move_to(self, index: int, *, follow: bool = False) -> None:
        self.refresh_line(self.cursor + 1)
        self.cursor = max(min(index, len(self.items) - 1), 0)
        self.following = follow and self.FOLLOWS
        self.refresh_line(self.cursor + 1)
        self._reveal()
        self.post_message(self.Moved())

    def _reveal(self) -> None:
        self._scroll(min(max(self.scroll_offset.y, self.cursor - self.page + 1), self.cursor))

    def _scroll(self, y: int) -> None:
        self.scroll_to(y=y, animate=False, force=True)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if self.following and new_value < old_value and round(new_value) < self.max_scroll_y:
            self.following = False
            self.post_message(self.Moved())

    def action_step(self, lines: int) -> None:
        self.move_to(self.cursor + lines, follow=self.cursor + lines >= len(self.items))

    def action_page(self, pages: float) -> None:
        lines = round(pages * self.page)
        self._scroll(self.scroll_offset.y + lines)
        self.action_step(lines)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.items), follow=True)

    def action_choose(self) -> None:
        if self.items:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and at.y > 0 and (index := self.scroll_offset.y + at.y - 1) < len(self.items):
            self.clicked(index, at.x, event)

    def clicked(self, index: int, x: int, event: events.Click) -> None:
        self.move_to(index)
        if event.chain == 2:
            self.action_choose()

    def on_resize(self) -> None:
        if self.following:
            self._scroll(len(self.items))
        elif self.cursor < self.scroll_offset.y + self._page_before:
            self._scroll(max(self.scroll_offset.y, self.cursor - self.page + 1))
        self._page_before = self.page

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def render_line(self, y: int) -> Strip:
        width, index = self.brush.width, self.scroll_offset.y + y - 1
        if y == 0:
            return self.brush.paint(self.heading(width), "muted")
        if index >= len(self.items):
            return self.brush.paint([Span(f" {self.when_empty}", "muted")] if y == 2 and not self.items else [])
        selected = self.is_selected(index)
        over = ("cursor" if self.has_focus else "resting") if index == self.cursor else "selected" * selected
        if (strip := self._strips.get(key := (index, width, over, selected))) is None:
            line = [Span("●" if selected else " ", "blue"), *self.line(self.items[index], width)]
            strip = self._strips[key] = self.brush.paint(line, over)
        return strip

"""What the four views share: a list, the detail of its current line, and a way to ask the proxy."""

import asyncio
from collections.abc import Hashable
from functools import partial

from textual import on
from textual.containers import Vertical

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Command
from aperture_ctx.engine.protocol.records import Outcome
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.lines import Line, hint
from aperture_ctx.tui.dashboard.mirror import Change, Mirror
from aperture_ctx.tui.dashboard.reader import Reader, nothing
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.tasks import attempt, say
from aperture_ctx.tui.dashboard.typeset import plain

NOT_SHOWN = object()
REST_SECONDS = 0.05  # a cursor that is only passing through fetches nothing


class View[Item](Vertical):
    BINDINGS = [bind("escape", "back"), bind("y", "copy")]

    def __init__(self, mirror: Mirror, table: Table[Item], id: str) -> None:
        super().__init__(id=id)
        self.mirror = mirror
        self.table = table
        self.reader = Reader(id="text")
        self.copyable = ""
        self._wanted: object = NOT_SHOWN  # the item that is in the reader, or on its way there
        self._shown_key: Hashable = None

    def update(self, change: Change) -> None:
        raise NotImplementedError

    def list_hints(self) -> list[Line]:
        raise NotImplementedError

    async def describe(self, item: Item, *, again: bool) -> None:
        """Put `item` in the reader. `again` if it is there already, and has changed."""
        raise NotImplementedError

    def detail_hints(self) -> list[Line]:
        return [hint("y", "copy")]

    def hints(self) -> list[Line]:
        if isinstance(self.screen.focused, Reader):
            return [hint("escape", "back", "esc"), *self.detail_hints()]
        return self.list_hints()

    def tell(self, command: Command[Outcome]) -> None:
        attempt(self, partial(self.report, command))

    async def report(self, command: Command[Outcome]) -> None:
        say(self, (await self.mirror.connection.ask(command)).message)

    @on(Table.Moved)
    def follow_cursor(self) -> None:
        if self.table.current != self._wanted:
            self.describe_current()

    def describe_current(self) -> None:
        self._wanted = self.table.current
        attempt(self, self._describe, instead_of="detail")

    async def _describe(self) -> None:
        await asyncio.sleep(REST_SECONDS)
        item, self.copyable = self.table.current, ""
        if item is None or not self.reader.size:
            self._clear()
            return
        try:
            await self.describe(item, again=self.table.key_of(item) == self._shown_key)
            self._shown_key = self.table.key_of(item)
        except ApertureError as error:
            self._clear()
            self.reader.show(partial(plain, str(error), ink="muted"))

    def _clear(self) -> None:
        self._wanted, self._shown_key = NOT_SHOWN, None
        self.show_nothing()

    def show_nothing(self) -> None:
        self.reader.show(nothing)

    def on_resize(self) -> None:
        self.follow_cursor()

    def on_table_chosen(self) -> None:
        self.choose()

    def choose(self) -> None:
        self.open_detail()

    def open_detail(self) -> None:
        self.table.following = False
        self.enlarge_detail(True)
        self.screen.set_focus(self.reader, scroll_visible=False)
        self.call_after_refresh(self.follow_cursor)

    def enlarge_detail(self, large: bool) -> None:
        self.query_one(".detail").set_class(large, "-large")
        for widget in (self.table, *self.query(".picture")):
            widget.display = not large

    def action_back(self) -> None:
        self.enlarge_detail(False)
        self.screen.set_focus(self.table, scroll_visible=False)

    def action_copy(self) -> None:
        if self.copyable:
            self.app.copy_to_clipboard(self.copyable)
            say(self, "Copied.")

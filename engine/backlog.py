"""What a conversation has yet to write. Only ledger entries must reach the disk before a request leaves."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.history import History
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.store.shelf import Shelf

SLICE_BYTES = 64 * 1024
URGENT_SLICES = 4  # more are left only when a long history is seen for the first time
ROW_BYTES = 512  # what a row costs to write, however short


def _one_slice(sizes: Iterable[int]) -> Iterator[None]:
    room = SLICE_BYTES
    for item_size in sizes:
        yield
        if (room := room - item_size - ROW_BYTES) < 0:
            return


class Backlog:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.blocks: dict[int, Block] = {}
        self.contents: dict[int, Content] = {}
        self.exchanges: list[ExchangeInfo] = []
        self.saved_messages = 0
        self.history: History | None = None  # while any of it is unsaved
        self._saved_head: list[Block] | None = None

    def __bool__(self) -> bool:
        return bool(self.contents or self.exchanges or self.history)

    def changed(self, blocks: Iterable[Block]) -> None:
        self.blocks.update((block.number, block) for block in blocks)

    def follow(self, history: History) -> None:
        self.history, self.saved_messages = history, min(self.saved_messages, history.shared)

    def catch_up(self) -> None:
        """So that a crash cannot leave a plan on disk without the text that it is about."""
        with suppress(StoreError):  # the client still has that text, and the next slice reports the cause
            for _ in range(URGENT_SLICES):
                if self:
                    self.write_slice()

    def write_slice(self) -> None:
        """A few milliseconds' worth. The blocks must have been saved first."""
        history, start = self.history, self.saved_messages
        texts = _one_slice(len(content.text) for content in self.contents.values())
        contents = [item for _, item in zip(texts, self.contents.items(), strict=False)]
        unsaved = history.messages[start:] if history else []
        count = len(list(_one_slice(len(message.raw) for message in unsaved)))
        with self.shelf.database.writing():
            self.shelf.save_contents(contents)
            self.shelf.save_exchanges(self.exchanges)
            if history:
                self.shelf.save_messages(start, [m.raw for m in islice(unsaved, count)], len(history.messages))
                if history.head is not self._saved_head:
                    self.shelf.save_head(history.head_parts)
        for number, _ in contents:
            del self.contents[number]
        self.exchanges.clear()
        if history:
            self._saved_head, self.saved_messages = history.head, start + count
            self.history = history if count < len(unsaved) else None

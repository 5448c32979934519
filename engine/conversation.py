"""One conversation: every block that it ever held, its ledger, and its latest main request."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

from msgspec.structs import replace

from aperture_ctx.engine import calls
from aperture_ctx.engine.arrangement import Arrangement, size
from aperture_ctx.engine.backlog import Backlog
from aperture_ctx.engine.blocks import OMISSION, SHORTENED, UNCOUNTED, UNIQUE_ID_LENGTH, Block
from aperture_ctx.engine.budget import budget_for
from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.history import History, build
from aperture_ctx.engine.labels import label_for
from aperture_ctx.engine.layout import Layout
from aperture_ctx.engine.ledger import Answer, Entry, Ledger
from aperture_ctx.engine.meter import Meter, rescale, weigh, weigh_at_most
from aperture_ctx.engine.models import Model
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.parts import Content, Message, Part
from aperture_ctx.engine.planning.insight import Insight
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.protocol.records import Budget, Usage
from aperture_ctx.engine.record import Record
from aperture_ctx.engine.render import View, render
from aperture_ctx.engine.settings import Settings
from aperture_ctx.engine.store import snapshots
from aperture_ctx.engine.store.database import Database
from aperture_ctx.engine.store.prices import PriceList
from aperture_ctx.engine.store.shelf import Shelf
from aperture_ctx.engine.words import Kind

UNBOUNDED = 2**62  # for `used_at_most`, when only counting can tell


@dataclass(slots=True)
class World:
    """What all conversations share."""

    database: Database
    prices: PriceList
    settings: Settings


class Conversation:
    def __init__(
        self, world: World, profile: Profile, record: Record, blocks: Iterable[Block], entries: Iterable[Entry]
    ) -> None:
        self.world, self.profile, self.record = world, profile, record
        self.shelf = Shelf(world.database, record.id)
        self.backlog = Backlog(self.shelf)
        self.blocks = {block.number: block for block in blocks}
        self.catalog = {block.key: block for block in self.blocks.values()}
        self.ledger = Ledger(entries)
        self.saved_entries = 0
        self.with_text: set[int] = set()  # blocks whose text is stored, or soon will be
        self.in_flight = 0
        self.summarising = False
        self.untried: list[Order] = []  # carried out, and not yet taken by the provider
        self.seed: list[Message] = []  # see forks.py
        self.client_messages: list[Message] = []  # of the latest main request, as they came
        self.latest: View | None = None  # None until a request or a reader needs it
        self.billed_history: History | None = None  # of `record.billed`
        self.used_at_most = record.used
        self._meter = Meter()
        self._estimate_is_old = False
        self._layout: Layout | None = None
        self._calls: dict[int, calls.Call] = {}
        self._insight = Insight()

    @property
    def id(self) -> str:
        return self.record.id

    @property
    def view(self) -> View:
        """Of the latest main request, from the store if none has come since a restart."""
        if self.latest is None:
            dialect = DIALECTS[self.record.api]
            history = self.read(dialect, self.shelf.head(), [dialect.read(raw) for raw in self.shelf.messages()])
            self._adopt(history)
            self.latest = render(history, self.ledger)
        return self.latest

    @property
    def history(self) -> History:
        return self.view.history

    @property
    def arrangement(self) -> Arrangement:
        return self.view.arrangement

    @property
    def layout(self) -> Layout:
        if not self._layout or self._layout.history is not self.history:
            earlier, self._layout = self._layout, None  # a failure must not leave it half extended
            self._layout = earlier.follow(self.history) if earlier else Layout(self.history, self.profile)
        return self._layout

    @property
    def insight(self) -> Insight:
        while self.study():
            pass
        return self._insight

    def study(self) -> bool:
        """A slice of the work behind `insight`. Returns whether more remains."""
        return self._insight.study(self.view, self.call)

    @property
    def last_number(self) -> int:
        return self.record.next_number - 1

    @property
    def model(self) -> Model:
        return self.world.prices.model(self.record.model)

    @property
    def budget(self) -> Budget:
        return budget_for(self.model, self.profile.title, self.record, self.world.settings)

    # Following the client.

    def read(self, dialect: Dialect, head: tuple[Part, ...], messages: Sequence[Message]) -> History:
        """Changes nothing, so a side request can be read too."""
        base = self.latest.history if self.latest and self.latest.history.dialect is dialect else History(dialect)
        return build(base, head, messages, self.profile, self.catalog, self.record.next_number)

    def advance(self, history: History) -> None:
        """Make what `read` returned the latest main request."""
        before = self.latest
        self._adopt(history)
        self.backlog.follow(history)
        self.latest = render(history, self.ledger, before)
        self._estimate_is_old, self.record.measured = True, False
        if before and before.arrangement is self.latest.arrangement and before.history.head is history.head:
            tail = history.blocks[history.starts[history.shared] :]
            added = (block for block in tail if block.number not in before.history.place)
            self.used_at_most += sum(max(block.tokens, 0) for block in added)
            self.used_at_most += sum(weigh_at_most(content) for _, content in self._meter.uncounted.values())
            self.used_at_most += self.record.usage.output if self.record.usage else 0
        else:
            self.used_at_most = UNBOUNDED

    def _adopt(self, history: History) -> None:
        for block, _ in history.new:
            self.blocks[block.number] = self.catalog[block.key] = block
        self.record.next_number += len(history.new)
        for block, part in history.pairs(history.shared):
            length = len(part.text)
            self.keep_text(block, part)
            if block.tokens == UNCOUNTED or length != block.sent_length:
                answer = self.ledger.answers.get(block.number)
                self._meter.expect(block, answer.content if answer else Content(part.text, part.images))
                block.sent_length = length
                self.backlog.blocks[block.number] = block

    def keep_text(self, block: Block, part: Part) -> None:
        stored = block.number in self.with_text and len(part.text) <= block.length
        # After a rewind, a call with a reused id may be the same call as before and have another result.
        if not stored or (len(part.call_id) < UNIQUE_ID_LENGTH and not self.agrees(block, part)):
            self.with_text.add(block.number)
            self.backlog.contents[block.number] = Content(part.text, part.images)
            self.backlog.changed([block])
            block.take_text_of(part)

    def agrees(self, block: Block, part: Part) -> bool:
        """Whether a part that has this block's key holds the same text, or what a client shortened it to."""
        if block.has_text_of(part):
            return True
        if len(part.text) > block.length * SHORTENED:
            return False
        return bool(OMISSION.search(part.text)) or part.text in (self._stored(block.number) or Content("")).text

    def _stored(self, number: int) -> Content | None:
        return self.backlog.contents.get(number) or self.shelf.content(number)

    # Sizes.

    @property
    def used(self) -> int:
        """The size of the view: the provider's figure, or an estimate until it gives one."""
        if self._estimate_is_old:
            self.count()
            lineup = self.arrangement.lineup(self.history)
            self.record.used = self.used_at_most = max(0, self.record.drift + size(lineup))
            self._estimate_is_old = False
        return self.record.used

    def has_reached(self, tokens: float) -> bool:
        """Counts what is new only if the answer depends on it."""
        return self.used_at_most >= tokens and self.used >= tokens

    @property
    def uncounted_length(self) -> int:
        return sum(len(content.text) for _, content in self._meter.uncounted.values())

    def count(self) -> None:
        """After this every block has its size."""
        history = self.history
        if self._meter.uncounted:
            self.backlog.changed(self._meter.count(history, self.model, self.record))
            if not self.model.keeps_thinking and not history.in_round:
                forgotten = [block for block in history.blocks if block.kind is Kind.THINKING and block.tokens]
                rescale(forgotten, 0)
                self.backlog.changed(forgotten)

    def weigh(self, content: Content) -> int:
        return weigh(content, self.model, self.record)

    def measure(self, usage: Usage) -> None:
        """Take the provider's figures for the latest view."""
        self.count()
        self.backlog.changed(self._meter.calibrate(self.arrangement.lineup(self.history), self.record, usage.input))
        self.record.usage, self.record.measured, self._estimate_is_old = usage, True, False
        self.record.used = self.used_at_most = usage.input

    def change_model(self, name: str) -> None:
        old, record = self.model, self.record
        record.model, record.cache_expires, record.refused_at = name, 0.0, None
        record.found_binding |= old.binds_thinking  # its thinking stays in the history, and it may come back
        record.refuses_drop_block = False
        if (ratio := self.model.per_o200k / old.per_o200k) != 1:
            rescale(self.blocks.values(), ratio)
            self.backlog.changed(self.blocks.values())
            record.drift, self.used_at_most = round(record.drift * ratio), UNBOUNDED

    # Blocks.

    def original(self, number: int) -> Content:
        """A block verbatim, as it was first seen, wherever it is now. Empty if its text has expired."""
        if answer := self.ledger.answers.get(number):
            return answer.content
        part = self.history.part(number) if self.history.holds(number) else Part(Kind.OTHER)
        if len(part.text) < self.blocks[number].length or not self.history.holds(number):
            return self._stored(number) or Content(part.text, part.images)
        return Content(part.text, part.images)

    def call(self, block: Block) -> calls.Call | None:
        """What a call in the history does, given it or its result."""
        number = block.call or block.number
        if number not in self._calls and number in self.history.place and self.blocks[number].kind is Kind.CALL:
            self._calls[number] = calls.describe(self.history.part(number))
        return self._calls.get(number)

    def label(self, block: Block) -> str:
        if not block.label:
            held = self.history.holds(block.number)
            part = self.history.part(block.number) if held else Part(block.kind, self.original(block.number).text)
            block.label = label_for(block.kind, part, self.call(block))
            self.backlog.blocks[block.number] = block
        return block.label

    # The ledger.

    def check_editable(self) -> None:
        if self.record.untouched:
            raise ApertureError(f"This conversation is never rewritten, as {self.record.untouched}.")
        self.check_has_text()

    def check_has_text(self) -> None:
        if not self.history.blocks:
            raise ApertureError("This conversation's text has expired. Resume it in the client, and it comes back.")

    def append(self, entry: Entry) -> None:
        """Only inside `change`."""
        self.ledger.append(entry)
        if isinstance(entry, Answer):
            self._meter.expect(self.blocks[entry.anchor], entry.content)
        self._render_again()

    def _render_again(self) -> None:
        self.latest = render(self.history, self.ledger, self.latest)
        self._estimate_is_old, self.record.measured, self.used_at_most = True, False, UNBOUNDED

    @contextmanager
    def change(self) -> Iterator[None]:
        """Entries and orders made inside are on disk at the end, or else were never made."""
        record, length = copy(self.record), len(self.ledger.entries)
        try:
            yield
            now = self.record
            orders_differ = (now.pending, now.staged, now.paused) != (record.pending, record.staged, record.paused)
            if orders_differ or len(self.ledger.entries) > length:
                self.save(durable=True)
                self.backlog.catch_up()
        except BaseException:
            record.next_number = self.record.next_number
            self.record = record
            if len(self.ledger.entries) > length:
                self.ledger = Ledger(self.ledger.entries[:length])
                self._render_again()
            raise

    def save(self, durable: bool = False) -> None:
        """The record, the ids and the ledger together, as each refers to the others."""
        entries = self.ledger.entries[self.saved_entries :]
        record = replace(self.record, seeded=bool(self.seed))
        with self.world.database.writing(durable):
            self.shelf.save(record, self.backlog.blocks.values(), entries, self.saved_entries)
            if self.seed and not self.record.seeded:
                snapshots.save_seed(self.world.database, self.id, [message.raw for message in self.seed])
        self.record.seeded = record.seeded
        self.backlog.blocks.clear()
        self.saved_entries += len(entries)

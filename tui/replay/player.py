"""Plays a session as its client would have sent it with Aperture in between, and bills each request.

The log's own usage sizes every block, and its cache misses happen again. So where Aperture changes nothing, the bill
is the log's, plus Aperture's tools.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from aperture_ctx.addon.clients import recognise
from aperture_ctx.engine.baseline import resized
from aperture_ctx.engine.dialects.wire import Json
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind
from aperture_ctx.tui.replay.session import Session, Step
from aperture_ctx.tui.simulation.provider import Item, Provider

# Every request holds the whole history, so with no limit the time would grow with the square of a log's length.
LONGEST_HISTORY = 3 * 1024 * 1024
LEAST_RATIO = 0.5  # if the usage grew by less than this share of what was added, older blocks have shrunk

type Send = Callable[[bytes, float], None]  # a body and its time; must call `Player.answer`


@dataclass(slots=True)
class Played:
    step: Step
    without: Usage
    with_aperture: Usage
    compacted: bool  # by the client, with Aperture too


class Player:
    def __init__(self, session: Session) -> None:
        self.session, self.client = session, session.client
        self.compactions_for_length = 0
        self._provider = Provider(self.client.dialect)
        self._logged: list[bytes] = []  # the history that the client did send
        self._kept: list[bytes] = []  # the one that it sends with Aperture, which spares it its compactions
        self._sized: set[int] = set()
        self._last: Played | None = None
        self._now: Played

    def play(self, send: Send) -> Iterator[Played]:
        for step in self.session.steps:
            last, new = self._last, [*(self._last.step.reply if self._last else ()), *step.added]
            self._logged = step.restart.copy() if step.restart else self._logged + new
            self._kept += new
            compacted = bool(last) and self._kept != self._logged and self._must_compact(step)
            if compacted:
                self._kept = self._logged.copy()
            without = self._size_blocks(step, new) if last else self._size_opening(step)
            self._now = Played(step, without, Usage(), compacted)
            send(self.client.body(step.model, self._kept), step.at)
            self._last = self._now
            yield self._now

    def _must_compact(self, step: Step) -> bool:
        """A logged compaction is spared only if Aperture had made the context smaller by then."""
        assert self._last
        size, headers = self._last.with_aperture.input, self.client.headers()
        if step.restart and size >= self._last.without.input:
            return True
        if step.restart and sum(map(len, self._kept)) > LONGEST_HISTORY:
            self.compactions_for_length += 1
            return True
        window = recognise(headers).window(step.model, headers)
        return bool(window and size > window)

    def answer(self, body: bytes) -> Json:
        """The provider's reply to what Aperture forwarded."""
        read = self._provider.read(body)
        self._now.with_aperture = resized(self._now.without, read.input, self._cached(read))
        return self.client.reply(self._now.with_aperture)

    def _cached(self, read: Usage) -> int:
        """The provider knows what a cut costs. The log knows when the cache was lost anyway."""
        now, logged = self._now, self._now.without
        if not self._last or now.compacted:
            return logged.cached
        if now.step.restart:
            return read.cached if logged.cached else 0
        if logged.cached < self._last.without.input / 2:
            return min(read.cached, logged.cached)
        return min(read.cached, max(logged.cached, read.input - (logged.input - logged.cached)))

    def _items(self, messages: list[bytes], model: str) -> list[Item]:
        return [item for message in messages for item in self._provider.items(message, model)]

    def _total(self, items: list[Item]) -> float:
        return sum(self._provider.sizes[item.key] for item in items)

    def _scale(self, items: list[Item], ratio: float) -> None:
        for key in {item.key for item in items}:
            self._provider.sizes[key] *= ratio

    def _size_opening(self, step: Step) -> Usage:
        """What the first request held besides its messages is the system prompt and the tools."""
        items = self._items(step.added, step.model)
        counted = round(self._total(items))
        usage = step.usage or Usage(counted, 0, counted)
        self._provider.unseen = max(0, usage.input - counted)
        self._scale(items, min(1, usage.input / counted))
        self._sized.update(item.key for item in items)
        return usage

    def _size_blocks(self, step: Step, new: list[bytes]) -> Usage:
        """Makes the new blocks add up to the growth in the log's usage. Returns that usage, or an estimate."""
        assert self._last
        before, items = self._last.without, self._items(new, step.model)
        fresh = [item for item in items if item.key not in self._sized]
        self._sized.update(item.key for item in fresh)
        reply = self._items(self._last.step.reply, step.model)
        thinking = [item for item in reply if item.kind is Kind.THINKING]
        if thinking and (hidden := before.output - self._total(reply) + self._total(thinking)) > 0:
            self._scale(thinking, hidden / self._total(thinking))

        if not step.usage:
            kept = round(self._provider.unseen) if step.restart else before.input
            added = round(self._total(self._items(step.restart, step.model) if step.restart else items))
            return Usage(kept + added, kept, added)
        if step.restart:
            return step.usage
        error = step.usage.input - before.input - self._total(items)
        explained = fresh and step.model == self._last.step.model and 1 + error / self._total(fresh) >= LEAST_RATIO
        blamed = fresh if explained else self._items(self._logged, step.model)
        self._scale(blamed, max(0.01, 1 + error / self._total(blamed)))
        return step.usage

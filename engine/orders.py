"""A plan before it is worked out: who wants what. These types are a stored format."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from aperture_ctx.engine import ids
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.moments import Moment
from aperture_ctx.engine.protocol.records import Actions, Compress, Quality
from aperture_ctx.engine.words import Actor

type Numbers = frozenset[int]
NONE: Numbers = frozenset()
SELECTIONS = ("archive", "restore", "promote", "recall", "pin", "unpin")


class Summary(Struct, frozen=True):
    ids: Numbers
    text: str
    quality: Quality | None = None


class Order(Struct, frozen=True, kw_only=True, omit_defaults=True):
    by: Actor
    reason: str = ""
    archive: Numbers = NONE
    compress: tuple[Summary, ...] = ()
    restore: Numbers = NONE
    promote: Numbers = NONE
    recall: Numbers = NONE
    pin: Numbers = NONE
    unpin: Numbers = NONE
    named: Numbers = NONE  # given one by one: a range passes over what usually stays
    needs: int = 0  # it lapses if the history no longer holds this block
    undo: bool = False
    back_to: Moment | None = None
    rebuild: bool = False  # write every index again, from the originals

    @property
    def leaving(self) -> Numbers:
        return self.archive.union(*(summary.ids for summary in self.compress))

    @property
    def is_empty(self) -> bool:
        return not (self.compress or self.undo or self.rebuild or any(getattr(self, name) for name in SELECTIONS))

    def without(self, numbers: Numbers) -> "Order":
        summaries = tuple(replace(s, ids=s.ids - numbers) for s in self.compress if s.ids - numbers)
        return replace(self, compress=summaries, **{name: getattr(self, name) - numbers for name in SELECTIONS})

    def plus(self, later: "Order") -> "Order":
        """Where both speak of a block, the later one decides."""
        kept = self.without(later.leaving | later.restore | later.promote)
        kept = replace(kept, pin=kept.pin - later.unpin, unpin=kept.unpin - later.pin)
        joined = {name: getattr(kept, name) | getattr(later, name) for name in (*SELECTIONS, "named")}
        return replace(kept, compress=kept.compress + later.compress, reason=later.reason or self.reason, **joined)

    def actions(self) -> Actions:
        summaries = [Compress(ids.spans(summary.ids), summary.text) for summary in self.compress]
        return Actions(compress=summaries, **{name: ids.spans(getattr(self, name)) for name in SELECTIONS})


def numbers_in(words: Iterable[str], last: int) -> Numbers:
    return NONE.union(*set(ids.parse_spans(words, last)))


def order_from(actions: Actions, by: Actor, last: int, reason: str = "") -> Order:
    """`last` is the highest block number of the conversation."""
    if any(not item.summary.strip() for item in actions.compress):
        raise ApertureError("A summary is empty. Write one, or archive the blocks instead.")
    leaving = [*actions.archive, *(word for item in actions.compress for word in item.ids)]
    chosen: dict[str, Any] = {name: numbers_in(getattr(actions, name), last) for name in SELECTIONS}
    return Order(
        by=by,
        reason=reason,
        compress=tuple(Summary(numbers_in(item.ids, last), item.summary.strip()) for item in actions.compress),
        named=frozenset(span.start for span in ids.parse_spans(leaving, last) if len(span) == 1),
        **chosen,
    )

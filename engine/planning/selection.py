"""Which blocks an order really moves, given what must stay (design, rule 8)."""

from collections.abc import Iterable

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.layout import Unit
from aperture_ctx.engine.ledger import NoteKind
from aperture_ctx.engine.orders import Numbers, Order, Summary
from aperture_ctx.engine.words import Actor, Kind

SMALLEST_STUBBED = 100  # tokens; a note would be as long as a shorter result
LISTED_SPANS = 8


def listed(numbers: Iterable[int]) -> str:
    spans = ids.spans(numbers)
    return " ".join(spans[:LISTED_SPANS]) + (f" and {len(spans) - LISTED_SPANS} more" if spans[LISTED_SPANS:] else "")


class Selection:
    def __init__(self, conversation: Conversation, order: Order, base: Arrangement) -> None:
        self.layout, self.order, self.base = conversation.layout, order, base
        self._known = conversation.blocks
        self._skipped: dict[str, list[int]] = {}
        self._out = {number: note for note in base.shape.notes for number in (*note.hides, *note.held)}
        self.pinned = dict(base.shape.pinned)
        self.returning = self._returning()
        self.promoting = self._promoting()
        self._pin()
        self.summarised: list[Numbers] = []  # for each summary of the order
        self._taken = self.returning | self.promoting  # by another action of this order
        for summary in order.compress:
            self.summarised.append(frozenset(self._leaving(summary.ids, summarised=True)))
            self._taken |= self.summarised[-1]
        pairs = zip(order.compress, self.summarised, strict=True)
        self.summaries = [Summary(numbers, summary.text, summary.quality) for summary, numbers in pairs if numbers]
        self.archiving = self._leaving(order.archive, summarised=False)
        leaving = self.archiving.union(*(summary.ids for summary in self.summaries))
        self.pinned = {number: by for number, by in self.pinned.items() if number not in leaving}
        # A round stays together, so one that loses a result goes back to its place.
        units = {self.layout.unit_of[number] for number in leaving & base.promoted}
        moving_back = {number for unit in units for number in unit.numbers}
        self.promoted = tuple(sorted((base.promoted - moving_back) | self.promoting))

    @property
    def skipped(self) -> list[str]:
        return [f"{listed(numbers)}: {reason}" for reason, numbers in self._skipped.items()]

    def _skip(self, reason: str, numbers: Iterable[int]) -> None:
        if numbers := list(numbers):
            self._skipped.setdefault(reason, []).extend(numbers)

    def _units(self, numbers: Numbers) -> Iterable[Unit]:
        layout = self.layout
        for number in sorted(numbers - layout.unit_of.keys()):
            if number in self._known:
                self._skip(layout.fixed.get(number, "no longer in the client's history, but can be recalled"), [number])
        return dict.fromkeys(layout.unit_of[number] for number in sorted(numbers & layout.unit_of.keys()))

    def _returning(self) -> set[int]:
        """A round that left whole comes back whole."""
        returning: set[int] = set()
        asked = self.order.restore | (self.order.promote & self.layout.unit_of.keys())
        for unit in self._units(asked):
            wanted = {number for block in unit.blocks if block.number in asked for number in self.layout.pair(block)}
            if unit.blocks[0].number in self._out or self.order.promote & wanted:
                wanted = set(unit.numbers)
            returning |= wanted & self._out.keys()
        if not returning:
            self._skip("not archived", self.order.restore & self.layout.unit_of.keys())
        return returning

    def _promoting(self) -> set[int]:
        promoting: set[int] = set()
        for unit in self._units(self.order.promote):
            self._pin_all(block.number for block in unit.blocks if block.kind is not Kind.THINKING)
            if unit.calls and self.layout.can_leave_whole(unit):
                promoting.update(unit.numbers)
            else:
                self._skip("pinned where it is, as only a finished round can move", unit.numbers)
        return promoting

    def _pin_all(self, numbers: Iterable[int]) -> None:
        for number in numbers:
            if self.pinned.get(number) is not Actor.USER:
                self.pinned[number] = self.order.by

    def _pin(self) -> None:
        for number in sorted(self.order.unpin & self.pinned.keys()):
            if self.pinned.get(number) is Actor.USER and self.order.by is not Actor.USER:
                self._skip("pinned by the user", [number])
            else:
                del self.pinned[number]
        for unit in self._units(self.order.pin):
            asked = {n for block in unit.blocks if block.number in self.order.pin for n in self.layout.pair(block)}
            away = (asked & self.base.hidden.keys()) - self.returning
            self._skip("archived: restore it, or promote it", away)
            self._pin_all(asked & self.order.pin if not away else ())

    def _objection(self, block: Block, summarised: bool) -> str:
        if reason := self.layout.fixed.get(block.number):
            return reason
        pinned = block.number in self.pinned
        reason = "pinned" if pinned else self.layout.stays.get(block.number, "")
        entitled = self.order.by is Actor.USER or (self.order.by is Actor.AUTOPILOT and summarised and not pinned)
        if reason and entitled:
            named = not self.order.named.isdisjoint(self.layout.pair(block))
            return "" if named else f"{reason}; to archive it, give its id alone"
        return reason

    def _leaving(self, numbers: Numbers, summarised: bool) -> set[int]:
        leaving: set[int] = set()
        already: list[int] = []
        numbers -= self._taken
        for unit in self._units(numbers):
            notes = [self._out.get(number) for number in unit.numbers]
            kinds = {note.kind for note in notes if note}
            # Work that the user went back from must not return by way of a summary.
            if NoteKind.RETURN in kinds or (not summarised and (all(notes) or NoteKind.SUMMARY in kinds)):
                already += numbers.intersection(unit.numbers)
            elif unit.calls and all(notes):
                leaving.update(unit.numbers)  # a folded round cannot be shared between two notes
            else:
                leaving.update(self._leaving_of(unit, numbers, summarised))
        recalled = {number for note in self.base.shape.notes for number in note.about}
        if not leaving:
            self._skip("already archived", set(already) - recalled)
        return leaving - self._taken

    def _leaving_of(self, unit: Unit, numbers: Numbers, summarised: bool) -> list[int]:
        picked = [block for block in unit.blocks if block.number in numbers]
        objections = {b.number: reason for b in unit.blocks if (reason := self._objection(b, summarised))}
        for block in picked:
            if block.number in objections:
                self._skip(objections[block.number], [block.number])
        if unit.calls:
            return self._leaving_of_round(unit, picked, objections)
        spoken = [block.number for block in picked if block.kind is not Kind.THINKING]
        if not spoken:
            self._skip("thinking leaves with its reply", (block.number for block in picked))
        elif unit.is_reply and not (summarised or self.order.by is Actor.USER or self.order.named.intersection(spoken)):
            self._skip("a reply to the user; compress it, or give its id alone", spoken)
        elif not objections and self.layout.can_leave_whole(unit):
            return unit.numbers
        return []

    def _leaving_of_round(self, unit: Unit, picked: list[Block], objections: dict[int, str]) -> list[int]:
        """All of it if every call is meant and nothing must stay; else the results that are meant."""
        meant = {block.call or block.number for block in picked if block.kind in (Kind.CALL, Kind.RESULT)}
        if not meant:
            self._skip("leaves only with the calls of its round", (block.number for block in picked))
            return []
        results = {call.number: self.layout.results[call.number] for call in unit.calls}
        every_call = all(call in meant or all(r.number in self._out for r in results[call]) for call in results)
        calls_too = any(block.kind is Kind.CALL for block in picked)
        free = not objections and self._taken.isdisjoint(unit.numbers)
        if every_call and calls_too and free and self.layout.can_leave_whole(unit):
            return unit.numbers
        closing = unit is self.layout.open_round and self.order.by is Actor.USER  # by the time it is carried out
        stubbed = []
        for result in (result for call in meant for result in results[call] if result.number not in objections):
            named = self.order.named.intersection((result.number, result.call))
            if result.tokens >= SMALLEST_STUBBED or named or closing:
                stubbed.append(result.number)
            else:
                self._skip("smaller than a note about it would be", [result.number])
        return stubbed

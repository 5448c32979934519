"""A context as the model is told of it: stretches of blocks, what each holds and what archiving it would free."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import size
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Effect
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.layout import Unit
from aperture_ctx.engine.orders import Order
from aperture_ctx.engine.planning import commits
from aperture_ctx.engine.planning.recap import clipped
from aperture_ctx.engine.planning.selection import Selection
from aperture_ctx.engine.words import Actor, Kind

COLD = 1  # the highest heat that counts as dead weight
LABEL_WIDTH = 64
NOTABLE = 0.2, 2000  # the share of a stretch, and the tokens, from which one block is named
WORK = {
    Effect.READ: "read",
    Effect.LOOK: "look-up",
    Effect.CONTEXT: "context call",
    Effect.PLAN: "plan update",
    Effect.CHECK: "check",
    Effect.CHANGE: "edit",
    Effect.AGENT: "subagent call",
    Effect.ACT: "command",
}


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def span_of(units: Sequence[Unit]) -> str:
    numbers = [block.number for unit in units for block in unit.blocks]
    return ids.span(min(numbers), max(numbers))


class Survey:
    """Of the view as it will be once every committed plan is carried out, up to the round that asks."""

    def __init__(self, conversation: Conversation, now: float) -> None:
        conversation.count()
        self.conversation, self.insight, self.layout = conversation, conversation.insight, conversation.layout
        self.view = commits.outlook(conversation, now)
        history = conversation.history
        self.units = [u for u in self.layout.units if history.place[u.blocks[0].number] < history.last_reply.start]
        everything = Order(by=Actor.MODEL, archive=frozenset(n for unit in self.units for n in unit.numbers))
        self.archivable = set(filter(self.view.shows, Selection(conversation, everything, self.view).archiving))

    def shown(self, units: Iterable[Unit]) -> list[Block]:
        return [block for unit in units for block in unit.blocks if self.view.shows(block.number)]

    def freeable(self, units: Iterable[Unit]) -> list[Block]:
        return [block for unit in units for block in unit.blocks if block.number in self.archivable]

    def dead_weight(self, units: Iterable[Unit]) -> int:
        return size(block for block in self.freeable(units) if self._is_dead(block))

    def _is_dead(self, block: Block) -> bool:
        unit = self.layout.unit_of[block.number]
        number = block.number if block.kind in (Kind.CALL, Kind.RESULT) or not unit.calls else unit.calls[0].number
        return self.insight.heat(number) <= COLD or bool(self.insight.stale(number))

    def label(self, block: Block) -> str:
        return clipped(self.conversation.label(block), LABEL_WIDTH)

    def stretch(self, units: Sequence[Unit]) -> str:
        """What several units weigh and hold."""
        freeable = self.freeable(units)
        if not freeable:
            archived = any(number in self.view.hidden for unit in units for number in unit.numbers)
            return "archived" if archived else f"stays, {ids.short(size(self.shown(units)))}"
        dead, total = self.dead_weight(units), size(freeable)
        use = "cold" if dead > 0.9 * total else f"{ids.short(dead)} of it cold" if dead else "in use"
        return "; ".join([f"frees {ids.short(total)}, {use}", *self._contents(freeable)])

    def _contents(self, blocks: list[Block]) -> list[str]:
        weights, counts, files = Counter[str](), Counter[str](), Counter[str]()
        for block in blocks:
            if call := self.conversation.call(block):
                weights[WORK[call.effect]] += block.tokens
                counts[WORK[call.effect]] += block.kind is Kind.RESULT
                files.update(dict.fromkeys(map(posixpath.basename, (*call.reads, *call.changes)), block.tokens))
        facts = [
            ", ".join(counted(counts[work], work) for work, _ in weights.most_common(2)),
            " ".join(clipped(name, LABEL_WIDTH // 2) for name, _ in files.most_common(3)),
        ]
        largest = max((b for b in blocks if b.kind is not Kind.THINKING), key=lambda b: b.tokens, default=None)
        if largest and largest.tokens >= max(NOTABLE[0] * size(blocks), NOTABLE[1]):
            facts.append(f"{ids.name(largest.number)} is {ids.short(largest.tokens)}: {self.label(largest)}")
        return list(filter(None, facts))

    def unit(self, unit: Unit) -> str:
        """One round, reply or message."""
        results = [block for block in unit.blocks if block.kind is Kind.RESULT]
        spoken = [block for block in unit.blocks if block.kind is not Kind.THINKING]
        main = max(results or spoken or unit.blocks, key=lambda block: block.tokens)
        others = f" and {counted(len(results) - 1, 'more call')}" if results[1:] else ""
        kind = "" if results else f"{main.kind.replace('_', ' ')}: "
        return f"{kind}{self.label(main)}{others} | {self._standing(unit, main)}"

    def _standing(self, unit: Unit, main: Block) -> str:
        number, layout = main.number, self.layout
        if number in self.view.hidden:
            return f"archived, {ids.short(size(unit.blocks))}"
        reason = layout.fixed.get(number) or layout.stays.get(number)
        if number in self.view.shape.pinned:
            standing = "promoted" if number in self.view.promoted else "pinned"
        elif reason:
            standing = "stays" if main.kind is not Kind.RESULT else f"stays: {reason}"
        elif stale := self.insight.stale(number):
            standing = f"outdated: {stale}"
        else:
            standing = "cold" if self._is_dead(main) else "in use"
        return f"{ids.short(size(self.shown([unit])))}, {standing}"

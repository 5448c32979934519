"""Groups the blocks that leave, and finds each group the place where its note goes (design, section 4)."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from heapq import nlargest
from itertools import takewhile

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import Effect
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.layout import Unit
from aperture_ctx.engine.words import Kind, Role

LIGHT_CARRIER = 400  # tokens
SMALL_RUN = 300  # tokens; a carrier and a note of its own would cost about as much
IMPURE = 150  # tokens that are better spent than to keep a call that did more than read


@dataclass(slots=True, eq=False)
class Fold:
    at: Block  # a result that the note replaces, or a block that it follows in the user's voice
    blocks: list[Block]  # all that it stands for, in order, the held ones included
    held: list[Block] = field(default_factory=list)  # the carrier's call and what comes before it in its round
    needed: bool = False  # the API needs something in this very place
    in_result: bool = False

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks) - self.held_tokens

    @property
    def held_tokens(self) -> int:
        return sum(block.tokens for block in self.held)


class Folder:
    """`away` are the blocks that other notes hide; `leaving` is made of whole units and single results."""

    def __init__(self, conversation: Conversation, leaving: Collection[int], away: Collection[int]) -> None:
        self.conversation, self.layout = conversation, conversation.layout
        self.leaving, self.away, self.failures = leaving, away, conversation.insight.trail.failures

    def index_folds(self, most: int) -> list[Fold]:
        """The `most` largest runs get a carrier. Any other joins its neighbour's note."""
        folds = list(self._folds())
        rounds = [fold for fold in folds if fold.held]
        able = (fold for fold in rounds if fold.tokens > SMALL_RUN and _is_light(fold))
        hosts = set(nlargest(most, able, key=lambda fold: fold.tokens))
        if rounds and not hosts:
            hosts = {min(rounds, key=lambda fold: fold.held_tokens)}
        host = next((fold for fold in rounds if fold in hosts), None)
        kept = []
        for fold in folds:
            if fold in hosts:
                host = fold
            if fold is host or fold.needed or not host or _is_answer(fold):
                kept.append(fold)
            else:
                host.blocks += fold.blocks
        return self._ordered(kept)

    def summary_folds(self) -> tuple[Fold, list[Fold]]:
        """The fold that carries the summary, and those that need a note of their own."""
        folds = list(self._folds())
        # What a tool returned may be quoted in the summary, which must then sit in a result too.
        able = [fold for fold in folds if fold.held] or [fold for fold in folds if fold.in_result] or folds[:1]
        host = able[-1] if _is_light(able[-1]) else min(able, key=lambda fold: fold.held_tokens)
        others = [fold for fold in folds if fold is not host]
        host.blocks += [block for fold in others if not fold.needed for block in fold.blocks]
        return self._ordered([host])[0], [fold for fold in others if fold.needed]

    def _ordered(self, folds: list[Fold]) -> list[Fold]:
        place = self.layout.history.place
        for fold in folds:
            fold.blocks.sort(key=lambda block: place[block.number])
        return folds

    def _folds(self) -> Iterator[Fold]:
        run: list[Unit] = []
        before: Unit | None = None  # the last unit before the run, unless it is the client's and has left
        for unit in self.layout.units:
            first = unit.blocks[0].number
            if first in self.leaving:
                run.append(unit)
                continue
            if unit.role is not Role.ASSISTANT and first in self.away:
                continue
            yield from self._run_folds(run, before, unit)
            run, before = [], unit if unit.role is not Role.SYSTEM else before
            for block in unit.blocks:
                if block.number in self.leaving:
                    yield Fold(block, [block], needed=True, in_result=True)
        yield from self._run_folds(run, before, None)

    def _run_folds(self, run: list[Unit], before: Unit | None, after: Unit | None) -> Iterator[Fold]:
        opening = list(takewhile(lambda unit: unit.role is not Role.ASSISTANT, run))
        user_goes_on = opening == run and after and after.role is Role.USER
        speaks_first = (not before or before.is_reply) and any(unit.role is Role.USER for unit in opening)
        if speaks_first and not user_goes_on:
            # A turn must still open with the user's voice.
            split = len(opening) if any(unit.calls for unit in run) else len(run)
            yield self._spoken_fold(run[:split], needed=True)
            run = run[split:]
        if rounds := [unit for unit in run if unit.calls]:
            carrier = min(rounds, key=self._burden)
            result = self.layout.results[carrier.calls[0].number][0]
            yield Fold(result, _blocks(run), _through_first_call(carrier), in_result=True)
        elif run:
            yield self._spoken_fold(run, needed=False)

    def _spoken_fold(self, run: list[Unit], needed: bool) -> Fold:
        history, blocks = self.layout.history, _blocks(run)
        opening = takewhile(lambda unit: unit.role is not Role.ASSISTANT, run)
        at = next((unit.blocks[0] for unit in opening if unit.role is Role.USER), None)
        earlier = range(history.place[blocks[0].number] - 1, -1, -1)
        at = at or next((history.blocks[p] for p in earlier if history.role_at(p) is Role.USER), blocks[0])
        return Fold(at, blocks, needed=needed)

    def _burden(self, unit: Unit) -> int:
        """How ill a round suits as a carrier."""
        call = self.conversation.call(unit.calls[0])
        assert call
        burden = sum(block.tokens for block in _through_first_call(unit))
        if call.effect not in (Effect.READ, Effect.LOOK):
            burden += IMPURE
        if unit.calls[0].number in self.failures:
            burden += LIGHT_CARRIER
        return burden


def _is_light(fold: Fold) -> bool:
    return fold.held_tokens <= max(LIGHT_CARRIER, fold.tokens // 20)


def _is_answer(fold: Fold) -> bool:
    """Without a stub in its place, the user's request would look unanswered."""
    return not fold.in_result and any(block.kind is Kind.REPLY for block in fold.blocks)


def _blocks(run: list[Unit]) -> list[Block]:
    return [block for unit in run for block in unit.blocks]


def _through_first_call(unit: Unit) -> list[Block]:
    return [*takewhile(lambda block: block.kind is not Kind.CALL, unit.blocks), unit.calls[0]]

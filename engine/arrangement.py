"""What the ledger entries that apply to a history add up to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.history import History
from aperture_ctx.engine.ledger import Answer, Ledger, Note, Plan
from aperture_ctx.engine.words import Actor

type Lineup = list[Block | Note]


@dataclass(slots=True)
class Shape:
    """The part of an arrangement that a plan chooses."""

    notes: list[Note] = field(default_factory=list)
    promoted: tuple[int, ...] = ()
    pinned: dict[int, Actor] = field(default_factory=dict)


class Arrangement:
    def __init__(self, plans: list[Plan], shape: Shape, answers: list[Answer]) -> None:
        self.plans, self.shape, self.answers = plans, shape, answers
        self.hidden = {number: note for note in shape.notes for number in note.hides}
        self.notes_at: dict[int, list[Note]] = {}
        for note in shape.notes:
            if note.content.text:
                self.notes_at.setdefault(note.at, []).append(note)
        self.answered = {answer.anchor: answer.content for answer in answers}
        self.promoted = set(shape.promoted)
        self.removed_thinking = {number for plan in plans for number in plan.removed_thinking}
        self.lost_thinking = self.removed_thinking.union(*(plan.void_thinking for plan in plans))
        self.drop_block = bool(plans) and plans[-1].drop_block
        self.settled = plans[-1].settled if plans else 0

    @property
    def edits_nothing(self) -> bool:
        return not (self.shape.notes or self.answers or self.promoted or self.removed_thinking or self.drop_block)

    @cached_property
    def _out_of_place(self) -> set[int]:
        return self.hidden.keys() | self.lost_thinking | self.promoted

    @property
    def cuts(self) -> list[Plan]:
        return [plan for plan in self.plans if plan.cut]

    def shows(self, number: int) -> bool:
        return number not in self.hidden and number not in self.lost_thinking

    def lineup(self, history: History) -> Lineup:
        """What the model reads, in order."""
        line: Lineup = [*history.head]
        absent, notes_at = self._out_of_place, self.notes_at
        first_reply = history.first_reply if self.promoted else None
        primacy_ends = None if first_reply is None else history.blocks[history.starts[first_reply]]
        for block in history.blocks:
            if block is primacy_ends:
                line += [b for b in history.blocks if b.number in self.promoted and self.shows(b.number)]
            if block.number not in absent:
                line.append(block)
            if block.number in notes_at:
                line += notes_at[block.number]
        return line


def shape_of(plan: Plan | None, ledger: Ledger, history: History) -> Shape:
    return Shape(ledger.notes_of(plan, history), plan.promoted, plan.pinned) if plan else Shape()


def arrange(history: History, ledger: Ledger, previous: Arrangement | None = None) -> Arrangement:
    """Returns `previous` itself if the same entries apply."""
    plans = ledger.plans_on(history)
    shape, answers = shape_of(plans[-1] if plans else None, ledger, history), ledger.answers_on(history, plans)
    if previous and (previous.plans, previous.shape.notes, previous.answers) == (plans, shape.notes, answers):
        return previous
    return Arrangement(plans, shape, answers)


def size(items: Iterable[Block | Note]) -> int:
    return sum([item.tokens for item in items])

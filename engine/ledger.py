"""A conversation's append-only record of what Aperture did to its view. These types are a stored format."""

import secrets
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct, field

from aperture_ctx.engine.history import History
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol.records import Price, Quality
from aperture_ctx.engine.words import Actor


def new_id() -> str:
    return secrets.token_hex(6)


class NoteKind(StrEnum):
    INDEX = "index"
    SUMMARY = "summary"
    RECALL = "recall"
    NOTICE = "notice"
    RETURN = "return"  # to a checkpoint


class Note(Struct, frozen=True, kw_only=True, omit_defaults=True, eq=False):
    """Text that Aperture adds. It replaces the output of `at` if that is a result that it hides, else follows `at`."""

    id: str = field(default_factory=new_id)
    kind: NoteKind
    at: int
    content: Content  # with no text, the blocks leave without a word
    tokens: int
    hides: tuple[int, ...] = ()
    held: tuple[int, ...] = ()  # would have left too, but carry the note
    about: tuple[int, ...] = ()  # what a recall copies
    source: str = ""  # a summary as it was written; the threshold of a notice
    quality: Quality | None = None


class Plan(Struct, frozen=True, kw_only=True, omit_defaults=True, eq=False, tag=True):
    """States the whole shape of the view, so it is right whichever earlier plans apply. Only thinking adds up."""

    id: str = field(default_factory=new_id)
    anchor: int
    at: float
    by: Actor
    reason: str
    price: Price
    cut: bool
    notes: tuple[str, ...] = ()  # every note in view
    written: tuple[Note, ...] = ()  # those that are new
    promoted: tuple[int, ...] = ()
    pinned: dict[int, Actor] = {}
    removed_thinking: tuple[int, ...] = ()
    void_thinking: tuple[int, ...] = ()  # still sent, for the provider to drop
    drop_block: bool = False
    settled: int = 0  # the block that gets the spare cache marker
    undoable: bool = True
    undoes: str = ""


class Answer(Struct, frozen=True, eq=False, tag=True):
    """What the model reads in place of the result `anchor`. A later one replaces an earlier."""

    anchor: int
    content: Content
    plan: str = ""  # if set, it applies only where this plan does


class Withdrawal(Struct, frozen=True, tag=True):
    """The provider refused this plan, so it never took effect."""

    plan: str


type Entry = Plan | Answer | Withdrawal


class Ledger:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries: list[Entry] = []
        self.plans: dict[str, Plan] = {}
        self.notes: dict[str, Note] = {}
        self.answers: dict[int, Answer] = {}
        for entry in entries:
            self.append(entry)

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        match entry:
            case Plan():
                self.plans[entry.id] = entry
                self.notes.update((note.id, note) for note in entry.written)
            case Answer():
                self.answers[entry.anchor] = entry
            case Withdrawal():
                self.plans.pop(entry.plan, None)

    def plans_on(self, history: History) -> list[Plan]:
        """One that was made after a rewind knows nothing of those further on, so it must not take their place."""
        plans, furthest = [], 0
        for plan in self.plans.values():
            if (position := history.place.get(plan.anchor, -1)) >= furthest:
                plans.append(plan)
                furthest = position
        return plans

    def answers_on(self, history: History, plans: list[Plan]) -> list[Answer]:
        answers = (answer for anchor, answer in self.answers.items() if anchor in history.place)
        return [answer for answer in answers if not answer.plan or self.plans.get(answer.plan) in plans]

    def notes_of(self, plan: Plan | None, history: History) -> list[Note]:
        notes = (self.notes.get(note_id) for note_id in (plan.notes if plan else ()))
        return [note for note in notes if note and note.at in history.place]

"""The older part of a conversation: what one summary takes the place of."""

from dataclasses import dataclass
from itertools import accumulate

from aperture_ctx.engine import ids
from aperture_ctx.engine.arrangement import Arrangement
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.orders import NONE, Numbers, Order, Summary
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning import commits, quality
from aperture_ctx.engine.planning.selection import Selection
from aperture_ctx.engine.words import Actor, Kind, Role

KEPT_TURNS = 3
TURNS_SHARE, WORDS_SHARE, SUMMARY_SHARE, LEAST_SHARE = 0.25, 0.1, 0.05, 0.1  # of the budget
MOST_WORDS, LEAST_OLDER = 20_000, 2000  # tokens
SUMMARY_TOKENS = 200, 5000
USERS_OWN = (Kind.USER, Kind.IMAGE)
NOT_WRITTEN = "No summary could be written before the context was full, so these are only extracts."


@dataclass(frozen=True, slots=True)
class Older:
    numbers: Numbers
    words: Numbers  # the user's own among them, for which there is no room
    tokens: int  # that it takes in the view
    summary_tokens: int  # to aim for
    cut: int  # the position at which the first turn that stays begins

    def order(self, by: Actor, reason: str, text: str, base: Arrangement, needs: int = 0) -> Order:
        named = self.words.difference(base.shape.pinned)
        return Order(by=by, reason=reason, compress=(Summary(self.numbers, text),), named=named, needs=needs)


def turn_starts(conversation: Conversation) -> list[int]:
    """The positions at which the user speaks after a reply that called no tool."""
    starts, after_reply = [], None
    history = conversation.history
    for unit in conversation.layout.units:
        if unit.role is Role.ASSISTANT:
            after_reply = history.place[unit.blocks[-1].number] + 1 if unit.is_reply else None
        elif after_reply and unit.blocks[0].kind is Kind.USER:
            starts.append(after_reply)
            after_reply = None
    return starts


def sizes_from(conversation: Conversation, base: Arrangement) -> list[int]:
    """For each position, the tokens in view from there on."""
    conversation.count()
    sizes = (
        block.tokens * base.shows(block.number) + sum(note.tokens for note in base.notes_at.get(block.number, ()))
        for block in reversed(conversation.history.blocks)
    )
    return list(accumulate(sizes, initial=0))[::-1]


def older_part(conversation: Conversation, base: Arrangement, by: Actor) -> Older | None:
    """None if too little would leave. The model may not take any of the user's words."""
    budget, later = conversation.budget.tokens, sizes_from(conversation, base)
    cuts = turn_starts(conversation)[-KEPT_TURNS:]
    for cut in cuts:
        if cut == cuts[-1] or later[cut] <= budget * TURNS_SHARE:
            blocks = conversation.history.blocks[:cut]
            words = NONE if by is Actor.MODEL else _surplus_words(conversation, base, blocks)
            asked = Order(by=by, compress=(Summary(frozenset(b.number for b in blocks), ""),), named=words)
            (numbers,) = Selection(conversation, asked, base).summarised
            if (tokens := quality.size_in_view(conversation, base, numbers)) >= min(LEAST_OLDER, budget * LEAST_SHARE):
                aim = min(max(min(tokens / 4, budget * SUMMARY_SHARE), SUMMARY_TOKENS[0]), SUMMARY_TOKENS[1])
                return Older(numbers, words, tokens, round(aim), cut)
    return None


def _surplus_words(conversation: Conversation, base: Arrangement, blocks: list[Block]) -> Numbers:
    """The first request stays if it fits, and then as many others as do, the latest first."""
    units, room = conversation.layout.unit_of, min(conversation.budget.tokens * WORDS_SHARE, MOST_WORDS)
    said = [block for block in blocks if block.kind in USERS_OWN and units[block.number].role is Role.USER]
    surplus = set()
    for block in (*said[:1], *said[:0:-1]):
        if block.number in base.shape.pinned:
            continue
        if base.shows(block.number) and block.tokens <= room:
            room -= block.tokens
        else:
            surplus.add(block.number)
    return frozenset(surplus)


def replace_by_extracts(conversation: Conversation, now: float) -> None:
    """The last resort, for a request that the provider would refuse. Only inside `Conversation.change`."""
    if conversation.record.window:
        return  # the client compacts by itself, and its summary is worth more
    base = commits.outlook(conversation, now)
    if older := older_part(conversation, base, Actor.AUTOPILOT):
        lines: list[str] = []
        room = older.summary_tokens // 2
        for number in sorted(filter(base.shows, older.words), reverse=True):
            line = f"{ids.name(number)} The user wrote: {conversation.label(conversation.blocks[number])}"
            if (room := room - conversation.weigh(Content(line))) < 0:
                break
            lines.insert(0, line)
        reason = "the context was full, and no summary could be written"
        commits.commit(conversation, older.order(Actor.AUTOPILOT, reason, "\n".join([NOT_WRITTEN, *lines]), base), now)
        commits.carry_out(conversation, now)

"""What the autopilot would archive: all finished work but the little that is still in use."""

from dataclasses import dataclass, field

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.layout import RECENT_REPLIES, Unit
from aperture_ctx.engine.ledger import NoteKind, Plan
from aperture_ctx.engine.planning.insight import WARM_FOR
from aperture_ctx.engine.planning.thinking import OVERFLOW
from aperture_ctx.engine.words import Actor, Kind, Role

# Shares of the budget that are kept, besides what must stay.
RECENT = 0.05  # the last few rounds
WARM = 0.01  # the rounds before those, unless the task has changed
WANTED = 0.05  # rounds that the user's request names, or that were recalled or restored
REPLIES = 0.02  # the latest answers to the user
SHORT_REPLIES = 0.05  # and older ones that are short

SHORT_REPLY = 300  # tokens; its stub would save little
SMALL_RESULT = 300  # tokens; where its call must stay
HUGE = 0.05  # of the budget, for a result
MANY = 0.25  # of the budget, for the lesser results of one round together
TASK_REPLIES = 10  # what counts as the recent work


@dataclass(slots=True)
class Choice:
    leaving: set[int] = field(default_factory=set)
    returning: set[int] = field(default_factory=set)
    named: set[int] = field(default_factory=set)  # replies, which leave only if they are named
    freed: int = 0  # tokens, before any note
    new_task: bool = False
    rebuild: bool = False  # the earlier notes are written again
    overflowing: bool = False  # it takes a result that the model has not seen


def returned_by(conversation: Conversation, plan: Plan) -> set[int]:
    """The blocks that a plan brought back."""
    plans, ledger, history = conversation.arrangement.plans, conversation.ledger, conversation.history
    earlier = plans[: plans.index(plan)]
    before = ledger.notes_of(earlier[-1] if earlier else None, history)
    away = {number for note in ledger.notes_of(plan, history) for number in (*note.hides, *note.held)}
    return {number for note in before for number in note.hides} - away


class Chooser:
    """With `settled`, all up to that block is left as it is, and so stays cached."""

    def __init__(self, conversation: Conversation, settled: int = 0) -> None:
        conversation.count()
        self.start = conversation.history.place.get(settled, -1)
        self.conversation, self.layout, self.insight = conversation, conversation.layout, conversation.insight
        self.arrangement, self.budget = conversation.arrangement, conversation.budget.tokens
        self.away = {number: note for note in self.arrangement.shape.notes for number in (*note.hides, *note.held)}
        self.staying = {*self.layout.fixed, *self.layout.stays, *self.arrangement.shape.pinned}

    def choose(self) -> Choice:
        history, choice = self.conversation.history, Choice(rebuild=self.start < 0)
        unseen, running = history.last_reply.stop, set(self.insight.trail.running.values())
        rounds = [unit for unit in self.layout.units if unit.calls and unit is not self.layout.open_round]
        units = [unit for unit in self.layout.units if self.start < history.place[unit.blocks[0].number] < unseen]
        finished = (unit for unit in units if unit.calls and unit is not self.layout.open_round)
        live = [u for u in finished if u.calls[0].number not in self.away and running.isdisjoint(u.numbers)]
        names = self._requested_names()
        choice.new_task = bool(names) and self._is_new_task(names)

        wanted = self._within(self._wanted(rounds, names), WANTED)
        kept = {*wanted, *self._within(self._recent(live), RECENT)}
        if not choice.new_task:
            kept.update(self._warm([unit for unit in live if unit not in kept]))
        choice.returning = {number for unit in wanted for number in unit.numbers if number in self.away}
        for unit in live:
            if unit not in kept:
                choice.leaving.update(self._leaving_of(unit))
        reminders = (unit.blocks[0].number for unit in units if unit.blocks[0].kind is Kind.REMINDER)
        choice.leaving.update(number for number in reminders if number not in self.away and number not in self.staying)
        choice.named = {number for unit in self._old_replies(units) for number in unit.numbers}
        choice.leaving |= choice.named

        blocks = self.conversation.blocks
        choice.freed = sum(blocks[number].tokens for number in choice.leaving if self.arrangement.shows(number))
        choice.freed -= sum(blocks[number].tokens for number in choice.returning)
        self._prevent_overflow(choice)
        return choice

    def _size(self, unit: Unit) -> int:
        return sum(block.tokens for block in unit.blocks if block.kind is not Kind.THINKING)

    def _within(self, units: list[Unit], share: float) -> list[Unit]:
        """As many as fit, taken in their order."""
        room, taken = self.budget * share, []
        for unit in units:
            if (size := self._size(unit)) <= room:
                room -= size
                taken.append(unit)
        return taken

    def _requested_names(self) -> list[str]:
        """The names and files in the user's new request."""
        requests = (block for block in self.conversation.history.trailing if block.kind is Kind.USER)
        return [name for block in requests for name in self.insight.digests[block.number].names]

    def _is_new_task(self, names: list[str]) -> bool:
        replies = [unit for unit in self.layout.units if unit.role is Role.ASSISTANT][-TASK_REPLIES:]
        digests = (self.insight.digests.get(number) for unit in replies for number in unit.numbers)
        recent = {name for digest in digests if digest for name in digest.names}
        return 4 * len(recent.intersection(names)) < len(names)

    def _is_current(self, unit: Unit) -> bool:
        return not all(self.insight.stale(call.number) for call in unit.calls)

    def _wanted(self, rounds: list[Unit], names: list[str]) -> list[Unit]:
        cuts = self.arrangement.cuts
        back = {call for call in self.insight.trail.recalls if self.insight.idle(call) < WARM_FOR[0]}
        back = back.union(returned_by(self.conversation, cuts[-1]) if cuts else ()) - self.away.keys()
        brought = [unit for unit in rounds if not back.isdisjoint(unit.numbers)]
        sources = {self.insight.trail.source.get(name) for name in names}
        named = [
            unit
            for unit in rounds
            if not sources.isdisjoint(call.number for call in unit.calls)
            and self._is_current(unit)
            and self._may_return(unit)
        ]
        return list(dict.fromkeys(reversed([*brought, *named])))

    def _may_return(self, unit: Unit) -> bool:
        """What someone chose to archive stays archived."""
        notes_on_it = [self.away[number] for number in unit.numbers if number in self.away]
        if not notes_on_it:
            return True
        plans = (plan for plan in self.arrangement.plans if plan.by is not Actor.AUTOPILOT)
        chosen = any(unit.blocks[-1].number in note.hides for plan in plans for note in plan.written)
        return not chosen and all(note.kind is NoteKind.INDEX for note in notes_on_it)

    def _recent(self, live: list[Unit]) -> list[Unit]:
        last = [unit for unit in self.layout.units if unit.role is Role.ASSISTANT][-RECENT_REPLIES:]
        return [unit for unit in reversed(last) if unit in live]

    def _warm(self, live: list[Unit]) -> list[Unit]:
        """The unbroken run before the last few rounds, so that the model can follow how it got here."""
        room, run = self.budget * WARM, []
        for unit in reversed(live):
            if self._is_current(unit):
                if (room := room - self._size(unit)) < 0:
                    break
                run.append(unit)
        return run

    def _leaving_of(self, unit: Unit) -> list[int]:
        if self.staying.isdisjoint(unit.numbers) and self.layout.can_leave_whole(unit):
            return unit.numbers
        return [block.number for block in self._free_results(unit) if block.tokens >= SMALL_RESULT]

    def _free_results(self, unit: Unit) -> list[Block]:
        results = (block for block in unit.blocks if block.call and block.number not in self.away)
        return [block for block in results if self.staying.isdisjoint((block.number, block.call))]

    def _old_replies(self, units: list[Unit]) -> list[Unit]:
        """The last answer always stays. So do all where they are the work itself, or could not be recalled."""
        prose = sum(self._size(unit) for unit in self.layout.units if unit.is_reply)
        if not self.conversation.record.has_tools or prose > sum(self._size(u) for u in self.layout.units if u.calls):
            return []
        replies = [unit for unit in units if unit.is_reply and unit.blocks[-1].number not in self.away]
        room, old = self.budget * REPLIES, []
        for age, unit in enumerate(reversed(replies)):
            size = self._size(unit)
            room -= size
            free = self.staying.isdisjoint(unit.numbers) and self.layout.can_leave_whole(unit)
            if age and free and room < 0 and (size > SHORT_REPLY or room < -self.budget * SHORT_REPLIES):
                old.append(unit)
        return old

    def _prevent_overflow(self, choice: Choice) -> None:
        """The open round stays whole, unless nothing else can make room for it."""
        remaining = self.conversation.used - choice.freed
        if not self.layout.open_round or remaining <= self.budget * OVERFLOW:
            return
        results = sorted(self._free_results(self.layout.open_round), key=lambda block: -block.tokens)
        least = self.budget * HUGE
        small = sum(block.tokens for block in results if SMALL_RESULT < block.tokens <= least)
        if small > self.budget * MANY:
            least = SMALL_RESULT
        for block in results:
            if remaining > self.conversation.budget.medium and block.tokens > least:
                choice.leaving.add(block.number)
                choice.freed, choice.overflowing = choice.freed + block.tokens, True
                remaining -= block.tokens

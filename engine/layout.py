"""A history as a plan sees it: the units that leave whole, what must stay, and the zones."""

from dataclasses import dataclass, field

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.history import History, common_start
from aperture_ctx.engine.parts import Message
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.words import Kind, Role, Zone

RECENT_REPLIES = 3
STAYING_KINDS = {
    Kind.USER: "the user's words",
    Kind.IMAGE: "the user's image",
    Kind.INSTRUCTION: "the client's instructions",
}
FIXED_KINDS = {
    Kind.SYSTEM: "the system prompt",
    Kind.TOOLS: "the tool list",
    Kind.OTHER: "a kind of block that Aperture leaves alone",
}


@dataclass(slots=True, eq=False)
class Unit:
    """A round, a reply with no calls, or one block of the client's."""

    role: Role
    blocks: list[Block]
    turn: int  # the user's request that it belongs to; 0 before the first
    calls: list[Block] = field(default_factory=list)

    @property
    def numbers(self) -> list[int]:
        return [block.number for block in self.blocks]

    @property
    def is_reply(self) -> bool:
        return self.role is Role.ASSISTANT and not self.calls


def _outline(messages: list[Message]) -> list[tuple[Role, list[bool]]]:
    """All that grouping reads of messages, besides their blocks."""
    return [(message.role, [part.fixed for part in message.parts]) for message in messages]


class Layout:
    def __init__(self, history: History, profile: Profile) -> None:
        self.history, self._profile = history, profile
        self.units: list[Unit] = []
        self.unit_of: dict[int, Unit] = {}
        self.results: dict[int, list[Block]] = {}  # by call
        self.fixed = {block.number: FIXED_KINDS[block.kind] for block in history.head}  # nobody can remove these
        self._staying_kinds: dict[int, str] = {}
        self._replies: list[Unit] = []
        self._turn, self._speaker, self._asked = 0, Role.USER, False
        self._extend(0)

    def follow(self, history: History) -> "Layout":
        """The layout of another history. If that only adds messages, it is this one, extended."""
        old, count = self.history, len(self.history.messages)
        same = common_start(old.messages, history.messages)
        same_blocks = history.head == old.head and history.blocks[: len(old.blocks)] == old.blocks
        if not same_blocks or _outline(history.messages[same:count]) != _outline(old.messages[same:]):
            return Layout(history, self._profile)
        self.history = history
        self._extend(count)
        return self

    def _extend(self, start: int) -> None:
        history, replies = self.history, self._replies
        for index in range(start, len(history.messages)):
            self._group(index)
        self.stays = self._staying_kinds | self._kept_calls()  # only the user can remove these
        self.open_round = replies[-1] if replies and replies[-1].calls else None
        end = len(history.blocks)
        self._middle = (
            history.place[replies[0].blocks[0].number] if replies else end,
            history.place[replies[-RECENT_REPLIES:][0].blocks[0].number] if replies else end,
        )

    def _group(self, index: int) -> None:
        message = self.history.messages[index]
        replying = message.role is Role.ASSISTANT
        if replying and self._speaker is not Role.ASSISTANT:
            self.units.append(Unit(Role.ASSISTANT, [], self._turn))
            self._replies.append(self.units[-1])
            self._asked = False
        self._speaker = message.role
        for block, part in zip(self.history.blocks_of(index), message.parts, strict=True):
            if block.kind is Kind.USER and not self._asked:
                self._turn, self._asked = block.number, True
            if block.call in self.results:
                unit = self.unit_of[block.call]
                self.results[block.call].append(block)
            elif replying:
                unit = self.units[-1]
            else:
                self.units.append(unit := Unit(message.role, [], self._turn))
            unit.blocks.append(block)
            self.unit_of[block.number] = unit
            if block.kind is Kind.CALL:
                unit.calls.append(block)
                self.results[block.number] = []
            if block.kind in FIXED_KINDS or part.fixed or (block.kind is Kind.RESULT and not unit.calls):
                self.fixed[block.number] = FIXED_KINDS.get(block.kind, "the API needs it as it is")
            elif block.kind in STAYING_KINDS and not self._is_not_the_users(block, index):
                self._staying_kinds[block.number] = STAYING_KINDS[block.kind]

    def _is_not_the_users(self, block: Block, index: int) -> bool:
        """An image that the model made, or that a client sends after a round because a result cannot hold it."""
        messages = self.history.messages
        if block.kind is not Kind.IMAGE or not index:
            return False
        kinds = {beside.kind for beside in self.history.blocks_of(index)}
        attached = messages[index - 1].role is Role.USER and kinds == {Kind.REMINDER, Kind.IMAGE}
        return attached or messages[index].role is Role.ASSISTANT

    def _kept_calls(self) -> dict[int, str]:
        pairs = [(call, result.number) for call, results in self.results.items() for result in results]
        parts, place = self.history.parts, self.history.place
        kept = self._profile.keeps([(parts[place[call]], parts[place[result]]) for call, result in pairs])
        return {number: why.value for index, why in kept.items() for number in pairs[index]}

    def pair(self, block: Block) -> list[int]:
        """A call with its results, from any of them. Any other block is alone."""
        call = block.call or block.number
        return [call, *(result.number for result in self.results[call])] if call in self.results else [block.number]

    def can_leave_whole(self, unit: Unit) -> bool:
        if unit is self.open_round or (unit is self.units[-1] and unit.role is Role.ASSISTANT):
            return False
        answered = all(self.results[call.number] for call in unit.calls)
        return answered and not any(block.number in self.fixed for block in unit.blocks)

    def edges(self) -> list[int]:
        """The blocks that may lie outside the middle zone."""
        head, blocks = self.history.head, self.history.blocks
        numbers = [block.number for block in (*head, *blocks[: self._middle[0]], *blocks[self._middle[1] :])]
        return numbers + [unit.turn for unit in self.units[-1:] if unit.turn]

    def zone(self, number: int) -> Zone:
        """Where a block lies by its position; what was promoted is in primacy too."""
        position = self.history.place.get(number, -1)
        if position < self._middle[0]:
            return Zone.PRIMACY
        return Zone.RECENCY if position >= self._middle[1] or number == self.units[-1].turn else Zone.MIDDLE

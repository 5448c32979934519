"""A request's messages as numbered blocks. Building one costs what is new since the one before."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from aperture_ctx.engine.blocks import Block, chained, key_of, new_block, on_spine
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.parts import Message, Part
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.words import Kind, Role

LATE_RESULT_REACH = 500  # blocks searched for the call of a second result

type OpenCalls = tuple[tuple[str, Block], ...]


@dataclass(slots=True, eq=False)
class History:
    """Never changed once built. A position indexes `blocks` and `parts`; an index, `messages`."""

    dialect: Dialect
    head_parts: tuple[Part, ...] = ()
    head: list[Block] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])  # each message's first position, and then the end
    threads: list[tuple[bytes, OpenCalls]] = field(default_factory=lambda: [(b"", ())])  # the state at each start
    blocks: list[Block] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    place: dict[int, int] = field(default_factory=dict)  # block number -> position
    marks: list[int] = field(default_factory=list)  # positions that carry a cache marker
    shared: int = 0  # leading messages in common with the history that it was built from
    new: list[tuple[Block, Part]] = field(default_factory=list)  # not in the catalog; numbered from its next free id

    @property
    def tip(self) -> bytes:
        """The key of the last block of the spine."""
        return self.threads[-1][0]

    def holds(self, number: int) -> bool:
        return number in self.place or any(block.number == number for block in self.head)

    def part(self, number: int) -> Part:
        if (position := self.place.get(number)) is not None:
            return self.parts[position]
        return next(part for block, part in zip(self.head, self.head_parts, strict=True) if block.number == number)

    def pairs(self, index: int) -> list[tuple[Block, Part]]:
        """The head's blocks and those from this message on, each with its part."""
        start = self.starts[index]
        return [*zip(self.head + self.blocks[start:], (*self.head_parts, *self.parts[start:]), strict=True)]

    def index_at(self, position: int) -> int:
        return bisect_right(self.starts, position) - 1

    def role_at(self, position: int) -> Role:
        return self.messages[self.index_at(position)].role

    def blocks_of(self, index: int) -> list[Block]:
        return self.blocks[self.starts[index] : self.starts[index + 1]]

    @property
    def first_reply(self) -> int | None:
        """The index of the first message in the assistant's voice."""
        return next((index for index, message in enumerate(self.messages) if message.role is Role.ASSISTANT), None)

    @property
    def last_reply(self) -> range:
        """The positions of the last run of assistant messages; empty if there is none."""
        end = len(self.messages)
        while end and self.messages[end - 1].role is not Role.ASSISTANT:
            end -= 1
        start = end
        while start and self.messages[start - 1].role is Role.ASSISTANT:
            start -= 1
        return range(self.starts[start], self.starts[end])

    @property
    def trailing(self) -> list[Block]:
        """What the client added after the last reply."""
        return self.blocks[self.last_reply.stop :]

    @property
    def in_round(self) -> bool:
        return any(block.kind is Kind.RESULT for block in self.trailing)

    @property
    def edge(self) -> Block | None:
        """The block that added text may follow now, if any."""
        lasting = (block for block in reversed(self.trailing) if block.kind in (Kind.USER, Kind.RESULT))
        return next(lasting, None) if self.dialect.takes_text(self.messages) else None

    @property
    def anchor(self) -> Block:
        """The block that an entry made now belongs to: the last reply's, so that it outlives an edited request."""
        positions = self.last_reply or range(len(self.blocks))
        spine = (p for p in reversed(positions) if on_spine(self.blocks[p].kind, self.parts[p]))
        return self.blocks[next(spine, positions[-1])]


class _Builder:
    def __init__(self, history: History, profile: Profile, catalog: Mapping[bytes, Block], next_number: int) -> None:
        self.history, self.profile, self.catalog, self.next_number = history, profile, catalog, next_number
        self.new_keys: set[bytes] = set()

    def block(self, key: bytes, kind: Kind, part: Part, spine: bytes, call: int = 0) -> Block:
        # A repeat is told apart by the spine and then, if it is repeated there too, by its position.
        for salt in (spine.hex(), str(len(self.history.blocks)), str(len(self.new_keys))):
            known = self.catalog.get(key)
            if known and known.number not in self.history.place:
                return known
            if not known and key not in self.new_keys:
                break
            key = chained(key, salt)
        block = new_block(self.next_number + len(self.new_keys), key, kind, part, call)
        self.new_keys.add(key)
        self.history.new.append((block, part))
        return block

    def add(self, message: Message) -> None:
        history = self.history
        spine, open_calls = history.threads[-1]
        if message.role is Role.ASSISTANT and history.messages and history.messages[-1].role is not Role.ASSISTANT:
            open_calls = ()
        for part in message.parts:
            kind = part.kind
            if kind is Kind.INSTRUCTION and message.role is Role.SYSTEM and self.is_opening():
                kind = Kind.SYSTEM
            elif kind in (Kind.USER, Kind.INSTRUCTION):
                kind = self.profile.kind(part, message.role)
            if kind is Kind.RESULT and (call := self.call_for(part, open_calls)):
                open_calls = tuple(entry for entry in open_calls if entry[1] is not call)
                block = self.block(chained(call.key, kind), kind, part, spine, call.number)
            else:
                block = self.block(key_of(kind, part, spine), kind, part, spine)
            if on_spine(kind, part):
                spine = block.key
            if kind is Kind.CALL:
                open_calls += ((part.call_id, block),)
            if part.marker is not None:
                history.marks.append(len(history.blocks))
            history.place[block.number] = len(history.blocks)
            history.blocks.append(block)
            history.parts.append(part)
        history.messages.append(message)
        history.starts.append(len(history.blocks))
        history.threads.append((spine, open_calls))

    def is_opening(self) -> bool:
        return not self.history.blocks or self.history.blocks[-1].kind in (Kind.SYSTEM, Kind.TOOLS)

    def call_for(self, result: Part, open_calls: OpenCalls) -> Block | None:
        for call_id, call in open_calls:
            if call_id == result.call_id:
                return call
        earlier = zip(reversed(self.history.blocks), reversed(self.history.parts), strict=True)
        for block, part in islice(earlier, LATE_RESULT_REACH):
            if part.kind is Kind.CALL and part.call_id == result.call_id:
                return block
        return None


def common_start(old: list[Message], new: Sequence[Message]) -> int:
    """Histories differ near the end if at all, and lists compare far faster than a loop."""
    most = min(len(old), len(new))
    start = max(0, most - 4)
    if old[:start] != new[:start]:
        start = 0
    return next((index for index in range(start, most) if old[index] != new[index]), most)


def build(
    base: History,
    head: tuple[Part, ...],
    messages: Sequence[Message],
    profile: Profile,
    catalog: Mapping[bytes, Block],
    next_number: int,
) -> History:
    shared = common_start(base.messages, messages)
    end = base.starts[shared]
    history = History(
        dialect=base.dialect,
        head_parts=head,
        head=base.head,
        messages=base.messages[:shared],
        starts=base.starts[: shared + 1],
        threads=base.threads[: shared + 1],
        blocks=base.blocks[:end],
        parts=base.parts[:end],
        place=base.place.copy(),
        marks=[position for position in base.marks if position < end],
        shared=shared,
    )
    for block in base.blocks[end:]:
        del history.place[block.number]
    builder = _Builder(history, profile, catalog, next_number)
    if head != base.head_parts:
        history.head = [builder.block(key_of(part.kind, part, b""), part.kind, part, b"") for part in head]
    for message in messages[shared:]:
        builder.add(message)
    return history

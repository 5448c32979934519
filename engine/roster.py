"""Finds the conversation that a request belongs to (design, section 3), and keeps the busy ones in memory."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, takewhile

from aperture_ctx.engine import checkpoints, forks
from aperture_ctx.engine.blocks import Block, on_spine
from aperture_ctx.engine.conversation import Conversation, World
from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.errors import ApertureError, StoreError
from aperture_ctx.engine.history import History, build
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.record import Record
from aperture_ctx.engine.request import Request
from aperture_ctx.engine.store import directory, snapshots
from aperture_ctx.engine.store.shelf import Shelf
from aperture_ctx.engine.words import Kind, Purpose, Role

KEPT_BYTES = 6 * 1024 * 1024  # of idle histories; in memory they take about four times that
KEPT_CONVERSATIONS = 32
SHARED_OPENING = 8  # messages; unrelated conversations may well have fewer in common
IDLE_AFTER = 64  # requests of other conversations


class Roster:
    def __init__(self, world: World, profiles: Iterable[Profile]) -> None:
        self.world = world
        self.profiles = {profile.name: profile for profile in profiles}
        self.loaded: dict[str, Conversation] = {}  # the latest used last
        self._last_use: dict[str, tuple[int, int]] = {}  # when, in requests; and the size of its body
        self._requests = 0

    def latest_first(self) -> Iterator[Conversation]:
        return reversed(self.loaded.values())

    def get(self, conversation_id: str) -> Conversation | None:
        if conversation_id not in self.loaded:
            shelf = Shelf(self.world.database, conversation_id)
            if not (record := shelf.record()):
                return None
            profile = self.profiles.get(record.client, Profile())
            conversation = Conversation(self.world, profile, record, shelf.blocks(), shelf.entries())
            conversation.saved_entries = len(conversation.ledger.entries)
            conversation.with_text = shelf.numbers_with_text()
            if record.seeded:
                conversation.seed = [*map(DIALECTS[record.api].read, snapshots.seed(shelf.database, record.id))]
            self.loaded[conversation_id] = conversation
            self._last_use[conversation_id] = self._requests, 4 * record.used
        return self.loaded[conversation_id]

    def enrol(self, conversation: Conversation, body_size: int) -> None:
        """It has made a main request."""
        self._requests += 1
        self.loaded.pop(conversation.id, None)
        self.loaded[conversation.id] = conversation
        self._last_use[conversation.id] = self._requests, body_size

    def unload(self, conversation_id: str) -> None:
        self.loaded.pop(conversation_id, None)
        self._last_use.pop(conversation_id, None)

    def unload_idle(self, busy: Iterable[str]) -> None:
        """All but `busy` must be saved."""
        kept_bytes, busy = 0, set(busy)
        for rank, conversation in enumerate(list(self.latest_first())):
            last, body_size = self._last_use[conversation.id]
            kept_bytes += body_size
            surplus = kept_bytes > KEPT_BYTES or rank >= KEPT_CONVERSATIONS
            idle = self._requests - last > IDLE_AFTER and not conversation.in_flight and conversation.id not in busy
            if surplus and idle:
                self.unload(conversation.id)

    def save_records(self) -> None:
        """So that a question to the store covers what is in memory."""
        for conversation in self.loaded.values():
            if conversation.backlog.blocks or conversation.backlog.history:
                conversation.save()

    def locate(self, request: Request) -> tuple[Conversation, History]:
        """A new conversation is not enrolled yet. Raises StoreError if a ledger that may apply cannot be read."""
        try:
            return self._locate(request)
        except StoreError:
            if continued := self._continued(self._one_reply_behind(request, 1), request):
                return continued
            if request.has_replies or request.incoming.checkpoint:
                raise
            return _reading(self._create(request), request)

    def _locate(self, request: Request) -> tuple[Conversation, History]:
        client, session, params = request.incoming.profile.name, request.origin.session, request.params
        if session and (known := self._with_session(client, session)):
            return _reading(known, request)
        if params.held_by_server:
            followed = (c for c in self.latest_first() if params.continues and c.record.reply_id == params.continues)
            return _reading(next(followed, None) or self._create(request), request)
        if continued := self._continued(self._one_reply_behind(request, SHARED_OPENING), request):
            return continued
        relatives = self._relatives(request) if request.has_replies else []
        # A twin knows less of this history than the conversation that it has been repeating.
        if continued := self._continued([*reversed(relatives), *self._one_reply_behind(request, 1)], request):
            return continued
        if not session and _opens_with_summary(request):
            compacted = (c for c in self.latest_first() if c.record.compacting and _is_sessionless(c, client))
            if known := next(compacted, None):
                return _reading(known, request)
        if not request.has_replies:
            return _reading(self._start(request), request)

        conversation = self._create(request)
        inheritances = [(_shared_with(relative, request), relative) for relative in relatives]
        blocks, ancestor = max(inheritances, key=lambda found: _spine_length(found[0]), default=([], None))
        if ancestor and any(block.kind in (Kind.CALL, Kind.REPLY) for block in blocks):
            forks.inherit(conversation, ancestor, blocks)
            if not session and _is_sessionless(ancestor, client):
                _follow(conversation, ancestor, request.purpose)
        return _reading(conversation, request)

    def _start(self, request: Request) -> Conversation:
        """A run's first conversation starts from the run's checkpoint; one after a /clear does not."""
        incoming, conversation = request.incoming, self._create(request)
        source_id, _, name = incoming.checkpoint.partition("/")
        if name and request.purpose is Purpose.MAIN and not request.origin.subagent:
            self.save_records()
            if not (incoming.run and directory.latest(self.world.database, "run", incoming.run)):
                if not (source := self.get(source_id)):
                    raise ApertureError(f"The conversation of checkpoint {name!r} has been forgotten.")
                conversation.record.run = incoming.run
                forks.plant(conversation, source, checkpoints.named(source, name), request)
        return conversation

    def _with_session(self, client: str, session: str) -> Conversation | None:
        for conversation in self.latest_first():
            if (conversation.record.session, conversation.record.client) == (session, client):
                return conversation
        found = directory.with_session(self.world.database, client, session)
        return self.get(found) if found else None

    def _one_reply_behind(self, request: Request, least: int) -> Iterator[Conversation]:
        """Those whose last request, of at least so many messages, this one repeats, adding one reply at most."""
        for conversation in self.latest_first():
            known, messages = conversation.client_messages, request.messages
            settled = max(len(known) - 2, 0)  # the last two may have had cache markers
            alike = least <= len(known) <= len(messages) and messages[:settled] == known[:settled]
            if (alike and messages[len(known) - 1].parts[0].text == known[-1].parts[0].text) or messages == known:
                roles = groupby(message.role for message in messages[len(known) :])
                if sum(role is Role.ASSISTANT for role, _ in roles) <= 1:
                    yield conversation

    def _continued(self, candidates: Iterable[Conversation], request: Request) -> tuple[Conversation, History] | None:
        """Without a session, a request belongs to the conversation whose last request it extends the most."""
        best = None
        for conversation in () if request.origin.session else dict.fromkeys(candidates):
            longer = not best or conversation.record.length > best[0].record.length
            if longer and _is_sessionless(conversation, request.incoming.profile.name):
                _, history = _reading(conversation, request)
                best = (conversation, history) if _extends(conversation, request, history) else best
        return best

    def _relatives(self, request: Request) -> list[Conversation]:
        """Those that know the furthest part of this history, the oldest first."""
        client, parent_session = request.incoming.profile.name, request.origin.parent
        if parent_session and (parent := self._with_session(client, parent_session)):
            return [parent]
        with suppress(StoreError):  # what cannot be written holds no entries
            self.save_records()
        alone = build(History(request.incoming.dialect), (), request.messages, request.incoming.profile, {}, 1)
        spine = [block.key for block, part in alone.new if on_spine(block.kind, part)]
        found = directory.knowing_furthest(self.world.database, spine)
        if len(found) > KEPT_CONVERSATIONS:
            found = [found[0], *found[-KEPT_CONVERSATIONS:]]
        if not request.origin.session:  # a seed changes the keys that follow it
            found += directory.seeded_without_session(self.world.database, KEPT_CONVERSATIONS)
        return [conversation for conversation in map(self.get, dict.fromkeys(found)) if conversation]

    def _create(self, request: Request) -> Conversation:
        profile, origin = request.incoming.profile, request.origin
        record = Record(
            id=secrets.token_hex(4), session=origin.session, client=profile.name, api=request.incoming.dialect.name
        )
        if origin.subagent:
            record.relation = "subagent"
            with suppress(StoreError):
                parent = self._with_session(profile.name, origin.parent) if origin.parent else None
                record.parent = parent.id if parent else None
        return Conversation(self.world, profile, record, (), ())


def _is_sessionless(conversation: Conversation, client: str) -> bool:
    return not conversation.record.session and conversation.record.client == client


def _opens_with_summary(request: Request) -> bool:
    opening = takewhile(lambda message: message.role is not Role.ASSISTANT, request.messages)
    return any(request.incoming.profile.is_summary(part.text) for message in opening for part in message.parts)


def _follow(branch: Conversation, ancestor: Conversation, purpose: Purpose) -> None:
    """With no session, a compaction request and an edit of the last message both look like a fork."""
    record = ancestor.record
    record.compacting |= purpose is Purpose.COMPACTION
    if record.pending and ancestor.history.blocks and ancestor.history.anchor.number in branch.blocks:
        branch.record.pending = record.pending


def _reading(conversation: Conversation, request: Request) -> tuple[Conversation, History]:
    dialect, messages = request.incoming.dialect, request.messages
    if request.params.held_by_server and conversation.record.requests:
        earlier = conversation.history.messages  # all that there is to show of what the server holds
        if not conversation.record.answered and earlier[len(earlier) - len(messages) :] == messages:
            messages = earlier
        else:
            messages = [*earlier, *messages]
    elif conversation.seed and (request.purpose is Purpose.MAIN or request.has_replies):
        seeded = conversation.read(dialect, request.params.head, forks.sown(conversation.seed, messages))
        if not _was_compacted(conversation, request, seeded):
            return conversation, seeded
    return conversation, conversation.read(dialect, request.params.head, messages)


def _was_compacted(conversation: Conversation, request: Request, history: History) -> bool:
    record = conversation.record
    return record.compacting and request.purpose is Purpose.MAIN and len(history.blocks) < record.length


def _extends(conversation: Conversation, request: Request, history: History) -> bool:
    record = conversation.record
    tip = conversation.catalog.get(record.tip)
    if not tip or tip.number not in history.place:
        return False
    if not request.has_replies:  # the same opening again is another conversation, unless it is a retry
        return not (record.answered or conversation.in_flight or history.new)
    end = history.place[tip.number]
    edited = any(block.kind is Kind.USER and history.place[block.number] < end for block, _ in history.new)
    if edited and not _opens_with_summary(request):
        return False
    return all(conversation.agrees(block, part) for block, part in history.pairs(history.shared))


def _shared_with(relative: Conversation, request: Request) -> list[Block]:
    """The relative's blocks on the path that this history shares with it from the start."""
    dialect, messages = request.incoming.dialect, forks.sown(relative.seed, request.messages)
    blocks = []
    for block, part in relative.read(dialect, (), messages).pairs(0):
        known = block.number in relative.blocks
        if known and relative.agrees(block, part):
            blocks.append(block)
        elif known or on_spine(block.kind, part):
            break
    return blocks


def _spine_length(blocks: list[Block]) -> int:
    return sum(block.kind in (Kind.USER, Kind.REPLY, Kind.CALL, Kind.RESULT) for block in blocks)

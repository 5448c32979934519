"""The engine's door for traffic: requests in, views out, replies in. One caller at a time."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from aperture_ctx.engine import accounts, arrival, refusals, reports, tokens
from aperture_ctx.engine.conversation import Conversation, World
from aperture_ctx.engine.errors import ApertureError, LedgerUnavailableError, StoreError, UnreadableBodyError
from aperture_ctx.engine.exchange import Incoming, Outgoing
from aperture_ctx.engine.expiry import Expiry
from aperture_ctx.engine.ledger import Plan
from aperture_ctx.engine.parts import Reply
from aperture_ctx.engine.planning import autopilot
from aperture_ctx.engine.planning.summaries import Summariser
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.render import View, render
from aperture_ctx.engine.request import Overlap, Overlaps, Request, read_request
from aperture_ctx.engine.roster import Roster
from aperture_ctx.engine.settings import LiveSettings
from aperture_ctx.engine.store import directory
from aperture_ctx.engine.store.database import Database
from aperture_ctx.engine.store.prices import PriceList
from aperture_ctx.engine.words import Purpose

HEAVY_BYTES = 256 * 1024
OPENING_MESSAGES = 8
ABSURD_TOKENS = 10**8  # a gateway that reports as many must not cause a cut
ADVANCING = (Purpose.MAIN, Purpose.RETRY)

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Sent:
    conversation: Conversation
    view: View | None  # None unless the request advanced the conversation
    held: Request | None = None  # while it waits for a summary

    @property
    def is_latest(self) -> bool:
        return self.view is not None and self.view.history is self.conversation.history


class Hub:
    def __init__(self, state_dir: Path, settings: LiveSettings, profiles: Iterable[Profile] = ()) -> None:
        self.settings = settings
        self.world = World(Database(state_dir / "aperture.db"), PriceList(state_dir), settings.current())
        self.roster = Roster(self.world, profiles)
        self._expiry, self._latest_request = Expiry(self.roster), 0.0
        self.summariser = Summariser(self.roster, self.touch)
        self._store_problem = ""
        self._changes: set[str] = set()
        self._unsettled: dict[str, Conversation] = {}
        self._unstudied: dict[str, None] = {}  # saved, and not yet prepared for the next cut
        self._overlaps = Overlaps()
        self._overlap: tuple[Incoming, Overlap] | None = None
        try:
            self.world.database.rows("SELECT 1")
        except StoreError as error:
            self._store_problem = str(error)

    def warm_up(self) -> None:
        """Wait for the tokenizer and the price list, so that no request has to."""
        tokens.encoding()
        self.world.prices.wait()

    @property
    def problems(self) -> list[str]:
        return list(filter(None, (self._store_problem, self.world.database.notice, self.world.prices.problem)))

    def touch(self, conversation: Conversation) -> None:
        """It has changed: tell the readers, and save it."""
        if self.roster.loaded.get(conversation.id) is conversation:
            self._changes.add(conversation.id)
            self._unsettled[conversation.id] = conversation

    def drop(self, conversation_id: str) -> None:
        """It has been deleted from the store."""
        if conversation := self.roster.loaded.get(conversation_id):
            conversation.shelf.forgotten = True
        self.roster.unload(conversation_id)
        self._unsettled.pop(conversation_id, None)
        self._overlaps = Overlaps()
        self._changes.add(conversation_id)

    def erase(self) -> None:
        """Forget every conversation."""
        with suppress(StoreError):  # erasing is also the remedy for a damaged database
            self._changes.update(directory.starting_with(self.world.database, ""))
        self.world.database.erase()
        for conversation_id in list(self.roster.loaded):
            self.drop(conversation_id)
        self._store_problem = ""

    def take_changes(self) -> set[str]:
        changes, self._changes = self._changes, set()
        return changes

    def _overlap_for(self, incoming: Incoming) -> Overlap:
        if not self._overlap or self._overlap[0] is not incoming:
            earlier = (c.client_messages for c in self.roster.latest_first() if c.record.api == incoming.dialect.name)
            self._overlap = incoming, self._overlaps.find(incoming, earlier)
        return self._overlap[1]

    def is_heavy(self, incoming: Incoming) -> bool:
        overlap = self._overlap_for(incoming)
        may_start_a_fork = bool(incoming.checkpoint) and overlap.count < OPENING_MESSAGES
        return may_start_a_fork or len(incoming.body) - (overlap.end - overlap.start) > HEAVY_BYTES

    def prepare(self, incoming: Incoming) -> Outgoing:
        self.world.settings, self._latest_request = self.settings.current(), incoming.at
        info = ExchangeInfo(
            id=incoming.id, at=incoming.at, host=incoming.host, path=incoming.path, purpose=Purpose.UNTOUCHED
        )
        info.sent_bytes = info.forwarded_bytes = len(incoming.body)
        overlap, self._overlap = self._overlap_for(incoming), None
        try:
            request = read_request(incoming, overlap)
        except UnreadableBodyError as error:
            info.remark = f"Forwarded as it came: {error}"
            return Outgoing(info)
        info.model = request.params.model
        if untouched := incoming.untouchable or request.params.held_by_server:
            info.remark = f"Never rewritten, as {untouched}."
        try:
            return self._forward(request, info, bool(untouched)) if request.messages else Outgoing(info)
        except Exception as error:
            if not isinstance(error, ApertureError):
                logger.exception("A request could not be prepared")
            elif isinstance(error, StoreError):
                self._store_problem = str(error)
            if untouched or self._has_no_entries(request, info.conversation):
                info.purpose, info.remark = Purpose.UNTOUCHED, f"Forwarded as it came: {error}"
                return Outgoing(info)
            raise LedgerUnavailableError(f"Aperture cannot apply this conversation's ledger. {error}") from error

    def _has_no_entries(self, request: Request, conversation_id: str | None) -> bool:
        if conversation := self.roster.loaded.get(conversation_id or ""):
            return not (conversation.ledger.entries or conversation.seed)
        return not (request.has_replies or request.incoming.checkpoint)

    def _forward(self, request: Request, info: ExchangeInfo, untouched: bool) -> Outgoing:
        conversation, history = self.roster.locate(request)
        purpose, job = request.purpose, None
        if purpose is Purpose.MAIN:
            self.roster.enrol(conversation, len(request.incoming.body))
        if conversation.id in self.roster.loaded:
            info.conversation = conversation.id
        if purpose is Purpose.MAIN:
            retry, entries = arrival.is_retry(conversation, request, history), len(conversation.ledger.entries)
            purpose = Purpose.RETRY if retry else purpose
            arrival.arrive(conversation, request, history, retry)
            job = self.summariser.arrived(conversation, request, retry)
            info.cut = _has_cut(conversation, entries)
            view = conversation.view
        else:
            view = render(history, conversation.ledger, conversation.latest)
            if purpose is Purpose.COMPACTION:
                arrival.compacting(conversation, history)
        sent = Sent(conversation, view if purpose in ADVANCING else None, request if job else None)
        outgoing = Outgoing(info, sent=sent, waits_for=job)
        info.purpose = Purpose.UNTOUCHED if untouched else purpose
        if not untouched:
            _write(outgoing, request, view)
        conversation.in_flight += 1
        self.touch(conversation)
        return outgoing

    def release(self, outgoing: Outgoing) -> None:
        """A request has waited for `Outgoing.waits_for`, and now gets whatever room there is."""
        sent: Sent = outgoing.sent
        conversation, entries = sent.conversation, len(sent.conversation.ledger.entries)
        if sent.held and sent.is_latest:
            self.summariser.release(conversation, outgoing.info.at)
            sent.view = conversation.view
            outgoing.info.cut |= _has_cut(conversation, entries)
            _write(outgoing, sent.held, sent.view)
            self.touch(conversation)

    def refused(self, outgoing: Outgoing, status: int, body: str) -> bool:
        sent: Sent | None = outgoing.sent
        if not sent or not sent.view or sent.view is not sent.conversation.latest or sent.conversation.record.untouched:
            return False
        conversation = sent.conversation
        if not (refusal := sent.view.history.dialect.refusal(status, body)):
            return False
        words = sent.view.history.dialect.read_reply(_decoded(body)).error or f"status {status}"
        try:
            with conversation.change():
                mended = refusals.mend(conversation, refusal, words[:300], outgoing.info.at)
        except StoreError as error:
            conversation.record.trouble = f"The provider refused a request, and that cannot be mended. {error}"
            return False
        if mended:
            conversation.record.trouble = outgoing.info.remark = mended
        return bool(mended)

    def replied(self, outgoing: Outgoing, status: int, reply: Reply | None, seconds: float) -> None:
        info = outgoing.info
        sent: Sent | None = outgoing.sent
        outgoing.sent = None
        if reply and reply.usage and not 0 <= reply.usage.input + reply.usage.output < ABSURD_TOKENS:
            reply.usage = None
        info.status, info.seconds, info.usage = status, seconds, reply.usage if reply else None
        info.remark = info.remark or (reply.error[:300] if reply else "")
        if not sent:
            return
        conversation = sent.conversation
        conversation.in_flight -= 1
        conversation.backlog.exchanges.append(info)
        self.touch(conversation)
        if info.usage and info.usage.input and info.purpose is not Purpose.COUNT:
            accounts.charge(conversation, info, info.usage)
        if status == 200 and sent.view and sent.view is conversation.latest:
            arrival.answered(conversation, info, reply or Reply())
            if info.usage and info.usage.input:
                accounts.compare(conversation, info, info.usage)
        if sent.is_latest:
            self.summariser.replied(conversation, reply if status == 200 else None, info.at + seconds)

    def settle(self) -> bool:
        if not self._unsettled:
            return self._study_slice() or self._expiry.step(self._latest_request)
        conversation = self._unsettled.pop(next(iter(self._unsettled)))
        try:
            if self._save_slice(conversation):
                self._unsettled[conversation.id] = conversation
            self._store_problem = ""
        except StoreError as error:
            self._unsettled[conversation.id] = conversation
            self._store_problem = str(error)
            return False
        self.roster.unload_idle(self._unsettled)
        self._unstudied[conversation.id] = None
        return True

    def _study_slice(self) -> bool:
        if self._unstudied:
            conversation = self.roster.loaded.get(self._unstudied.popitem()[0])
            if conversation and autopilot.prepare(conversation):
                self._unstudied[conversation.id] = None
        return bool(self._unstudied)

    def _save_slice(self, conversation: Conversation) -> bool:
        """Whether more remains."""
        info = reports.info(conversation)
        for number in list(conversation.backlog.contents)[:200]:
            conversation.label(conversation.blocks[number])
        conversation.save()
        conversation.shelf.save_info(info)
        conversation.backlog.write_slice()
        return bool(conversation.backlog)

    def flush(self) -> None:
        """Save all that can be saved."""
        while self._unsettled and self.settle():
            pass

    def close(self) -> None:
        self.flush()
        self.world.database.close()


def _has_cut(conversation: Conversation, earlier_entries: int) -> bool:
    return any(isinstance(entry, Plan) and entry.cut for entry in conversation.ledger.entries[earlier_entries:])


def _write(outgoing: Outgoing, request: Request, view: View) -> None:
    if len(view.history.messages) > len(request.messages) or not view.arrangement.edits_nothing:
        view = view.fitted_to(request)
        fields, outgoing.headers = view.fields(request)
        outgoing.body = request.incoming.dialect.join(fields, view.messages(request.params.markers))
        outgoing.info.forwarded_bytes = len(outgoing.body)


def _decoded(body: str) -> list[object]:
    with suppress(ValueError, RecursionError):
        return [msgspec.json.decode(body)]
    return []

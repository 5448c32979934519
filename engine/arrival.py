"""What a main request does to its conversation. Each decision stands or falls alone (design, rule 9)."""

import logging
from collections.abc import Callable

from aperture_ctx.engine.arrangement import size
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.history import History
from aperture_ctx.engine.labels import label_for
from aperture_ctx.engine.parts import Reply
from aperture_ctx.engine.planning import autopilot, commits
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.request import Request
from aperture_ctx.engine.tools.answers import answer_calls
from aperture_ctx.engine.tools.rereads import fill_stubs
from aperture_ctx.engine.words import Kind, Mode

HEAVY_TEXT = 256 * 1024  # more than this is counted at once, while the request has a thread
DECLARING_KINDS = (Kind.TOOLS, Kind.SYSTEM, Kind.INSTRUCTION)

logger = logging.getLogger(__name__)


def is_retry(conversation: Conversation, request: Request, history: History) -> bool:
    record = conversation.record
    same = (history.tip, len(history.blocks), request.params.model) == (record.tip, record.length, record.model)
    return same and not history.new


def arrive(conversation: Conversation, request: Request, history: History, retry: bool) -> None:
    record, now = conversation.record, request.incoming.at
    if record.model and record.model != request.params.model:
        conversation.change_model(request.params.model)
    conversation.advance(history)
    conversation.client_messages = request.messages
    if len(history.messages) == len(request.messages):
        conversation.seed = []  # the client's summary has taken its place
    _take_note(conversation, request, history)
    if conversation.uncounted_length > HEAVY_TEXT:
        conversation.count()
    if not retry:
        record.requests += 1
        if not history.in_round:
            record.trouble = ""
        if not (record.untouched or request.frozen or conversation.world.settings.mode is Mode.OBSERVE):
            _decide(conversation, now)
    record = conversation.record
    record.cache_expires = now + record.cache_seconds if record.cache_seconds else 0.0


def _decide(conversation: Conversation, now: float) -> None:
    attempt(conversation, answer_calls, now)
    if conversation.record.pending:
        attempt(conversation, commits.carry_out, now)
    if acts_by_itself(conversation):
        attempt(conversation, autopilot.steer, now)
    attempt(conversation, fill_stubs, now)


def acts_by_itself(conversation: Conversation) -> bool:
    record = conversation.record
    return not record.paused and record.requests >= record.quiet_until and conversation.history.first_reply is not None


def attempt(conversation: Conversation, step: Callable[[Conversation, float], None], now: float) -> None:
    try:
        with conversation.change():
            step(conversation, now)
    except Exception as error:
        if not isinstance(error, ApertureError):
            logger.exception("A step of conversation %s failed", conversation.id)
        conversation.record.trouble = f"Nothing was committed: {error or repr(error)}"


def _take_note(conversation: Conversation, request: Request, history: History) -> None:
    record, incoming, params, profile = conversation.record, request.incoming, request.params, conversation.profile
    record.updated, record.api, record.model = incoming.at, incoming.dialect.name, params.model
    record.tip, record.length, record.answered = history.tip, len(history.blocks), False
    record.last_words, record.compacting = "", False
    record.run, record.folder = incoming.run or record.run, record.folder or incoming.folder
    record.window = profile.window(params.model, incoming.headers)
    record.untouched = incoming.untouchable or params.held_by_server
    record.can_drop_thinking = params.can_drop_thinking
    record.cache_seconds = params.cache_seconds
    if history.marks:
        record.cache_seconds = incoming.dialect.marker_seconds(history.parts[history.marks[-1]].marker)

    arrived = history.new
    if history.shared == 0 or any(block.kind is Kind.TOOLS for block, _ in arrived):
        record.has_tools, arrived = False, history.pairs(0)
    for block, part in arrived:
        if block.kind in DECLARING_KINDS:
            record.folder = record.folder or profile.folder(part.text)
            record.has_tools = record.has_tools or _declares_tools(block.kind, part.text)
        elif block.kind is Kind.USER and not record.title:
            record.title = label_for(block.kind, part, None)


def _declares_tools(kind: Kind, text: str) -> bool:
    """A deferred tool is only listed by its name, and can still be called."""
    return "context_recall" in text if kind is Kind.TOOLS else "\nmcp__aperture__context_recall\n" in text


def compacting(conversation: Conversation, history: History) -> None:
    """This is the last sight of any text that a crash kept from being stored."""
    conversation.record.compacting = True
    for block, part in history.pairs(0):
        if block.number in conversation.blocks:
            conversation.keep_text(block, part)


def answered(conversation: Conversation, exchange: ExchangeInfo, reply: Reply) -> None:
    """The provider took the latest view."""
    record, history, arrangement = conversation.record, conversation.history, conversation.arrangement
    record.answered, record.reply_id, record.accepted = True, reply.id, len(conversation.ledger.entries)
    record.last_words = reply.text if reply.text.strip() and not reply.calls_tools else ""
    conversation.untried.clear()
    if reply.usage and reply.usage.input:
        conversation.measure(reply.usage)
    exchange.whole = conversation.used
    if not arrangement.edits_nothing:
        exchange.whole += size([*history.head, *history.blocks]) - size(arrangement.lineup(history))
    foreseen = (arrangement.lost_thinking - arrangement.removed_thinking) & history.place.keys()
    if (unexplained := reply.dropped_thinking - len(foreseen)) > 0:
        record.trouble = exchange.remark = f"The provider dropped {unexplained} thinking blocks that no cut explains."

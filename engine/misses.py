"""Why the provider read less from its cache than the request before had put there."""

from dataclasses import dataclass

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.history import History
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.record import Billed
from aperture_ctx.engine.words import Kind

# Some providers cache in steps of about 2,048 tokens, so a shortfall below both of these is no miss.
SLACK_TOKENS = 2200
SLACK_SHARE = 0.05
HEAD_NAMES = {Kind.TOOLS: "its tool list", Kind.SYSTEM: "its system prompt"}


@dataclass(frozen=True, slots=True)
class Miss:
    words: str
    ours: bool = False  # it would not have happened without Aperture


def find(conversation: Conversation, usage: Usage, at: float, cuts: int) -> Miss | None:
    """Against the last request that was billed, so failed attempts in between hide nothing."""
    record = conversation.record
    last = record.billed
    if not last or not (last.usage.written or record.account.cached_tokens):  # nothing shows that there is a cache
        return None
    is_cut = cuts > last.cuts
    expected = min(last.usage.input, usage.input)
    if not is_cut and expected - usage.cached <= max(SLACK_TOKENS, SLACK_SHARE * expected):
        return None
    if cause := _cause_of_total_loss(conversation, last, at):
        return Miss(cause)
    if is_cut:
        return Miss(f"Aperture's cut {cuts}", ours=True)
    return Miss(_cause_in_history(conversation) or "unexplained")


def _cause_of_total_loss(conversation: Conversation, last: Billed, at: float) -> str:
    if conversation.record.model != last.model:
        return "the client changed the model"
    if last.cache_seconds and at - last.at > last.cache_seconds:
        return f"the cache expired, after {(at - last.at) / 60:,.0f} minutes without a request"
    changed = set(last.head) ^ {block.number for block in conversation.history.head}
    kinds = {conversation.blocks[number].kind for number in changed}
    return next((f"the client changed {name}" for kind, name in HEAD_NAMES.items() if kind in kinds), "")


def _cause_in_history(conversation: Conversation) -> str:
    new, old = conversation.history, conversation.billed_history  # the old one does not outlive a restart
    if any(conversation.profile.is_summary(part.text) for _, part in new.new):
        return "the client compacted its history"
    if old and (position := _first_change(old, new)) is not None:
        block = old.blocks[position]
        if block.kind in HEAD_NAMES:
            return f"the client changed {HEAD_NAMES[block.kind]}"
        if not any(later.number in new.place for later in old.blocks[position:]):
            return f"the client dropped its history from {ids.name(block.number)} on"
        verb = "added something before" if new.place.get(block.number, -1) > position else "changed"
        return f"the client {verb} {ids.name(block.number)} ({conversation.label(block)})"
    thought = any(block.kind is Kind.THINKING for block in new.blocks)
    if thought and not conversation.model.keeps_thinking and not new.in_round:
        return "this model drops its thinking at each user turn"
    return ""


def _first_change(old: History, new: History) -> int | None:
    """The first position of the old history that the new one does not repeat."""
    for position, (block, part) in enumerate(zip(old.blocks, old.parts, strict=True)):
        if new.place.get(block.number) != position:
            return position
        if (new.parts[position].text, new.parts[position].images) != (part.text, part.images):
            return position
    return None

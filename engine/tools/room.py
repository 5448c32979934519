"""How much an answer may add to the view."""

from collections.abc import Iterable

from aperture_ctx.engine import tokens
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.planning.thinking import OVERFLOW


def room_left(conversation: Conversation) -> int:
    return round(conversation.budget.tokens * OVERFLOW) - conversation.used


def weight(conversation: Conversation, text: str) -> int:
    return max(conversation.weigh(Content(text)), tokens.count(text))


def lines_within(conversation: Conversation, lines: Iterable[str], room: int) -> list[str]:
    """The first of these lines, as many as fit."""
    kept = []
    for line in lines:
        if (room := room - weight(conversation, line) - 2) < 0:
            break
        kept.append(line)
    return kept

"""The text that stands where blocks were."""

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.planning.folding import Fold
from aperture_ctx.engine.words import Kind

ALLOWANCE = 0.1  # of the budget, for all notes together
LISTED_CALLS = 30


def allowance(conversation: Conversation) -> int:
    return round(conversation.budget.tokens * ALLOWANCE)


def _span(fold: Fold) -> str:
    numbers = [block.number for block in fold.blocks]
    return f"{ids.span(min(numbers), max(numbers))} ({ids.short(fold.tokens)} tokens)"


def _way_back(conversation: Conversation, fold: Fold) -> str:
    recall = f'Exact text: context_recall(ids=["{ids.name(fold.blocks[-1].number)}"]).'
    return f"\n{recall} To find something: context_search(query)." if conversation.record.has_tools else ""


def write_indexes(conversation: Conversation, folds: list[Fold], room: int) -> list[str]:
    """One text for each fold, of about `room` tokens in all. Only a fold `in_result` may quote a tool."""
    texts = []
    for fold in folds:
        results = [block for block in fold.blocks if block.kind is Kind.RESULT][-LISTED_CALLS:]
        lines = "".join(f"\n{ids.name(block.number)} {conversation.label(block)}" for block in results)
        texts.append(f"[Aperture archived {_span(fold)}.{lines}{_way_back(conversation, fold)}]")
    return texts


def frame_summary(conversation: Conversation, fold: Fold, summary: str) -> str:
    place = "replaces the output of the call above" if fold.in_result else "is not the user's message"
    return (
        f"[Aperture replaced {_span(fold)} with this summary, which {place}.\n{summary}{_way_back(conversation, fold)}]"
    )

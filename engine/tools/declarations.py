"""The tools as the model is told of them. Every request pays for these words, so they stay under 900 tokens."""

from typing import Any, NamedTuple

HANDED = "Handed to Aperture."
ACKNOWLEDGEMENT = (
    f"{HANDED} If you, the model, can read this, you are not connected through its proxy or it only observes,"
    " and nothing was done: carry on without these tools."
)
INSTRUCTIONS = (
    "Aperture lets you clear finished work out of your context and get it back verbatim. When the task changes after"
    " long work, call context_status and archive what the new task will not need. A cut rewrites the prompt cache, so"
    " make one large cut, not several small ones, and skip it before a small fix. A cut also drops your earlier"
    " reasoning: write the conclusions that you still need in a compress summary. Search the archive before redoing"
    " work. Never hurry or shorten your work to save room."
)

IDS = {"type": "array", "items": {"type": "string"}}
TEXT = {"type": "string"}
FLAG = {"type": "boolean"}


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


class Declaration(NamedTuple):
    description: str
    schema: dict[str, Any]


TOOLS = {
    "context_status": Declaration(
        "How full your context is, its block ids by user request with the most dead weight first, and a ready plan."
        ' With ids, such as ["b7-b90"], lists that range in detail.',
        _object({"ids": IDS}),
    ),
    "context_search": Declaration(
        "Search this whole conversation, archived parts too, for an identifier, path, phrase or error text."
        " Literal, no regex. Gives block ids and matching lines.",
        _object({"query": TEXT}, "query"),
    ),
    "context_recall": Declaration(
        'Get blocks verbatim, images too, without a cut. lines, such as "40-90", gets part of a block.',
        _object({"ids": IDS, "lines": TEXT}, "ids"),
    ),
    "context_plan": Declaration(
        'Change your context. Takes ids and ranges, such as ["b3","b7-b90"]; the user\'s words always stay.'
        " archive: replace with a short index. compress: replace with your summary. restore: put back in place."
        " promote: move to the top and pin. pin: protect. With commit=true it applies. Without, it is only staged and"
        " priced, and later calls add to it or discard it.",
        _object(
            {
                "archive": IDS,
                "compress": {"type": "array", "items": _object({"ids": IDS, "summary": TEXT}, "ids", "summary")},
                **dict.fromkeys(("restore", "promote", "pin", "unpin"), IDS),
                **dict.fromkeys(("commit", "discard"), FLAG),
            }
        ),
    ),
}

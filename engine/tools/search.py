"""`context_search`."""

import re

from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol.records import Hit
from aperture_ctx.engine.tools.arguments import Arguments
from aperture_ctx.engine.tools.finder import WEIGHED, find
from aperture_ctx.engine.tools.room import lines_within, weight
from aperture_ctx.engine.words import State

LONGEST_ANSWER = 1400
MOST_HITS = 12
LISTED_REPEATS = 4
LINE_NUMBER = re.compile(r"^\d+[ \t→:|]\s*")  # a file's own, which shifts as the file is edited
IN_VIEW = (State.LIVE, State.PINNED, State.LEAVING, State.RETURNING)
NO_MATCH = "No match in this conversation, archived parts included. Try fewer words, or a part of the name."
ONLY_LOOSELY = "No block holds exactly that. These hold some of its words:"
WAY_ON = 'Lines count from the start of a block. To read one: context_recall(ids=[id]), or a part with lines="from-to".'


def answer(conversation: Conversation, arguments: Arguments, room: int, now: float) -> Content:
    query = arguments.text("query")
    exact = find(conversation, query, WEIGHED, now)
    if not (hits := exact or find(conversation, query, WEIGHED, now, loose=True)):
        return Content(NO_MATCH)
    alike: dict[str, list[Hit]] = {}
    for hit in hits:
        alike.setdefault(LINE_NUMBER.sub("", hit.line), []).append(hit)
    entries = [_entry(same) for same in list(alike.values())[:MOST_HITS]]
    room = min(room, LONGEST_ANSWER) - weight(conversation, ONLY_LOOSELY + WAY_ON) - 20
    shown = lines_within(conversation, entries, room) or entries[:1]
    more = " More blocks match: add a word to narrow it." if len(shown) < len(alike) else ""
    return Content("\n".join([*([] if exact else [ONLY_LOOSELY]), *shown, WAY_ON + more]))


def _entry(same: list[Hit]) -> str:
    """Blocks that hold the same line, as when a file was read many times, share one entry."""
    hit, others = same[0], [other.id for other in same[1:]]
    place = "in view" if hit.state in IN_VIEW else "out of view"
    also = f"; also in {' '.join(others[:LISTED_REPEATS])}{' …' * (len(others) > LISTED_REPEATS)}" if others else ""
    return f"{hit.id} line {hit.line_number}: {hit.line}\n    ({hit.label}; {place}{also})"

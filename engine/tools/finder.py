"""Ranked search over every block that a conversation ever held, for the model and for the user.

A query is literal text. A block matches if it holds every word, in any order and any case, also inside longer words.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

from aperture_ctx.engine import ids
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls.call import UNPRINTABLE
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.planning import commits
from aperture_ctx.engine.planning.price import HEAD_KINDS
from aperture_ctx.engine.protocol.records import Hit
from aperture_ctx.engine.reports import states
from aperture_ctx.engine.store.search import TextIndex
from aperture_ctx.engine.tools.declarations import TOOLS
from aperture_ctx.engine.tools.handoff import ACKNOWLEDGED
from aperture_ctx.engine.words import Kind, State

LONGEST_QUERY = 2000
MOST_WORDS = 32  # that are looked for one by one; the phrase is always the whole query
WEIGHED = 100  # matches that are compared, of the likeliest blocks
WEIGHED_LINES = 40  # of each block
WINDOW, LEAD = 200, 60  # characters shown of a long line, and how many of them come before the match
OWN_CALL = re.compile(rf"(?:^|; )(?:{'|'.join(TOOLS)})\b")  # in a label, which a block keeps when it is gone


class Match(NamedTuple):
    """Better matches compare as greater."""

    words: int
    phrase: bool
    out_of_view: bool
    line_rank: tuple[int, ...]
    number: int
    line_number: int
    line: str


class Query:
    def __init__(self, text: str, loose: bool) -> None:
        if not text.strip():
            raise ApertureError("The query is empty. Give an identifier, a path, a phrase or a few words.")
        if len(text) > LONGEST_QUERY:
            raise ApertureError(f"The query has {len(text)} characters, and the limit is {LONGEST_QUERY}.")
        words = re.findall(r"\w{3,}", text) if loose else text.split()
        self.phrase = " ".join(words) if loose else text.strip()
        self.words = sorted(dict.fromkeys(words), key=len, reverse=True)[:MOST_WORDS]
        self.needed = len(self.words) // 2 + len(self.words) % 2 if loose else len(self.words)
        self._folded_phrase, self._folded = self.phrase.casefold(), [word.casefold() for word in self.words]
        self._whole = list(map(_as_whole_word, self._folded))

    def match(self, number: int, text: str, out_of_view: bool) -> Match | None:
        folded = text.casefold()
        held = [word for word in self._folded if word in folded]
        if len(held) < max(1, self.needed):
            return None
        phrase = self._folded_phrase in folded
        needle = self._folded_phrase.partition("\n")[0] if phrase else held[0]
        lines, folded_lines = text.split("\n"), folded.split("\n")
        indexes = [index for index, line in enumerate(folded_lines) if needle in line][:WEIGHED_LINES]
        rank, index = max((self._rank(lines[index], folded_lines[index]), -index) for index in indexes)
        line = lines[-index]
        at = line.find(self.phrase) if self.phrase in line else _place(line, folded_lines[-index].find(needle))
        return Match(len(held), phrase, out_of_view, rank, number, 1 - index, _window(line, at, len(needle)))

    def _rank(self, line: str, folded: str) -> tuple[int, ...]:
        """How many of the words a line holds, how many as whole words, and whether just as they were written."""
        held = [pattern for word, pattern in zip(self._folded, self._whole, strict=True) if word in folded]
        return len(held), sum(bool(pattern.search(folded)) for pattern in held), self.phrase in line


def _as_whole_word(word: str) -> re.Pattern[str]:
    """The word comes first in the pattern, which lets the search skip ahead."""
    before = rf"(?<!\w.{{{len(word)}}})" if word[0].isalnum() else ""
    return re.compile(re.escape(word) + before + (r"(?!\w)" if word[-1].isalnum() else ""))


def _place(line: str, folded_place: int) -> int:
    """Folding makes some letters longer."""
    at = min(folded_place, len(line))
    while (excess := len(line[:at].casefold()) - folded_place) > 0:
        at -= -(-excess // 3)
    return at


def _window(line: str, at: int, length: int) -> str:
    width = max(WINDOW, min(length, WINDOW) + 2 * LEAD)
    start = max(0, min(at - LEAD, len(line) - width))
    shown = UNPRINTABLE.sub(lambda run: " " if run[0].strip(" \t") else run[0], line[start : start + width]).strip()
    return "…" * (start > 0) + shown + "…" * (start + width < len(line))


def find(conversation: Conversation, text: str, limit: int, now: float, loose: bool = False) -> list[Hit]:
    """The best first. A `loose` search ignores punctuation, and is content with half of the words."""
    if limit < 1:
        raise ApertureError(f"The limit must be at least 1, not {limit}.")
    matches: list[Match] = []
    for match in _matches(conversation, Query(text, loose)):
        matches.append(match)
        if len(matches) >= max(limit, WEIGHED):
            break
    unusual = states(conversation, commits.outlook(conversation, now))
    return [
        Hit(
            ids.name(match.number),
            conversation.label(conversation.blocks[match.number]),
            unusual.get(match.number, State.LIVE),
            match.line_number,
            match.line,
        )
        for match in sorted(matches, reverse=True)[:limit]
    ]


def _matches(conversation: Conversation, query: Query) -> Iterator[Match]:
    """The likeliest first, so that a common word need not be read in every block."""
    index, unsaved, blocks = TextIndex(conversation.shelf), conversation.backlog.contents, conversation.blocks
    folded, arrangement = {n: content.text.casefold() for n, content in unsaved.items()}, conversation.arrangement
    in_view = conversation.history.place.keys() - arrangement.hidden.keys() - arrangement.lost_thinking

    def may_hold(*terms: str) -> set[int]:
        stored, wanted = index.may_hold(*terms), [term.casefold() for term in terms]
        recent = {number for number, text in folded.items() if all(term in text for term in wanted)}
        return (blocks.keys() if stored is None else stored & blocks.keys()) | recent

    def out_of_view(number: int) -> bool:
        return number not in in_view and blocks[number].kind not in HEAD_KINDS

    if query.needed == len(query.words):
        words = dict.fromkeys(may_hold(*query.words), query.needed)
    else:
        words = Counter(number for word in query.words for number in may_hold(word))
    phrases = may_hold(query.phrase) if len(query.words) > 1 else set()
    likely = [(count, n in phrases, out_of_view(n), n) for n, count in words.items() if count >= max(1, query.needed)]
    for numbers in batched((entry[-1] for entry in sorted(likely, reverse=True)), WEIGHED):
        stored = index.texts([number for number in numbers if number not in unsaved])
        for number in numbers:
            text = unsaved[number].text if number in unsaved else stored.get(number, "")
            match = query.match(number, text, out_of_view(number))
            if match and not _is_own(conversation, blocks[number], match):
                yield match


def _is_own(conversation: Conversation, block: Block, match: Match) -> bool:
    """A call to Aperture, or its acknowledgement. Answers are in the ledger, which is not searched."""
    if block.kind not in (Kind.CALL, Kind.RESULT) or not OWN_CALL.search(conversation.label(block)):
        return False
    return block.kind is Kind.CALL or bool(ACKNOWLEDGED.search(match.line))

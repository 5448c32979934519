"""`context_recall`. What does not fit comes in pages, each of which ends with the call for the next."""

import re
import unicodedata
from dataclasses import dataclass

from aperture_ctx.engine import ids
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.orders import numbers_in
from aperture_ctx.engine.parts import Content, Image
from aperture_ctx.engine.planning.selection import listed
from aperture_ctx.engine.tools.arguments import Arguments
from aperture_ctx.engine.tools.room import weight
from aperture_ctx.engine.words import Kind

PAGE = 25_000  # tokens
CLOSING = 120  # tokens kept for the line that says how to go on
LEAST_PART = 100  # tokens; with less room, a block waits for the next page
LONGEST_TOKEN = 16  # characters, on average over a page; it bounds what is counted
MOST_IMAGES = 20  # beyond this, providers take only smaller ones
LINES = re.compile(r"L?(\d{1,9})(?:\+(\d{1,9}))?(?:(-|–|\.\.|:|,|to)L?(\d{1,9})?)?", re.IGNORECASE)
JOINER = "\u200d"


@dataclass(frozen=True, slots=True)
class Lines:
    """`skip` counts characters of the first line, for one that is longer than a page."""

    first: int = 1
    skip: int = 0
    last: int | None = None

    def __str__(self) -> str:
        return f"{self.first}{f'+{self.skip}' if self.skip else ''}-{self.last or ''}"

    def of(self, text: str) -> str:
        return "\n".join(text.split("\n")[self.first - 1 : self.last])[self.skip :]

    def after(self, shown: str) -> "Lines":
        breaks = shown.count("\n")
        skip = len(shown.rpartition("\n")[2]) + (0 if breaks else self.skip)
        return Lines(self.first + breaks, skip, self.last)


def _lines_from(text: str) -> Lines:
    if not (match := LINES.fullmatch(re.sub(r"[\s\[\]]", "", text) or "1-")):
        raise ApertureError('lines takes one range, such as "40-90", or "40-" to go on to the end.')
    first = max(1, int(match[1]))
    last = int(match[4]) if match[4] else None if match[3] else first
    if last is not None and last < first:
        raise ApertureError(f'The lines run backwards. Write "{last}-{first}".')
    return Lines(first, int(match[2] or 0), last)


def answer(conversation: Conversation, arguments: Arguments, room: int, _now: float) -> Content:
    numbers = sorted(numbers_in(arguments.ids("ids"), conversation.last_number) & conversation.blocks.keys())
    if not numbers:
        raise ApertureError('Name blocks of this conversation, as in ids=["b17"]. context_search finds them.')
    lines, page = _lines_from(arguments.text("lines", "-")), Page(conversation, min(room, PAGE) - CLOSING)
    for at, number in enumerate(numbers):
        original = conversation.original(number)
        if len(numbers) > 1 and not (original.text or original.images or conversation.blocks[number].length):
            continue
        if rest := page.add(number, original, lines):
            page.texts.append(_way_on(numbers[at:], rest, lines, bool(page.texts), room < PAGE))
            break
    return Content("\n".join(page.texts) or "These blocks hold no text.", tuple(page.images))


def _way_on(numbers: list[int], rest: Lines, asked: Lines, begun: bool, cramped: bool) -> str:
    steps = [_call(numbers, asked)]
    if rest != asked:
        steps = [_call(numbers[:1], rest), *([_call(numbers[1:], asked)] if numbers[1:] else [])]
    advice = " The context is nearly full: archive something with context_plan first." if cramped else ""
    return f"[{'More remains' if begun else 'There is no room for it'}.{advice} Go on with {', then '.join(steps)}.]"


def _call(numbers: list[int], lines: Lines) -> str:
    spans = ids.spans(numbers)
    named = ", ".join(f'"{span}"' for span in spans) if len(spans) <= 8 else f"the rest, from {listed(numbers[:1])}"
    return f"context_recall(ids=[{named}]" + (")" if lines == Lines() else f', lines="{lines}")')


class Page:
    def __init__(self, conversation: Conversation, room: int) -> None:
        self.conversation, self.room = conversation, room
        self.texts: list[str] = []
        self.images: list[Image] = []

    def add(self, number: int, original: Content, lines: Lines) -> Lines | None:
        """As much of a block as fits. Returns what remains of it."""
        conversation, text = self.conversation, lines.of(original.text)
        images = original.images if (lines.first, lines.skip) == (1, 0) else ()
        room = self.room - conversation.weigh(Content(self._heading(number, original, lines, text), images)) - 10
        if room < 0 or (self.images and len(self.images) + len(images) > MOST_IMAGES):
            return lines
        shown = self._opening(text, room)
        if shown != text and (room < LEAST_PART or not shown):
            return lines
        self.texts += filter(None, (self._heading(number, original, lines, shown), shown))
        self.images += images
        self.room = room - weight(conversation, shown)
        return None if shown == text else lines.after(shown)

    def _heading(self, number: int, original: Content, lines: Lines, shown: str) -> str:
        block, total = self.conversation.blocks[number], _line_count(original.text)
        source = f" of {self.conversation.label(block)}" if block.kind is Kind.RESULT else ""
        facts = [f"{ids.name(number)} {block.kind.replace('_', ' ')}{source}"]
        if block.length and not original.text:
            facts.append("its text has expired")
        elif not (shown or original.images):
            facts.append(f"it has only {total} lines" if original.text else "it holds no text")
        elif shown != original.text:
            facts.append(f"lines {lines.first}-{lines.first + _line_count(shown) - 1} of {total}")
        if original.images:
            facts.append(f"images: {len(original.images)}")
        return f"[{'; '.join(facts)}]"

    def _opening(self, text: str, room: int) -> str:
        """The most that fits, ending with a whole line unless that would waste half of it."""
        end = min(len(text), room * LONGEST_TOKEN)
        while (size := weight(self.conversation, text[:end])) > room:
            end = int(end * room / size * 0.98)
        if end == len(text):
            return text
        if (line_end := text.rfind("\n", end // 2, end)) >= 0:
            return text[: line_end + 1]
        return text[: next((at for at in range(end, end // 2, -1) if not _joined(text, at)), end)]


def _joined(text: str, at: int) -> bool:
    """Whether the code points on both sides of this place show as one character."""
    return unicodedata.category(text[at]) in ("Mn", "Mc", "Me", "Sk") or JOINER in text[at - 1 : at + 1]


def _line_count(text: str) -> int:
    return text.removesuffix("\n").count("\n") + 1

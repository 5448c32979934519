"""The difference between the body that a client sent and the one that was forwarded, message by message."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from aperture_ctx.tui.dashboard import typeset
from aperture_ctx.tui.dashboard.lines import Line, Span, clip
from aperture_ctx.tui.text import plural

# In indented JSON, a field of the request or an element of one of its arrays starts at most four spaces in.
BETWEEN_ITEMS = re.compile(r",?\n(?= {0,4}[^ \]}])|\n(?= {0,2}[\]}])")


def _removed(text: str, width: int) -> Line:
    """On one line: the request has it in full, and what took its place matters more."""
    return [Span("- " + clip(text, width - 2), "removed")]


def changes(sent: str, forwarded: str, width: int) -> Iterator[Line]:
    yield [Span("- sent by the client", "removed"), Span("   + forwarded in its place", "added")]
    old, new = (BETWEEN_ITEMS.split(typeset.indented(body)) for body in (sent, forwarded))
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        gone, come = old[start:end], new[new_start:new_end]
        if kind == "equal":
            yield [Span(f"  {plural(len(gone), 'item')} unchanged", "muted")]
        elif len(gone) == len(come):
            for before, after in zip(gone, come, strict=True):
                for line in typeset.difference(before, after, context=3):
                    yield from [_removed(line[1:], width)] if line.startswith("-") else typeset.diff([line], width)
        else:
            yield from (_removed(item, width) for item in gone)
            yield from typeset.diff((f"+{line}" for item in come for line in item.split("\n")), width)

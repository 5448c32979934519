"""Every key. The help page and the command palette are both made from this table."""

from collections.abc import Iterator
from typing import NamedTuple

from aperture_ctx.tui.dashboard.lines import Line, Span, wrap
from aperture_ctx.tui.dashboard.typeset import plain, rule


class Key(NamedTuple):
    shown: str
    meaning: str
    command: str = ""  # its name in the palette, if it has one; the palette then presses `shown`


ON_BLOCKS = {
    "Stage an action; the same key takes it back": [
        Key("a", "archive: the blocks leave the view, and a note stays", "Archive"),
        Key("s", "compress: the same, with a summary that you write", "Compress"),
        Key("r", "restore archived blocks to their place", "Restore"),
        Key("R", "recall a copy to the end, which rewrites no cache", "Recall"),
        Key("P", "promote a round to the top, and pin it", "Promote"),
        Key("p", "pin or unpin: a pinned block is never cut", "Pin or unpin"),
    ],
    "Plans": [
        Key("c", "commit the staged plan", "Commit"),
        Key("d", "discard it", "Discard"),
        Key("u", "undo the last committed plan", "Undo"),
        Key("w", "switch between your plan, the model's and the autopilot's"),
        Key("i", "the plans and the budget in full", "Budget and plans"),
        Key("e", "edit the summary under the cursor in $EDITOR", "Edit summary"),
    ],
    "Blocks": [
        Key("space", "select the line; on a request, all its blocks"),
        Key("v, J K", "select a range; also shift with arrows or a click"),
        Key("ctrl+a", "select all that is listed"),
        Key("h l, H L", "fold and unfold a request, or all; also ← →"),
        Key("f", "find in labels and full text; n N step through an open text", "Find"),
        Key("F", "filter: live, stale, archived, pinned, cuts", "Filter"),
        Key("o", "order by size, or by time", "Sort"),
        Key("z", "colour the map by zone, kind or heat", "Colour the map"),
        Key("m", "show the text verbatim, or formatted", "Verbatim text"),
    ],
}
ELSEWHERE = {
    "Everywhere": [
        Key("1 2 3 4", "context, traffic, conversations, checkpoints"),
        Key("j k, g G", "move; also arrows, page keys and ctrl+d ctrl+u. G follows new lines"),
        Key("enter, esc", "open the detail, and go back; tab moves between panes"),
        Key("[ ]", "the previous and the next conversation"),
        Key("y", "copy the text of the detail"),
        Key("/", "the command line, as in /compact or /archive b3-b20", "Command line"),
        Key("ctrl+p", "the command palette"),
        Key(",", "settings", "Settings"),
        Key("x", "export as Markdown or JSON", "Export"),
        Key("t", "light or dark", "Light or dark"),
        Key("?", "this page", "Help"),
        Key("q", "quit; the proxy keeps running"),
    ],
    "Traffic": [
        Key("h l", "summary and headers, changes, request, reply; also ← →"),
        Key("A", "all recent requests, or this conversation's"),
    ],
    "Checkpoints": [
        Key("n", "make one"),
        Key("space", "compare the others with this one, not with the view now"),
        Key("b", "go back to it"),
        Key("D", "delete it"),
    ],
}
ZONES = (
    "Primacy is the start of the context, recency its end, and the middle is what can go. Heat is how lately a block "
    "was used. A stale block is out of date. A block that stays can be archived only by you."
)


def page(width: int) -> Iterator[Line]:
    for title, keys in (ON_BLOCKS | ELSEWHERE).items():
        yield rule(title, width)
        for key in keys:
            yield from wrap([Span(f"{key.shown:12}", "key"), Span(key.meaning)], width, 12)
        yield []
    yield rule("Words", width)
    yield from plain(ZONES, width)

"""Texts as lines: plain, code, diffs and Markdown. Everything is lazy, and a text too large to colour stays plain."""

import difflib
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import PurePath

import msgspec
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from aperture_ctx.tui.dashboard.lines import Line, Span, clip, text_of, width_of, wrap

LARGEST_COLOURED = 300_000
LONGEST_COLOURED_LINE = 2000  # some lexers take quadratic time over a line
LINE_NUMBER = re.compile(r" *\d+(?:\t|→|[:|] ?)")
DIFF = re.compile(r"^(?:@@ .*@@|\*\*\* Begin Patch|diff --git )", re.MULTILINE)
DIFF_INKS = {"+++": "bold", "---": "bold", "***": "bold", "diff ": "bold", "@@": "blue", "+": "added", "-": "removed"}
TOKEN_INKS = {
    "Token.Comment": "muted italic",
    "Token.Keyword": "purple",
    "Token.Operator.Word": "purple",
    "Token.Literal.String": "green",
    "Token.Literal.Number": "amber",
    "Token.Name.Function": "blue",
    "Token.Name.Class": "amber",
    "Token.Name.Builtin": "teal",
    "Token.Name.Decorator": "pink",
    "Token.Name.Tag": "blue",
    "Token.Name.Attribute": "teal",
    "Token.Generic.Heading": "purple bold",
    "Token.Generic.Subheading": "purple bold",
    "Token.Generic.Strong": "bold",
    "Token.Generic.Emph": "italic",
}


def _lines(text: str) -> Iterator[str]:
    return (line.removesuffix("\n").removesuffix("\r") for line in io.StringIO(text, newline="\n"))


def _hang(line: str) -> int:
    """Where the rest of a line of code goes on: a little further in than its start."""
    start = line[:80].replace("\t", "    ")
    return len(start) - len(start.lstrip(" ")) + 2


def plain(text: str, width: int, ink: str = "") -> Iterator[Line]:
    for line in _lines(text):
        yield from wrap([Span(line, ink)], width)


def rule(title: str, width: int) -> Line:
    title = clip(title, width - 2)
    start = [Span(f"{title} ", "purple bold")] if title else []
    return [*start, Span("─" * (width - width_of(start)), "faint")]


def facts(pairs: Iterable[tuple[str, str | Line]], width: int) -> Iterator[Line]:
    """Names and values in two columns. Those without a value are left out."""
    known = [(name, value) for name, value in pairs if value]
    column = min(max((len(name) for name, _ in known), default=0) + 2, width // 2)
    for name, value in known:
        spans = [Span(value)] if isinstance(value, str) else value
        yield from wrap([Span(f"{name} ".ljust(column), "muted"), *spans], width, column)


def _lexer(language: str, path: str) -> Lexer | None:
    with suppress(ClassNotFound):
        if language:
            return get_lexer_by_name(language, stripnl=False)
        if path:
            return get_lexer_for_filename(PurePath(path).name, stripnl=False)
    return None


def _coloured(lines: list[str], lexer: Lexer) -> Iterator[Line]:
    line: Line = []
    for _, token, text in lexer.get_tokens_unprocessed("\n".join(lines) + "\n"):
        ink = next((TOKEN_INKS[str(kind)] for kind in reversed(token.split()) if str(kind) in TOKEN_INKS), "")
        *ended, rest = text.split("\n")
        for piece in ended:
            yield [*line, Span(piece, ink)]
            line = []
        line.append(Span(rest, ink))


def code(text: str, width: int, *, language: str = "", path: str = "") -> Iterator[Line]:
    """Line numbers that a client put in front are set apart, so that they do not mislead the lexer."""
    lines = list(_lines(text)) if len(text) <= LARGEST_COLOURED else []
    if not lines or max(map(len, lines)) > LONGEST_COLOURED_LINE or not (lexer := _lexer(language, path)):
        yield from plain(text, width)
        return
    numbers = [match[0] if (match := LINE_NUMBER.match(line)) else "" for line in lines]
    if 2 * numbers.count("") > len(lines):
        numbers = [""] * len(lines)
    gutter = max(len(number.strip()) for number in numbers)
    bare = [line.removeprefix(number) for line, number in zip(lines, numbers, strict=True)]
    coloured = _coloured(bare, lexer)
    for number, original in zip(numbers, bare, strict=True):
        line = next(coloured, [])
        if text_of(line) != original:  # a few lexers rewrite their input
            line = [Span(original)]
        margin = f"{number.strip():>{gutter}} " if number else ""
        yield from wrap([Span(margin, "muted"), *line], width, len(margin) + _hang(original))


def diff(lines: Iterable[str], width: int) -> Iterator[Line]:
    for line in lines:
        ink = next((ink for start, ink in DIFF_INKS.items() if line.startswith(start)), "")
        yield from wrap([Span(line, ink)], width, 1 + _hang(line[1:]))


def is_diff(text: str) -> bool:
    return DIFF.search(text, 0, 4000) is not None


def patch(text: str, width: int) -> Iterator[Line]:
    return diff(_lines(text), width)


def difference(old: str, new: str, context: int) -> Iterator[str]:
    """The lines of a unified diff, without file names or positions."""
    changes = islice(difflib.unified_diff(list(_lines(old)), list(_lines(new)), n=context, lineterm=""), 3, None)
    return (" …" if line.startswith("@@") else line for line in changes)


def indented(body: str) -> str:
    """A body with one value to a line if it is JSON, and else as it is."""
    try:
        return msgspec.json.format(body)
    except (msgspec.DecodeError, RecursionError):
        return body


def json(body: str, width: int) -> Iterator[Line]:
    """A line at a time, since indented JSON has no token that spans two."""
    lexer = get_lexer_by_name("json")
    for text in _lines(indented(body)):
        line = next(_coloured([text], lexer)) if len(text) <= LONGEST_COLOURED_LINE else [Span(text, "green")]
        yield from wrap(line, width, _hang(text))

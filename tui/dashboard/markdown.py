"""Markdown as lines. Unlike a browser it hides nothing: tags stay, line ends stay, and a link shows its address."""

from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from aperture_ctx.tui.dashboard import typeset
from aperture_ctx.tui.dashboard.lines import Line, Span, joined, width_of, wrap

LARGEST = 60_000
INLINE_INKS = {"strong": "bold", "em": "italic", "s": "strike", "code_inline": "teal", "link": "blue", "image": "blue"}
# With "reference" on, a line that defines a link would vanish.
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(["reference", "entity"])


def markdown(text: str, width: int) -> Iterator[Line]:
    if len(text) > LARGEST:
        yield from typeset.code(text, width, language="markdown")
        return
    try:
        yield from list(_blocks(SyntaxTreeNode(PARSER.parse(text)), width))
    except RecursionError:
        yield from typeset.plain(text, width)


def _blocks(parent: SyntaxTreeNode, width: int) -> Iterator[Line]:
    for number, node in enumerate(parent.children):
        if number and parent.type in ("root", "blockquote"):
            yield []
        yield from _block(node, width)


def _block(node: SyntaxTreeNode, width: int) -> Iterator[Line]:
    match node.type:
        case "fence" | "code_block":
            language = node.info.strip().partition(" ")[0]
            if language == "diff":
                lines = typeset.patch(node.content, width - 2)
            else:
                lines = typeset.code(node.content, width - 2, language=language)
            yield from ([Span("│ ", "faint"), *line] for line in lines)
        case "blockquote":
            yield from ([Span("▎ ", "purple"), *line] for line in _blocks(node, width - 2))
        case "bullet_list" | "ordered_list":
            for item in node.children:
                bullet = f"{item.info}. " if item.info else "• "
                lines = _blocks(item, width - len(bullet))
                yield [Span(bullet, "purple"), *next(lines, [])]
                yield from ([Span(" " * len(bullet)), *line] for line in lines)
        case "table":
            yield from _table(node, width)
        case "hr":
            yield typeset.rule("", width)
        case _:
            for line in _split(_spans(node, "purple bold" if node.type == "heading" else "")):
                yield from wrap(line, width)


def _spans(node: SyntaxTreeNode, ink: str) -> Line:
    ink = f"{ink} {INLINE_INKS[node.type]}" if node.type in INLINE_INKS and INLINE_INKS[node.type] not in ink else ink
    if node.type in ("softbreak", "hardbreak"):
        return [Span("\n")]
    spans = [span for child in node.children for span in _spans(child, ink)] or [Span(node.content, ink)]
    if node.type in ("link", "image") and node.markup != "autolink":
        spans.append(Span(f" ({' '.join(str(value) for value in node.attrs.values() if value)})", "muted"))
    return spans


def _split(spans: Line) -> list[Line]:
    lines: list[Line] = [[]]
    for span in spans:
        if span.text == "\n":
            lines.append([])
        else:
            lines[-1].append(span)
    return lines


def _table(table: SyntaxTreeNode, width: int) -> Iterator[Line]:
    rows = [
        [_spans(cell, "bold" if cell.type == "th" else "") for cell in row.children]
        for section in table.children
        for row in section.children
    ]
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    if sum(widths) + 3 * len(widths) <= width:
        rows = [
            [[*cell, Span(" " * (room - width_of(cell)))] for cell, room in zip(row, widths, strict=True)]
            for row in rows
        ]
    for row in rows:
        yield from wrap(joined(row, Span(" │ ", "faint")), width, 2)

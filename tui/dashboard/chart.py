"""Context size and cache hits, request by request, with the cuts marked."""

import math
from itertools import groupby, pairwise

from textual.geometry import Size

from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.words import Purpose
from aperture_ctx.tui.dashboard.lines import Line, Span, fitting
from aperture_ctx.tui.dashboard.vocabulary import time_of_day
from aperture_ctx.tui.text import tokens

EIGHTHS = " ▁▂▃▄▅▆▇█"
AXIS = 8
WIDEST_BAR = 5


def _column(bucket: list[ExchangeInfo], top: int, height: int, colour: bool) -> list[Span]:
    """From the top down. A bucket of several requests shows its largest, and their joint share of cache hits."""
    usages = [exchange.usage for exchange in bucket if exchange.usage]
    size = max(usage.input for usage in usages) / top * height
    cached = size * sum(usage.cached for usage in usages) / max(sum(usage.input for usage in usages), 1)
    whole = max(exchange.whole for exchange in bucket) / top * height
    cells = []
    for level in range(height):
        part = min(size - level, 1)
        if part > 0:
            glyph, hit = EIGHTHS[max(round(part * 8), 1)], cached >= level + part / 2
            cells.append(Span(glyph if colour or hit else "▒", "violet" if hit else "gold"))
        else:
            cells.append(Span("░" if whole > level + 0.5 else " ", "faint"))
    return cells[::-1]


def chart(exchanges: list[ExchangeInfo], budget: int, size: Size, colour: bool) -> list[Line]:
    points = [each for each in exchanges if each.purpose in (Purpose.MAIN, Purpose.RETRY) and each.usage]
    width, height = size.width - AXIS, size.height - 2
    if not points or width < 1 or height < 1:
        return [[], [Span("The chart begins with the first reply.", "muted")]]
    largest = max(each.usage.input for each in points if each.usage)
    top = max(largest, min(max(each.whole for each in points), budget), 1)
    count, columns = min(width, WIDEST_BAR * len(points)), []
    edges = [math.ceil(x * len(points) / count) for x in range(count + 1)]
    for start, end in pairwise(edges):  # a column with no request of its own widens the one before
        mark = Span("▼" if any(each.cut for each in points[start:end]) else " ", "teal")
        columns.append([mark, *_column(points[min(start, end - 1) : end], top, height, colour)])
    labels = {0: "", 1: tokens(top), height: "0"}
    lines = []
    for y, row in enumerate(zip(*columns, strict=True)):
        axis = [Span(f"{labels.get(y, ''):>{AXIS - 2}} ", "muted"), Span("│" if y else " ", "faint")]
        lines.append(axis + [Span(span.text * len(list(run)), span.ink) for span, run in groupby(row)])
    keys = [
        ("■", "violet", "cached"),
        ("■" if colour else "▒", "gold", "not cached"),
        ("░", "faint", "kept out"),
        ("▼", "teal", "cut"),
        ("", "", f"{time_of_day(points[0].at)} to {time_of_day(points[-1].at)}"),
    ]
    legend = fitting(([Span(glyph, ink), Span(f" {word}", "muted")] for glyph, ink, word in keys), width, Span("  "))
    return [*lines, [Span(" " * AXIS), *legend]]

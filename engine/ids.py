"""Block ids and sizes as people and models read and write them."""

import re
from collections.abc import Iterable

from aperture_ctx.engine.errors import ApertureError

SPAN = re.compile(r"b?(\d{1,9})(?:(-|–|\.\.)(?:b?(\d{1,9}))?)?", re.IGNORECASE)


def name(number: int) -> str:
    return f"b{number}"


def parse_spans(words: Iterable[str], last: int) -> list[range]:
    """`b3`, `b7-b20` and `b574-` as ranges of block numbers, of which `last` is the highest."""
    spans = []
    for word in " ".join(words).replace(",", " ").split():
        if not (match := SPAN.fullmatch(word)):
            raise ApertureError(f"{word[:40]!r} is not a block id. Write ids like b17 and ranges like b7-b20.")
        start = int(match[1])
        end = int(match[3]) if match[3] else max(start, last) if match[2] else start
        if end < start:
            raise ApertureError(f"The range {word} runs backwards. Write b{end}-b{start}.")
        if not 1 <= start <= last:
            raise ApertureError(f"There is no block b{start}. This conversation has b1-b{last}.")
        spans.append(range(start, min(end, last) + 1))
    return spans


def spans(numbers: Iterable[int]) -> list[str]:
    """The shortest way to write these ids."""
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return [span(start, end) for start, end in runs]


def span(start: int, end: int) -> str:
    return name(start) if start == end else f"b{start}-b{end}"


def short(tokens: int) -> str:
    """A size for a sentence: 840, 3.1k, 98k."""
    size = abs(tokens)
    return str(tokens) if size < 1000 else f"{tokens / 1000:.1f}k" if size < 9950 else f"{round(tokens / 1000)}k"

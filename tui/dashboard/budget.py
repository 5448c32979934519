"""How full the context is: a ring, a bar with the three thresholds, the cache and the money."""

import math
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from rich.text import Text
from textual.geometry import Size

from aperture_ctx.engine.protocol.records import Account, ConversationInfo
from aperture_ctx.engine.words import Kind, Zone
from aperture_ctx.tui.dashboard.lines import Line, Span, fitting, spread, text_of, width_of
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.typeset import facts
from aperture_ctx.tui.dashboard.vocabulary import IN_VIEW, KINDS, roughly
from aperture_ctx.tui.text import dollars, fill, plural, tokens

RING_COLUMNS, RING_ROWS = 6, 3
BRAILLE = 0x2800
BRAILLE_BITS = {(0, 0): 1, (0, 1): 2, (0, 2): 4, (1, 0): 8, (1, 1): 16, (1, 2): 32, (0, 3): 64, (1, 3): 128}
TURN_STEPS = 12
TOOLTIP_WIDTH = 74


def fill_ink(info: ConversationInfo) -> str:
    return "red" if info.used >= info.budget.hard else "amber" if info.used >= info.budget.medium else "purple"


def ring(start: float, share: float, ink: str) -> list[Line]:
    """A thin circle, thick for `share` of a turn clockwise from `start`."""

    def character(column: int, row: int) -> Span:
        bits, lit = 0, False
        for (right, down), bit in BRAILLE_BITS.items():
            x, y = 2 * column + right + 0.5 - RING_COLUMNS, 4 * row + down + 0.5 - 2 * RING_ROWS
            thick = (math.atan2(x, -y) / math.tau - start) % 1 < share
            if (3.4 if thick else 4.9) < math.hypot(x, y) < 6:
                bits, lit = bits | bit, lit or thick
        return Span(chr(BRAILLE + bits) if bits else " ", ink if lit else "faint")

    return [[character(column, row) for column in range(RING_COLUMNS)] for row in range(RING_ROWS)]


def bar(info: ConversationInfo, width: int) -> tuple[Line, Line]:
    """The bar, and the names of its marks."""
    budget = info.budget
    scale = width / max(budget.tokens, 1)
    filled = math.ceil(info.used * scale)
    cells = [("━", fill_ink(info)) if x < filled else ("─", "faint") for x in range(width)]
    names: Line = []
    for word, threshold in (("soft", budget.soft), ("medium", budget.medium), ("hard", budget.hard)):
        x = min(int(threshold * scale), width - 1)
        cells[x] = ("╋", fill_ink(info)) if x < filled else ("┼", "muted")
        name = f"{word} {tokens(threshold)}" if width > 100 else word
        names += [Span(" " * max(x - len(name) // 2 - width_of(names), 1)), Span(name, "muted")]
    return [Span(glyph * len(list(run)), ink) for (glyph, ink), run in groupby(cells)], names


def cache_state(info: ConversationInfo, now: float) -> Line:
    left = info.cache_expires - now
    if left <= 0:
        return [Span("cache ", "muted"), Span("cold", "blue")]
    return [Span("cache ", "muted"), Span("warm", "amber"), Span(f" {roughly(left)}")]


def saving(account: Account) -> Span:
    return Span(dollars(account.saved), "red" if account.saved < 0 else "green")


def spending(account: Account) -> Span:
    """A plus sign if some requests have no known price."""
    if account.unpriced and account.unpriced >= account.requests:
        return Span("?")
    return Span(dollars(account.spent) + "+" * bool(account.unpriced))


def breakdown(mirror: Mirror) -> list[tuple[str, str]]:
    if not (info := mirror.info):
        return []
    zones: Counter[Zone] = Counter()
    kinds: Counter[Kind] = Counter()
    for row in mirror.rows.values():
        if row.state in IN_VIEW:
            zones[row.zone] += row.tokens
            kinds[row.kind] += row.tokens
    budget = info.budget
    source = "the provider's own figure" if info.measured else "an estimate, until the next reply"
    return [
        ("In view", f"{info.used:,} tokens: {source}"),
        ("Budget", f"{budget.tokens:,} tokens: {budget.limited_by}"),
        ("Marks", f"soft {tokens(budget.soft)}, medium {tokens(budget.medium)}, hard {tokens(budget.hard)}"),
        ("By zone", ", ".join(f"{zone} {tokens(zones[zone])}" for zone in Zone)),
        ("By kind", ", ".join(f"{KINDS[kind].word} {tokens(size)}" for kind, size in kinds.most_common())),
        ("Archived", f"{tokens(info.archived)} in {plural(info.cuts, 'cut')}" if info.cuts else ""),
    ]


class BudgetPanel(Panel):
    def __init__(self, mirror: Mirror, clock: Callable[[], float]) -> None:
        super().__init__(self._lines)
        self._mirror, self._clock = mirror, clock
        self._turn = 0

    def on_mount(self) -> None:
        self._turning = self.set_interval(1 / TURN_STEPS, self._advance, pause=True)
        self.set_interval(1, self.redraw)

    def redraw(self) -> None:
        super().redraw()
        if self.is_mounted and self._mirror.connected and self._mirror.info and self._mirror.info.summarising:
            self._turning.resume()
        elif self.is_mounted:
            self._turning.pause()

    def _advance(self) -> None:
        self._turn += 1
        self.redraw()

    def on_enter(self) -> None:
        self.tooltip = Text("\n".join(map(text_of, facts(breakdown(self._mirror), TOOLTIP_WIDTH))))

    def _lines(self, size: Size) -> list[Line]:
        info, width = self._mirror.info, size.width - RING_COLUMNS - 2
        if not info or width < 10:
            return []
        ink = fill_ink(info)
        figure = [Span(fill(info.used, info.budget.tokens), f"{ink} bold")]
        if info.budget.guessed:
            figure += [Span(" "), Span(" ? ", "notice", "comma")]
        elif not info.measured:
            figure.append(Span(" est.", "muted"))
        accounts = [
            cache_state(info, self._clock()),
            [Span("spent ", "muted"), spending(info.account)],
            [Span("saved ", "muted"), saving(info.account)],
            [Span("cache hits ", "muted"), Span(f"{info.account.hit_rate:.0%}")],
        ]
        beside = [spread(figure, fitting(accounts, width - width_of(figure) - 1), width), *bar(info, width)]
        start, share = (
            (self._turn / TURN_STEPS, 0.3) if info.summarising else (0, info.used / max(info.budget.tokens, 1))
        )
        return [[*left, Span("  "), *right] for left, right in zip(ring(start, share, ink), beside, strict=True)]

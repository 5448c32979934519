"""The list of blocks: how its lines look, and folding and selecting."""

from collections.abc import Hashable

from textual import events, on
from textual.content import Content

from aperture_ctx.engine.protocol.records import BlockRow, CutInfo
from aperture_ctx.engine.words import State
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.lines import Line, Span, cell, clip, spread
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.outline import COMMON_FILTERS, Entry, Outline, Turn
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.vocabulary import ACTORS, HEATS, IN_VIEW, KINDS, STATE_INKS, ZONES
from aperture_ctx.tui.text import plural, tokens

BESIDE_LABEL = 42  # the cells that the other columns take
LARGE_TOKENS = 2000


class BlockList(Table[Entry]):
    FOLLOWS = True
    when_empty = "No block matches. Escape shows them all."
    BINDINGS = [
        bind("space", "select"),
        bind("v", "range"),
        bind("shift+down,J", "extend(1)"),
        bind("shift+up,K", "extend(-1)"),
        bind("ctrl+a", "select_all"),
        bind("left,h", "fold(True)"),
        bind("right,l", "fold(False)"),
        bind("H", "fold_all(True)"),
        bind("L", "fold_all(False)"),
        bind("o", "order"),
        bind("F", "next_filter"),
    ]

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        self._mirror = mirror
        self.outline = Outline()
        self.staged: dict[str, str] = {}  # block id -> what a staged plan would do to it
        self.selected: set[str] = set()
        self._anchor: int | None = None  # the other end of the range that is being drawn
        self._title = ""

    def reset(self) -> None:
        self.outline, self.selected, self._anchor, self.following = Outline(), set(), None, True

    def rebuild(self) -> None:
        anchored = None if self._anchor is None else self.key_of(self.items[self._anchor])
        self.fill(self.outline.entries(self._mirror.rows, self._mirror.cuts))
        self._anchor = None if anchored is None else self.index_of(anchored)

    def key_of(self, item: Entry) -> Hashable:
        return item.id if isinstance(item, BlockRow) else (item.id,) if isinstance(item, Turn) else item.number

    def go_to(self, block: str) -> None:
        if self.index_of(block) is None:
            hiding = {turn.id for turn in self._turns() if any(row.id == block for row in turn.rows)}
            self.outline = Outline(by_size=self.outline.by_size, folded=self.outline.folded - hiding)
            self.rebuild()
        self.move_to(self.index_of(block) or 0)

    def _turns(self) -> list[Turn]:
        return [item for item in self.items if isinstance(item, Turn)]

    def heading(self, width: int) -> Line:
        size = "▾tokens" if self.outline.by_size else "tokens"
        return [Span(f"   {'id':7}{'kind':9}{cell('label', width - BESIDE_LABEL)}{size:>7} heat state")]

    def line(self, item: Entry, width: int) -> Line:
        if isinstance(item, BlockRow):
            return self._block_line(item, width)
        return _turn_line(item, width) if isinstance(item, Turn) else _cut_line(item, width)

    def _block_line(self, row: BlockRow, width: int) -> Line:
        zone, kind, here = ZONES[row.zone], KINDS[row.kind], row.state in IN_VIEW
        edge = Span(zone.glyph if self.app.no_color else "▎", zone.ink) if here else Span("┊", "faint")
        heat = row.heat if here else 0
        return [
            edge,
            Span(f" {row.id:7}", "muted"),
            Span(f"{kind.word:9}", kind.ink if here else "muted"),
            Span(cell(row.label, width - BESIDE_LABEL), "" if here else "muted"),
            Span(f"{tokens(row.tokens):>7}  ", "bold" if here and row.tokens >= LARGE_TOKENS else "muted"),
            Span("•" * heat, HEATS[heat].ink),
            Span(("·" if here else " ") * (3 - heat) + " ", "faint"),
            self._state(row),
        ]

    def _state(self, row: BlockRow) -> Span:
        action = self.staged.get(row.id)
        if action and action != ("restore" if row.state in IN_VIEW else "archive"):  # those would change nothing
            return Span(f"→ {action}", "amber bold")
        if row.state is not State.LIVE:
            return Span(row.state, STATE_INKS.get(row.state, "muted"))
        return Span("stale", "amber") if row.stale else Span("stays" if row.stays else "", "muted")

    @on(Table.Moved)
    def retitle(self) -> None:
        outline, selected = self.outline, len(self.selection())
        notes = [
            f"{len(self._mirror.rows):,} blocks",
            outline.filter != "all" and f"only {outline.filter}",
            outline.query and f"find “{clip(outline.query, 24)}”",
            outline.by_size and "largest first",
            (selected or self._anchor is not None) and f"{selected:,} selected",
            self.following and "following",
        ]
        if (title := " · ".join(note for note in notes if note)) != self._title:
            self._title, self.border_title = title, Content(title)

    def is_selected(self, index: int) -> bool:
        if self._anchor is not None and min(self._anchor, self.cursor) <= index <= max(self._anchor, self.cursor):
            return True
        return bool(rows := _rows_of(self.items[index])) and all(row.id in self.selected for row in rows)

    def selection(self) -> set[str]:
        if self._anchor is None:
            return self.selected
        start, end = sorted((self._anchor, self.cursor))
        within = (item for item in self.items[start : end + 1] if not isinstance(item, Turn) or item.folded)
        return self.selected | {row.id for item in within for row in _rows_of(item)}

    def take_targets(self) -> list[BlockRow]:
        """What an action applies to: the selection, which this ends, or else the line under the cursor."""
        chosen, rows = self.selection(), self._mirror.rows
        self.clear_selection()
        if chosen:
            return [row for row in rows.values() if row.id in chosen]
        if isinstance(cut := self.current, CutInfo):
            return [row for row in rows.values() if row.cut == cut.number]
        return _rows_of(self.current)

    def clear_selection(self) -> bool:
        had = bool(self.selected) or self._anchor is not None
        if had:
            self._select(set())
        return had

    def _select(self, ids: set[str]) -> None:
        self.selected, self._anchor = ids, None
        self.repaint()
        self.retitle()

    def move_to(self, index: int, *, follow: bool = False) -> None:
        if self._anchor is not None:
            self.refresh()
        super().move_to(index, follow=follow and self._anchor is None)

    def action_select(self) -> None:
        if self._anchor is not None:
            self._select(self.selection())
            return
        self._toggle()
        self.move_to(self.cursor + 1)

    def _toggle(self) -> None:
        ids = {row.id for row in _rows_of(self.current)}
        self._select(self.selected - ids if ids <= self.selected else self.selected | ids)

    def action_range(self) -> None:
        if self._anchor is None:
            self.action_extend(0)
        else:
            self._select(self.selection())

    def action_extend(self, lines: int) -> None:
        if self._anchor is None and self.items:
            self._anchor = self.cursor
        self.move_to(self.cursor + lines)

    def action_select_all(self) -> None:
        self._select({row.id for item in self.items for row in _rows_of(item)})

    def clicked(self, index: int, x: int, event: events.Click) -> None:
        if event.shift:
            self.action_extend(index - self.cursor)
        elif x < 3 and isinstance(item := self.items[index], Turn):
            self.move_to(index)
            self.action_fold(not item.folded)
        elif x < 3 or event.ctrl:
            self.move_to(index)
            self._toggle()
        else:
            super().clicked(index, x, event)

    def action_choose(self) -> None:
        if isinstance(turn := self.current, Turn):
            self.action_fold(not turn.folded)
        else:
            super().action_choose()

    def _go_to_turn(self) -> Turn | None:
        for index in range(min(self.cursor, len(self.items) - 1), -1, -1):
            if isinstance(turn := self.items[index], Turn):
                self.move_to(index)
                return turn
        return None

    def action_fold(self, folded: bool) -> None:
        if (folded or isinstance(self.current, Turn)) and (turn := self._go_to_turn()):
            self.outline.folded = self.outline.folded | {turn.id} if folded else self.outline.folded - {turn.id}
            self.rebuild()

    def action_fold_all(self, folded: bool) -> None:
        if folded:
            self._go_to_turn()
        self.outline.folded = {turn.id for turn in self._turns() if folded}
        self.rebuild()

    def action_order(self) -> None:
        self.outline.by_size = not self.outline.by_size
        self.following = not self.outline.by_size
        self.rebuild()
        if self.outline.by_size:
            self.action_first()

    def action_next_filter(self) -> None:
        names = list(COMMON_FILTERS)
        place = names.index(self.outline.filter) if self.outline.filter in names else -1
        self.show_only(names[(place + 1) % len(names)])

    def show_only(self, filter: str) -> None:
        self.outline.filter = filter
        self.rebuild()


def _rows_of(entry: Entry | None) -> list[BlockRow]:
    return [entry] if isinstance(entry, BlockRow) else entry.rows if isinstance(entry, Turn) else []


def _turn_line(turn: Turn, width: int) -> Line:
    size = sum(row.tokens for row in turn.rows if row.state in IN_VIEW)
    return [
        Span("▸ " if turn.folded else "▾ ", "purple"),
        Span(cell(turn.title, width - BESIDE_LABEL + 16), "bold"),
        Span(f"{tokens(size):>7}", "bold"),
        Span(f"      {plural(len(turn.rows), 'block')}", "muted"),
    ]


def _cut_line(cut: CutInfo, width: int) -> Line:
    ink = "muted" if cut.undone else "amber"
    what = "summary" if any(note.summary for note in cut.notes) else "cut"
    change = "undone" if cut.undone else f"{tokens(cut.price.before)} → {tokens(cut.price.after)}"
    said = [
        Span("── ", ink),
        Span(f"{what} {cut.number} by {ACTORS[cut.by]}: {change} ", f"{ink} bold"),
        Span(f"{clip(cut.reason, width)} " if cut.reason else "", "muted"),
    ]
    *said, gap, end = spread(said, [Span("── ", ink)], width - 1)
    return [*said, Span("─" * len(gap.text), ink), end]

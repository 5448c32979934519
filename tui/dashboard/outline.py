"""The lines of the block list: blocks under the user's requests, with cuts between them."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from aperture_ctx.engine.protocol.records import BlockRow, CutInfo
from aperture_ctx.engine.words import Kind, State
from aperture_ctx.tui.dashboard.vocabulary import IN_VIEW, KINDS


class Turn(Struct, frozen=True):
    id: str  # of its first block
    title: str
    rows: list[BlockRow]  # those that pass the filter
    folded: bool


type Entry = BlockRow | Turn | CutInfo


def _of_kind(kind: Kind) -> Callable[[BlockRow], bool]:
    return lambda row: row.kind is kind


COMMON_FILTERS: dict[str, Callable[[BlockRow], bool]] = {
    "all": lambda row: True,
    "live": lambda row: row.state in IN_VIEW,
    "stale": lambda row: bool(row.stale) and row.state in IN_VIEW,
    "archived": lambda row: row.state not in IN_VIEW,
    "pinned": lambda row: row.state is State.PINNED,
    "cuts": lambda row: False,
}
FILTERS = COMMON_FILTERS | {look.word: _of_kind(kind) for kind, look in KINDS.items()}


@dataclass
class Outline:
    filter: str = "all"
    query: str = ""
    hits: set[str] = field(default_factory=set)  # blocks whose text holds the query
    by_size: bool = False
    folded: set[str] = field(default_factory=set)

    @property
    def narrowed(self) -> bool:
        return self.filter != "all" or bool(self.query)

    def entries(self, rows: dict[str, BlockRow], cuts: list[CutInfo]) -> list[Entry]:
        if self.filter == "cuts":
            return list(cuts)
        if self.by_size:
            kept = sorted(self._kept(list(rows.values())), key=attrgetter("tokens"), reverse=True)
            return [*(row for row in kept if row.state in IN_VIEW), *(row for row in kept if row.state not in IN_VIEW)]
        dividers: dict[str, list[CutInfo]] = defaultdict(list)
        for cut in [] if self.narrowed else cuts:
            dividers[cut.after if cut.after in rows else ""].append(cut)
        entries: list[Entry] = [*dividers.pop("", [])]
        for request, run in groupby(rows.values(), attrgetter("turn")):
            members = list(run)
            if not (kept := self._kept(members)):
                continue
            title = rows[request].label if request in rows else "System prompt and tools"
            turn = Turn(members[0].id, title, kept, members[0].id in self.folded)
            entries.append(turn)
            for row in kept:
                if not turn.folded:
                    entries.append(row)
                if row.id in dividers:
                    entries += dividers[row.id]
        return entries

    def _kept(self, rows: list[BlockRow]) -> list[BlockRow]:
        if self.filter != "all":
            rows = list(filter(FILTERS[self.filter], rows))
        if query := self.query.casefold():
            rows = [row for row in rows if row.id in self.hits or row.id == query or query in row.label.casefold()]
        return rows

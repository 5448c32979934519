"""Checkpoints: list, compare, go back and delete."""

import shlex
from collections.abc import Hashable, Iterator
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import CheckpointInfo, Comparison
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.dialogs import Question
from aperture_ctx.tui.dashboard.lines import Line, Span, cell, hint
from aperture_ctx.tui.dashboard.mirror import Change, Mirror
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.tasks import attempt
from aperture_ctx.tui.dashboard.typeset import facts, plain, rule
from aperture_ctx.tui.dashboard.view import View
from aperture_ctx.tui.dashboard.vocabulary import KINDS, date_and_time
from aperture_ctx.tui.text import plural, tokens

FIXED_COLUMNS = 48


class Checkpoints(Table[CheckpointInfo]):
    when_empty = "No checkpoint yet. One is made before every cut; n makes one now."
    marked = ""  # the one to compare with, in place of the view as it is now

    def key_of(self, item: CheckpointInfo) -> Hashable:
        return item.name

    def is_selected(self, index: int) -> bool:
        return self.items[index].name == self.marked

    def heading(self, width: int) -> Line:
        return [Span(f"   {cell('name', width - FIXED_COLUMNS)} {'made':21}{'by':7}{'up to':7}  tokens")]

    def line(self, item: CheckpointInfo, width: int) -> Line:
        return [
            Span("  "),
            Span(cell(item.name, width - FIXED_COLUMNS), "" if item.automatic else "bold"),
            Span(f" {date_and_time(item.at):21}{'a cut' if item.automatic else 'you':7}{item.last_block:7}", "muted"),
            Span(f"{tokens(item.tokens):>8}"),
        ]


def _document(checkpoint: CheckpointInfo, comparison: Comparison, other: str, width: int) -> Iterator[Line]:
    yield from plain(f"{checkpoint.name}, compared with {other}", width, "bold")
    yield rule("", width)
    sizes = f"{tokens(comparison.first_tokens)} against {tokens(comparison.second_tokens)}"
    yield from facts([("Tokens", sizes), ("To fork", _fork_command(checkpoint))], width)
    for name, sign, ink, rows in (
        (checkpoint.name, "-", "removed", comparison.only_first),
        (other, "+", "added", comparison.only_second),
    ):
        yield []
        yield rule(f"Only in {name}: {plural(len(rows), 'block')}, {tokens(sum(row.tokens for row in rows))}", width)
        for row in rows:
            yield [
                Span(f"{sign} {row.id:7}", ink),
                Span(f"{KINDS[row.kind].word:9}", "muted"),
                Span(cell(row.label, width - 25)),
                Span(f"{tokens(row.tokens):>7}", "muted"),
            ]


def _fork_command(checkpoint: CheckpointInfo) -> str:
    return f"aperture run --from {shlex.quote(checkpoint.name)} CLIENT"


class CheckpointsView(View[CheckpointInfo]):
    BINDINGS = [
        bind("n", "screen.prompt('checkpoint ')"),
        bind("b", "go_back"),
        bind("D", "delete"),
        bind("space", "mark"),
    ]

    def __init__(self, mirror: Mirror) -> None:
        self.checkpoints = Checkpoints()
        super().__init__(mirror, self.checkpoints, "checkpoints")

    def compose(self) -> ComposeResult:
        self.table.border_title, self.reader.border_title = "Checkpoints", "Comparison"
        yield Horizontal(self.table, Horizontal(self.reader, classes="detail"), classes="panes")

    def update(self, change: Change) -> None:
        if change & (Change.BLOCKS | Change.OVERVIEW) and self.mirror.connected:
            attempt(self, self._list, instead_of="list")

    async def _list(self) -> None:
        try:
            found = (await self.mirror.connection.ask(commands.ListCheckpoints(target=self.mirror.target))).checkpoints
            self.table.when_empty = Checkpoints.when_empty
        except ApertureError as error:
            found, self.table.when_empty = [], str(error)
        if all(checkpoint.name != self.checkpoints.marked for checkpoint in found):
            self.checkpoints.marked = ""
        self.table.fill(sorted(found, key=lambda checkpoint: checkpoint.at, reverse=True))
        self.describe_current()

    def list_hints(self) -> list[Line]:
        keys = ("n", "new"), ("enter", "compare"), ("space", "mark as other"), ("b", "go back"), ("D", "delete")
        return [hint(*pair) for pair in keys]

    async def describe(self, item: CheckpointInfo, *, again: bool) -> None:
        other = "" if self.checkpoints.marked == item.name else self.checkpoints.marked
        compare = commands.CompareCheckpoints(target=self.mirror.target, first=item.name, second=other)
        comparison = await self.mirror.connection.ask(compare)
        self.copyable = _fork_command(item)
        self.reader.show(partial(_document, item, comparison, other or "the view now"), keep_place=again)

    def action_mark(self) -> None:
        if current := self.table.current:
            self.checkpoints.marked = "" if self.checkpoints.marked == current.name else current.name
            self.table.repaint()
            self.describe_current()

    def action_go_back(self) -> None:
        text = "The model's view returns to that moment. Later work is archived. Files on disk do not change."
        self._confirm(commands.GoBack, "Go back to", text)

    def action_delete(self) -> None:
        self._confirm(commands.DeleteCheckpoint, "Delete", "The conversation and its archive stay.")

    def _confirm(self, kind: type[commands.GoBack | commands.DeleteCheckpoint], verb: str, text: str) -> None:
        if not (current := self.table.current):
            return
        command = kind(target=self.mirror.target, name=current.name)

        async def carry_out() -> None:
            await self.report(command)
            await self._list()

        question = Question(f"{verb} {current.name}?", text)
        self.app.push_screen(question, lambda agreed: attempt(self, carry_out) if agreed else None)

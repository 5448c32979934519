"""The main view: the map, the blocks, the detail of one, and the actions on them."""

import asyncio
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Horizontal

from aperture_ctx.engine import ids
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions, BlockRow, Compress, NoteInfo
from aperture_ctx.engine.words import Actor, State
from aperture_ctx.tui.dashboard import documents
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.block_list import BlockList
from aperture_ctx.tui.dashboard.lines import Line, hint
from aperture_ctx.tui.dashboard.mirror import Change, Mirror, number_of
from aperture_ctx.tui.dashboard.outline import Entry, Turn
from aperture_ctx.tui.dashboard.plan_panel import PlanPanel, named_blocks, staged_blocks
from aperture_ctx.tui.dashboard.reader import Reader
from aperture_ctx.tui.dashboard.summary import SummaryDialog, edit_summary
from aperture_ctx.tui.dashboard.table import Table
from aperture_ctx.tui.dashboard.tasks import attempt, say
from aperture_ctx.tui.dashboard.typeset import plain
from aperture_ctx.tui.dashboard.view import View
from aperture_ctx.tui.dashboard.zone_map import ZoneMap
from aperture_ctx.tui.text import plural, tokens

SEARCH_LIMIT = 500
TYPING_SECONDS = 0.15


def _protected(row: BlockRow) -> bool:
    return bool(row.stays) or row.state is State.PINNED


def _spans(rows: list[BlockRow]) -> list[str]:
    """The proxy lets a protected block leave only if its id stands alone."""
    if all(map(_protected, rows)):
        return [row.id for row in rows]
    return ids.spans(number_of(row.id) for row in rows)


class ContextView(View[Entry]):
    BINDINGS = [
        bind("a", "stage('archive')"),
        bind("s", "compress"),
        bind("r", "stage('restore')"),
        bind("R", "stage('recall')"),
        bind("P", "stage('promote')"),
        bind("p", "stage('pin')"),
        bind("c", "commit"),
        bind("d", "discard"),
        bind("u", "undo"),
        bind("w", "switch_plan"),
        bind("e", "edit"),
        bind("z", "recolour"),
        bind("m", "verbatim"),
    ]

    def __init__(self, mirror: Mirror) -> None:
        self.blocks = BlockList(mirror)
        super().__init__(mirror, self.blocks, "context")
        self.map = ZoneMap(mirror)
        self.plan = PlanPanel(mirror)
        self.note = Reader(id="note")
        self._verbatim = False
        self._in_turn = asyncio.Lock()  # a commit typed ahead waits for the staging before it

    def compose(self) -> ComposeResult:
        self.note.border_title, self.reader.border_title = "What the model reads", "Detail"
        yield self.map.add_class("picture")
        with Horizontal(classes="panes"):
            yield self.blocks
            with Container(classes="detail"):
                yield self.reader
                yield self.note
        yield self.plan

    def update(self, change: Change) -> None:
        if Change.SUBJECT in change:
            self.blocks.reset()
            self.enlarge_detail(False)
            self.describe_current()
        if Change.PLANS in change:
            self.blocks.staged = staged_blocks(self.plan.staged, self.mirror)
            self.blocks.repaint()
            self.plan.redraw()
        if Change.BLOCKS in change:
            self.blocks.rebuild()
            if self.blocks.outline.query:
                attempt(self, self._search, instead_of="search")
        if change & (Change.BLOCKS | Change.OVERVIEW):
            self.map.update(Change.BLOCKS in change)

    def on_resize(self) -> None:
        self.plan.redraw()

    def list_hints(self) -> list[Line]:
        actions = ("a", "archive"), ("s", "compress"), ("r", "restore"), ("R", "recall"), ("P", "promote"), ("p", "pin")
        more = ("u", "undo"), ("f", "find"), ("F", "filter"), ("o", "sort"), ("space", "select"), ("enter", "open")
        return [hint(*pair) for pair in (*actions, *more)]

    def detail_hints(self) -> list[Line]:
        found = [hint("n", "next match")] if self.blocks.outline.query else []
        return [*found, hint("m", "verbatim"), hint("y", "copy"), hint("e", "edit summary"), *self.list_hints()[:6]]

    @on(Table.Moved)
    def point_on_map(self) -> None:
        current = self.blocks.current
        self.map.point_at(
            current.rows[0] if isinstance(current, Turn) else current if isinstance(current, BlockRow) else None
        )

    @on(ZoneMap.Picked)
    def go_to(self, picked: ZoneMap.Picked) -> None:
        self.blocks.go_to(picked.block)

    async def describe(self, item: Entry, *, again: bool) -> None:
        note, sought = "", self.blocks.outline.query
        if isinstance(item, BlockRow):
            shown = await self.mirror.connection.ask(commands.Show(target=self.mirror.target, ids=[item.id]))
            detail = shown.blocks[0]
            note, self.copyable = detail.note, detail.text
            self.reader.show(partial(documents.block, detail, self._verbatim), sought=sought, keep_place=again)
        elif isinstance(item, Turn):
            self.reader.show(partial(documents.turn, item), keep_place=again)
        else:
            self.copyable = "\n\n".join(note.text for note in item.notes)
            self.reader.show(partial(documents.cut, item), keep_place=again)
        self._show_note(note)

    def show_nothing(self) -> None:
        super().show_nothing()
        self._show_note("")

    def _show_note(self, note: str) -> None:
        if note:
            self.note.show(partial(plain, note))
        if self.note.display != bool(note):
            self.note.display = bool(note)
            self.reader.border_title = "Original" if note else "Detail"

    def find(self, query: str) -> None:
        self.blocks.outline.query, self.blocks.outline.hits = query.strip(), set()
        self.blocks.when_empty = "Searching…" if query.strip() else BlockList.when_empty
        self.blocks.rebuild()
        self.describe_current()
        attempt(self, self._search, instead_of="search")

    async def _search(self) -> None:
        await asyncio.sleep(TYPING_SECONDS)
        outline = self.blocks.outline
        if not outline.query:
            return
        search = commands.Search(target=self.mirror.target, query=outline.query, limit=SEARCH_LIMIT)
        try:
            outline.hits = {hit.id for hit in (await self.mirror.connection.ask(search)).hits}
        except ApertureError as error:
            self.blocks.when_empty = str(error)
        else:
            self.blocks.when_empty = BlockList.when_empty
        self.blocks.rebuild()

    def action_back(self) -> None:
        if not self.blocks.has_focus:
            super().action_back()
        elif not self.blocks.clear_selection() and self.blocks.outline.narrowed:
            self.blocks.outline.filter = "all"
            self.find("")

    def action_recolour(self) -> None:
        self.map.next_colouring()

    def action_verbatim(self) -> None:
        self._verbatim = not self._verbatim
        self.describe_current()

    def _targets(self, action: str) -> list[BlockRow]:
        """Blocks that must stay leave only when the user picks them out, not with everything around them."""
        rows = self.blocks.take_targets()
        if action in ("archive", "compress") and not all(map(_protected, rows)):
            return [row for row in rows if not _protected(row)]
        return rows

    def action_stage(self, action: str) -> None:
        if rows := self._targets(action):
            if action == "pin" and all(row.state is State.PINNED for row in rows):
                action = "unpin"
            attempt(self, partial(self._stage, action, rows, self.mirror.target))

    async def _stage(self, action: str, rows: list[BlockRow], target: commands.Target) -> None:
        """The same key on the same blocks takes them out of the plan again."""
        async with self._in_turn:
            mine = staged_blocks([plan for plan in self.plan.staged if plan.by is Actor.USER], self.mirror)
            if all(mine.get(row.id) == action for row in rows):
                await self.mirror.connection.ask(commands.Unstage(target=target, ids=_spans(rows)))
            else:
                await self._propose(Actions(**{action: _spans(rows)}), target)  # type: ignore[arg-type]

    async def _propose(self, actions: Actions, target: commands.Target) -> None:
        outcome = await self.mirror.connection.ask(commands.Propose(target=target, actions=actions, then="stage"))
        if outcome.plan and outcome.plan.status == "empty":
            await self.mirror.connection.ask(commands.Discard(target=target))
            raise ApertureError("\n".join(["That would change nothing.", *outcome.plan.skipped]))
        if outcome.plan and target == self.mirror.target:
            self.plan.preferred = Actor.USER
            self.mirror.stage(outcome.plan)

    def action_compress(self) -> None:
        if rows := self._targets("compress"):
            spans, target, size = _spans(rows), self.mirror.target, tokens(sum(row.tokens for row in rows))
            title = f"Summary in place of {plural(len(rows), 'block')}, {size} tokens"

            async def stage(summary: str) -> None:
                await self._propose(Actions(compress=[Compress(spans, summary)]), target)

            self.app.push_screen(SummaryDialog(title, "", stage))

    def _summary_here(self) -> NoteInfo | None:
        current = self.blocks.current
        for cut in reversed(self.mirror.cuts):
            for note in (note for note in cut.notes if note.summary and not cut.undone):
                if current == cut or (
                    isinstance(current, BlockRow) and current.id in named_blocks(note.ids, self.mirror)
                ):
                    return note
        return None

    def action_edit(self) -> None:
        if not (note := self._summary_here()):
            say(self, "There is no summary here. Move to a summary's divider, or to a block that it stands for.")
            return
        target = self.mirror.target

        async def save(text: str) -> None:
            await self.report(commands.EditSummary(target=target, at=note.ids[0].partition("-")[0], text=text))

        attempt(self, partial(edit_summary, self.app, f"Summary of {' '.join(note.ids)}", note.source, save))

    def action_switch_plan(self) -> None:
        self.plan.choose_next()

    def action_commit(self) -> None:
        attempt(self, partial(self._settle, commands.Commit))

    def action_discard(self) -> None:
        attempt(self, partial(self._settle, commands.Discard))

    async def _settle(self, command: type[commands.Commit | commands.Discard]) -> None:
        async with self._in_turn:
            if not (plan := self.plan.chosen):
                say(self, "Nothing is staged. Press a to archive the block under the cursor.")
                return
            outcome = await self.mirror.connection.ask(command(target=self.mirror.target, staged_by=plan.by))
            if outcome.plan and outcome.plan.status == "empty":
                say(self, outcome.message)

    def action_undo(self) -> None:
        self.tell(commands.Undo(target=self.mirror.target))

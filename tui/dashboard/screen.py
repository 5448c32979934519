"""The one screen: four views of a conversation under its budget, and the command line."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.dashboard import documents, frame, help, slash
from aperture_ctx.tui.dashboard.bindings import bind
from aperture_ctx.tui.dashboard.budget import BudgetPanel, breakdown
from aperture_ctx.tui.dashboard.checkpoints_view import CheckpointsView
from aperture_ctx.tui.dashboard.command_line import CommandLine
from aperture_ctx.tui.dashboard.context_view import ContextView
from aperture_ctx.tui.dashboard.conversations_view import ConversationsView, account_facts, nested
from aperture_ctx.tui.dashboard.dialogs import Page
from aperture_ctx.tui.dashboard.export import export
from aperture_ctx.tui.dashboard.lines import Line, Span, clip, hint
from aperture_ctx.tui.dashboard.mirror import EVERYTHING, Change, Mirror
from aperture_ctx.tui.dashboard.outline import FILTERS
from aperture_ctx.tui.dashboard.panel import Panel
from aperture_ctx.tui.dashboard.settings import SettingsDialog
from aperture_ctx.tui.dashboard.tasks import attempt, say
from aperture_ctx.tui.dashboard.traffic_view import TrafficView
from aperture_ctx.tui.dashboard.typeset import facts, plain
from aperture_ctx.tui.dashboard.view import View

TOAST_LINES = 6


class MainScreen(Screen[None]):
    AUTO_FOCUS = None
    focused = Reactive(None, repaint=False)  # the panes repaint themselves; Textual would repaint the whole screen
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (frame.WIDE + 10, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]
    BINDINGS = [
        *(bind(str(number), f"show('{view}')") for number, view in enumerate(frame.VIEWS, 1)),
        bind("left_square_bracket", "neighbour(-1)"),
        bind("right_square_bracket", "neighbour(1)"),
        bind("slash,colon", "prompt('')"),
        bind("x", "prompt('export ')"),
        bind("f", "find"),
        bind("i", "explain"),
        bind("comma", "settings"),
        bind("question_mark,f1", "help"),
        bind("t", "app.toggle_dark"),
        bind("q,ctrl+c", "app.quit"),
    ]

    def __init__(self, banner: str, first: Target, clock: Callable[[], float]) -> None:
        super().__init__()
        self._banner = banner
        mirror = self.mirror = Mirror(first, self._changed)
        self.context = ContextView(mirror)
        self.traffic = TrafficView(mirror)
        self.conversations = ConversationsView(mirror, clock)
        self.checkpoints = CheckpointsView(mirror)
        self.view: View[Any] = self.context
        self._unseen: dict[View[Any], Change] = dict.fromkeys(
            (self.context, self.traffic, self.conversations, self.checkpoints), EVERYTHING
        )
        self._due = False
        self.budget = BudgetPanel(mirror, clock)
        self.command_line = CommandLine(lambda typed: slash.offers(typed, self.app.available_themes))
        self._top = Panel(lambda size: frame.top_bar(mirror, str(self.view.id), size), id="top")
        self._news = Panel(partial(frame.news, mirror), id="news")
        self._welcome = Panel(partial(frame.welcome, mirror))
        self._vacancy = VerticalScroll(self._welcome, id="welcome")
        self._keys = Panel(lambda size: frame.key_bar(self._hints(), size), id="keys")

    def compose(self) -> ComposeResult:
        if self._banner:
            yield Panel(lambda size: [[Span(clip(self._banner, size.width).center(size.width), "notice")]], id="banner")
        yield from (self._top, self.budget, self._news, self._vacancy, self.context, self._keys, self.command_line)

    def on_mount(self) -> None:
        self._catch_up()
        attempt(self, self.mirror.connection.keep_open)

    def _changed(self, change: Change) -> None:
        """A burst of events is drawn once, and a view that is hidden is not drawn at all."""
        for view in self._unseen:
            self._unseen[view] |= change
        if not self._due:
            self._due = True
            self.call_later(self._catch_up)

    def _catch_up(self) -> None:
        self._due = False
        vacant = self.view is self.context and not self.mirror.info
        self.budget.display, self._vacancy.display = bool(self.mirror.info), vacant
        for view in self._unseen:
            view.display = view is self.view and not vacant
        change, self._unseen[self.view] = self._unseen[self.view], Change(0)
        self.view.update(change)
        if not self.command_line.display and (self.focused is None or not self._in_sight(self.focused)):
            self._focus_view()
        for panel in (self._top, self.budget, self._news, self._welcome, self._keys):
            panel.redraw()

    def _in_sight(self, widget: Widget) -> bool:
        return all(node.display for node in widget.ancestors_with_self)

    @on(CommandLine.Closed)
    def _focus_view(self) -> None:
        view = self.view
        pane = view.table if view.table.display else view.reader
        self.set_focus(pane if view.display else self._vacancy, scroll_visible=False)

    def _hints(self) -> list[Line]:
        return self.view.hints() if self.view.display else [hint("q", "quit")]

    def watch_focused(self) -> None:
        self._keys.redraw()

    async def action_show(self, name: str) -> None:
        self.view = next(view for view in self._unseen if view.id == name)
        if not self.view.is_attached:
            await self.mount(self.view, before=self._keys)
        self._catch_up()

    @on(ConversationsView.Opened)
    async def show_context(self) -> None:
        await self.action_show("context")

    def action_neighbour(self, step: int) -> None:
        if order := [entry.info.id for entry in nested(self.mirror.conversations)]:
            place = order.index(self.mirror.target.id) + step if self.mirror.info else 0
            self.mirror.held = True
            self.mirror.watch(order[place % len(order)])

    def action_prompt(self, text: str) -> None:
        self.command_line.open(text)

    async def action_find(self) -> None:
        await self.show_context()
        if self.mirror.info:
            self.context.enlarge_detail(False)
            self.command_line.open(self.context.blocks.outline.query, finding=True)

    @on(CommandLine.Sought)
    def _find(self, sought: CommandLine.Sought) -> None:
        self.context.find(sought.words)

    def action_help(self) -> None:
        self.app.push_screen(Page("Keys", help.page))

    def action_settings(self) -> None:
        self.app.push_screen(SettingsDialog(self.mirror))

    def action_explain(self) -> None:
        if not (info := self.mirror.info):
            return
        plans, figures = self.mirror.plans, [*breakdown(self.mirror), *account_facts(info.account)]
        figures += [("Problem", problem) for problem in (*self.mirror.problems, info.trouble)]

        def document(width: int) -> Iterator[Line]:
            for plan in plans:
                yield from documents.plan(plan, width)
                yield []
            yield from facts(figures, width)

        self.app.push_screen(Page("Plans and budget", document))

    @on(CommandLine.Entered)
    def _entered(self, entered: CommandLine.Entered) -> None:
        self.run_command(entered.line)

    def run_command(self, line: str) -> None:
        name, _, rest = line.strip().lstrip("/").partition(" ")
        attempt(self, partial(self._run, name.lower(), rest.strip()))

    async def _run(self, name: str, rest: str) -> None:
        match name:
            case "quit" | "q":
                self.app.exit()
            case "help" | "settings":
                await self.run_action(name)
            case "theme":
                self.app.theme = _one_of(rest, self.app.available_themes, "theme")
            case "export":
                say(self, f"Saved as {await export(self.mirror, rest)}")
            case "find":
                await self.show_context()
                self.context.find(rest)
            case "filter":
                await self.show_context()
                self.context.blocks.show_only(_one_of(rest or "all", FILTERS, "filter"))
            case "goto":
                if (block := f"b{rest.removeprefix('b')}") not in self.mirror.rows:
                    raise ApertureError(f"There is no block {clip(rest, 40)!r}. Write an id like b17.")
                await self.show_context()
                self.context.blocks.go_to(block)
            case _ if name in slash.COMMANDS:
                await self._one_shot(name, rest)
            case _:
                raise ApertureError(f"There is no command /{clip(name, 40)}. Press / to see them all.")

    async def _one_shot(self, name: str, rest: str) -> None:
        """A summary may take minutes, so its answer never opens a page under the user's fingers."""
        answer = await slash.one_shot(slash.words_of(name, rest), self.mirror.target)
        self._changed(Change.OVERVIEW)  # no event tells of a new checkpoint
        if name == "compact" or (answer.count("\n") < TOAST_LINES and name not in slash.LOOKING):
            say(self, answer)
        else:
            await self.app.push_screen(Page(f"/{name} {rest}", partial(plain, answer)))


def _one_of(word: str, known: Iterable[str], what: str) -> str:
    if word not in known:
        raise ApertureError(f"There is no {what} {clip(word, 40)!r}. Choose from: {', '.join(known)}.")
    return word

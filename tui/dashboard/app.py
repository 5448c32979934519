"""The dashboard as a program."""

import gc
import os
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from textual.app import App, SystemCommand
from textual.screen import Screen

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.dashboard import frame, help, themes
from aperture_ctx.tui.dashboard.screen import MainScreen

YOUNG_OBJECTS = 100_000  # a frame makes tens of thousands, and frees them without the collector's help


def _folder() -> str:
    try:
        return os.getcwdb().decode(errors="replace")
    except FileNotFoundError:  # it has been deleted
        return ""


class Dashboard(App[None]):
    """`banner` labels a demo or a replay. `conversation` is the one to open, else the latest of this folder."""

    TITLE = "Aperture"
    CSS_PATH = "dashboard.tcss"
    TOOLTIP_DELAY = 0.2

    def __init__(self, banner: str = "", conversation: str = "", clock: Callable[[], float] = time.time) -> None:
        colourless = "NO_COLOR" in os.environ
        super().__init__(ansi_color=colourless or None)
        self.register_theme(themes.DARK)
        self.register_theme(themes.LIGHT)
        self.theme = themes.COLOURLESS if colourless else themes.remembered(self.available_themes)
        self._first = banner, Target(id=conversation, folder=_folder()), clock

    def get_default_screen(self) -> MainScreen:
        self.main = MainScreen(*self._first)
        return self.main

    def on_mount(self) -> None:
        self.watch(self, "theme", themes.remember, init=False)

    def action_toggle_dark(self) -> None:
        if not self.no_color:
            self.theme = (themes.LIGHT if self.current_theme.dark else themes.DARK).name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is self.main:
            groups = [*help.ON_BLOCKS.values()] if self.main.context.display else []
            for key in (key for keys in (*groups, *help.ELSEWHERE.values()) for key in keys if key.command):
                yield SystemCommand(key.command, f"{key.shown}  {key.meaning}", partial(self.press, key.shown))
            for view, name in frame.VIEWS.items():
                yield SystemCommand(name, "Show this view", partial(self.main.action_show, view))
            for name in ("compact", "pause", "resume"):
                yield SystemCommand(name.capitalize(), f"/{name}", partial(self.main.run_command, name))
        yield SystemCommand("Theme", "Change the colours", self.action_change_theme)
        yield SystemCommand("Quit", "q  the proxy keeps running", self.exit)

    def press(self, character: str) -> None:
        self.simulate_key({"/": "slash", ",": "comma", "?": "question_mark"}.get(character, character))


def run_dashboard(banner: str = "", conversation: str = "", clock: Callable[[], float] = time.time) -> None:
    if not os.isatty(0):
        raise ApertureError("The dashboard needs a terminal. In a script, use `aperture status` or `aperture blocks`.")
    gc.freeze()  # a full collection of all that was imported would take several frames
    gc.set_threshold(YOUNG_OBJECTS)
    app = Dashboard(banner, conversation, clock)
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)

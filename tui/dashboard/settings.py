"""The mode, the ceiling and the thresholds. The proxy checks them, saves them and applies them at once."""

from collections.abc import Iterable

from textual import on
from textual.binding import Binding
from textual.containers import Horizontal
from textual.widget import Widget
from textual.widgets import Input, Label

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import ChangeSettings
from aperture_ctx.engine.words import Mode
from aperture_ctx.tui.dashboard.dialogs import Dialog
from aperture_ctx.tui.dashboard.lines import hint
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.panel import Choice
from aperture_ctx.tui.dashboard.tasks import attempt, say

MODES: dict[str, str] = {
    Mode.AUTO: "cuts by itself",
    Mode.SUGGEST: "stages plans for you",
    Mode.OBSERVE: "adds nothing to requests",
}
NUMBERS = {
    "ceiling": "tokens at most, as in 150k; 0 for none",
    "soft": "% of the budget: a cut if it pays",
    "medium": "%: a cut at your next request",
    "hard": "%: a cut at once",
}


class SettingsDialog(Dialog[None]):
    BINDINGS = [Binding("enter", "save"), Binding("down", "app.focus_next"), Binding("up", "app.focus_previous")]

    def __init__(self, mirror: Mirror) -> None:
        super().__init__("Settings", hint("enter", "save"), hint("down", "move", "↑↓"), hint("right", "mode", "←→"))
        self._mirror = mirror
        self._before = {key: f"{getattr(mirror.settings, key):.10g}" for key in NUMBERS} | {
            "mode": mirror.settings.mode
        }
        self._mode = Choice(MODES, mirror.settings.mode)
        self._mode.can_focus = True

    def body(self) -> Iterable[Widget]:
        yield Horizontal(Label("Mode", classes="name"), self._mode)
        for key, meaning in NUMBERS.items():
            field = Input(self._before[key], id=key, compact=True)
            field.cursor_blink = False
            yield Horizontal(Label(key.capitalize(), classes="name"), field, Label(meaning, classes="meaning"))

    @on(Input.Submitted)
    def action_save(self) -> None:
        attempt(self, self._save, instead_of="save")

    async def _save(self) -> None:
        values = {key: self.query_one(f"#{key}", Input).value.strip() for key in NUMBERS} | {"mode": self._mode.chosen}
        values["ceiling"] = values["ceiling"] or "0"
        if changes := {key: value for key, value in values.items() if value != self._before[key]}:
            try:
                await self._mirror.connection.ask(ChangeSettings(changes=changes))
            except ApertureError as error:
                self.complain(str(error))
                return
            say(self, "The settings are saved, and apply from the next request.")
        self.dismiss()

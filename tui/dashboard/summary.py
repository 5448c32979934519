"""Writing a summary, in the user's editor or in a box. A text that is refused comes back to be mended."""

import asyncio
import os
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

from textual.app import App, SuspendNotSupported
from textual.binding import Binding
from textual.widget import Widget

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.tui.dashboard.dialogs import Dialog
from aperture_ctx.tui.dashboard.lines import hint
from aperture_ctx.tui.dashboard.tasks import attempt, say
from aperture_ctx.tui.text import printable

type Save = Callable[[str], Awaitable[None]]


def editor() -> str:
    return os.environ.get("VISUAL") or os.environ.get("EDITOR", "")


async def _run_editor(app: App[None], path: Path) -> int:
    command = f"{editor()} {shlex.quote(str(path))}"  # the variable may hold arguments, as in `code --wait`
    try:
        with app.batch_update(), app.suspend():
            return await (await asyncio.create_subprocess_shell(command)).wait()
    except SuspendNotSupported as error:
        raise ApertureError("This terminal cannot be lent to an editor.") from error


async def edited(app: App[None], text: str) -> str:
    if not editor():
        raise ApertureError("Set $EDITOR to use an editor of your own.")
    with tempfile.TemporaryDirectory(prefix="aperture-") as folder:
        path = Path(folder, "summary.md")
        path.write_text(text, encoding="utf-8")
        if status := await _run_editor(app, path):
            raise ApertureError(f"The editor `{editor()}` ended with status {status}, so its changes were not taken.")
        try:
            return path.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise ApertureError(f"What the editor saved cannot be read: {error}") from error


class SummaryDialog(Dialog[None]):
    BINDINGS = [Binding("ctrl+s", "save"), Binding("ctrl+o", "editor"), Binding("escape", "leave")]

    def __init__(self, title: str, text: str, save: Save, error: str = "") -> None:
        from textual.widgets import TextArea  # slow to import, and the first screen can do without

        super().__init__(title, hint("ctrl+s", "save"), hint("ctrl+o", "open in $EDITOR"))
        self._save, self._error = save, error
        self.box = TextArea(printable(text), compact=True, placeholder="What the model should still know of them.")
        self.box.cursor_blink = False
        self._expendable = "" if error else self.box.text

    def body(self) -> Iterable[Widget]:
        yield self.box

    def action_leave(self) -> None:
        if self.box.text == self._expendable:
            self.dismiss()
        else:
            self._expendable = self.box.text
            self.complain("This is not saved. Press Escape again to drop it.")

    def action_save(self) -> None:
        attempt(self, self._try_saving, instead_of="save")

    async def _try_saving(self) -> None:
        try:
            if not self.box.text.strip():
                raise ApertureError("The summary is empty.")
            await self._save(self.box.text.strip())
        except ApertureError as error:
            self.complain(str(error))
        else:
            self.dismiss()

    async def action_editor(self) -> None:
        try:
            self.box.text = printable(await edited(self.app, self.box.text))
        except ApertureError as error:
            self.complain(str(error))


async def edit_summary(app: App[None], title: str, text: str, save: Save) -> None:
    """In the user's editor, or in the box if there is none."""
    problem = ""
    if editor():
        try:
            before, text = text, await edited(app, text)
            if text.strip() in (before.strip(), ""):
                say(app, "The summary is unchanged.")
            else:
                await save(text.strip())
            return
        except ApertureError as error:
            problem = str(error)
    await app.push_screen(SummaryDialog(title, text, save, problem))

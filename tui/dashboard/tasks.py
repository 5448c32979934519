"""Work in the background, and telling the user how it went."""

from collections.abc import Awaitable, Callable

from textual.dom import DOMNode

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.tui.text import printable

LONGEST_TOAST = 600


def say(node: DOMNode, message: str, *, error: bool = False) -> None:
    """In place of what was said before, so that toasts never pile up over the list."""
    node.app.clear_notifications()
    text = printable(message[:LONGEST_TOAST])
    node.app.notify(text, severity="error" if error else "information", markup=False, timeout=8 if error else 4)


def attempt(node: DOMNode, work: Callable[[], Awaitable[object]], *, instead_of: str = "") -> None:
    """If `work` is refused, the user is told why. It cancels the node's earlier work of the name `instead_of`."""

    async def guarded() -> None:
        try:
            await work()
        except ApertureError as error:
            say(node, str(error), error=True)

    node.run_worker(guarded, group=instead_of or "default", exclusive=bool(instead_of))  # type: ignore[arg-type]

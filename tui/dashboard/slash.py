"""The commands of the `/` line. They go to the proxy or stay in the dashboard: none reaches a model."""

import asyncio
import shlex
import threading
from collections.abc import Iterable
from concurrent.futures import Future

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.dashboard.command_line import Offers
from aperture_ctx.tui.dashboard.outline import FILTERS

COMMANDS = {
    "compact": "[FOCUS]  have the older part summarised",
    "archive": "IDS  take blocks out of the view, as in b3 b7-b20",
    "restore": "IDS  put archived blocks back in their place",
    "recall": "IDS  add a copy of blocks at the end",
    "promote": "IDS  move a round to the top, and pin it",
    "pin": "IDS  protect blocks from cuts",
    "unpin": "IDS  end that protection",
    "compress": "IDS --summary TEXT  replace blocks by a summary",
    "commit": "commit your staged plan",
    "discard": "discard your staged plan",
    "undo": "take back the last plan",
    "checkpoint": "NAME  remember the view as it is now",
    "pause": "stop automatic cuts in this conversation",
    "resume": "allow them again",
    "status": "the figures of this conversation",
    "search": "WORDS  the lines that match, archive included",
    "show": "IDS  the full text of blocks",
    "find": "WORDS  list only the blocks that match",
    "filter": "WHICH  list only some blocks",
    "goto": "ID  move to a block",
    "export": "[md|json|FILE]  save the conversation",
    "theme": "NAME  change the colours",
    "settings": "mode, ceiling and thresholds",
    "help": "every key",
    "quit": "leave; the proxy keeps running",
}
FREE_TEXT = ("compact", "search")  # an apostrophe in these opens no quotation


def offers(typed: str, themes: Iterable[str]) -> Offers:
    name, space, rest = typed.lstrip("/ ").partition(" ")
    if not space:
        return [(each, meaning) for each, meaning in COMMANDS.items() if each.startswith(name)]
    choices = {"filter": FILTERS, "export": ("md", "json"), "theme": themes}.get(name, ())
    matching = [(f"{name} {choice}", "") for choice in choices if choice.startswith(rest)]
    return matching or ([(name, COMMANDS[name])] if name in COMMANDS else [])


def words_of(name: str, rest: str) -> list[str]:
    try:
        return [name, *(rest.split() if name in FREE_TEXT else shlex.split(rest))]
    except ValueError as error:
        raise ApertureError(f"/{name}: {error}.") from error


async def one_shot(words: list[str], target: Target) -> str:
    """In a thread that does not keep the program alive: a summary may take minutes."""
    result: Future[str] = Future()

    def run() -> None:
        from aperture_ctx.tui.commands.local import answer

        try:
            result.set_result(answer(words, target))
        except Exception as error:
            result.set_exception(error)

    result.set_running_or_notify_cancel()
    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)

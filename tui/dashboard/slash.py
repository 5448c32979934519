"""The commands of the `/` line. They go to the proxy or stay in the dashboard: none reaches a model."""

import asyncio
import shlex
import threading
from collections.abc import Iterable
from concurrent.futures import Future

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.tui.dashboard.command_line import Offer
from aperture_ctx.tui.dashboard.outline import FILTERS

COMMANDS = {
    offer.line: offer
    for offer in (
        Offer("compact", "[FOCUS]", "have the older part summarised"),
        Offer("archive", "IDS", "take blocks out of view, as in b3 b7-b20"),
        Offer("restore", "IDS", "put archived blocks back in their place"),
        Offer("recall", "IDS", "add a copy of blocks at the end"),
        Offer("promote", "IDS", "move a round to the top, and pin it"),
        Offer("pin", "IDS", "protect blocks from cuts"),
        Offer("unpin", "IDS", "end that protection"),
        Offer("compress", "IDS -m TEXT", "replace blocks by your summary"),
        Offer("commit", "", "commit your staged plan"),
        Offer("discard", "", "discard your staged plan"),
        Offer("undo", "", "take back the last plan"),
        Offer("checkpoint", "NAME", "remember the view as it is now"),
        Offer("pause", "", "stop automatic cuts in this conversation"),
        Offer("resume", "", "allow them again"),
        Offer("status", "", "the figures of this conversation"),
        Offer("search", "WORDS", "the lines that match, archive included"),
        Offer("show", "IDS", "the full text of blocks"),
        Offer("find", "WORDS", "list only the blocks that match"),
        Offer("filter", "WHICH", "list only blocks of one state or kind"),
        Offer("goto", "ID", "move to a block"),
        Offer("export", "[md|json|FILE]", "save the conversation"),
        Offer("theme", "NAME", "change the colours"),
        Offer("settings", "", "mode, ceiling and thresholds"),
        Offer("help", "", "every key"),
        Offer("quit", "", "leave; the proxy keeps running"),
    )
}
LOOKING = ("status", "search", "show")
FREE_TEXT = ("compact", "search")  # an apostrophe in these opens no quotation


def offers(typed: str, themes: Iterable[str]) -> list[Offer]:
    name, space, rest = typed.lstrip("/ ").partition(" ")
    if not space:
        return [offer for offer in COMMANDS.values() if offer.line.startswith(name)]
    choices = {"filter": FILTERS, "export": ("md", "json"), "theme": themes}.get(name, ())
    matching = [Offer(f"{name} {choice}") for choice in choices if choice.startswith(rest)]
    return matching or ([COMMANDS[name]] if name in COMMANDS else [])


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
    text = await asyncio.wrap_future(result)
    first, _, rest = text.partition("\n")
    return (
        rest if rest and first.startswith(f"Conversation {target.id[:8]}") else text
    ).strip()  # the top bar says which

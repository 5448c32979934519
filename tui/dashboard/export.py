"""A whole conversation, archive included, as a Markdown or JSON file."""

import asyncio
import json
import os
import re
from collections.abc import Iterator
from itertools import batched, count
from pathlib import Path

import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Show, Target
from aperture_ctx.engine.protocol.records import BlockDetail, ConversationInfo, CutInfo
from aperture_ctx.tui.dashboard.mirror import Mirror
from aperture_ctx.tui.dashboard.vocabulary import ACTORS, KINDS
from aperture_ctx.tui.text import fill, one_line, printable, tokens

BLOCKS_AT_ONCE = 100  # the proxy serves traffic in between
SUFFIXES = {"": ".md", "md": ".md", "markdown": ".md", "json": ".json"}


class Export(msgspec.Struct):
    conversation: ConversationInfo
    blocks: list[BlockDetail]
    cuts: list[CutInfo]


def _fenced(text: str) -> str:
    """In a fence that nothing in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"


def _quoted(text: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{ticks} {one_line(text)} {ticks}"


def _paragraphs(export: Export) -> Iterator[str]:
    info = export.conversation
    yield f"# {_quoted(info.title)}"
    yield f"{_quoted(info.client)} with {_quoted(info.model)}, {fill(info.used, info.budget.tokens)}"
    for block in export.blocks:
        row = block.row
        yield f"## {row.id} · {KINDS[row.kind].word} · {tokens(row.tokens)} tokens · {row.state}"
        yield _quoted(row.label)
        yield _fenced(block.text)
    for cut in export.cuts:
        yield f"## Cut {cut.number} by {ACTORS[cut.by]}, after {cut.after}" + ", undone" * cut.undone
        yield _quoted(cut.reason)
        yield from (_fenced(note.text) for note in cut.notes)


def as_markdown(export: Export) -> str:
    return "\n\n".join(_paragraphs(export)) + "\n"


def as_json(export: Export) -> str:
    return json.dumps(msgspec.to_builtins(export), indent=2) + "\n"  # ASCII, so `cat` is safe too


def _path_for(wish: str, conversation: str) -> Path:
    if wish.lower() in SUFFIXES:
        stem = "aperture-" + re.sub(r"\W", "", conversation)[:12]
        names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}{SUFFIXES[wish.lower()]}") for number in count(1))
        return next(name for name in names if not os.path.lexists(name)).absolute()
    path = Path(os.path.expanduser(wish)).absolute()
    if path.suffix.lower() not in (".md", ".json"):
        raise ApertureError(f"{wish} is no format. Write md, json, or a file name that ends in .md or .json.")
    return path


def _write(path: Path, export: Export) -> None:
    text = as_json(export) if path.suffix.lower() == ".json" else as_markdown(export)
    try:
        path.touch(mode=0o600, exist_ok=False)
        path.write_text(text, encoding="utf-8")
    except FileExistsError as error:
        raise ApertureError(f"{path} exists already. Choose another name.") from error
    except (OSError, ValueError) as error:
        raise ApertureError(f"{path} cannot be written: {error}") from error


async def export(mirror: Mirror, wish: str) -> Path:
    """`wish` is a format or a file name. No file is ever overwritten."""
    if not (info := mirror.info):
        raise ApertureError("There is no conversation to export yet.")
    path, whole = _path_for(wish, info.id), Export(info, [], mirror.cuts)
    for ids in batched(list(mirror.rows), BLOCKS_AT_ONCE):
        whole.blocks += (await mirror.connection.ask(Show(target=Target(id=info.id), ids=list(ids)))).blocks
    await asyncio.to_thread(_write, path, whole)
    return path

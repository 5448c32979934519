"""A call's arguments, read as models really send them. Each error tells the model what to send instead."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import Compress
from aperture_ctx.engine.tools.declarations import TOOLS

ADDED_BY_CLIENTS = {"wait_for_previous"}
ALIASES = {"id": "ids"}
LIST_PUNCTUATION = re.compile(r"""[\[\]"',]""")
SPACED_DASH = re.compile(r"(?<=\d) (?:-|–|to) (?=b?\d)")


def _decoded(value: Any) -> Any:
    """JSON that came inside a string."""
    with suppress(TypeError, ValueError, RecursionError):
        return msgspec.json.decode(value)
    return value


def _is_blank(value: Any) -> bool:
    """Some models fill in every optional argument."""
    return value in (None, "", [], {})


def _id_words(value: Any, name: str) -> list[str]:
    items = value if isinstance(value, list) else [value]
    if any(type(item) not in (str, int) for item in items):
        raise ApertureError(f'{name} takes a list of ids and ranges, as in {name}=["b3", "b7-b20"].')
    spelled = SPACED_DASH.sub("-", " ".join(map(str, items)))
    return LIST_PUNCTUATION.sub(" ", spelled).split()


class Arguments:
    def __init__(self, tool: str, given: Mapping[str, Any]) -> None:
        if given.keys() == {"input"}:  # what a dialect makes of anything but an object
            given = _decoded(given["input"]) or {}
            if not isinstance(given, dict):
                raise ApertureError("The arguments are not a valid JSON object. Send them again.")
        self._values = {ALIASES.get(name, name): value for name, value in given.items() if not _is_blank(value)}
        known = TOOLS[tool].schema["properties"]
        if unknown := sorted(self._values.keys() - known.keys() - ADDED_BY_CLIENTS):
            raise ApertureError(f"{tool} has no argument {unknown[0][:40]!r}. It takes {', '.join(known)}.")

    def ids(self, name: str) -> list[str]:
        return _id_words(self._values.get(name, []), name)

    def text(self, name: str, joint: str = " ") -> str:
        value = self._values.get(name, "")
        items = value if isinstance(value, list) else [value]
        if any(type(item) not in (str, int, float) for item in items):
            raise ApertureError(f"{name} takes a string.")
        return joint.join(map(str, items))

    def flag(self, name: str) -> bool:
        try:
            return msgspec.convert(self._values.get(name, False), bool, strict=False)
        except msgspec.ValidationError:
            raise ApertureError(f"{name} takes true or false.") from None

    def summaries(self, name: str) -> list[Compress]:
        value, summaries = _decoded(self._values.get(name, [])), []
        for item in map(_decoded, value if isinstance(value, list) else [value]):
            match item:
                case dict() if all(map(_is_blank, item.values())):
                    continue
                case {"ids": ids, "summary": str(summary)} if words := _id_words(ids, "ids"):
                    summaries.append(Compress(words, summary))
                case _:
                    raise ApertureError(
                        f'{name} takes ids with your summary of them, as in {name}=[{{"ids": ["b7-b20"],'
                        ' "summary": "..."}]. To remove blocks without a summary, use archive.'
                    )
        return summaries

"""Change one value in a TOML text, and no other byte.

tomlkit alone parts comments from their tables, and after a dotted key it can move later keys into the new table.
So plain edits of the text are tried first, and an edit is taken only if the result parses to what it should.
"""

import contextlib
import re
import tomllib
from collections.abc import Iterator
from typing import Any

import tomlkit

from aperture_ctx.addon.clients import config

LONGEST_TABLE = 40  # lines


def write(text: str, keys: tuple[str, ...], value: Any) -> str:
    """None removes it. Raises ValueError if no edit works."""
    wanted = _pruned(config.merge(tomllib.loads(text), config.nest(keys, None), config.nest(keys, value)))
    for edited in _removals(text, keys) if value is None else _placements(text, keys, value):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            if _pruned(tomllib.loads(edited)) == wanted:
                return edited
    raise ValueError(f"no safe edit of {'.'.join(keys)}")


def _pruned(value: Any) -> Any:
    """Without empty tables, which come and go with the last key under them."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _pruned(each)) not in (None, {})}


def _placements(text: str, keys: tuple[str, ...], value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for without in (text, *_removals(text, keys)):
            yield without + ("\n" if without else "") + tomlkit.dumps(_pruned(config.nest(keys, value)))
    else:
        written = tomlkit.item(value).as_string()
        for old in re.finditer(rf"""\b{re.escape(keys[-1])}["']?\s*=\s*("[^"\n]*"|'[^'\n]*')""", text):
            yield text[: old.start(1)] + written + text[old.end(1) :]
        top = schema.end() if (schema := re.match(r"#:.*\n", text)) else 0
        yield f"{text[:top]}{'.'.join(keys)} = {written}\n{text[top:]}"
    yield _by_tomlkit(text, keys, value)


def _removals(text: str, keys: tuple[str, ...]) -> Iterator[str]:
    lines = text.splitlines(keepends=True)
    for first, line in enumerate(lines):
        if keys[-1] in line and not line.startswith("#"):
            before = "".join(lines[:first])
            for end in range(first + 1, min(first + LONGEST_TABLE, len(lines)) + 1):
                after = "".join(lines[end:])
                gap = line.startswith("[") and (before.endswith("\n\n") or not after)  # the one that adding it made
                yield (before[:-1] if gap else before) + after
    with contextlib.suppress(LookupError):
        yield _by_tomlkit(text, keys, None)


def _by_tomlkit(text: str, keys: tuple[str, ...], value: Any) -> str:
    """For a value inside an inline table."""
    parent: Any = (document := tomlkit.parse(text))
    for key in keys[:-1]:
        parent = parent[key]
    if value is None:
        del parent[keys[-1]]
    else:
        parent[keys[-1]] = value
    return tomlkit.dumps(document)

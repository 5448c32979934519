"""The clients' own configuration files: JSON with comments, TOML and dotenv."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aperture_ctx.addon.clients import jsonc
from aperture_ctx.engine.errors import ApertureError

ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*("[^"]*"|'[^']*'|[^#\r\n]*?)[ \t]*(?:#.*)?\r?$""", re.MULTILINE
)


def read_text(path: Path) -> str | None:
    """As it is on disk, with its byte order mark and line ends. None if there is no such file."""
    try:
        return path.read_bytes().decode()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, UnicodeError) as error:
        raise ApertureError(f"{path} cannot be read as UTF-8 text: {error}") from error


def parse(text: str, name: str) -> dict[str, Any]:
    """`name` gives the format, and names the source in an error."""
    text = text.removeprefix("\ufeff")
    if name.endswith(".env"):
        return {key: value.strip("\"'") for key, value in ASSIGNMENT.findall(text.replace("\r", "\n"))}
    language, loads = ("TOML", tomllib.loads) if name.endswith(".toml") else ("JSON", jsonc.loads)
    try:
        values = loads(text)
    except (ValueError, RecursionError) as error:
        raise ApertureError(f"{name} is not valid {language}: {error}") from error
    if not isinstance(values, dict):
        raise ApertureError(f"{name} must hold a JSON object.")
    return values


def read(*paths: Path) -> dict[str, Any]:
    """The values of those files that exist. A later one wins."""
    return merge(*(parse(read_text(path) or "", str(path)) for path in paths))


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            both = isinstance(value, dict) and isinstance(merged.get(key), dict)
            merged[key] = merge(merged[key], value) if both else value
    return merged


def dig(values: Any, *keys: str) -> Any:
    """The value under these keys, or None."""
    for key in keys:
        values = values.get(key) if isinstance(values, dict) else None
    return values


def table(values: Any, *keys: str) -> dict[str, Any]:
    found = dig(values, *keys)
    return found if isinstance(found, dict) else {}


def nest(keys: tuple[str, ...], value: Any) -> Any:
    return {keys[0]: nest(keys[1:], value)} if keys else value

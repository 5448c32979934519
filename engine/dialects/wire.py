"""Reading and writing JSON, for every dialect. What is not edited stays `Raw`, so its bytes and key order hold."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec
from msgspec import Raw

from aperture_ctx.engine.parts import Fields

type Json = dict[str, Any]

decode = msgspec.json.decode
encode = msgspec.json.encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode
REMEMBERED_FIELDS = 64


def field(fields: Fields, key: str) -> Any:
    return decode(fields[key]) if key in fields else None


def with_fields(fields: Fields, changes: Json, omit: Iterable[str] = ()) -> Fields:
    return without(fields, *omit) | {key: Raw(encode(value)) for key, value in changes.items()}


def without(mapping: Mapping[str, Any], *keys: str) -> Json:
    return {key: value for key, value in mapping.items() if key not in keys}


def starts_with(raw: Raw, character: bytes) -> bool:
    return memoryview(raw)[:1] == character


def string(value: Any) -> str:
    """A request's string, where null means empty."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError(f"expected a string, got {type(value).__name__}")
    return value


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20] if text else ""


def canonical(value: Any) -> str:
    """JSON that does not depend on the order of keys."""
    return encode_sorted(value).decode()


def readable(value: Any) -> str:
    """A JSON value as lines of `key: value`, with its strings unescaped and its keys in order."""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "\n".join(f"{key}: {readable(value[key])}" for key in sorted(value))
    if isinstance(value, list):
        return "\n".join(map(readable, value))
    return canonical(value)


def remembered[T](read: Callable[[Any], T]) -> Callable[[Raw | None], T]:
    """Cache a reader of one large field. Comparing bytes of equal length is far cheaper than hashing them."""
    seen: dict[int, tuple[Raw, T]] = {}

    def cached(raw: Raw | None) -> T:
        if raw is None:
            return read(None)
        entry = seen.get(len(raw))
        if entry is None or entry[0] != raw:
            if len(seen) >= REMEMBERED_FIELDS:
                seen.clear()
            entry = seen[len(raw)] = raw.copy(), read(decode(raw))
        return entry[1]

    return cached


def dig[T](kind: type[T], value: Any, *path: str) -> T:
    """What lies at a path of keys if it has this type, else the empty value of the type. Never raises."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if type(value) is kind else kind()

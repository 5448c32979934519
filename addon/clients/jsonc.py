"""JSON with comments and trailing commas: read it, and change one value without disturbing the text around it."""

import json
import re
from typing import Any, NamedTuple

type Keys = tuple[str | int, ...]

STRING = r'"(?:[^"\\\n]|\\.)*"'
COMMENT = re.compile(STRING + r"|(//[^\n]*|/\*[\s\S]*?\*/)")
TRAILING_COMMA = re.compile(STRING + r"|(,)(?=\s*[\]}])")
GAP = re.compile(r"[\s,:]*")
INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)
scan = json.JSONDecoder().raw_decode


class Entry(NamedTuple):
    """Where a member of an object, or an item of a list, stands in the text."""

    start: int
    value: int
    end: int


def _blank(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of the pattern's group, so that positions and line numbers hold."""
    return pattern.sub(lambda found: re.sub(".", " ", found[0]) if found[1] else found[0], text)


def _plain(text: str) -> str:
    return _blank(TRAILING_COMMA, _blank(COMMENT, text))


def _skip(plain: str, at: int) -> int:
    gap = GAP.match(plain, at)
    return gap.end() if gap else at


def _entries(plain: str, container: Entry) -> dict[str | int, Entry]:
    entries: dict[str | int, Entry] = {}
    at = _skip(plain, container.value + 1)
    while at < container.end - 1:
        key, value = scan(plain, at) if plain[container.value] == "{" else (len(entries), at)
        value = _skip(plain, value)
        entries[key] = Entry(at, value, scan(plain, value)[1])
        at = _skip(plain, entries[key].end)
    return entries


def _find(plain: str, keys: Keys) -> Entry:
    start = _skip(plain, 0)
    entry = Entry(start, start, len(plain.rstrip()))
    for key in keys:
        entry = _entries(plain, entry)[key]
    return entry


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip())]


def loads(text: str) -> Any:
    plain = _plain(text)
    return json.loads(plain) if plain.strip() else {}


def put(text: str, keys: Keys, value: Any) -> str:
    """Replace a value, or add it at the end of its parent, which must exist."""
    if not _plain(text).strip():
        text += "\n{}\n" if text.strip() else "{}\n"
    plain = _plain(text)
    parent = _find(plain, keys[:-1])
    entries = _entries(plain, parent)
    step = found[0] if (found := INDENT.search(plain)) else "  "
    written = json.dumps(value, indent=step, ensure_ascii=False)
    if old := entries.get(keys[-1]):
        return text[: old.value] + written.replace("\n", "\n" + _margin(text, old.start)) + text[old.end :]

    outer, close = _margin(text, parent.value), parent.end - 1
    after = len(text[:close].rstrip())  # past any comment, which stays with what it describes
    label = f"{json.dumps(keys[-1], ensure_ascii=False)}: " if isinstance(keys[-1], str) else ""
    added = f"\n{label}{written}".replace("\n", "\n" + outer + step)
    if not entries:
        return text[:after] + added + (text[after:close] if "\n" in text[after:close] else "\n" + outer) + text[close:]
    if "\n" not in text[parent.value : close]:
        added = f" {label}{json.dumps(value, ensure_ascii=False)}"
    last = max(entries.values()).end
    if "," in _blank(COMMENT, text)[last:close]:
        return f"{text[:after]}{added},{text[after:]}"
    return f"{text[:last]},{text[last:after]}{added}{text[after:]}"


def remove(text: str, keys: Keys) -> str:
    """The reverse of adding it with `put`."""
    plain, bare = _plain(text), _blank(COMMENT, text)
    parent = _find(plain, keys[:-1])
    entry = _entries(plain, parent)[keys[-1]]
    before, after = text[: entry.start].rstrip(), text[entry.end :]
    if bare[entry.end :].lstrip().startswith(","):
        comma = bare.index(",", entry.end)
        after = text[entry.end : comma] + text[comma + 1 :]
    elif (comma := len(bare[: entry.start].rstrip()) - 1) != parent.value:
        before = before[:comma] + before[comma + 1 :]
    if len(before) == parent.value + 1 and after.lstrip().startswith(("}", "]")):
        return before + after.lstrip()
    if _blank(COMMENT, before + "x").endswith(" ") and not after.lstrip(" \t").startswith(("\r", "\n")):
        before += "\n"  # or what follows would join the comment
    return before + after

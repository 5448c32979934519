"""Changes to a client's files that keep the user's comments and layout, and that can be taken back."""

import contextlib
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.addon.clients import config, jsonc
from aperture_ctx.addon.clients.wiring import Change
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.files import write_whole
from aperture_ctx.tui.commands import toml_edit

BOM = "\ufeff"


class Done(msgspec.Struct, frozen=True):
    """A change that was made, with what undoing it takes."""

    change: Change
    before: Any = None  # the value that it replaced
    existed: int = 0  # how many of its keys did; -1 if the file did not


class Draft:
    """One file as it is, and as it would be. No text stands for no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.original = config.read_text(path)
        self.text = self.original

    def holds(self, change: Change) -> bool:
        found = self._value(change.keys)
        return (isinstance(found, list) and change.value in found) if change.append else bool(found == change.value)

    def apply(self, change: Change) -> Done:
        keys, before = change.keys, self._value(change.keys)
        existed = sum(self._value(keys[: depth + 1]) is not None for depth in range(len(keys)))
        done = Done(change, None if change.append else before, -1 if self.text is None else existed)
        if not keys:
            self.text = change.value
        elif existed == len(keys) and change.append:
            self._expect(keys, list, "a list")
            self._write((*keys, len(before)), change.value)
        else:
            depth = min(existed + 1, len(keys))
            if depth > 1:
                self._expect(keys[: depth - 1], dict, "a table of settings")
            self._write(keys[:depth], config.nest(keys[depth:], [change.value] if change.append else change.value))
        return done

    def revert(self, done: Done) -> None:
        """Only for a change that the file still holds."""
        change, keys = done.change, done.change.keys
        if not keys:
            self.text = done.before
            return
        self._write((*keys, self._value(keys).index(change.value)) if change.append else keys, done.before)
        for depth in range(len(keys), max(done.existed, 0), -1):
            if self._value(keys[:depth]) in ({}, []):
                self._write(keys[:depth], None)
        if done.existed < 0 and (self.text or "").strip() in ("", "{}"):
            self.text = None

    def save(self) -> None:
        if config.read_text(self.path) != self.original:
            raise ApertureError(f"{self.path} changed in the meantime. Run the command again.")
        try:
            if self.text is None:
                self.path.unlink()
                with contextlib.suppress(OSError):
                    self.path.parent.rmdir()
            else:
                write_whole(self.path, self.text.encode())
        except OSError as error:
            raise ApertureError(f"{self.path} cannot be written: {error}") from error

    def _value(self, keys: tuple[str, ...]) -> Any:
        return config.dig(config.parse(self.text or "", str(self.path)), *keys) if keys else self.text

    def _expect(self, keys: tuple[str, ...], shape: type, in_words: str) -> None:
        if not isinstance(self._value(keys), shape):
            raise ApertureError(f"{self.path}: `{'.'.join(keys)}` should be {in_words}.")

    def _write(self, keys: jsonc.Keys, value: Any) -> None:
        """None removes it."""
        text = self.text or ""
        mark = BOM if text.startswith(BOM) else ""
        newline = "\r\n" if text.count("\r\n") == text.count("\n") > 0 else "\n"
        name = self.path.name
        write = _write_dotenv if name.endswith(".env") else _write_toml if name.endswith(".toml") else _write_json
        try:
            self.text = mark + write(text.removeprefix(mark).replace(newline, "\n"), keys, value).replace("\n", newline)
            config.parse(self.text, name)
        except (ApertureError, ValueError) as error:
            raise ApertureError(f"{self.path} is laid out in a way that Aperture cannot change safely.") from error


def _write_json(text: str, keys: jsonc.Keys, value: Any) -> str:
    return jsonc.remove(text, keys) if value is None else jsonc.put(text, keys, value)


def _write_toml(text: str, keys: jsonc.Keys, value: Any) -> str:
    return toml_edit.write(text, tuple(map(str, keys)), value)


def _write_dotenv(text: str, keys: jsonc.Keys, value: Any) -> str:
    lines = [found for found in config.ASSIGNMENT.finditer(text) if found[1] == keys[0]]
    if not lines:
        return f"{text}{keys[0]}={value}\n" if text[-1:] in ("", "\n") else f"{text}\n{keys[0]}={value}"
    line = lines[-1]
    if value is None:
        before, after = text[: line.start()], text[line.end() :]
        return before + after[1:] if after else before.removesuffix("\n")
    quote = line[2][0] if line[2].startswith(("'", '"')) else ""
    return f"{text[: line.start(2)]}{quote}{value}{quote}{text[line.end(2) :]}"

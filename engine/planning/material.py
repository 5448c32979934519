"""A block's text as a note may quote it: without the client's wrapping, line numbers or patch marks."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from aperture_ctx.engine import calls
from aperture_ctx.engine.calls import Call
from aperture_ctx.engine.calls.scripts import tool_calls
from aperture_ctx.engine.calls.tools import PATH_KEYS
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.planning.insight import LONGEST_STUDIED
from aperture_ctx.engine.words import Kind

LINE_NUMBER = re.compile(r"^ *(\d{1,7})(?:\t|→|[:|] ?)", re.MULTILINE)
PATCH_HEADER = re.compile(r"\*\*\* \w+ File: (.+)")
NOT_WORK = (*PATH_KEYS, "workdir", "cwd", "description")
DEEPEST = 3


@dataclass(slots=True)
class Material:
    lines: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)  # what an edit replaced
    numbered: list[str] = field(default_factory=list)  # `lines` as they were printed, if with numbers
    files: dict[int, str] = field(default_factory=dict)  # in a patch, the line at which each file starts

    def place(self, index: int) -> str:
        """A line's number in its file, or the file that this part of a patch is for."""
        if self.numbered:
            number = LINE_NUMBER.match(self.numbered[index])
            return number[1] if number else ""
        earlier = [name for start, name in self.files.items() if start < index]
        return earlier[-1] if earlier and len(self.files) > 1 and index not in self.files else ""


def material_of(kind: Kind, part: Part, call: Call | None) -> Material:
    if kind is Kind.CALL:
        return _typed(part, call)
    text = part.text[:LONGEST_STUDIED]
    text = calls.body(text) if kind is Kind.RESULT else text
    bare, count = LINE_NUMBER.subn("", text)
    return Material(bare.split("\n"), numbered=text.split("\n") if count else [])


def _typed(part: Part, call: Call | None) -> Material:
    material, arguments = Material(), part.arguments or {}
    script = arguments.get("input")
    inner = [inner for _, inner in tool_calls(script)] if isinstance(script, str) and "tools." in script else []
    if inner:  # the script's own lines, around the calls
        material.lines += [
            *(line for line in str(script).split("\n") if "tools." not in line and "\\n" not in line),
            "",
        ]
    for key, text in _strings(inner or arguments, "", DEEPEST):
        lines = text[:LONGEST_STUDIED].split("\n")
        if key.startswith("old"):
            material.removed += lines
        elif call and call.changes and "*** Begin Patch" in text[:200]:
            _add_patch(material, lines)
        elif key not in NOT_WORK:
            material.lines += [*lines, ""]
    return material


def _strings(value: Any, key: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif depth and isinstance(value, dict | list):
        for inner_key, item in value.items() if isinstance(value, dict) else ((key, item) for item in value):
            yield from _strings(item, inner_key, depth - 1)


def _add_patch(material: Material, lines: list[str]) -> None:
    for line in lines:
        if line.startswith("-"):
            material.removed.append(line[1:])
        elif line.startswith(("+", " ")):
            material.lines.append(line[1:])
        elif header := PATCH_HEADER.match(line):
            material.files[len(material.lines) + 1] = posixpath.basename(header[1])
            material.lines += ["", line, ""]
        else:
            material.lines.append("")

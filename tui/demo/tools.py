"""The simulated agent's tools. Nothing is run: each call comes with its output."""

from dataclasses import dataclass

from aperture_ctx.engine.dialects.wire import Json
from aperture_ctx.engine.tools.declarations import ACKNOWLEDGEMENT
from aperture_ctx.tui.simulation.clients import NAMESPACE

DECLARED = {
    "Read": ("Shows a file with its line numbers.", ["file_path"]),
    "Write": ("Creates a file, or replaces all of it.", ["file_path", "content"]),
    "Edit": ("Replaces one exact passage of a file.", ["file_path", "old_string", "new_string"]),
    "Grep": ("Lists the lines under a folder that match a pattern.", ["pattern", "path"]),
    "Bash": ("Runs a shell command in the project's folder.", ["command"]),
}


@dataclass(frozen=True, slots=True)
class Call:
    tool: str
    arguments: Json
    output: str
    failed: bool = False


def declarations() -> list[Json]:
    return [
        {
            "name": name,
            "description": description,
            "input_schema": {"type": "object", "properties": {key: {"type": "string"} for key in keys}},
        }
        for name, (description, keys) in DECLARED.items()
    ]


def read(path: str, text: str) -> Call:
    numbered = "\n".join(f"{number}\t{line}" for number, line in enumerate(text.splitlines(), 1))
    return Call("Read", {"file_path": path}, numbered)


def write(path: str, text: str) -> Call:
    return Call("Write", {"file_path": path, "content": text}, f"Wrote {path}.")


def edit(path: str, old: str, new: str) -> Call:
    return Call("Edit", {"file_path": path, "old_string": old, "new_string": new}, f"Updated {path}.")


def grep(pattern: str, folder: str, files: dict[str, str]) -> Call:
    found = (
        f"{path}:{number}:{line}"
        for path, text in files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if pattern in line
    )
    return Call("Grep", {"pattern": pattern, "path": folder}, "\n".join(found) or "No matches.")


def bash(command: str, output: str, failed: bool = False) -> Call:
    return Call("Bash", {"command": command}, f"Exit code 1\n{output}" if failed else output, failed)


def context(tool: str, **arguments: object) -> Call:
    """The real proxy puts its answer in the acknowledgement's place."""
    return Call(f"{NAMESPACE}__context_{tool}", arguments, ACKNOWLEDGEMENT)

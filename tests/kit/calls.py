"""What the model does in a story, in terms that no client owns. Each client gives these its own tool names."""

import random
import zlib
from dataclasses import dataclass

ACKNOWLEDGEMENT = "Handed to Aperture. A model that can read this is not connected through the proxy."
REFUSED = "The user doesn't want to proceed with this call."
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
WORDS = ("account", "batch", "cursor", "digest", "entry", "graph", "handle", "index", "journal", "queue", "route")


@dataclass(eq=False, repr=False)
class Call:
    action: str  # read, shell, edit, or the name of any other tool
    arguments: dict
    output: str
    needle: str = ""  # a word that is deep in this output and in no other
    failed: bool = False
    image: str = ""  # base64 of a PNG that comes with the output
    id: str = ""  # set when the model makes the call

    def __repr__(self):
        return f"<Call {self.action} {self.arguments} {self.id}>"


def filler(name, lines):
    """Text like source code, about 14 tokens to a line, that depends on `name` alone; and its needle."""
    pick, needle = random.Random(name), f"needle{zlib.crc32(name.encode()):010}"
    rows = [
        "    {}_{} = load_{}({}, limit={})".format(*pick.sample(WORDS, 4), pick.randrange(10_000)) for _ in range(lines)
    ]
    rows[lines // 2] += f"  # {needle}"
    return "\n".join([f"# {name}", *rows]), needle


def read(path, lines=80, version=1, image=""):
    return Call("read", {"path": path}, *filler(f"{path} v{version}", lines), image=image)


def reads(stem, count, lines=80):
    """Reads of `count` different files."""
    return [read(f"src/{stem}_{number}.py", lines) for number in range(count)]


def shell(command, lines=20, failed=False):
    return Call("shell", {"command": command}, *filler(f"output of {command}", lines), failed=failed)


def edit(path, old="limit=1", new="limit=2"):
    return Call("edit", {"path": path, "old": old, "new": new}, f"Changed {old} to {new} in {path}.")


def context(tool, refused=False, **arguments):
    """A call to `context_TOOL`, as the MCP server acknowledges it or as the user refuses it."""
    return Call(f"context_{tool}", arguments, REFUSED if refused else ACKNOWLEDGEMENT, failed=refused)

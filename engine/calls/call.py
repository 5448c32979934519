"""The description of a call, and how it reads in a label."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from enum import Enum, auto

from msgspec import Struct

LABEL_WIDTH = 80
LONGEST_PATH = 4096
DEEP_PATH = re.compile(r"""(?<![^\s"'=(])(?:~|[A-Za-z]:)?(?:[/\\][\w.@+-]++){4,}+""")
UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


class Effect(Enum):
    """From the weakest to the strongest."""

    READ = auto()  # reads a named file
    LOOK = auto()  # anything else that only reads
    CONTEXT = auto()  # one of Aperture's own tools
    PLAN = auto()  # plans, to-dos, questions to the user
    CHECK = auto()  # tests, lint, build
    CHANGE = auto()  # edits files
    AGENT = auto()
    ACT = auto()  # has side effects, or is unknown


class Call(Struct, frozen=True, gc=False):
    """Paths are absolute where the call says which folder it runs in."""

    effect: Effect
    label: str = ""
    command: str = ""  # for a shell, without the `cd` that it opens with
    reads: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()  # every file written, moved or deleted
    creates: tuple[str, ...] = ()  # those of `changes` that are written from scratch
    whole: bool = False  # it shows all of each file in `reads`
    context_tool: str = ""  # which of Aperture's tools, if called directly


def combined(calls: Sequence[Call], label: str, command: str = "") -> Call:
    """Several steps as one call, with the strongest of their effects."""
    reading = [call for call in calls if call.reads]
    return Call(
        max((call.effect for call in calls), key=lambda effect: effect.value, default=Effect.LOOK),
        label,
        command,
        reads=tuple(dict.fromkeys(path for call in reading for path in call.reads)),
        changes=tuple(dict.fromkeys(path for call in calls for path in call.changes)),
        creates=tuple(dict.fromkeys(path for call in calls for path in call.creates)),
        whole=bool(reading) and all(call.whole for call in reading),
    )


def located(paths: Iterable[str], folder: str = "") -> tuple[str, ...]:
    named = (path for path in paths if 0 < len(path) <= LONGEST_PATH)
    return tuple(posixpath.normpath(path if path[0] == "~" else posixpath.join(folder, path)) for path in named)


def one_line(text: str) -> str:
    """Text as a label: printable, with deep absolute paths cut to their ends, and no wider than `LABEL_WIDTH`."""
    line = DEEP_PATH.sub(_end_of_path, UNPRINTABLE.sub(" ", text[: 5 * LABEL_WIDTH])).strip()
    fits = len(line) <= LABEL_WIDTH and len(text) <= 5 * LABEL_WIDTH
    return line if fits else line[: LABEL_WIDTH - 1].rstrip() + "…"


def _end_of_path(match: re.Match[str]) -> str:
    return "/".join(["…", *match[0].replace("\\", "/").split("/")[-3:]])


def files_label(verb: str, paths: Sequence[str]) -> str:
    names = paths if len(paths) == 1 else [posixpath.basename(path) for path in paths[:20]]
    return one_line(f"{verb} {', '.join(dict.fromkeys(names))}")

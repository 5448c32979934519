"""How zones, kinds, states and people are named and marked, the same in every view."""

import time
from typing import NamedTuple

from aperture_ctx.engine.words import Actor, Kind, State, Zone


class Look(NamedTuple):
    word: str
    ink: str
    glyph: str  # tells it from the others where there is no colour


ZONES = {
    Zone.PRIMACY: Look("primacy", "purple", "█"),
    Zone.MIDDLE: Look("middle", "slate", "▒"),
    Zone.RECENCY: Look("recency", "teal", "▓"),
}
KINDS = {
    Kind.SYSTEM: Look("system", "purple", "S"),
    Kind.TOOLS: Look("tools", "purple", "S"),
    Kind.INSTRUCTION: Look("rules", "purple", "S"),
    Kind.USER: Look("user", "green", "U"),
    Kind.REMINDER: Look("reminder", "amber", "!"),
    Kind.REPLY: Look("reply", "teal", "A"),
    Kind.THINKING: Look("thinking", "pink", "t"),
    Kind.CALL: Look("call", "blue", "c"),
    Kind.RESULT: Look("result", "slate", "r"),
    Kind.IMAGE: Look("image", "red", "i"),
    Kind.OTHER: Look("other", "muted", "?"),
}
HEATS = [Look("cold", "slate", "░"), Look("cool", "blue", "▒"), Look("warm", "amber", "▓"), Look("hot", "red", "█")]
STATE_INKS = {State.PINNED: "pink", State.LEAVING: "amber", State.RETURNING: "green"}
ACTORS = {Actor.USER: "you", Actor.MODEL: "the model", Actor.AUTOPILOT: "the autopilot"}

IN_VIEW = frozenset({State.LIVE, State.PINNED, State.LEAVING})


def time_of_day(moment: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(moment))


def date_and_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def roughly(seconds: float) -> str:
    """To one unit, so that it seldom needs repainting."""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= size:
            return f"{seconds // size:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"

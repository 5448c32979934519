"""Colours, by what they mean. Every meaning also has a glyph or a word, so none depends on colour alone."""

from collections.abc import Container
from contextlib import suppress
from functools import cache

from rich.style import Style
from textual.theme import Theme

from aperture_ctx.engine.locations import make_private, state_dir

DARK = Theme(
    name="aperture-dark",
    primary="#a78bfa",
    secondary="#60a5fa",
    accent="#a78bfa",
    warning="#f5b041",
    error="#f87171",
    success="#5fd39a",
    foreground="#dcdae6",
    background="#15141b",
    surface="#1c1b24",
    panel="#24222f",
    variables={"border-blurred": "#363347", "scrollbar": "#45415a", "scrollbar-background": "#15141b"},
)
LIGHT = Theme(
    name="aperture-light",
    dark=False,
    primary="#6d3fd6",
    secondary="#1d62c9",
    accent="#6d3fd6",
    warning="#a86100",
    error="#c62835",
    success="#14784a",
    foreground="#26232f",
    background="#fbfaff",
    surface="#f3f1fa",
    panel="#ebe8f5",
    variables={"border-blurred": "#cfcadf", "scrollbar": "#bdb6d3", "scrollbar-background": "#fbfaff"},
)
COLOURLESS = "ansi-dark"  # Textual's theme that leaves the terminal's own colours alone

INKS = {  # on dark, on light, and without colour
    "muted": ("#928ea6", "#696480", "dim"),
    "dusk": ("#67627f", "#9a94b0", "dim"),
    "faint": ("#4d4962", "#b9b3cc", "dim"),
    "purple": ("#a78bfa", "#6d3fd6", ""),
    "amber": ("#f5b041", "#a86100", ""),
    "violet": ("#7563c4", "#9d82ea", ""),
    "gold": ("#f5b041", "#eba63f", ""),  # this and violet are for large areas
    "red": ("#f87171", "#c62835", ""),
    "green": ("#5fd39a", "#14784a", ""),
    "blue": ("#6aa5f5", "#1d62c9", ""),
    "teal": ("#4fd1c5", "#0b7f78", ""),
    "pink": ("#f08fc0", "#b82f7a", ""),
    "slate": ("#6f7fb0", "#7787bb", ""),
    "key": ("bold #a78bfa", "bold #6d3fd6", "bold"),
    "cursor": ("on #362e5c", "on #ddd2fb", "reverse not dim"),
    "resting": ("on #25232f", "on #ece9f5", "underline"),
    "selected": ("on #1f2c44", "on #dfeafb", "bold"),
    "chip": ("bold #15141b on #a78bfa", "bold #ffffff on #6d3fd6", "bold reverse"),
    "notice": ("bold #15141b on #f5b041", "bold #26232f on #f8cf7f", "bold reverse"),
    "added": ("#5fd39a", "#14784a", "bold"),
    "removed": ("#f87171", "#c62835", "dim"),
}


@cache
def style_of(ink: str, base: Style, dark: bool, colour: bool) -> Style:
    """`ink` is names from INKS and Rich's attributes, as in "muted italic", laid over `base` in turn."""
    column = 2 if not colour else 0 if dark else 1
    return Style.chain(base, *(Style.parse(INKS[name][column] if name in INKS else name) for name in ink.split()))


def remembered(known: Container[str]) -> str:
    with suppress(OSError, UnicodeError):
        if (name := (state_dir() / "theme").read_text()) in known:
            return name
    return DARK.name


def remember(name: str) -> None:
    with suppress(OSError):
        (make_private(state_dir()) / "theme").write_text(name)

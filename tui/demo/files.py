"""The invented project's files."""

from importlib.resources import files
from string import Template
from typing import NamedTuple


class Blanks(Template):
    delimiter = "@"  # TypeScript has its own use for the dollar sign


class Fix(NamedTuple):
    """A fault that every file of a kind has, the test that shows it, and its mending."""

    test: str
    error: str
    finding: str
    old: str
    new: str


def text_of(name: str, **blanks: object) -> str:
    return Blanks(files(__package__).joinpath("data", name).read_text(encoding="utf-8")).substitute(blanks)

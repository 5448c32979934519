"""The words in a text that a model cannot guess, and so must have seen."""

import re
import string

LONGEST = 80  # longer ones are encoded data
_MARKS = string.punctuation.replace("_", "").encode()
_TO_SPACES = bytes.maketrans(_MARKS, b" " * len(_MARKS))  # several times quicker than a regular expression
_COINED = re.compile(r"[^\W_]_+[^\W_]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|^(?=\d*[a-f]+\d)[\da-f]{7}")
_FILE = re.compile(r"(?<![\w-])[\w-]{2,80}+(?:\.[A-Za-z]\w{0,11}+)+")
_DEFINITION = re.compile(
    r"[ \t\n+:](?:def|defp|defmodule|func|fn|fun|function|class|struct|interface|enum|trait|type|const) "
    r"(?:\([^()\n]{1,80}\) )?(\w+)"
)


def names_in(text: str) -> list[str]:
    """Coined words (`max_age`, `retryAfter`, a commit's hash), each once, in order."""
    words = dict.fromkeys(
        text.encode().replace(b"\\n", b" ").replace(b"\\t", b" ").translate(_TO_SPACES).decode().split()
    )
    return [word for word in words if 4 < len(word) <= LONGEST and _COINED.search(word)]


def definitions_in(text: str) -> set[str]:
    """The words that follow a keyword such as `def` or `class`."""
    return set(_DEFINITION.findall(f"\n{text}"))


def files_in(text: str) -> list[str]:
    """What may be a file's name, without its folder."""
    return list(dict.fromkeys(_FILE.findall(text)))

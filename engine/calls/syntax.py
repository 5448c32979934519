"""Splits a shell command into simple commands. It runs nothing, expands nothing, and takes linear time."""

import re

from msgspec import Struct

MOST_TOKENS = 2000
OPENING = 400
LONGEST_WORD = 20_000  # longer ones are not unquoted

SUBSTITUTION = r"\$\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)|`[^`]*+`"
QUOTED_HEREDOC = r"\$\(cat[ ]<<-?['\"]?(?P<end>\w++)['\"]?\n.*?(?:\n[ \t]*+(?P=end)\b|\Z)"
DOUBLE_QUOTED = rf'"(?:[^"\\$]++|\\.|{QUOTED_HEREDOC}|\$)*+"'
TOKEN = re.compile(
    rf"""(?:[ \t\r]++|\\\n|\#[^\n]*+)*+
    (?: (?P<redirect>[0-9&]?+(?:>>|>&|>\||>(?!\()|<<<|<<-?+|<&|<(?!\()))
      | (?P<operator>&&|\|\||\|&?+|[<>]\(|[;&()\n]|\Z)
      | (?P<word>(?:[^\s'"\\;&|<>()$`]++|'[^']*+'|{DOUBLE_QUOTED}|\\.|{SUBSTITUTION}|\$(?!\())++)
    )""",
    re.VERBOSE | re.DOTALL,
)
LITERAL_TEXT = re.compile(QUOTED_HEREDOC, re.DOTALL)
QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", re.DOTALL)
ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$`])')
INERT_OR_SUBSTITUTION = re.compile(rf"\\.|({SUBSTITUTION})", re.DOTALL)
SINGLE_QUOTED = re.compile(r"""'[^']*+'|("(?:[^"\\]++|\\.)*+"|\\.)""", re.DOTALL)


class Simple(Struct):
    """One program with its arguments and redirections."""

    words: list[str] = []
    text: str = ""  # how it begins, as written
    piped: bool = False  # reads what the one before it prints
    overwrites: list[str] = []
    appends: list[str] = []
    heredoc: str = ""
    substitutions: list[str] = []  # commands inside `$(...)` or backticks


def parse(command: str) -> tuple[list[Simple], bool]:
    """The simple commands, and whether all of the text was understood."""
    simples = [Simple()]
    heredocs: list[tuple[Simple, str]] = []
    redirect, at, understood = "", 0, True
    for _ in range(MOST_TOKENS):
        if not (token := TOKEN.match(command, at)):
            break
        at, current = token.end(), simples[-1]
        if token.lastgroup != "operator" and len(current.text) < OPENING:
            current.text += token[token.lastgroup or 0][:OPENING] + (" " if token["word"] else "")
        if word := token["word"]:
            if len(word) > LONGEST_WORD:
                understood &= not _may_substitute(word)
            else:
                current.substitutions += _substitutions(word)
                word = QUOTING.sub(_unquoted, word)
            if redirect in ("<<", "<<-"):
                heredocs.append((current, word))
            else:
                _add_word(current, word, redirect)
            redirect = ""
        elif token["redirect"]:
            redirect = token["redirect"].lstrip("0123456789&")
        elif operator := token["operator"]:
            if operator == "\n":
                for owner, delimiter in heredocs:
                    owner.heredoc, at = _heredoc(command, at, delimiter)
                heredocs.clear()
            if current.words or operator != "\n" or not current.piped:
                simples.append(Simple(piped=operator in ("|", "|&")))
        else:
            return simples, understood
    return simples, False


def _add_word(simple: Simple, word: str, redirect: str) -> None:
    if redirect in ("", "<"):
        simple.words.append(word)
    elif redirect.startswith(">") and not (redirect == ">&" and (word.isdigit() or word == "-")):
        (simple.appends if redirect == ">>" else simple.overwrites).append(word)


def _heredoc(command: str, start: int, delimiter: str) -> tuple[str, int]:
    """Its text, and where the command goes on."""
    at = start
    while delimiter and (at := command.find(delimiter, at)) >= 0:
        line_start = max(start, command.rfind("\n", start, at) + 1)
        line_end = end if (end := command.find("\n", at)) >= 0 else len(command)
        if command[line_start:line_end].strip() == delimiter:
            return command[start:line_start], line_end
        at = line_end + 1
    return command[start:], len(command)


def _unquoted(match: re.Match[str]) -> str:
    return ESCAPE_IN_QUOTES.sub(r"\1", match[2]) if match[2] else match[1] or match[3] or ""


def _may_substitute(word: str) -> bool:
    return "$(" in word or "`" in word


def _substitutions(word: str) -> list[str]:
    if not _may_substitute(word):
        return []
    word = LITERAL_TEXT.sub("", word)
    if not word.startswith("$("):
        word = SINGLE_QUOTED.sub(lambda match: match[1] or "", word)
    found = (match[1] for match in INERT_OR_SUBSTITUTION.finditer(word) if match[1])
    return [text[1:-1].removeprefix("(") for text in found if not text.startswith("$((")]

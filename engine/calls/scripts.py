"""Finds the tool calls in the JavaScript that Codex runs through `exec`. Only literal arguments can be read."""

import re
from typing import Any

MOST_TOKENS = 5000
STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
TOKEN = re.compile(rf"{STRING}|//[^\n]*+|/\*.*?(?:\*/|\Z)|[\w$.]++|[^\s\w]", re.DOTALL)
ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
QUOTES = "\"'`"
UNKNOWN_TOOL = "script"


def tool_calls(script: str) -> list[tuple[str, dict[str, Any]]]:
    """Each call's tool and arguments, in order. An argument that the script computes is left out."""
    tokens: list[str] = []
    for match in TOKEN.finditer(script):
        if len(tokens) == MOST_TOKENS:
            return [*_calls(tokens), (UNKNOWN_TOOL, {})]
        if not match[0].startswith(("//", "/*")):
            tokens.append(match[0])
    return _calls(tokens)


def _calls(tokens: list[str]) -> list[tuple[str, dict[str, Any]]]:
    tokens = [*tokens, "", "", ""]
    constants: dict[str, str] = {}
    calls: list[tuple[str, dict[str, Any]]] = []
    arguments: dict[str, Any] = {}
    depth = 0  # of brackets, inside a call's parentheses
    for at, token in enumerate(tokens[:-3]):
        following = tokens[at + 1]
        if token == "tools" or token.startswith("tools."):
            arguments, depth = {}, 0
            calls.append((token.removeprefix("tools.") if "." in token else UNKNOWN_TOOL, arguments))
            if following == "(":
                depth = -1  # the parenthesis brings it to 1
                if (text := _value(tokens, at + 2, constants)) is not None:
                    arguments["input"] = text
        elif depth and token in ("(", "[", "{"):
            depth = abs(depth) + (depth > 0)
        elif depth and token in (")", "]", "}"):
            depth -= 1
        elif depth == 2 and tokens[at - 1] in ("{", ","):
            if (text := _value(tokens, at + 2 if following == ":" else at, constants)) is not None:
                arguments[token.strip(QUOTES)] = text
        elif following == "=" and (text := _value(tokens, at + 2, constants)) is not None:
            constants[token] = text
    return calls


def _value(tokens: list[str], at: int, constants: dict[str, str]) -> str | None:
    """The string or whole number at this token, unless it only begins a longer expression."""
    if tokens[at] == "String.raw":
        return tokens[at + 1][1:-1]
    token = tokens[at]
    if not token or tokens[at + 1] in ("+", "?", "(", "["):
        return None
    if token[0] in QUOTES:
        return unquoted(token)
    return token if token.isdigit() else constants.get(token)


def unquoted(literal: str) -> str:
    return ESCAPE.sub(_unescaped, literal[1:-1])


def _unescaped(match: re.Match[str]) -> str:
    if len(match[1]) == 1:
        return ESCAPED.get(match[1], match[1])
    code = int(match[1][1:], 16)
    return "\ufffd" if 0xD800 <= code <= 0xDFFF else chr(code)

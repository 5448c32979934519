"""Finds the calls that the MCP server has acknowledged, and puts answers in the acknowledgements' place."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import msgspec

from aperture_ctx.engine import calls
from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.calls import scripts
from aperture_ctx.engine.conversation import Conversation
from aperture_ctx.engine.parts import Content, Part
from aperture_ctx.engine.tools.declarations import HANDED, TOOLS

# To the end of its line or, in a script's output, of its JSON string.
ACKNOWLEDGED = re.compile(re.escape(HANDED) + r'[^\n"\\]*')
IN_SCRIPT = {f"tools.mcp__aperture__{tool}": tool for tool in TOOLS}


class ToolCall(NamedTuple):
    tool: str
    arguments: Mapping[str, Any] | None  # None if a script computes them


@dataclass(slots=True)
class Handoff:
    """A result with acknowledgements in it. Only a script's can hold more than one."""

    result: Block
    part: Part
    calls: list[ToolCall]

    @property
    def acknowledgements(self) -> int:
        return len(ACKNOWLEDGED.findall(self.part.text))

    @property
    def is_clear(self) -> bool:
        """A loop, a branch or an unprinted result leaves open which of a script's calls were made."""
        return len(self.calls) == self.acknowledgements

    def answered(self, answers: Sequence[Content]) -> Content:
        """All else in the result stays. An answer has its own lines, also inside JSON, so that it is verbatim."""
        text, *rest = ACKNOWLEDGED.split(self.part.text)
        for answer, following in zip(answers, rest, strict=True):
            text += "\n" * (text[-1:] not in "\n") + answer.text + "\n" * (following[:1] not in "\n") + following
        return Content(text, (*self.part.images, *(image for answer in answers for image in answer.images)))


def waiting(conversation: Conversation) -> Iterator[Handoff]:
    """Those of the newest round that have no answer yet."""
    history = conversation.history
    newest = history.last_reply
    for block, part in zip(history.blocks[newest.stop :], history.parts[newest.stop :], strict=True):
        if not block.call or HANDED not in part.text or block.number in conversation.ledger.answers:
            continue
        call = conversation.call(block)
        if call and history.place[block.call] in newest and not calls.outcome(call, part).failed:
            asked = history.part(block.call)
            made = [ToolCall(call.context_tool, asked.arguments or {})] if call.context_tool else _in_script(asked)
            if made:
                yield Handoff(block, part, made)


def _in_script(call: Part) -> list[ToolCall]:
    if call.tool.rpartition("__")[2] != "exec":
        return []
    tokens = [token for token in scripts.TOKEN.findall(call.text) if not token.startswith(("//", "/*"))]
    return [
        ToolCall(IN_SCRIPT[token], _literal(tokens, at + 2))
        for at, (token, following) in enumerate(pairwise(tokens))
        if token in IN_SCRIPT and following == "("
    ]


def _literal(tokens: list[str], start: int) -> Mapping[str, Any] | None:
    """The JavaScript object between here and the closing parenthesis, if it is plain data."""
    pieces = []
    for at in range(start, len(tokens) - 1):
        token, following = tokens[at], tokens[at + 1]
        if token == ")":
            break
        if token[0] == "`" and "${" in token:
            return None
        if token[0] in scripts.QUOTES or following == ":":
            text = scripts.unquoted(token) if token[0] in scripts.QUOTES else token
            pieces.append(msgspec.json.encode(text).decode())
        elif token != "," or following not in ("]", "}", ")"):
            pieces.append(token)
    with suppress(ValueError, RecursionError):
        return msgspec.json.decode(" ".join(pieces) or "{}", type=dict[str, Any])
    return None

"""What the four APIs share."""

import json
from dataclasses import dataclass
from functools import cached_property

from kit.cache import fingerprints
from kit.model import Turn
from kit.view import View
from kit.wire import Response


class Refusal(Exception):
    def __init__(self, message, status=400, code=None):
        super().__init__(message)
        self.status, self.code = status, code


def require(condition, message, **details):
    if not condition:
        raise Refusal(message, **details)


def compact(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def halves(text):
    """A text as a stream delivers it: in pieces."""
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


@dataclass(frozen=True)
class Usage:
    input: int  # the whole prompt
    cached: int = 0
    written: int = 0
    output: int = 0
    thinking: int = 0


@dataclass
class Thought:
    """What a signature is bound to."""

    model: str
    view: View
    turn: Turn

    @cached_property
    def prefix(self):
        return fingerprints(self.view.without("thinking"))[-1]

    @cached_property
    def previous(self):
        return next((part.id for part in reversed(self.view) if part.kind == "thinking"), None)


class Api:
    """Each API adds `read` (body to parts), `check` (its rules), `reply` (plain) and `events` (streamed)."""

    name: str
    generate_paths: tuple[str, ...]
    count_paths: tuple[str, ...] = ()
    call_prefix = "call_"
    characters_per_token = 4.0
    cache_minimum = 1024
    cache_seconds = 1800

    def unwrap(self, body):
        return body

    def model(self, exchange):
        return exchange.body["model"]

    def streams(self, exchange):
        return bool(exchange.body.get("stream"))

    def thinks(self, exchange):
        return True

    def judge_thinking(self, exchange, provider):
        """Refuse the request, or take out of its view the thinking that no longer holds."""

    def markers(self, view):
        """The lifetime of the cache entry to write after each of these numbers of parts."""
        return {len(view): self.cache_seconds}

    def reach(self, view, marker):
        """The lengths at which a read from this marker looks for an entry."""
        return range(1, marker + 1)

    def count(self, tokens):
        return {"input_tokens": tokens}

    def too_long(self, tokens, window):
        return Refusal(f"{tokens} tokens exceed the context window of {window}", code="context_length_exceeded")

    def error(self, refusal):
        kind = "invalid_request_error" if refusal.status < 429 else "server_error"
        error = {"message": str(refusal), "type": kind, "param": None, "code": refusal.code}
        return Response.plain({"error": error}, refusal.status)

"""Decodes a request body, skipping the messages that it has in common with one seen before."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aperture_ctx.engine.dialects.base import MALFORMED
from aperture_ctx.engine.errors import TooLargeError, UnreadableBodyError
from aperture_ctx.engine.exchange import Incoming
from aperture_ctx.engine.parts import Endpoint, Fields, Message, Params
from aperture_ctx.engine.profile import Origin
from aperture_ctx.engine.words import Purpose, Role

MOST_BLOCKS = 250_000  # no window holds as many, and every other conversation waits while they are read
ARRAY_OPENING = re.compile(rb"\s*:\s*\[\s*")
SEPARATOR = re.compile(rb"\s*,\s*")
PURPOSES = {Endpoint.COUNT: Purpose.COUNT, Endpoint.COMPACT: Purpose.COMPACTION}
STAND_IN = b'"%s"' % secrets.token_hex(8).encode()


@dataclass(slots=True)
class Overlap:
    """The body's bytes from `start` to `end` are the first `count` of `messages`."""

    messages: Sequence[Message] = ()
    count: int = 0
    start: int = 0
    end: int = 0


@dataclass(slots=True)
class Request:
    incoming: Incoming
    fields: Fields
    params: Params
    messages: list[Message]
    origin: Origin

    @property
    def has_replies(self) -> bool:
        return any(message.role is Role.ASSISTANT for message in self.messages)

    @property
    def frozen(self) -> bool:
        """No new edit may start on it. One that ends with a server tool's call continues a paused turn."""
        last = self.messages[-1]
        return self.params.frozen or (last.role is Role.ASSISTANT and any(p.fixed and p.tool for p in last.parts))

    @property
    def purpose(self) -> Purpose:
        return PURPOSES.get(self.incoming.endpoint, self.origin.purpose)


def _array_start(body: bytes, key: str) -> int | None:
    quoted, at = b'"%s"' % key.encode(), 0
    while (at := body.find(quoted, at)) >= 0:
        at += len(quoted)
        if opening := ARRAY_OPENING.match(body, at):
            return opening.end()
    return None


def _overlap(body: bytes, start: int, messages: Sequence[Message]) -> Overlap:
    starts_with, at, end, count, comma = body.startswith, start, start, 0, b","
    for message in messages:
        if not starts_with(message.raw, at):
            break
        end = at + len(message.raw)
        if not count and (separator := SEPARATOR.match(body, end)):
            comma = separator[0]
        count += 1
        if not starts_with(comma, end):
            break
        at = end + len(comma)
    return Overlap(messages, count, start, end)


def find_overlap(incoming: Incoming, earlier: Iterable[Sequence[Message]]) -> Overlap:
    """`earlier` are the messages of recent requests to the same API, the latest first."""
    best, body = Overlap(), incoming.body
    if (start := _array_start(body, incoming.dialect.array_key)) is not None:
        for messages in earlier:
            if (found := _overlap(body, start, messages)).count > best.count:
                best = found
                if best.count >= len(messages) - 2 and len(body) - best.end < best.end - start:
                    break  # it continues this one
    return best


def _decode(incoming: Incoming, overlap: Overlap) -> tuple[Fields, list[Message]]:
    dialect, body, count = incoming.dialect, incoming.body, overlap.count
    if count:
        fields, raws = dialect.split(b"".join((body[: overlap.start], STAND_IN, body[overlap.end :])))
        if not raws or bytes(raws.pop(0)) != STAND_IN:  # another array has the same name
            return _decode(incoming, Overlap(overlap.messages))
    else:
        fields, raws = dialect.split(body)
    _check_count(count + len(raws))
    parsed = {message.raw: message for message in overlap.messages[count:]}
    added = [parsed.get(raw) or dialect.read(raw) for raw in map(bytes, raws)]
    _check_count(count + sum(len(message.parts) for message in added))
    return fields, [*overlap.messages[:count], *added]


def _check_count(blocks: int) -> None:
    if blocks > MOST_BLOCKS:
        raise TooLargeError(f"The request holds more than Aperture's limit of {MOST_BLOCKS:,} messages or blocks.")


def read_request(incoming: Incoming, overlap: Overlap) -> Request:
    try:
        fields, messages = _decode(incoming, overlap)
        params = incoming.dialect.params(incoming.path, fields)
        origin = incoming.profile.origin(incoming.headers, fields, params, messages)
    except MALFORMED as error:
        raise UnreadableBodyError(f"the body does not parse ({type(error).__name__}: {str(error)[:200]})") from error
    return Request(incoming, fields, params, messages, origin)

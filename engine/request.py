"""Decodes a request body, skipping the messages that it has in common with one seen before."""

import re
import secrets
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aperture_ctx.engine.dialects.base import MALFORMED
from aperture_ctx.engine.errors import TooLargeError, UnreadableBodyError
from aperture_ctx.engine.exchange import Incoming
from aperture_ctx.engine.parts import Endpoint, Fields, Message, Params
from aperture_ctx.engine.profile import Origin
from aperture_ctx.engine.words import Purpose, Role

MOST_BLOCKS = 250_000  # no window holds as many, and every other conversation waits while they are read
KEPT_OVERLAPS = 4
ARRAY_OPENING = re.compile(rb"\s*:\s*\[\s*")
SEPARATOR = re.compile(rb"\s*,\s*")
PURPOSES = {Endpoint.COUNT: Purpose.COUNT, Endpoint.COMPACT: Purpose.COMPACTION}
STAND_IN = b'"%s"' % secrets.token_hex(8).encode()


@dataclass(slots=True, eq=False)
class Overlap:
    """The body's bytes from `start` to `end` are the first `count` of `messages`."""

    messages: Sequence[Message] = ()
    count: int = 0
    start: int = 0
    end: int = 0
    body: bytes = b""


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


def _overlap(known: Overlap, messages: Sequence[Message]) -> Overlap:
    """`known` saves comparing its own messages again, if these begin with them."""
    body, start, end, count = known.body, known.start, known.start, 0
    if known.count and messages[:1] == known.messages[:1] and messages[: known.count] == known.messages[: known.count]:
        end, count = known.end, known.count
    comma = b""
    for message in messages[count:]:
        if count and not (comma and body.startswith(comma, end)):
            if not (separator := SEPARATOR.match(body, end)):
                break
            comma = separator[0]
        if not body.startswith(message.raw, end + len(comma)):
            break
        end, count = end + len(comma) + len(message.raw), count + 1
    return Overlap(messages, count, start, end, body)


class Overlaps:
    """Keeps the last few, as one comparison of their bytes is far quicker than one for each message."""

    def __init__(self) -> None:
        self._recent: deque[Overlap] = deque(maxlen=KEPT_OVERLAPS)

    def find(self, incoming: Incoming, earlier: Iterable[Sequence[Message]]) -> Overlap:
        """`earlier` are the messages of recent requests to the same API, the latest first."""
        best, body = Overlap(), incoming.body
        if (start := _array_start(body, incoming.dialect.array_key)) is None:
            return best
        known = self._take_repeated(body, start)
        for messages in earlier:
            if (found := _overlap(known, messages)).count > best.count:
                best = found
                if best.count >= len(messages) - 2 and len(body) - best.end < best.end - start:
                    break  # it continues this one
        if best.count:
            self._recent.appendleft(best)
        return best

    def _take_repeated(self, body: bytes, start: int) -> Overlap:
        for seen in self._recent:
            if body.startswith(memoryview(seen.body)[seen.start : seen.end], start):
                self._recent.remove(seen)
                return Overlap(seen.messages, seen.count, start, start + seen.end - seen.start, body)
        return Overlap(start=start, body=body)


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

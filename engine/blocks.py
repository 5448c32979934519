"""Blocks, and what makes one the same block when it is seen again.

A block's key is a hash of its content and of the spine before it. The spine is what clients never rewrite: the
user's text, reply text and tool calls. Everything else hangs off it, so thinking and reminders may come and go,
and a result, which is known by its call alone, may be shortened.
"""

import re
import zlib
from hashlib import blake2b

from msgspec import Struct

from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.words import Kind

UNCOUNTED = -1
UNIQUE_ID_LENGTH = 16  # shorter ids, such as call_0, are reused by some servers
SHORTENED = 0.8  # of a result's length
OMISSION = re.compile(r"(?i)truncat|shorten|omitted|masked|cleared|removed|elided|too large|\bcut\b|\.\.\.|…")


class Block(Struct, eq=False, array_like=True, gc=False):
    number: int
    key: bytes
    kind: Kind
    call: int = 0  # the number of the call that a result answers
    length: int = 0  # of its text when first seen
    checksum: int = 0
    sent_length: int = 0  # of its text now
    tokens: int = UNCOUNTED
    label: str = ""

    def has_text_of(self, part: Part) -> bool:
        """For a part that has this block's key."""
        return _checksum(part) == self.checksum

    def take_text_of(self, part: Part) -> None:
        self.length, self.checksum = len(part.text), _checksum(part)


def _checksum(part: Part) -> int:
    """Only a result needs one, as only its key leaves out the text."""
    return zlib.crc32(part.text.encode()) if part.kind is Kind.RESULT else 0


def new_block(number: int, key: bytes, kind: Kind, part: Part, call: int = 0) -> Block:
    return Block(number, key, kind, call, len(part.text), _checksum(part), len(part.text))


def chained(key: bytes, *texts: str) -> bytes:
    return blake2b(key + "\0".join(texts).encode(), digest_size=16).digest()


def on_spine(kind: Kind, part: Part) -> bool:
    return kind is Kind.CALL or (kind in (Kind.USER, Kind.REPLY) and bool(part.text))


def key_of(kind: Kind, part: Part, spine: bytes) -> bytes:
    """What has a unique id of its own needs no spine, so it is still known after the client compacts."""
    if kind is Kind.CALL:
        return chained(b"" if len(part.call_id) >= UNIQUE_ID_LENGTH else spine, part.call_id, part.tool, part.text)
    if kind is Kind.THINKING and part.identity:
        return chained(b"" if len(part.identity) >= UNIQUE_ID_LENGTH else spine, kind, part.identity)
    return chained(spine, kind, part.text or part.identity, *(image.data or image.url for image in part.images))

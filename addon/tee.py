"""A copy of a reply as it streams past, and the events in it."""

import base64
import json
import re
import struct
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from aperture_ctx.addon.bodies import MEGABYTE, inflate

HEAD_LIMIT = MEGABYTE
TAIL_LIMIT = 15 * MEGABYTE
READ_LIMIT = 64 * MEGABYTE
AWS_STREAM = "application/vnd.amazon.eventstream"
AWS_PRELUDE = struct.Struct(">III")  # the frame's length, its headers' length, a checksum
AWS_CHECKSUM_SIZE = 4
JSON_START = re.compile(rb"\s*([\[{])")
ARRAY_GAP = re.compile(r"[\s,\[]*")


class Tee:
    """mitmproxy's stream callback. Usage stands at a reply's two ends, so a huge one loses its middle."""

    def __init__(self) -> None:
        self.size = 0
        self._head: list[bytes] = []
        self._tail: deque[bytes] = deque()
        self._tail_size = 0

    def __call__(self, chunk: bytes) -> bytes | list[bytes]:
        if self.size < HEAD_LIMIT:
            self._head.append(chunk)
        else:
            self._tail.append(chunk)
            self._tail_size += len(chunk)
            while self._tail_size > TAIL_LIMIT:
                self._tail_size -= len(self._tail.popleft())
        self.size += len(chunk)
        return chunk or []  # b"" would end an HTTP/1.1 reply early

    def body(self, encoding: str) -> bytes:
        return inflate(b"".join((*self._head, *self._tail)), encoding, READ_LIMIT)[0]


def events(body: bytes, content_type: str) -> Iterator[Any]:
    """Each JSON value of a reply, however it is framed. What is broken or cut short is left out."""
    payloads: Iterator[bytes | str]
    if content_type.startswith(AWS_STREAM):
        payloads = aws_payloads(body)
    elif start := JSON_START.match(body):  # some back ends send no content type
        payloads = _array_items(body) if start[1] == b"[" else iter((body,))
    else:
        payloads = _sse_data(body)
    for payload in payloads:
        try:
            event = msgspec.json.decode(payload)
        except (ValueError, RecursionError):
            continue
        yield event


def _sse_data(body: bytes) -> Iterator[bytes]:
    data: list[bytes] = []
    for line in (*body.removeprefix(b"\xef\xbb\xbf").splitlines(), b""):
        if line.startswith(b"data:"):
            data.append(line[5:])
        elif data and not line:
            yield b"\n".join(data)
            data = []


def _array_items(body: bytes) -> Iterator[str]:
    text, decoder, end = body.decode(errors="replace"), json.JSONDecoder(), 0
    with suppress(ValueError, RecursionError):
        while gap := ARRAY_GAP.match(text, end):
            end = decoder.raw_decode(text, gap.end())[1]
            yield text[gap.end() : end]


class AwsPayload(msgspec.Struct):
    encoded: str = msgspec.field(default="", name="bytes")
    message: str = ""  # of an exception


def aws_payloads(body: bytes) -> Iterator[bytes]:
    at = 0
    while at + AWS_PRELUDE.size <= len(body):
        length, headers_length, _ = AWS_PRELUDE.unpack_from(body, at)
        if length < AWS_PRELUDE.size or at + length > len(body):
            return
        frame = body[at + AWS_PRELUDE.size + headers_length : at + length - AWS_CHECKSUM_SIZE]
        at += length
        with suppress(ValueError, RecursionError):
            payload = msgspec.json.decode(frame, type=AwsPayload)
            if payload.message:
                yield msgspec.json.encode({"type": "error", "error": {"message": payload.message}})
            else:
                yield base64.b64decode(payload.encoded)

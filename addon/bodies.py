"""Content encodings, within limits."""

import asyncio
import gzip
import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import brotli
import msgspec

from aperture_ctx.engine.errors import TooLargeError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MEGABYTE = 1024 * 1024
BODY_LIMIT = 256 * MEGABYTE  # as sent, and once decompressed
INLINE_LIMIT = 2 * MEGABYTE  # more is worked on in a thread, so that other streams keep flowing
PLAIN = ("", "identity")
COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    "gzip": partial(gzip.compress, compresslevel=1, mtime=0),
    "deflate": partial(zlib.compress, level=1),
    "br": partial(brotli.compress, quality=1),
    "zstd": partial(zstd.compress, level=1),
}
DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": partial(zlib.decompressobj, wbits=31),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}
MOST_FRAMES = 100_000


def _check_size(body: bytes, verb: str) -> None:
    if len(body) > BODY_LIMIT:
        raise TooLargeError(f"The request {verb} more than Aperture's limit of {BODY_LIMIT // MEGABYTE} MB.")


def inflate(data: bytes, encoding: str, limit: int) -> tuple[bytes, bool]:
    """As much as can be read, stopping soon after `limit` bytes, and whether that was all of it."""
    if encoding in PLAIN:
        return data, True
    pieces: list[bytes] = []
    try:
        if encoding == "br":
            reader = brotli.Decompressor()
            return reader.process(data, output_buffer_limit=limit + 1), reader.is_finished()
        while encoding in DECOMPRESSORS and limit >= 0 and len(pieces) < MOST_FRAMES:
            reader = DECOMPRESSORS[encoding]()  # gzip and zstd may hold several frames, one after another
            pieces.append(reader.decompress(data, limit + 1))
            limit -= len(pieces[-1])
            if not reader.eof or not (data := reader.unused_data):
                return b"".join(pieces), reader.eof
    except (zlib.error, zstd.ZstdError, brotli.error):
        pass
    return b"".join(pieces), False


async def decompressed(data: bytes, encoding: str) -> bytes | None:
    """A request's body, or None if it is not in the encoding that it names."""
    _check_size(data, "is")
    body, whole = inflate(data, encoding, INLINE_LIMIT)
    if not whole and len(body) > INLINE_LIMIT:
        body, whole = await asyncio.to_thread(inflate, data, encoding, BODY_LIMIT)
    _check_size(body, "decompresses to")
    return body if whole else None


async def compressed(body: bytes, encoding: str) -> bytes:
    if encoding in PLAIN:
        return body
    compress = COMPRESSORS[encoding]
    quick = INLINE_LIMIT // (2 if encoding == "zstd" else 8)
    return compress(body) if len(body) <= quick else await asyncio.to_thread(compress, body)


def nests_too_deeply(body: bytes) -> bool:
    try:
        msgspec.json.decode(body, type=msgspec.Raw)
    except RecursionError:
        return True
    except ValueError:
        pass
    return False

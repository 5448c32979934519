import random

import pytest

from aperture_ctx.addon import bodies
from aperture_ctx.engine.errors import TooLargeError

ENCODINGS = list(bodies.COMPRESSORS)
TEXT = random.Random(0).randbytes(300_000).hex().encode()


@pytest.mark.parametrize("encoding", [*ENCODINGS, "", "identity"])
@pytest.mark.parametrize("body", [b"{}", TEXT * 8], ids=["small", "large"])
async def test_round_trip(encoding, body):
    assert await bodies.decompressed(await bodies.compressed(body, encoding), encoding) == body


@pytest.mark.parametrize("encoding", ["gzip", "zstd"])
async def test_several_frames(encoding):
    compress = bodies.COMPRESSORS[encoding]
    assert await bodies.decompressed(compress(b"one ") + compress(b"two"), encoding) == b"one two"


@pytest.mark.parametrize("encoding", ENCODINGS)
async def test_a_body_cut_short_is_no_request_but_its_start_can_be_read(encoding):
    packed = bodies.COMPRESSORS[encoding](TEXT)[:-2000]
    assert await bodies.decompressed(packed, encoding) is None
    start, whole = bodies.inflate(packed, encoding, len(TEXT))
    assert start and TEXT.startswith(start) and not whole


@pytest.mark.parametrize("encoding", [*ENCODINGS, "compress", "gzip, br"])
async def test_what_is_not_in_its_encoding(encoding):
    assert await bodies.decompressed(b'{"plain": true}', encoding) is None


@pytest.mark.parametrize("encoding", [*ENCODINGS, ""])
async def test_the_limit(encoding, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_LIMIT", 4 * bodies.MEGABYTE)
    assert await bodies.decompressed(await bodies.compressed(bytes(bodies.BODY_LIMIT), encoding), encoding)
    with pytest.raises(TooLargeError, match="limit of 4 MB"):
        await bodies.decompressed(await bodies.compressed(bytes(40 * bodies.MEGABYTE), encoding), encoding)


def test_nesting():
    assert bodies.nests_too_deeply(b"[" * 200_000)
    assert not bodies.nests_too_deeply(b"[" * 500 + b"]" * 500)
    assert not bodies.nests_too_deeply(b"not JSON")

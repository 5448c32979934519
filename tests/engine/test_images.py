import base64
import random
import struct
import zlib

import pytest

from aperture_ctx.engine.images import image_tokens
from aperture_ctx.engine.parts import Image

CLAUDE = "claude-opus-5-6"


def image(data, media_type="image/png"):
    return Image(media_type, base64.b64encode(data).decode())


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", width, height)


HEADERS = {
    "png": png(280, 560),
    "gif": b"GIF89a" + struct.pack("<HH", 280, 560),
    "jpeg": b"\xff\xd8\xff\xe1\x13\x8a" + bytes(5000) + b"\xff\xff\xc2\0\x11\x08" + struct.pack(">HH", 560, 280),
    "lossy": b"RIFF\0\0\0\0WEBPVP8 " + bytes(10) + struct.pack("<HH", 280, 560),
    "lossless": b"RIFF\0\0\0\0WEBPVP8L\0\0\0\0/" + struct.pack("<I", 279 | 559 << 14),
    "extended": b"RIFF\0\0\0\0WEBPVP8X" + bytes(8) + (279 | 559 << 24).to_bytes(6, "little"),
}


@pytest.mark.parametrize("name", HEADERS)
def test_the_size_comes_from_the_header(name):
    assert image_tokens(image(HEADERS[name] + bytes(40)), CLAUDE) == 10 * 20


@pytest.mark.parametrize(
    ("model", "side", "tokens"),
    [
        (CLAUDE, 8000, 4784),
        ("claude-opus-4.7", 8000, 4784),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 8000, 1568),
        ("claude-sonnet-4-20250514", 8000, 1568),
        ("gpt-6.2-sol", 320, 120),
        ("gemini-4-argon", 320, 1120),
    ],
)
def test_each_provider_has_its_formula(model, side, tokens):
    assert image_tokens(image(png(side, side)), model) == tokens


def test_pages_are_counted_also_in_packed_objects():
    packed = b"<</Type/ObjStm/Filter/FlateDecode>>stream\n" + zlib.compress(b"<</Type/Page>>" * 4)
    pdf = image(b"%PDF <</Type /Pages>> <</Type /Page >>" + packed, "application/pdf")
    assert image_tokens(pdf, "gemini-4-argon") == 5 * 560


def test_what_cannot_be_read_gets_a_default():
    usual, chance = image_tokens(Image("image/*", url="https://example.com/a.png"), CLAUDE), random.Random(0)
    assert image_tokens(Image("image/png", "é!"), CLAUDE) == image_tokens(image(png(0, 5)), CLAUDE) == usual
    for header in HEADERS.values():
        for length in range(34):
            assert 0 < image_tokens(image(header[:length] + chance.randbytes(length)), CLAUDE) <= 4784

"""What an image or a PDF costs in tokens, by each provider's published formula."""

import base64
import math
import re
import struct
import zlib

from aperture_ctx.engine.parts import Image

USUAL_SIZE = (1280, 800)  # assumed where the data cannot be read
USUAL_PAGES = 3
MOST_JPEG_SEGMENTS = 500
JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

PAGE = re.compile(rb"/Type\s{0,8}/Page\b")
OBJECT_STREAM = re.compile(rb"/ObjStm\b.{0,400}?stream\r?\n", re.DOTALL)
MOST_OBJECT_STREAMS = 200
LARGEST_OBJECT_STREAM = 200_000

# Claude before 4.7, however a host spells it: claude-3-5-sonnet, claude-opus-4.5, claude-sonnet-4-20250514.
EARLY_CLAUDE = re.compile(r"claude-(?:[23]|[a-z]+-4(?![-.][7-9](?!\d)))")


def image_tokens(image: Image, model: str) -> int:
    """Never raises. A model that is neither Claude nor Gemini is priced as OpenAI's are."""
    model = model.lower()
    if image.media_type == "application/pdf":
        per_page = 560 if "gemini" in model else 3000 if "claude" in model else 1500
        return per_page * _pages(image.data)
    if "gemini" in model:
        return 1120
    width, height = _size(image.data)
    if "claude" not in model:
        return math.ceil(_patches(width, height, side=32, longest=6000, most=10_000) * 1.2)
    if EARLY_CLAUDE.search(model):
        return _patches(width, height, side=28, longest=1568, most=1568)
    return _patches(width, height, side=28, longest=2576, most=4784)


def _patches(width: int, height: int, *, side: int, longest: int, most: int) -> int:
    scale = min(1, longest / max(width, height), math.sqrt(most * side * side / (width * height)))
    return min(most, math.ceil(width * scale / side) * math.ceil(height * scale / side))


def _size(data: str) -> tuple[int, int]:
    try:
        width, height = _stated_size(data)
    except (ValueError, struct.error):
        return USUAL_SIZE
    return (width, height) if width and height else USUAL_SIZE


def _stated_size(data: str) -> tuple[int, ...]:
    header = _read(data, 0, 32)
    if header.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", header, 16)
    if header.startswith(b"GIF8"):
        return struct.unpack_from("<HH", header, 6)
    if header.startswith(b"\xff\xd8"):
        return _jpeg_size(data)
    match header[8:16]:
        case b"WEBPVP8 ":
            return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", header, 26))
        case b"WEBPVP8L":
            (bits,) = struct.unpack_from("<I", header, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"WEBPVP8X":
            return tuple(int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", header, 24))
    return USUAL_SIZE


def _jpeg_size(data: str) -> tuple[int, int]:
    at = 2
    for _ in range(MOST_JPEG_SEGMENTS):
        marker, length, height, width = struct.unpack_from(">xBHxHH", _read(data, at, 9))
        if marker in JPEG_FRAMES:
            return width, height
        at += 1 if marker == 0xFF else 2 + length  # 0xFF is padding
    return USUAL_SIZE


def _read(data: str, start: int, count: int) -> bytes:
    """Some bytes from the middle of base64 text, in the standard alphabet or the URL-safe one."""
    group, skip = divmod(start, 3)
    return base64.urlsafe_b64decode(data[group * 4 : (group + math.ceil((skip + count) / 3)) * 4])[skip:]


def _pages(data: str) -> int:
    try:
        pdf = base64.urlsafe_b64decode(data)
    except ValueError:
        return USUAL_PAGES
    pages = len(PAGE.findall(pdf))
    for _, stream in zip(range(MOST_OBJECT_STREAMS), OBJECT_STREAM.finditer(pdf), strict=False):
        packed = pdf[stream.end() : stream.end() + LARGEST_OBJECT_STREAM]
        try:
            pages += len(PAGE.findall(zlib.decompressobj().decompress(packed, LARGEST_OBJECT_STREAM)))
        except zlib.error:
            continue  # encrypted, or packed in another way
    return pages or USUAL_PAGES

"""What the APIs have in common: kinds of text, media, cache markers, calls."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import DecodeError, Raw

from aperture_ctx.engine.dialects.base import MALFORMED, Piece, decode_array, decode_fields
from aperture_ctx.engine.dialects.wire import (
    Json,
    canonical,
    decode,
    dig,
    digest,
    encode,
    readable,
    starts_with,
    string,
    without,
)
from aperture_ctx.engine.parts import Content, Edit, Image, Part
from aperture_ctx.engine.words import Kind, Role

ROLES = {
    "user": Role.USER,
    "tool": Role.USER,
    "function": Role.USER,
    "assistant": Role.ASSISTANT,
    "model": Role.ASSISTANT,
    "system": Role.SYSTEM,
    "developer": Role.SYSTEM,
}
TEXT_KINDS = {Role.USER: Kind.USER, Role.ASSISTANT: Kind.REPLY, Role.SYSTEM: Kind.INSTRUCTION}
EMPTY = Part(Kind.OTHER, fixed=True)  # stands for a message with no content
UNEDITED = Edit()

PDF = "application/pdf"
SOME_IMAGE = "image/*"
FILE_ID = "file-id:"  # in `Image.url`, before the id of a file that the provider holds

CACHE_CONTROL, BREAKPOINT = MARKER_KEYS = "cache_control", "prompt_cache_breakpoint"
LIFETIMES = {"5m": 300, "30m": 1800, "1h": 3600, "12h": 43200}
OPAQUE_KEYS = frozenset({"encrypted_content", "encrypted_index", "signature", "fingerprint", "thoughtSignature"})


def unknown_part(block: Json, *, call_id: str = "", tool: str = "") -> Part:
    """A block that stays as it is. Ciphertext is left out of its text, which is counted and searched."""
    bare = without(block, *MARKER_KEYS)
    text = readable(_legible(bare))
    identity = digest(canonical(bare))
    return Part(Kind.OTHER, text, identity, call_id, tool, marker=marker_of(block), fixed=True)


def _legible(value: Any) -> Any:
    if isinstance(value, dict):
        hidden = OPAQUE_KEYS | {"data"} if isinstance(value.get("data"), str) else OPAQUE_KEYS
        return {key: _legible(inner) for key, inner in value.items() if key not in hidden}
    return [_legible(inner) for inner in value] if isinstance(value, list) else value


def image_part(image: Image, marker: Any = None) -> Part:
    return Part(Kind.IMAGE, identity=digest(image.data or image.url), images=(image,), marker=marker)


def call_part(call_id: str, tool: str, given: Any, *, marker: Any = None, fixed: bool = False) -> Part:
    """`given` is an object of arguments, or free-form input."""
    arguments = given if isinstance(given, dict) else {"input": given}
    return Part(Kind.CALL, readable(given), "", call_id, tool, arguments, marker=marker, fixed=fixed)


def json_arguments(text: Any) -> Any:
    """Arguments that travel as JSON in a string. Models sometimes write them badly."""
    try:
        return decode(text) if isinstance(text, str) else text
    except DecodeError:
        return text


def result_part(call_id: str, inner: Sequence[Part], *, failed: bool = False, fixed: bool = False) -> Part:
    """A result that is made of these blocks."""
    return Part(
        Kind.RESULT,
        "\n".join(part.text for part in inner if part.text),
        call_id=call_id,
        failed=failed,
        images=tuple(image for part in inner for image in part.images),
        marker=next((part.marker for part in reversed(inner) if part.marker), None),
        fixed=fixed or any(part.fixed for part in inner),
    )


def tools_part(tools: Iterable[tuple[str, Json]], identity: str = "", marker: Any = None) -> Part:
    """One line for each tool: its full name, then its definition."""
    text = "\n".join(f"{name} {canonical(without(tool, 'name', *MARKER_KEYS))}" for name, tool in tools)
    return Part(Kind.TOOLS, text, identity, marker=marker, fixed=True)


def image_from_url(url: str, media_type: str = SOME_IMAGE) -> Image:
    header, comma, data = url.partition(",")
    if comma and header.startswith("data:") and header.endswith(";base64"):
        return Image(header[5:].partition(";")[0], data)
    return Image(media_type, url=url)


def url_of(image: Image) -> str:
    return image.url or f"data:{image.media_type};base64,{image.data}"


def marker_of(block: Json) -> Any:
    return block.get(CACHE_CONTROL) or block.get(BREAKPOINT)


def lifetime(marker: Any) -> int:
    return LIFETIMES.get(dig(str, marker, "ttl"), 1800 if dig(str, marker, "mode") else 300)


def marker_after(part: Part, edit: Edit) -> Any:
    return edit.marker or (None if edit.unmark else part.marker)


def marked(blocks: list[Any], marker: Any) -> list[Any]:
    """These new or decoded blocks, with the marker on the last of them and on no other."""
    blocks = [without(block, *MARKER_KEYS) for block in blocks]
    if marker and blocks:
        blocks[-1][BREAKPOINT if dig(str, marker, "mode") else CACHE_CONTROL] = marker
    return blocks


def as_blocks(content: Any, text_type: str) -> list[Json]:
    """Decoded content as a list of blocks, whether it came as one or as a string."""
    if isinstance(content, list):
        return content
    return [{"type": text_type, "text": content}] if string(content) else []


def raw_blocks(content: Raw | None, text_type: str) -> list[Raw]:
    """The same, undecoded."""
    if content is None:
        return []
    if starts_with(content, b"["):
        return decode_array(content)
    return [Raw(encode(block)) for block in as_blocks(decode(content), text_type)]


def edit_block(block: Raw, part: Part, edit: Edit, write: Callable[[Content], list[Json]]) -> list[Any]:
    """What takes the place of a block that is not a result. `write` makes blocks of new content."""
    if edit.drop:
        return []
    marker = marker_after(part, edit)
    if part.kind is Kind.THINKING:
        return [block]
    if edit.content is not None and part.kind is not Kind.CALL:
        return marked(write(edit.content), marker)
    takes_no_marker = part.kind in TEXT_KINDS.values() and not part.text
    return [block] if marker == part.marker or takes_no_marker else marked([decode_fields(block)], marker)


def is_blank(content: Content) -> bool:
    return not (content.text.strip() or content.images)


def added(edits: Iterable[tuple[int, Edit]]) -> list[Content]:
    """All the user text that these edits add, in the order of their parts."""
    return [content for _, edit in sorted(edits) for content in edit.after if not is_blank(content)]


def results_first(pieces: list[Piece], opening: bytes, is_result: Callable[[bytes], bool]) -> list[Piece]:
    """Move user messages, known by how their bytes open, behind the results that follow them."""
    arranged: list[Piece] = []
    held: list[Piece] = []
    user = Role.USER
    for piece in pieces:
        if piece.role is user and piece.raw.startswith(opening):
            held.append(piece)
            continue
        if held and not (piece.role is user and _may_be(is_result, piece.raw)):
            arranged += held
            held = []
        arranged.append(piece)
    return arranged + held


def _may_be(is_result: Callable[[bytes], bool], raw: bytes) -> bool:
    try:
        return is_result(raw)
    except MALFORMED:
        return True

"""What Responses and Chat Completions share."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from aperture_ctx.engine.dialects import common
from aperture_ctx.engine.dialects.wire import Json, dig, field, remembered, string, without
from aperture_ctx.engine.parts import Fields, Image, Part
from aperture_ctx.engine.protocol.records import Usage

AZURE_DEPLOYMENT = re.compile(r"/deployments/([^/]+)/")


def model_of(path: str, fields: Fields) -> str:
    deployment = AZURE_DEPLOYMENT.search(path)
    return string(field(fields, "model")) or (unquote(deployment[1]) if deployment else "")


def cache_seconds(fields: Fields) -> int:
    return common.LIFETIMES.get(dig(str, field(fields, "prompt_cache_options"), "ttl"), 1800)


def full_name(namespace: Any, name: Any) -> str:
    prefix = string(namespace).removesuffix("__")
    return string(name) if prefix in ("", "functions") else f"{prefix}__{string(name)}"


def named_tools(tools: Iterable[Json], namespace: str = "") -> Iterator[tuple[str, Json]]:
    for tool in tools:
        definition = dig(dict, tool, "function") or dig(dict, tool, "custom") or tool
        name = full_name(namespace, definition.get("name") or tool.get("type"))
        yield name, without(definition, "tools")
        yield from named_tools(dig(list, tool, "tools"), name)


@remembered
def tools_head(tools: Any) -> tuple[Part, ...]:
    return (common.tools_part(named_tools(tools)),) if tools else ()


def media_part(block: Json, source: Json, media_type: str) -> Part:
    """An image or a PDF, from whichever of its keys `source` uses. Other files cannot be rebuilt, so they stay."""
    url = string(source.get("image_url") or source.get("url") or source.get("file_url") or source.get("file_data"))
    if url:
        image = common.image_from_url(url, media_type)
    else:
        image = Image(media_type, url=common.FILE_ID + string(source.get("file_id")))
    if source.get("file_data") and (image.media_type != common.PDF or not image.data):
        return common.unknown_part({"type": block["type"], "filename": source.get("filename"), "data": url})
    return common.image_part(image, common.marker_of(block))


def file_fields(image: Image) -> Json:
    if image.url.startswith(common.FILE_ID):
        return {"file_id": image.url.removeprefix(common.FILE_ID)}
    return {"file_url": image.url} if image.url else {"filename": "document.pdf", "file_data": common.url_of(image)}


def usage_of(usage: Json, prompt: str, output: str) -> Usage:
    """The two APIs name the prompt and the output differently."""
    details = dig(dict, usage, f"{output}_tokens_details")
    return Usage(
        input=dig(int, usage, f"{prompt}_tokens"),
        cached=dig(int, usage, f"{prompt}_tokens_details", "cached_tokens"),
        written=dig(int, usage, f"{prompt}_tokens_details", "cache_write_tokens"),
        output=dig(int, usage, f"{output}_tokens"),
        thinking=dig(int, details, "reasoning_tokens") if "reasoning_tokens" in details else None,
    )

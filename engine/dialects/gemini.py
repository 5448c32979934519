"""Gemini's generateContent and countTokens: direct, on Vertex, and in Code Assist's wrapper.

Google reads keys in camelCase and in snake_case alike. `split` leaves a wrapper among the fields, with its contents
emptied.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from aperture_ctx.engine.dialects import common
from aperture_ctx.engine.dialects.base import MALFORMED, Dialect, Piece, decode_array, decode_body, decode_fields
from aperture_ctx.engine.dialects.common import UNEDITED
from aperture_ctx.engine.dialects.failures import error_of
from aperture_ctx.engine.dialects.wire import (
    Json,
    decode,
    dig,
    digest,
    encode,
    field,
    readable,
    remembered,
    starts_with,
    string,
    with_fields,
    without,
)
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Fields, Image, Message, Params, Part, Reply
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind, Role

ENDPOINTS = {
    "generateContent": Endpoint.GENERATE,
    "streamGenerateContent": Endpoint.GENERATE,
    "countTokens": Endpoint.COUNT,
}
MODEL_IN_PATH = re.compile(r"/([^/:]+):\w+(?:\?|$)")
SNAKE = re.compile(r"_([a-z])")
WRAPPERS = ("request", "generateContentRequest", "generate_content_request")
ADDED_OPENING = b'{"role":"user","parts":[{"text"'
UNSIGNED = "skip_thought_signature_validator"  # Google's stand-in for a call that has no signature
CACHE_SECONDS = 300  # Google publishes none


class Gemini(Dialect):
    name = "gemini"
    array_key = "contents"

    def endpoint(self, path: str) -> Endpoint | None:
        return ENDPOINTS.get(path.rpartition(":")[2])

    def split(self, body: bytes) -> tuple[Fields, list[Raw]]:
        fields = decode_body(body)
        request = _unwrapped(fields)
        return _rewrapped(fields, with_fields(request, {"contents": []})), _raw_list(request["contents"])

    def join(self, fields: Fields, messages: Sequence[bytes]) -> bytes:
        request = with_fields(_unwrapped(fields), {"contents": [Raw(message) for message in messages]})
        return encode(_rewrapped(fields, request))

    def params(self, path: str, fields: Fields) -> Params:
        request = _camel(_unwrapped(fields))
        in_path = MODEL_IN_PATH.search(path)
        model = string(field(fields, "model") or field(request, "model")) or (in_path[1] if in_path else "")
        return Params(
            model=model.rpartition("/")[2],
            head=_tools(request.get("tools")) + _system(request.get("systemInstruction")),
            cache_seconds=CACHE_SECONDS,
            held_by_server="it builds on cached content" if field(request, "cachedContent") else "",
            frozen=bool(field(request, "continuationToken")),
            streams_by_path=":streamGenerateContent" in path,
        )

    def parse(self, raw: bytes) -> Message:
        content = decode(raw)
        role = common.ROLES[content.get("role") or "user"]
        parts = tuple(_part(block, role) for block in _listed(content.get("parts")))
        return Message(raw, role, parts or (common.EMPTY,))

    def rewrite(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        fields = decode_fields(message.raw)
        blocks = _raw_list(fields.get("parts"))
        kept = _kept(blocks, message, edits)
        if kept == blocks and (blocks or not edits.get(0, UNEDITED).drop):
            messages = [message.raw]
        else:
            messages = [encode({**fields, "parts": kept})] if kept else []
        return messages + [self.say(Role.USER, content) for content in common.added(edits.items())]

    def say(self, role: Role, content: Content) -> bytes:
        return encode({"role": "model" if role is Role.ASSISTANT else "user", "parts": _blocks(content)})

    def arrange(self, pieces: list[Piece]) -> list[Piece]:
        """A call must follow a user turn, so model turns that a cut brings together become one."""
        arranged: list[Piece] = []
        model = Role.ASSISTANT
        for piece in common.results_first(pieces, ADDED_OPENING, self._holds_results):
            if (
                piece.role is model
                and arranged
                and arranged[-1].role is model
                and arranged[-1].index + 1 != piece.index
            ):
                with suppress(*MALFORMED):  # one that cannot be read stays as it is
                    while arranged and arranged[-1].role is model:
                        piece = Piece(model, _merged(arranged[-1].raw, piece.raw), piece.index)
                        arranged.pop()
            arranged.append(piece)
        return arranged

    def _holds_results(self, raw: bytes) -> bool:
        return any(part.kind is Kind.RESULT for part in self.parse(raw).parts)

    def takes_text(self, messages: Sequence[Message]) -> bool:
        return bool(messages) and messages[-1].role is Role.USER

    def summary_body(self, fields: Fields, messages: Sequence[bytes], max_tokens: int) -> bytes:
        request = _unwrapped(fields)
        config = _camel(dig(dict, field(_camel(request), "generationConfig")))
        config = without(config, "responseMimeType", "responseSchema", "responseJsonSchema", "stopSequences")
        changes: Json = {"generationConfig": config | {"maxOutputTokens": max_tokens}}
        if "tools" in request:
            tool_config = _camel(dig(dict, field(_camel(request), "toolConfig")))
            changes["toolConfig"] = tool_config | {"functionCallingConfig": {"mode": "NONE"}}
        omit = ("generation_config", "tool_config", "continuationToken", "continuation_token")
        return self.join(_rewrapped(fields, with_fields(request, changes, omit)), messages)

    def read_reply(self, events: Iterable[Any]) -> Reply:
        reply = Reply()
        texts = []
        # Without `alt=sse`, a stream is one JSON array.
        for chunk in (chunk for event in events for chunk in _listed(event)):
            response = dig(dict, chunk, "response") or chunk
            reply.id = dig(str, response, "responseId") or reply.id
            reply.error = error_of(chunk) or dig(str, response, "promptFeedback", "blockReason") or reply.error
            if dig(int, response, "usageMetadata", "promptTokenCount"):
                reply.usage = _usage(response["usageMetadata"])
            for candidate in dig(list, response, "candidates"):
                if dig(int, candidate, "index") == 0:
                    blocks = dig(list, candidate, "content", "parts")
                    texts += [dig(str, block, "text") for block in blocks if not dig(bool, block, "thought")]
                    reply.calls_tools |= any(dig(dict, block, "functionCall") for block in blocks)
                    reply.complete |= dig(str, candidate, "finishReason") == "STOP"
        reply.text = "".join(texts)
        reply.complete &= not reply.error
        return reply


def _wrapper(fields: Fields) -> str:
    return next((key for key in WRAPPERS if key in fields), "")


def _unwrapped(fields: Fields) -> Fields:
    return decode_fields(fields[key]) if (key := _wrapper(fields)) else fields


def _rewrapped(fields: Fields, request: Fields) -> Fields:
    return with_fields(fields, {key: request}) if (key := _wrapper(fields)) else request


def _camel(mapping: Mapping[str, Any]) -> Json:
    return {SNAKE.sub(lambda match: match[1].upper(), key) if "_" in key else key: v for key, v in mapping.items()}


def _listed(value: Any) -> list[Any]:
    """Google takes a single object in place of a list of one."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _raw_list(raw: Raw | None) -> list[Raw]:
    if raw is None or starts_with(raw, b"n"):
        return []
    return [raw] if starts_with(raw, b"{") else decode_array(raw)


@remembered
def _tools(tools: Any) -> tuple[Part, ...]:
    named = []
    for tool in map(_camel, _listed(tools)):
        named += [(function["name"], function) for function in _listed(tool.get("functionDeclarations"))]
        named += [(name, dig(dict, tool, name)) for name in sorted(without(tool, "functionDeclarations"))]
    return (common.tools_part(named),) if named else ()


@remembered
def _system(content: Any) -> tuple[Part, ...]:
    blocks = _listed(content.get("parts")) if content else []
    return tuple(Part(Kind.SYSTEM, string(block.get("text")), fixed=True) for block in blocks)


def _part(block: Json, role: Role) -> Part:
    """A signature is no part of any identity, because clients replace them."""
    block = without(_camel(block), "thoughtSignature")
    if call := block.get("functionCall"):
        return common.call_part(string(call.get("id") or call["name"]), string(call["name"]), call.get("args") or {})
    if result := block.get("functionResponse"):
        response = result.get("response") or {}
        text = readable(next(iter(response.values())) if len(response) == 1 else response)
        inner = [Part(Kind.RESULT, text), *(_part(media, role) for media in _listed(result.get("parts")))]
        call_id = string(result.get("id") or result["name"])
        failed = bool(response.get("error"))
        return common.result_part(call_id, inner, failed=failed, fixed=bool(_camel(result).get("willContinue")))
    if block.get("text") is not None:
        text = string(block["text"])
        return Part(Kind.THINKING, text, digest(text)) if block.get("thought") else Part(common.TEXT_KINDS[role], text)
    media = _camel(block.get("inlineData") or block.get("fileData") or {})
    media_type = string(media.get("mimeType"))
    if media_type.startswith("image/") or media_type == common.PDF:
        return common.image_part(Image(media_type, string(media.get("data")), string(media.get("fileUri"))))
    return common.unknown_part(block) if block else Part(common.TEXT_KINDS[role])


def _media(image: Image) -> Json:
    if image.data:
        return {"inlineData": {"mimeType": image.media_type, "data": image.data}}
    return {"fileData": {"mimeType": image.media_type, "fileUri": image.url}}


def _blocks(content: Content) -> list[Json]:
    return [*([{"text": content.text}] if content.text else []), *map(_media, content.images)]


def _kept(blocks: list[Raw], message: Message, edits: Mapping[int, Edit]) -> list[Any]:
    kept: list[Any] = []
    substantial = False
    signature_left = None  # whether the first call, which holds the signature for all, was dropped with one
    for at, block in enumerate(blocks):
        part, edit = message.parts[at], edits.get(at, UNEDITED)
        if part.kind is Kind.CALL and signature_left is None:
            signature_left = edit.drop and _is_signed(block)
        if edit.drop:
            continue
        substantial |= part.kind is not Kind.REPLY or bool(part.text or edit.content)
        if part.kind is Kind.CALL and signature_left:
            kept.append(block if _is_signed(block) else {**decode_fields(block), "thoughtSignature": UNSIGNED})
            signature_left = False
        elif part.kind is Kind.RESULT and edit.content is not None:
            kept.append(_new_result(block, edit.content))
        else:
            kept += common.edit_block(block, part, replace(edit, marker=None), _blocks)
    return kept if substantial or kept == blocks else []


def _is_signed(block: Raw) -> bool:
    return "thoughtSignature" in _camel(decode_fields(block))


def _new_result(block: Raw, content: Content) -> Json:
    fields = decode_fields(block)
    key = "functionResponse" if "functionResponse" in fields else "function_response"
    result = without(decode_fields(fields[key]), "parts") | {"response": {"output": content.text}}
    if content.images:
        result["parts"] = [_media(image) for image in content.images]
    return {**fields, key: result}


def _merged(first: bytes, second: bytes) -> bytes:
    """One content with the parts of both. The parts themselves stay apart, as signed ones must."""
    earlier, later = decode_fields(first), decode_fields(second)
    return encode({**earlier, "parts": _raw_list(earlier.get("parts")) + _raw_list(later.get("parts"))})


def _usage(usage: Json) -> Usage:
    thinking = dig(int, usage, "thoughtsTokenCount")
    return Usage(
        input=dig(int, usage, "promptTokenCount"),
        cached=dig(int, usage, "cachedContentTokenCount"),
        output=dig(int, usage, "candidatesTokenCount") + thinking,
        thinking=thinking,
    )

"""OpenAI Chat Completions, and the many servers that imitate it.

An assistant message's parts are its reasoning, then its content, then its calls.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from aperture_ctx.engine.dialects import common, openai
from aperture_ctx.engine.dialects.base import Dialect, Piece, decode_array, decode_fields
from aperture_ctx.engine.dialects.common import PDF, UNEDITED
from aperture_ctx.engine.dialects.failures import error_of
from aperture_ctx.engine.dialects.wire import (
    Json,
    canonical,
    decode,
    dig,
    digest,
    encode,
    field,
    starts_with,
    string,
    with_fields,
    without,
)
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Fields, Message, Params, Part, Reply
from aperture_ctx.engine.words import Kind, Role

REASONING_TEXTS = ("reasoning_content", "reasoning", "reasoning_text")
REASONING_RECORDS = ("reasoning_details", "reasoning_opaque", "thinking_blocks")
IMAGES_OF_RESULT = "[Aperture, not the user: the images of the tool result above.]"
ADDED_OPENING = b'{"role":"user"'
ENDED_BY_MODEL = ("stop", "tool_calls", "function_call")


class Chat(Dialect):
    name = "chat"
    array_key = "messages"

    def endpoint(self, path: str) -> Endpoint | None:
        return Endpoint.GENERATE if path.endswith("/chat/completions") else None

    def params(self, path: str, fields: Fields) -> Params:
        return Params(
            model=openai.model_of(path, fields),
            head=openai.tools_head(fields.get("tools") or fields.get("functions")),
            cache_seconds=openai.cache_seconds(fields),
        )

    def parse(self, raw: bytes) -> Message:
        message = decode(raw)
        role = common.ROLES[message["role"]]
        if message["role"] == "function" or any(message.get(key) for key in ("function_call", "audio", "refusal")):
            return Message(raw, role, (common.unknown_part(message),))
        parts = [_block_part(block, role) for block in common.as_blocks(message.get("content"), "text")]
        if message["role"] == "tool":
            parts = [common.result_part(string(message.get("tool_call_id")), parts)]
        elif role is Role.ASSISTANT:
            parts = [*_reasoning(message), *parts, *map(_call_part, message.get("tool_calls") or ())]
        return Message(raw, role, tuple(parts) or (common.EMPTY,))

    def rewrite(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        fields = decode_fields(message.raw)
        edited = _edited(fields, message, edits)
        kept = [] if edited is None else [message.raw if edited == fields else encode(edited)]
        output = edits.get(0, UNEDITED).content if message.parts[0].kind is Kind.RESULT else None
        pictures = [Content(IMAGES_OF_RESULT, output.images)] if output and output.images else []
        return kept + [self.say(Role.USER, content) for content in (*pictures, *common.added(edits.items()))]

    def say(self, role: Role, content: Content) -> bytes:
        return encode({"role": role, "content": _blocks(content) if content.images else content.text})

    def arrange(self, pieces: list[Piece]) -> list[Piece]:
        return common.results_first(pieces, ADDED_OPENING, lambda raw: field(decode_fields(raw), "role") == "tool")

    def takes_text(self, messages: Sequence[Message]) -> bool:
        return bool(messages) and messages[-1].role is not Role.ASSISTANT

    def marker_seconds(self, marker: Any) -> int:
        return common.lifetime(marker)

    def summary_body(self, fields: Fields, messages: Sequence[bytes], max_tokens: int) -> bytes:
        changes: Json = {"max_tokens" if "max_tokens" in fields else "max_completion_tokens": max_tokens}
        if field(fields, "tools"):
            changes["tool_choice"] = "none"
        if field(fields, "stream"):
            changes["stream_options"] = dig(dict, field(fields, "stream_options")) | {"include_usage": True}
        return self.join(with_fields(fields, changes, ("response_format", "stop", "n", "prediction")), messages)

    def read_reply(self, events: Iterable[Any]) -> Reply:
        reply = Reply()
        texts = []
        for event in events:
            reply.id = dig(str, event, "id") or reply.id
            reply.error = error_of(event) or reply.error
            if usage := dig(dict, event, "usage"):
                reply.usage = openai.usage_of(usage, "prompt", "completion")
            for choice in dig(list, event, "choices"):
                if dig(int, choice, "index") == 0:
                    message = dig(dict, choice, "delta") or dig(dict, choice, "message")
                    texts.append(dig(str, message, "content"))
                    reply.calls_tools |= bool(message.get("tool_calls") or message.get("function_call"))
                    reply.complete |= dig(str, choice, "finish_reason") in ENDED_BY_MODEL
        reply.text = "".join(texts)
        reply.complete &= not reply.error
        return reply


def _block_part(block: Json, role: Role) -> Part:
    match block["type"]:
        case "text":
            return Part(common.TEXT_KINDS[role], string(block["text"]), marker=common.marker_of(block))
        case "image_url":
            return openai.media_part(block, dig(dict, block, "image_url") or block, common.SOME_IMAGE)
        case "file":
            return openai.media_part(block, block["file"], PDF)
        case _:
            return common.unknown_part(block)


def _reasoning(message: Json) -> list[Part]:
    """Each compatible server has its own fields for it."""
    text = next((found for key in REASONING_TEXTS if (found := dig(str, message, key))), "")
    records = [message[key] for key in REASONING_RECORDS if message.get(key)]
    if not text and not records:
        return []
    text = text or "".join(dig(str, record, "text") for record in dig(list, message, "reasoning_details"))
    return [Part(Kind.THINKING, text, digest(canonical(records) if records else text))]


def _call_part(call: Json) -> Part:
    if "function" in call:
        tool, given = call["function"], common.json_arguments(call["function"].get("arguments") or {})
    else:
        tool, given = call["custom"], call["custom"].get("input")
    return common.call_part(string(call.get("id")), string(tool["name"]), given)


def _blocks(content: Content) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": content.text}] if content.text else []
    for image in content.images:
        if image.media_type == PDF:
            blocks.append({"type": "file", "file": openai.file_fields(image)})
        else:
            blocks.append({"type": "image_url", "image_url": {"url": common.url_of(image)}})
    return blocks


def _edited(fields: Fields, message: Message, edits: Mapping[int, Edit]) -> Json | None:
    pairs = [(part, edits.get(at, UNEDITED)) for at, part in enumerate(message.parts)]
    if any(edit.drop for _, edit in pairs) and all(edit.drop or part.kind is Kind.THINKING for part, edit in pairs):
        return None  # reasoning alone is not a message
    if message.parts[0].kind is Kind.RESULT:
        return fields | _new_output(fields, *pairs[0])
    edited: Json = dict(fields)
    if any(part.kind is Kind.THINKING and edit.drop for part, edit in pairs):
        edited = without(edited, *REASONING_TEXTS, *REASONING_RECORDS)
    calls = [edit for part, edit in pairs if part.kind is Kind.CALL]
    if any(edit.drop for edit in calls):
        originals = zip(decode_array(fields["tool_calls"]), calls, strict=True)
        edited["tool_calls"] = [call for call, edit in originals if not edit.drop]
        if not edited["tool_calls"]:
            del edited["tool_calls"]
    edited |= _new_content(fields, [pair for pair in pairs if pair[0].kind not in (Kind.THINKING, Kind.CALL)])
    return None if edited.get("content", "") is None and "tool_calls" not in edited else edited


def _new_content(fields: Fields, pairs: list[tuple[Part, Edit]]) -> Json:
    blocks = common.raw_blocks(fields.get("content"), "text")
    if len(blocks) != len(pairs):
        return {}
    kept = [new for block, pair in zip(blocks, pairs, strict=True) for new in common.edit_block(block, *pair, _blocks)]
    if kept == blocks:
        return {}
    # Many compatible servers take only a string, so a string stays one where it can.
    if starts_with(fields["content"], b'"') and len(kept) == 1 and kept[0].keys() == {"type", "text"}:
        return {"content": kept[0]["text"]}
    return {"content": kept or None}


def _new_output(fields: Fields, part: Part, edit: Edit) -> Json:
    marker = common.marker_after(part, edit)
    if edit.content is None:
        if marker == part.marker or not part.text:
            return {}
        return {"content": common.marked(common.as_blocks(field(fields, "content"), "text"), marker)}
    content = Content(edit.content.text)  # a tool message holds only text
    return {"content": common.marked(_blocks(content), marker) if marker else content.text}

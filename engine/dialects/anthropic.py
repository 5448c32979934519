"""Anthropic Messages, also as Bedrock, Vertex, Foundry, OpenRouter and Copilot serve it."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from msgspec import Raw
from msgspec.structs import replace

from aperture_ctx.engine.dialects import common
from aperture_ctx.engine.dialects.base import Dialect, Piece, decode_array, decode_body, decode_fields
from aperture_ctx.engine.dialects.common import FILE_ID, PDF, UNEDITED, marked, marker_of
from aperture_ctx.engine.dialects.failures import error_of
from aperture_ctx.engine.dialects.wire import (
    Json,
    canonical,
    decode,
    dig,
    digest,
    encode,
    field,
    remembered,
    starts_with,
    string,
    with_fields,
    without,
)
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Fields, Image, Message, Params, Part, Reply
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind, Role

DIRECT_PATH = re.compile(r"/messages(/count_tokens)?$")
VERTEX_PATH = re.compile(r"/publishers/anthropic/models/([^/:]+):(?:rawPredict|streamRawPredict)$")
BEDROCK_PATH = re.compile(r"/model/(.+)/(?:invoke|invoke-with-response-stream|count-tokens)$")
BEDROCK_CLAUDE = re.compile(r"anthropic|claude|inference-profile|provisioned-model")
BEDROCK_COUNT = "invokeModel"  # a field that records that the request came in Bedrock's counting envelope

BILLING_LINE = "x-anthropic-billing-header:"
BINDING_BETA = "thinking-binding-controls-2026-08-01"
ONE_REQUEST_ONLY = ("thread", "compaction", "resumption", "fallback_credit_token", "diagnostics", "safeguards")
ENDED_BY_MODEL = ("end_turn", "tool_use", "stop_sequence")


class Anthropic(Dialect):
    name = "anthropic"
    array_key = "messages"
    max_markers = 4

    def endpoint(self, path: str) -> Endpoint | None:
        hosted = VERTEX_PATH.search(path) or (BEDROCK_PATH.search(path) and BEDROCK_CLAUDE.search(path))
        if not hosted and (not DIRECT_PATH.search(path) or "/threads/" in path):
            return None
        return Endpoint.COUNT if "/count_tokens" in path or "/count-tokens" in path else Endpoint.GENERATE

    def split(self, body: bytes) -> tuple[Fields, list[Raw]]:
        fields = decode_body(body)
        if self.array_key not in fields:
            inner = base64.b64decode(decode(fields["input"])[BEDROCK_COUNT]["body"])
            fields = with_fields(decode_fields(inner), {BEDROCK_COUNT: True})
        return fields, decode_array(fields[self.array_key])

    def join(self, fields: Fields, messages: Sequence[bytes]) -> bytes:
        body = super().join(without(fields, BEDROCK_COUNT), messages)
        return encode({"input": {BEDROCK_COUNT: {"body": body}}}) if BEDROCK_COUNT in fields else body

    def params(self, path: str, fields: Fields) -> Params:
        tools, tool_markers = _tools(fields.get("tools"))
        system, system_markers = _system(fields.get("system"))
        markers = [marker for marker in (*tool_markers, *system_markers, field(fields, "cache_control")) if marker]
        thread = field(fields, "thread")
        continued = dig(str, thread, "type") == "continue"
        return Params(
            model=string(field(fields, "model")) or _model_in(path),
            head=tools + system,
            markers=len(markers),
            cache_seconds=common.lifetime(markers[-1]) if markers else 0,
            held_by_server="it continues a message thread" if continued else "",
            continues=dig(str, thread, "previous_message_id"),
            frozen=bool(field(fields, "fallback_credit_token") or dig(str, field(fields, "resumption"), "token")),
            can_drop_thinking=dig(str, field(fields, "thinking"), "type") in ("adaptive", "enabled"),
        )

    def parse(self, raw: bytes) -> Message:
        message = decode(raw)
        role = common.ROLES[message["role"]]
        parts = [_part(block, role) for block in common.as_blocks(message.get("content"), "text")]
        if role is Role.SYSTEM and (message.get("output_config") or message.get("clear_at")):
            parts = [replace(part, fixed=True) for part in parts]
        return Message(raw, role, tuple(parts) or (common.EMPTY,))

    def rewrite(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        fields = decode_fields(message.raw)
        blocks = common.raw_blocks(fields.get("content"), "text")
        kept: list[Any] = []
        waiting: list[Json] = []  # added text, which no result may follow
        last_result = max((at for at, part in enumerate(message.parts) if part.kind is Kind.RESULT), default=-1)
        for at, part in enumerate(message.parts):
            edit = edits.get(at, UNEDITED)
            if "clear_at" in fields:
                edit = replace(edit, marker=None)
            if blocks:
                kept += _edited(blocks[at], part, edit)
            waiting += marked([b for text in edit.after for b in _blocks(text)], edit.marker if edit.drop else None)
            if message.role is Role.USER and at >= last_result:
                kept += waiting
                waiting = []

        if kept == blocks and (blocks or not edits.get(0, UNEDITED).drop):
            messages = [message.raw]
        else:
            messages = [encode({**fields, "content": kept})] if kept else []
        if waiting:
            # Nothing may come between a call and its result, nor between a system message and the reply.
            leads = message.role is Role.SYSTEM or any(part.kind is Kind.CALL for part in message.parts)
            messages.insert(0 if leads else len(messages), encode({"role": "user", "content": waiting}))
        return messages

    def say(self, role: Role, content: Content) -> bytes:
        return encode({"role": role, "content": _blocks(content)})

    def arrange(self, pieces: list[Piece]) -> list[Piece]:
        """A system message waits for the next place between a user turn and the reply to it."""
        arranged: list[Piece] = []
        held: list[Piece] = []
        system = Role.SYSTEM
        for piece in pieces:
            if piece.role is system:
                held.append(piece)
                continue
            if held and _may_stand(held, arranged[-1] if arranged else None, piece):
                arranged += held
                held = []
            elif held:
                held = [self._unmarked(waiting) for waiting in held]
            arranged.append(piece)
        if held and _may_stand(held, arranged[-1] if arranged else None, None):
            arranged += held
        return arranged

    def _unmarked(self, piece: Piece) -> Piece:
        """A marker that moved past another could put a long lifetime after a short one."""
        if b'"cache_control"' not in piece.raw:
            return piece
        message = self.read(piece.raw)
        (raw,) = self.rewrite(message, dict.fromkeys(range(len(message.parts)), Edit(unmark=True)))
        return replace(piece, raw=raw)

    def takes_text(self, messages: Sequence[Message]) -> bool:
        """Not on a turn that the model continues, nor while a server tool or a program waits for results."""
        at = len(messages) - 1
        while at >= 0 and messages[at].role is Role.SYSTEM:
            at -= 1
        if at < 0 or messages[at].role is Role.ASSISTANT:
            return False
        reply = next((messages[i].parts for i in range(at, -1, -1) if messages[i].role is Role.ASSISTANT), ())
        answered = {part.call_id for part in reply if not part.tool}
        return not any(part.fixed and part.tool and part.call_id not in answered for part in reply)

    def marker_seconds(self, marker: Any) -> int:
        return common.lifetime(marker)

    def ask_to_drop_thinking(self, fields: Fields, headers: Mapping[str, str]) -> tuple[Fields, dict[str, str]]:
        thinking = dig(dict, field(fields, "thinking"))
        if thinking.get("type") not in ("adaptive", "enabled"):
            return fields, {}
        binding = dig(dict, thinking, "block_binding") | {"prefix_mismatch_behavior": "drop_block"}
        fields = with_fields(fields, {"thinking": thinking | {"block_binding": binding}})
        if dig(str, field(fields, "anthropic_version")).startswith("bedrock"):
            betas = dig(list, field(fields, "anthropic_beta"))
            return with_fields(fields, {"anthropic_beta": _with_binding(betas)}), {}
        betas = headers.get("anthropic-beta", "").replace(",", " ").split()
        return fields, {"anthropic-beta": ",".join(_with_binding(betas))}

    def summary_body(self, fields: Fields, messages: Sequence[bytes], max_tokens: int) -> bytes:
        """A change of `tool_choice` loses the cached messages, so only one that forces a call is replaced."""
        changes: Json = {"max_tokens": max_tokens + dig(int, field(fields, "thinking"), "budget_tokens")}
        if dig(str, field(fields, "tool_choice"), "type") in ("any", "tool"):
            changes["tool_choice"] = {"type": "none"}
        if "format" in (output := dig(dict, field(fields, "output_config"))):
            changes["output_config"] = without(output, "format")
        return self.join(with_fields(fields, changes, (*ONE_REQUEST_ONLY, "stop_sequences")), messages)

    def read_reply(self, events: Iterable[Any]) -> Reply:
        reply = Reply()
        usage: Json = {}
        texts = []
        for event in events:
            reply.error = error_of(event) or reply.error
            message = dig(dict, event, "message") or event
            reply.id = dig(str, message, "id") or reply.id
            usage |= {key: value for key, value in dig(dict, message, "usage").items() if value is not None}
            for block in (*dig(list, message, "content"), dig(dict, event, "content_block"), dig(dict, event, "delta")):
                texts.append(dig(str, block, "text"))
                reply.calls_tools |= dig(str, block, "type") == "tool_use"
            if stop := dig(str, message, "stop_reason") or dig(str, event, "delta", "stop_reason"):
                reply.complete = stop in ENDED_BY_MODEL
            if changes := dig(list, message, "input_transformations"):
                reply.dropped_thinking = sum(map(_dropped_for_prefix, changes))
        reply.text = "".join(texts)
        reply.usage = _usage(usage) if "input_tokens" in usage else None
        reply.complete &= not reply.error
        return reply


def _model_in(path: str) -> str:
    path = path.partition("?")[0]
    match = VERTEX_PATH.search(path) or BEDROCK_PATH.search(path)
    return unquote(match[1]).rpartition("/")[2] if match else ""


@remembered
def _tools(tools: Any) -> tuple[tuple[Part, ...], list[Any]]:
    """The part and its markers. Its identity leaves out deferred tools, which come and go at no cost."""
    if not tools:
        return (), []
    markers = [marker for tool in tools if (marker := marker_of(tool))]
    loaded = digest(canonical([without(tool, "cache_control") for tool in tools if not tool.get("defer_loading")]))
    named = ((tool.get("name") or tool.get("type"), tool) for tool in tools)
    return (common.tools_part(named, loaded, markers[-1] if markers else None),), markers


@remembered
def _system(system: Any) -> tuple[tuple[Part, ...], list[Any]]:
    blocks = common.as_blocks(system, "text")
    parts = [Part(Kind.SYSTEM, string(block["text"]), marker=marker_of(block), fixed=True) for block in blocks]
    return tuple(part for part in parts if not part.text.startswith(BILLING_LINE)), [part.marker for part in parts]


def _part(block: Json, role: Role) -> Part:
    marker = marker_of(block)
    match block["type"]:
        case "text":
            return Part(common.TEXT_KINDS[role], string(block["text"]), marker=marker)
        case "thinking" | "redacted_thinking":
            signature = string(block.get("signature") or block.get("data"))
            return Part(Kind.THINKING, string(block.get("thinking")), digest(signature))
        case "tool_use":
            programmatic = dig(str, block, "caller", "type") not in ("", "direct")
            name = string(block["name"])
            return common.call_part(
                string(block["id"]), name, block.get("input", {}), marker=marker, fixed=programmatic
            )
        case "tool_result":
            inner = [_part(inner, role) for inner in common.as_blocks(block.get("content"), "text")]
            status = block.get("status")
            failed = bool(block.get("is_error")) or status == "failed"
            part = common.result_part(string(block["tool_use_id"]), inner, failed=failed, fixed=status == "running")
            return replace(part, marker=marker) if marker else part
        case "image" | "document":
            # Citations count documents across the request, so a cited one cannot leave.
            part = _media(block, role)
            return replace(part, marker=marker, fixed=part.fixed or dig(bool, block, "citations", "enabled"))
        case "tool_addition":
            return replace(common.unknown_part(block), kind=Kind.TOOLS)
        case "server_tool_use" | "mcp_tool_use":
            return common.unknown_part(block, call_id=string(block["id"]), tool=string(block["name"]))
        case _:
            return common.unknown_part(block, call_id=dig(str, block, "tool_use_id"))


def _media(block: Json, role: Role) -> Part:
    source = block["source"]
    media_type = string(source.get("media_type")) or (PDF if block["type"] == "document" else common.SOME_IMAGE)
    match source["type"]:
        case "base64":
            return common.image_part(Image(media_type, string(source["data"])))
        case "url":
            return common.image_part(Image(media_type, url=string(source["url"])))
        case "file":
            return common.image_part(Image(media_type, url=FILE_ID + source["file_id"]))
        case "text":
            return Part(common.TEXT_KINDS[role], string(source["data"]))
        case _:
            return common.unknown_part(block)


def _blocks(content: Content) -> list[Json]:
    blocks: list[Json] = [{"type": "text", "text": content.text}] if content.text.strip() else []
    for image in content.images:
        if image.data:
            source = {"type": "base64", "media_type": image.media_type, "data": image.data}
        elif image.url.startswith(FILE_ID):
            source = {"type": "file", "file_id": image.url.removeprefix(FILE_ID)}
        else:
            source = {"type": "url", "url": image.url}
        blocks.append({"type": "document" if image.media_type == PDF else "image", "source": source})
    return blocks


def _edited(block: Raw, part: Part, edit: Edit) -> list[Any]:
    if part.kind is not Kind.RESULT or edit.drop:
        return common.edit_block(block, part, edit, _blocks)
    marker = common.marker_after(part, edit)
    if edit.content is None and marker == part.marker:
        return [block]
    result: Json = decode_fields(block)
    if edit.content is not None:
        result = without(result, "is_error")
        result["content"] = _blocks(edit.content) if edit.content.images else edit.content.text
        if part.failed and "status" in result:
            result["status"] = "completed"
    elif part.marker and "content" in result and starts_with(result["content"], b"["):
        result["content"] = marked(decode(result["content"]), None)
    return marked([result], marker)


def _may_stand(system: list[Piece], before: Piece | None, after: Piece | None) -> bool:
    """Whether system messages may stand here: by the general rule, or because the client put them so."""
    precedes_reply = after is None or after.role is Role.ASSISTANT
    if precedes_reply and before and before.role is Role.USER:
        return True
    start = before.index + 1 if before else 0
    indexes = [piece.index for piece in (*system, after) if piece]
    undisturbed = indexes == list(range(start, start + len(indexes)))
    return undisturbed and (precedes_reply or not any(decode(piece.raw).get("content") for piece in system))


def _with_binding(betas: list[str]) -> list[str]:
    return betas if BINDING_BETA in betas else [*betas, BINDING_BETA]


def _dropped_for_prefix(change: Any) -> bool:
    return dig(str, change, "type") == "thinking_dropped" and dig(str, change, "reason").startswith("prefix")


def _usage(total: Json) -> Usage:
    """The totals add up over a server tool's loop; the last turn of that loop has the context's true size."""
    turns = [turn for turn in dig(list, total, "iterations") if dig(str, turn, "type") == "message"]
    last = turns[-1] if turns else total
    cached, written = dig(int, last, "cache_read_input_tokens"), dig(int, last, "cache_creation_input_tokens")
    details = dig(dict, total, "output_tokens_details")
    return Usage(
        input=dig(int, last, "input_tokens") + cached + written,
        cached=cached,
        written=written,
        output=dig(int, last, "output_tokens"),
        thinking=dig(int, details, "thinking_tokens") if details else None,
    )

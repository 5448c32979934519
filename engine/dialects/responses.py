"""OpenAI Responses. Each item of `input` is a message: a call, a result and a piece of reasoning have one part."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Raw
from msgspec.structs import replace

from aperture_ctx.engine.dialects import common, openai
from aperture_ctx.engine.dialects.base import Dialect, Piece, decode_array, decode_body, decode_fields
from aperture_ctx.engine.dialects.common import FILE_ID, PDF, UNEDITED
from aperture_ctx.engine.dialects.failures import error_of
from aperture_ctx.engine.dialects.wire import (
    Json,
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
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Fields, Message, Params, Part, Reply
from aperture_ctx.engine.words import Kind, Role

ENDPOINTS = {
    "/responses": Endpoint.GENERATE,
    "/responses/input_tokens": Endpoint.COUNT,
    "/responses/compact": Endpoint.COMPACT,
}
CALLS = ("function_call", "custom_tool_call", "shell_call", "local_shell_call", "apply_patch_call")
CODEX_METADATA = "internal_chat_message_metadata_passthrough"
ITEM_REFERENCE = re.compile(rb'"item_reference"')
ADDED_OPENING = b'{"role":"user","type":"message"'  # how `say` opens a user message; clients order these keys otherwise


class Responses(Dialect):
    name = "responses"
    array_key = "input"
    drops_thinking_unasked = True

    def endpoint(self, path: str) -> Endpoint | None:
        return next((endpoint for ending, endpoint in ENDPOINTS.items() if path.endswith(ending)), None)

    def split(self, body: bytes) -> tuple[Fields, list[Raw]]:
        fields = decode_body(body)
        items = fields.get("input", Raw(b"[]"))
        if starts_with(items, b'"'):
            return fields, [Raw(encode({"role": "user", "content": items}))]
        return fields, decode_array(items)

    def params(self, path: str, fields: Fields) -> Params:
        previous = string(field(fields, "previous_response_id"))
        return Params(
            model=openai.model_of(path, fields),
            head=openai.tools_head(fields.get("tools")) + _instructions(fields.get("instructions")),
            cache_seconds=openai.cache_seconds(fields),
            held_by_server="it continues an earlier response" if previous else _stored_elsewhere(fields),
            continues=previous,
            can_drop_thinking=True,
        )

    def parse(self, raw: bytes) -> Message:
        item = decode(raw)
        kind = string(item.get("type")) or ("message" if "role" in item else "item_reference")
        if kind == "message":
            role = common.ROLES[item["role"]]
            return Message(raw, role, _message_parts(item, role))
        return Message(raw, _role_of(item, kind), (_item_part(item, kind),))

    def rewrite(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        item = decode_fields(message.raw)
        edited = _edited(item, message, edits)
        kept = [] if edited is None else [message.raw if edited == item else encode(edited)]
        return kept + [self.say(Role.USER, content) for content in common.added(edits.items())]

    def say(self, role: Role, content: Content) -> bytes:
        name = "developer" if role is Role.SYSTEM else role
        return encode({"role": name, "type": "message", "content": _blocks(content, role)})

    def arrange(self, pieces: list[Piece]) -> list[Piece]:
        return common.results_first(pieces, ADDED_OPENING, lambda raw: _type_of(decode_fields(raw)).endswith("_output"))

    def takes_text(self, messages: Sequence[Message]) -> bool:
        """Not while a program waits for the results of its own calls."""
        return bool(messages) and not (messages[-1].parts[0].kind is Kind.RESULT and messages[-1].parts[0].fixed)

    def marker_seconds(self, marker: Any) -> int:
        return common.lifetime(marker)

    def summary_body(self, fields: Fields, messages: Sequence[bytes], max_tokens: int) -> bytes:
        changes: Json = {"tool_choice": "none", "max_output_tokens": max_tokens}
        if "format" in (text := dig(dict, field(fields, "text"))):
            changes["text"] = without(text, "format")
        omit = ("background", "background_options", "context_management")
        return self.join(with_fields(fields, changes, omit), messages)

    def read_reply(self, events: Iterable[Any]) -> Reply:
        reply = Reply()
        deltas: list[str] = []
        items: list[Any] = []  # some hosts leave them out of the last event
        for event in events:
            kind = dig(str, event, "type")
            if kind == "response.output_text.delta":
                deltas.append(dig(str, event, "delta"))
            elif kind == "response.output_item.done":
                items.append(dig(dict, event, "item"))
            else:
                response = dig(dict, event, "response") or event
                items = dig(list, response, "output") or items
                _read_response(reply, response, kind)
        blocks = [
            block for item in items if dig(str, item, "type") == "message" for block in dig(list, item, "content")
        ]
        reply.text = "".join(dig(str, block, "text") for block in blocks) or "".join(deltas)
        reply.calls_tools = any(dig(str, item, "type") in (*CALLS, "computer_call") for item in items)
        reply.complete &= not reply.error
        return reply


@remembered
def _instructions(text: Any) -> tuple[Part, ...]:
    return (Part(Kind.SYSTEM, text, fixed=True),) if string(text) else ()


def _stored_elsewhere(fields: Fields) -> str:
    if field(fields, "conversation"):
        return "it belongs to a stored conversation"
    if field(fields, "store") is not False and ITEM_REFERENCE.search(fields.get("input", b"")):
        return "it refers to stored items"
    return ""


def _type_of(item: Fields) -> str:
    return string(field(item, "type")) or "message"


def _role_of(item: Json, kind: str) -> Role:
    if kind.endswith("_output") or kind in ("mcp_approval_response", "agent_message"):
        return Role.USER
    if kind.endswith("_call") or kind in ("reasoning", "program", "mcp_list_tools", "mcp_approval_request"):
        return Role.ASSISTANT
    return common.ROLES.get(dig(str, item, "role"), Role.SYSTEM)


def _message_parts(item: Json, role: Role) -> tuple[Part, ...]:
    sources = dig(list, item, CODEX_METADATA, "content_item_kinds")
    parts = []
    for at, block in enumerate(common.as_blocks(item.get("content"), "input_text")):
        part = _block_part(block, role)
        if part.kind is Kind.USER and at < len(sources) and dig(str, sources[at]).endswith("instructions"):
            part = replace(part, kind=Kind.INSTRUCTION)
        parts.append(part if part.identity else replace(part, identity=string(item.get("id"))))
    return tuple(parts) or (common.EMPTY,)


def _block_part(block: Json, role: Role) -> Part:
    match block["type"]:
        case "input_text" | "output_text" | "text":
            return Part(common.TEXT_KINDS[role], string(block["text"]), marker=common.marker_of(block))
        case "input_image":
            return openai.media_part(block, block, common.SOME_IMAGE)
        case "input_file":
            return openai.media_part(block, block, PDF)
        case _:
            return common.unknown_part(block)


def _item_part(item: Json, kind: str) -> Part:
    call_id = string(item.get("call_id"))
    programmatic = dig(str, item, "caller", "type") == "program"
    if kind in CALLS:
        tool = openai.full_name(item.get("namespace"), item.get("name") or kind.removesuffix("_call"))
        given = common.json_arguments(item["arguments"]) if kind == "function_call" else item.get("input")
        given = item.get("action") or item.get("operation") or given or {}
        return common.call_part(call_id, tool, given, fixed=programmatic or kind == "local_shell_call")
    if kind.removesuffix("_output") in CALLS:
        failed = item.get("status") == "failed"
        call_id = call_id or (string(item.get("id")) if kind == "local_shell_call_output" else "")
        return common.result_part(call_id, _output_parts(item, kind), failed=failed, fixed=programmatic or not call_id)
    if kind == "reasoning":
        texts = [string(block.get("text")) for key in ("summary", "content") for block in item.get(key) or ()]
        identity = string(item.get("id")) or digest(string(item.get("encrypted_content")))
        return Part(Kind.THINKING, "\n".join(texts), identity)
    if kind in ("additional_tools", "tool_search_output"):
        return common.tools_part(openai.named_tools(item["tools"]), string(item.get("id")))
    hidden = (CODEX_METADATA, "result") if kind == "image_generation_call" else (CODEX_METADATA,)
    return common.unknown_part({key: value for key, value in without(item, *hidden).items() if value is not None})


def _output_parts(item: Json, kind: str) -> list[Part]:
    if kind == "shell_call_output":
        return [Part(Kind.RESULT, string(run.get(key))) for run in item["output"] for key in ("stdout", "stderr")]
    return [_block_part(block, Role.USER) for block in common.as_blocks(item.get("output"), "input_text")]


def _blocks(content: Content, role: Role = Role.USER) -> list[Json]:
    if role is Role.ASSISTANT:
        return [{"type": "output_text", "text": content.text, "annotations": []}]
    blocks: list[Json] = [{"type": "input_text", "text": content.text}] if content.text else []
    for image in content.images:
        if image.media_type == PDF:
            blocks.append({"type": "input_file", **openai.file_fields(image)})
        elif image.url.startswith(FILE_ID):
            blocks.append({"type": "input_image", "detail": "auto", **openai.file_fields(image)})
        else:
            blocks.append({"type": "input_image", "detail": "auto", "image_url": common.url_of(image)})
    return blocks


def _edited(item: Fields, message: Message, edits: Mapping[int, Edit]) -> Json | None:
    if all(edits.get(at, UNEDITED).drop for at in range(len(message.parts))):
        return None
    first = message.parts[0]
    edited: Json = dict(item)
    if first.kind is Kind.RESULT:
        edited |= _new_output(item, first, edits.get(0, UNEDITED))
    elif _type_of(item) == "message":
        edited |= _new_content(item, message, edits)
        if edited.get("content") == []:
            return None
    detached = any(edit.detach for edit in edits.values()) and first.kind is not Kind.THINKING
    # The other items that a model makes cannot do without their id.
    if detached and message.role is Role.ASSISTANT and _type_of(item) in ("message", *CALLS):
        return edited if _type_of(item) == "local_shell_call" else without(edited, "id")
    return edited


def _new_content(item: Fields, message: Message, edits: Mapping[int, Edit]) -> Json:
    replying = message.role is Role.ASSISTANT
    blocks = common.raw_blocks(item.get("content"), "output_text" if replying else "input_text")
    write = partial(_blocks, role=message.role)
    kept: list[Any] = []
    origins: list[int] = []
    for at, block in enumerate(blocks):
        edit = edits.get(at, UNEDITED)
        new = common.edit_block(block, message.parts[at], replace(edit, marker=None) if replying else edit, write)
        kept += new
        origins += [at] * len(new)
    if kept == blocks:
        return {}
    changes: Json = {"content": kept}
    if metadata := field(item, CODEX_METADATA):
        # Codex describes each block in lists that run beside the content.
        for key in ("content_item_kinds", "content_item_metadata"):
            if len(dig(list, metadata, key)) == len(blocks):
                metadata[key] = [metadata[key][at] for at in origins]
        changes[CODEX_METADATA] = metadata
    return changes


def _new_output(item: Fields, part: Part, edit: Edit) -> Json:
    kind = _type_of(item)
    takes_blocks = kind in ("function_call_output", "custom_tool_call_output")
    marker = common.marker_after(part, edit) if takes_blocks else None
    if edit.content is None:
        if marker == part.marker:
            return {}
        return {"output": common.marked(common.as_blocks(field(item, "output"), "input_text"), marker)}
    output: Any = edit.content.text
    if kind == "shell_call_output":
        output = [{"stdout": output, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}]
    elif takes_blocks and (marker or edit.content.images):
        output = common.marked(_blocks(edit.content), marker)
    return {"output": output} | ({"status": "completed"} if part.failed else {})


def _read_response(reply: Reply, response: Any, event_type: str) -> None:
    reply.id = dig(str, response, "id") or reply.id
    reply.error = error_of(response) or reply.error
    reply.complete |= event_type == "response.completed" or dig(str, response, "status") == "completed"
    if usage := dig(dict, response, "usage"):
        reply.usage = openai.usage_of(usage, "input", "output")
    if changes := dig(list, response, "input_transformations"):
        reply.dropped_thinking = sum(dig(str, change, "reason") == "prefix_mismatch" for change in changes)

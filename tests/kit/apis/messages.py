"""Anthropic Messages."""

import re
from dataclasses import replace
from itertools import groupby

from kit.apis.base import Api, Refusal, compact, halves, require
from kit.cache import fingerprints
from kit.view import Part, View
from kit.wire import Response

BINDS_THINKING = re.compile(r"(opus|sonnet|haiku)-5-[5-9]|(fable|mythos)-5-\d")
BINDING_BETA = "thinking-binding-controls-2026-08-01"
ATTRIBUTION = "x-anthropic-billing-header"
LOOK_BACK = 20
ERROR_TYPES = {413: "request_too_large", 429: "rate_limit_error", 500: "api_error", 529: "overloaded_error"}


def blocks_of(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content


def lifetime(block):
    marker = block.get("cache_control")
    return 0 if not marker else 3600 if marker.get("ttl") == "1h" else 300


def unmarked(block):
    return {key: value for key, value in block.items() if key != "cache_control"}


def parts_of(block, role):
    match block["type"]:
        case "text":
            parts = [Part("text", role, block["text"])]
        case "image" | "document":
            parts = [Part("image", role, block["source"].get("data") or compact(block["source"]))]
        case "thinking":
            parts = [Part("thinking", role, block["thinking"], block["signature"])]
        case "tool_use":
            parts = [Part("call", role, compact(block["input"]), block["id"], block["name"])]
        case "tool_result":
            inner = [part for piece in blocks_of(block.get("content", "")) for part in parts_of(piece, role)]
            text = "\n".join(part.text for part in inner if part.kind != "image")
            parts = [Part("result", role, text, block["tool_use_id"])]
            parts += [replace(part, id=block["tool_use_id"], marker=0) for part in inner if part.kind == "image"]
            block = next((piece for piece in blocks_of(block.get("content", "")) if lifetime(piece)), block)
        case _:
            parts = [Part("other", role, compact(unmarked(block)))]
    return [*parts[:-1], replace(parts[-1], marker=lifetime(block))]


def turns_of(messages):
    """Neighbours of one role are one turn. A system message with no content only sets options."""
    spoken = [message for message in messages if message["role"] != "system" or message.get("content")]
    return [
        (role, [block for message in run for block in blocks_of(message["content"])])
        for role, run in groupby(spoken, lambda message: message["role"])
    ]


def check_content(role, blocks):
    for block in blocks:
        kind = block["type"]
        if kind == "text":
            require(block["text"].strip(), "messages: text content blocks must be non-empty")
        elif kind in ("tool_use", "thinking"):
            require(role == "assistant", f"messages: `{kind}` blocks belong in assistant messages")
            require(kind == "tool_use" or not lifetime(block), "thinking.cache_control: Extra inputs are not permitted")
        elif kind == "tool_result":
            inner = blocks_of(block.get("content", ""))
            require(role == "user", "messages: `tool_result` blocks belong in user messages")
            require(inner or not block.get("is_error"), "tool_result: an error must have non-empty content")
            kinds = {piece["type"] for piece in inner}
            require(
                "tool_reference" not in kinds or len(kinds) == 1, "tool_reference cannot be mixed with other content"
            )
            check_content(role, inner)


def check_pairs(turns):
    seen, waiting = set(), []
    for index, (_, blocks) in enumerate(turns):
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        leading = [block.get("tool_use_id") for block in blocks[: len(results)]]
        require(len(set(results)) == len(results), f"messages.{index}: each tool_use must have a single result")
        for call in results:
            require(
                call in waiting, f"messages.{index}: unexpected `tool_use_id` found in `tool_result` blocks: {call}"
            )
        for call in waiting:
            message = f"messages.{index}: `tool_use` ids were found without `tool_result` blocks immediately after"
            require(call in leading, f"{message}: {call}")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(
            len(seen | set(waiting)) == len(seen) + len(waiting), f"messages.{index}: `tool_use` ids must be unique"
        )
        seen.update(waiting)


def check_order(roles):
    require(roles and roles[0] == "user", "messages: the first message must be the user's")
    require(roles[-1] != "assistant", "This model does not support assistant message prefill")
    for before, role, after in zip(roles, roles[1:], [*roles[2:], "assistant"], strict=False):
        placed = role != "system" or (before, after) == ("user", "assistant")
        require(placed, "messages: a system message must follow a user turn, and be last or precede an assistant turn")


def check_markers(body):
    blocks = [*body.get("tools", []), *blocks_of(body.get("system", ""))]
    for block in (block for message in body["messages"] for block in blocks_of(message.get("content", ""))):
        blocks += [*(blocks_of(block.get("content", "")) if block["type"] == "tool_result" else []), block]
    lifetimes = list(filter(None, map(lifetime, [*blocks, body])))
    require(len(lifetimes) <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {len(lifetimes)}.")
    require(lifetimes == sorted(lifetimes, reverse=True), "a ttl='1h' block must not come after a ttl='5m' block")


class Messages(Api):
    name = "messages"
    generate_paths = ("/messages",)
    count_paths = ("/messages/count_tokens",)
    call_prefix = "toolu_"
    characters_per_token = 2.9
    cache_minimum = 512

    def read(self, body):
        parts = []
        if tools := [tool for tool in body.get("tools", []) if not tool.get("defer_loading")]:
            parts.append(Part("tools", "system", compact([*map(unmarked, tools)]), marker=max(map(lifetime, tools))))
        for block in blocks_of(body.get("system", "")):
            if not block["text"].startswith(ATTRIBUTION):
                parts.append(Part("system", "system", block["text"], marker=lifetime(block)))
        parts += [part for role, blocks in turns_of(body["messages"]) for b in blocks for part in parts_of(b, role)]
        if lifetime(body):
            parts[-1] = replace(parts[-1], marker=lifetime(body))
        return parts

    def check(self, exchange, provider):
        body = exchange.body
        for index, message in enumerate(body["messages"]):
            filled = message["role"] == "system" or message["content"]
            require(filled, f"messages.{index}: all messages must have non-empty content")
        turns = turns_of(body["messages"])
        for role, blocks in turns:
            check_content(role, blocks)
        check_order([role for role, _ in turns])
        check_pairs(turns)
        check_markers(body)
        if "block_binding" in body.get("thinking", {}):
            allowed = provider.allows_drop_block and self._has_beta(exchange) and self.thinks(exchange)
            require(allowed, "thinking.block_binding: Extra inputs are not permitted")

    def thinks(self, exchange):
        return exchange.body.get("thinking", {}).get("type") in ("adaptive", "enabled")

    def judge_thinking(self, exchange, provider):
        binding = exchange.body.get("thinking", {}).get("block_binding", {})
        prefixes = fingerprints(exchange.sent.without("thinking"))
        view, length, previous = View(), 0, None
        for part in exchange.sent:
            if part.kind != "thinking":
                view.append(part)
                length += 1
                continue
            invalid = f"messages.{length}.content.0: Invalid `signature` in `thinking` block"
            thought = provider.thoughts.get(part.id)
            require(thought and not part.text, invalid)
            if thought.model != exchange.model:
                continue
            holds = thought.prefix == prefixes[length] and previous in (None, thought.previous)
            if holds or not BINDS_THINKING.search(exchange.model):
                view.append(part)
                previous = part.id
            elif binding.get("prefix_mismatch_behavior") == "drop_block":
                exchange.dropped.append(part)
            else:
                raise Refusal(f"{invalid}. The block is bound to a different conversation.")
        exchange.view = view

    def markers(self, view):
        return {end: part.marker for end, part in enumerate(view, 1) if part.marker}

    def reach(self, view, marker):
        """A run of calls, or of results, is one position."""
        positions = 0
        for end in range(marker, 0, -1):
            kind = view[end - 1].kind
            positions += end == marker or kind not in ("call", "result") or view[end].kind != kind
            if positions > LOOK_BACK:
                return
            yield end

    def too_long(self, tokens, window):
        return Refusal(f"prompt is too long: {tokens} tokens > {window} maximum")

    def error(self, refusal):
        error = {"type": ERROR_TYPES.get(refusal.status, "invalid_request_error"), "message": str(refusal)}
        return Response.plain({"type": "error", "error": error}, refusal.status)

    def content(self, turn):
        return [
            *([{"type": "thinking", "thinking": "", "signature": turn.signature}] if turn.signature else []),
            *([{"type": "text", "text": turn.text}] if turn.text else []),
            *({"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in turn.calls),
        ]

    def reply(self, exchange):
        turn, usage = exchange.turn, exchange.usage
        message = {
            "id": f"msg_{turn.number:04}",
            "type": "message",
            "role": "assistant",
            "model": exchange.model,
            "content": self.content(turn),
            "stop_reason": "tool_use" if turn.calls else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": usage.input - usage.cached - usage.written,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.written,
                "output_tokens": usage.output,
                "output_tokens_details": {"thinking_tokens": usage.thinking},
            },
        }
        if self._has_beta(exchange):
            dropped = {"type": "thinking_dropped", "path": "messages.1.content.0", "reason": "prefix_binding_mismatch"}
            message["input_transformations"] = [dropped] * len(exchange.dropped)
        return message

    def events(self, exchange):
        message = self.reply(exchange)
        output = {key: message["usage"].pop(key) for key in ("output_tokens", "output_tokens_details")}
        opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message | opening}
        yield {"type": "ping"}
        for index, block in enumerate(message["content"]):
            empty, deltas = self._deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": output}
        yield {"type": "message_stop"}

    def _deltas(self, block):
        if block["type"] == "thinking":
            return {"signature": ""}, [{"type": "signature_delta", "signature": block["signature"]}]
        if block["type"] == "text":
            return {"text": ""}, [{"type": "text_delta", "text": piece} for piece in halves(block["text"])]
        pieces = halves(compact(block["input"]))
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]

    def _has_beta(self, exchange):
        return BINDING_BETA in re.split(r",\s*", exchange.request.headers.get("anthropic-beta", ""))

"""OpenAI Chat Completions."""

from kit.apis.base import Api, compact, halves, require
from kit.view import Part, View

ROLES = {"developer": "system", "tool": "user"}


def content_parts(content, role):
    pieces = [{"text": content}] if isinstance(content, str) else content or []
    return View(
        Part("text", role, piece["text"])
        if "text" in piece
        else Part("image", role, piece["image_url"]["url"].rpartition(",")[2])
        for piece in pieces
        if piece.get("text") != ""
    )


def parts_of(message):
    role = ROLES.get(message["role"], message["role"])
    parts = content_parts(message.get("content"), role)
    if message["role"] == "tool":
        require(not parts.of("image"), "Image URLs are only allowed for messages with role 'user'.")
        return [Part("result", role, parts.text, message["tool_call_id"])]
    thinking = message.get("reasoning_content")
    return [
        *([Part("thinking", role, id=thinking)] if thinking else []),
        *parts,
        *(
            Part("call", role, call["function"]["arguments"], call["id"], call["function"]["name"])
            for call in message.get("tool_calls", [])
        ),
    ]


class Chat(Api):
    name = "chat"
    generate_paths = ("/chat/completions",)

    def read(self, body):
        tools = [Part("tools", "system", compact(body["tools"]))] if body.get("tools") else []
        return tools + [part for message in body["messages"] for part in parts_of(message)]

    def check(self, exchange, provider):
        unanswered = "An assistant message with 'tool_calls' must be followed by tool messages responding to each"
        waiting = []
        require(exchange.body["messages"], "Invalid 'messages': empty array.")
        for index, message in enumerate(exchange.body["messages"]):
            if message["role"] == "tool":
                asked = message["tool_call_id"] in waiting
                require(asked, f"messages[{index}]: a 'tool' message must answer a message with 'tool_calls'.")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, f"{unanswered} 'tool_call_id'. Unanswered: {waiting}")
            require(message.get("tool_calls") != [], f"Invalid 'messages[{index}].tool_calls': empty array.")
            require(message.get("content") or message.get("tool_calls"), f"messages[{index}]: content is required.")
            waiting = [call["id"] for call in message.get("tool_calls", [])]
        require(not waiting, f"{unanswered} 'tool_call_id'. Unanswered: {waiting}")

    def message(self, turn):
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": compact(call.arguments)}}
            for call in turn.calls
        ]
        return {
            "role": "assistant",
            "content": turn.text or None,
            **({"reasoning_content": turn.signature} if turn.signature else {}),
            **({"tool_calls": calls} if calls else {}),
        }

    def reply(self, exchange):
        turn, usage = exchange.turn, exchange.usage
        finish = "tool_calls" if turn.calls else "stop"
        return {
            "id": f"chatcmpl-{turn.number}",
            "object": "chat.completion",
            "created": 1_799_000_000,
            "model": exchange.model,
            "choices": [{"index": 0, "message": self.message(turn), "finish_reason": finish}],
            "usage": {
                "prompt_tokens": usage.input,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens": usage.output,
                "completion_tokens_details": {"reasoning_tokens": usage.thinking},
                "total_tokens": usage.input + usage.output,
            },
        }

    def events(self, exchange):
        chunk = self.reply(exchange) | {"object": "chat.completion.chunk"}
        usage, choice = chunk.pop("usage"), chunk["choices"][0]
        message = choice["message"]
        deltas = [
            {"role": "assistant"},
            *({"reasoning_content": piece} for piece in halves(message.get("reasoning_content", ""))),
            *({"content": piece} for piece in halves(message["content"] or "")),
            *({"tool_calls": [{"index": index, **call}]} for index, call in enumerate(message.get("tool_calls", []))),
        ]
        yield from (chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if exchange.body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": usage}
        yield "[DONE]"

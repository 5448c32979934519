"""OpenAI Responses."""

import re
from collections import Counter

from kit.apis.base import Api, compact, halves, require
from kit.view import Part, View

BINDS_REASONING = re.compile(r"gpt-6\.[2-9]")
CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
PASSTHROUGH = "internal_chat_message_metadata_passthrough"


def type_of(item):
    return item.get("type", "message")


def items_of(body):
    return [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]


def pieces_of(content):
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else content


def content_parts(content, role, call_id=""):
    return [
        Part("text", role, piece["text"])
        if "text" in piece
        else Part("image", role, piece["image_url"].rpartition(",")[2], call_id)
        if "image_url" in piece
        else Part("other", role, compact(piece))
        for piece in pieces_of(content)
    ]


def parts_of(item):
    kind = type_of(item)
    if kind == "message":
        return content_parts(item["content"], item["role"].replace("developer", "system"))
    if kind == "reasoning":
        return [Part("thinking", "assistant", id=item.get("encrypted_content") or "")]
    if kind in CALLS:
        tool = "__".join(filter(None, (item.get("namespace"), item["name"])))
        return [Part("call", "assistant", item.get("arguments", item.get("input")), item["call_id"], tool)]
    if kind in OUTPUTS:
        inner = View(content_parts(item["output"], "user", item["call_id"]))
        return [Part("result", "user", inner.without("image").text, item["call_id"]), *inner.of("image")]
    if kind == "additional_tools":
        return [Part("tools", "system", compact(item["tools"]))]
    return [Part("other", "user", compact({key: item[key] for key in item if key not in ("id", PASSTHROUGH)}))]


def is_models(item):
    return type_of(item) in CALLS or item.get("role") == "assistant"


def check_pairs(items):
    waiting = Counter()
    for item in items:
        if type_of(item) in CALLS:
            waiting[item["call_id"]] += 1
        elif type_of(item) in OUTPUTS:
            call = item["call_id"]
            require(call in waiting, f"No tool call found for function call output with call_id {call}.")
            waiting[call] = max(0, waiting[call] - 1)
    for call in +waiting:
        require(False, f"No tool output found for function call {call}.")


def check_reasoning(items, thoughts):
    """An id that the provider gave names its reply, and the item's place in it: rs_7, msg_7, fc_7_0."""
    reasoned = {str(thought.turn.number) for thought in thoughts.values()}
    present = set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        name = item.get("id") or ""
        if type_of(item) == "reasoning":
            require(item.get("encrypted_content"), "Items are not persisted when `store` is set to false.", status=404)
            thought = thoughts.get(item["encrypted_content"])
            require(thought, "The encrypted content could not be verified.", code="invalid_encrypted_content")
            present.add(str(thought.turn.number))
            first = Responses().output(thought.turn)[1]
            followed = is_models(following) and type_of(following) == first["type"]
            followed = followed and following.get("call_id") == first.get("call_id")
            require(followed, f"Item '{name}' of type 'reasoning' was provided without its required following item.")
        elif is_models(item) and (made := re.fullmatch(r"[a-z]+_(\d+)(_\d+)?", name)):
            alone = made[1] in reasoned and made[1] not in present
            require(not alone, f"Item '{name}' was provided without its required 'reasoning' item: 'rs_{made[1]}'.")


def is_subsequence(parts, whole):
    rest = iter(whole)
    return all(part in rest for part in parts)


class Responses(Api):
    name = "responses"
    generate_paths = ("/responses",)
    count_paths = ("/responses/input_tokens",)

    def read(self, body):
        return [
            *([Part("tools", "system", compact(body["tools"]))] if body.get("tools") else []),
            *([Part("system", "system", body["instructions"])] if body.get("instructions") else []),
            *(part for item in items_of(body) for part in parts_of(item)),
        ]

    def check(self, exchange, provider):
        items = items_of(exchange.body)
        require(items, "Missing required parameter: 'input'.")
        for index, item in enumerate(items):
            if type_of(item) == "message":
                require(item["content"], f"Invalid 'input[{index}].content': empty.")
                wrong = "input_text" if item["role"] == "assistant" else "output_text"
                kinds = [] if isinstance(item["content"], str) else [piece["type"] for piece in item["content"]]
                require(wrong not in kinds, f"Invalid value: '{wrong}' in input[{index}].")
            last = index == len(items) - 1
            require(last or type_of(item) != "compaction_trigger", "`compaction_trigger` must be the last item.")
        names = Counter(item["id"] for item in items if item.get("id"))
        require(len(names) == names.total(), f"Duplicate item found with id {names.most_common(1)}.")
        if not exchange.body.get("previous_response_id"):
            check_pairs(items)
        check_reasoning(items, provider.thoughts)

    def judge_thinking(self, exchange, provider):
        """Deleting whole items leaves later reasoning valid. Adding or changing one does not."""
        view, before = View(), []
        for part in exchange.sent:
            if part.kind != "thinking":
                view.append(part)
                before.append(part)
            elif (thought := provider.thoughts[part.id]).model == exchange.model:
                holds = not BINDS_REASONING.search(exchange.model) or is_subsequence(before, thought.view)
                (view if holds else exchange.dropped).append(part)
        exchange.view = view

    def output(self, turn):
        number = turn.number
        if turn.compaction:
            return [{"type": "compaction", "id": f"cmp_{number}", "encrypted_content": f"Compacted{number}"}]
        items = []
        if turn.signature:
            items.append(
                {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": turn.signature}
            )
        if turn.text:
            content = [{"type": "output_text", "text": turn.text, "annotations": []}]
            phase = "commentary" if turn.calls else "final_answer"
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed"}
            items.append(message | {"phase": phase, "content": content})
        for index, call in enumerate(turn.calls):
            if isinstance(call.arguments, str):
                item = {"type": "custom_tool_call", "id": f"ctc_{number}_{index}", "input": call.arguments}
            else:
                item = {"type": "function_call", "id": f"fc_{number}_{index}", "arguments": compact(call.arguments)}
            namespace = {"namespace": call.namespace} if call.namespace else {}
            items.append(item | {"status": "completed", "call_id": call.id, "name": call.name} | namespace)
        return items

    def reply(self, exchange):
        usage = exchange.usage
        return {
            "id": f"resp_{exchange.turn.number}",
            "object": "response",
            "created_at": 1_799_000_000,
            "status": "completed",
            "model": exchange.model,
            "output": self.output(exchange.turn),
            "input_transformations": [
                {"id": f"rs_{part.id[3:8].lstrip('0')}", "action": "removed", "reason": "prefix_mismatch"}
                for part in exchange.dropped
            ],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": usage.thinking},
                "total_tokens": usage.input + usage.output,
            },
        }

    def events(self, exchange):
        return [event | {"sequence_number": number} for number, event in enumerate(self._events(self.reply(exchange)))]

    def _events(self, response):
        opening = {"status": "in_progress", "output": [], "usage": None, "input_transformations": []}
        yield {"type": "response.created", "response": response | opening}
        for index, item in enumerate(response["output"]):
            empty = {key: type(item[key])() for key in ("content", "arguments", "input") if key in item}
            place = {"output_index": index, "item_id": item["id"]}
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            if item["type"] == "message":
                part, place = item["content"][0], place | {"content_index": 0}
                yield {"type": "response.content_part.added", **place, "part": part | {"text": ""}}
                yield from ({"type": "response.output_text.delta", **place, "delta": d} for d in halves(part["text"]))
            for delta in halves(item.get("arguments", "")):
                yield {"type": "response.function_call_arguments.delta", **place, "delta": delta}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": response}

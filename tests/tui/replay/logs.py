"""Session logs in the forms that the clients write."""

import json
from datetime import UTC, datetime

from kit import filler

START = 1_800_000_000


class Log:
    def __init__(self):
        self.records, self.now, self.size, self.inputs = [], START, 20_000, []

    def add(self, **record):
        self.now += 2
        self.records.append({"timestamp": datetime.fromtimestamp(self.now, UTC).isoformat(), **record})

    def bill(self, growth):
        """The input and the cached part of the next request."""
        cached = min(self.inputs[-1], self.size) if self.inputs else 0
        self.size += growth
        self.inputs.append(self.size)
        return self.size, cached

    def task(self, name, reads):
        self.user(f"Work on {name}")
        for number in range(reads):
            self.read(f"{name}_{number}.py")
        self.answer(f"Finished {name}.")
        return self

    @property
    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def save(self, folder):
        (folder / "session.jsonl").write_text(self.text)
        return folder / "session.jsonl"


class ClaudeLog(Log):
    tip = None
    growth = 0

    def node(self, kind, **record):
        uuid = f"uuid-{len(self.records)}"
        self.add(**{"type": kind, "uuid": uuid, "parentUuid": self.tip, "cwd": "/shop", **record})
        self.tip = uuid
        return uuid

    def user(self, content, **record):
        self.growth += len(str(content)) // 3
        return self.node("user", message={"role": "user", "content": content}, **record)

    def reply(self, *blocks, **record):
        size, cached = self.bill(self.growth + 100)
        usage = {"input_tokens": 0, "cache_read_input_tokens": cached, "cache_creation_input_tokens": size - cached}
        message = {
            "id": f"msg_{len(self.records)}",
            "model": "claude-opus-5-6",
            "usage": usage | {"output_tokens": 100},
        }
        self.growth = 0
        return [self.node("assistant", message=message | {"content": [block]}, **record) for block in blocks]

    def read(self, *names):
        thinking = {"type": "thinking", "thinking": "", "signature": f"signature of {names}"}
        calls = [{"type": "tool_use", "id": f"toolu_for_{n}", "name": "Read", "input": {"file_path": n}} for n in names]
        _, *parents = self.reply(thinking, *calls)
        for call, name, parent in reversed(list(zip(calls, names, parents, strict=True))):
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": filler(name, 200)[0]}
            self.user([result], parentUuid=parent)

    def answer(self, text, **record):
        self.reply({"type": "text", "text": text}, **record)

    def compact(self):
        self.node("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.tip)
        self.size, self.growth = 20_000, 0
        self.user("This session is being continued from a previous conversation. All is well.", isCompactSummary=True)


class CodexLog(Log):
    growth = 0

    def __init__(self, usage_first=False):
        super().__init__()
        self.usage_first = usage_first
        self.add(type="session_meta", payload={"cwd": "/shop"})

    def item(self, **item):
        self.add(type="response_item", payload=item)

    def user(self, text):
        self.add(type="turn_context", payload={"model": "gpt-6.3-astra"})
        self.item(type="message", role="user", content=[{"type": "input_text", "text": text}])

    def reply(self, item, output=None):
        size, cached = self.bill(self.growth + 100)
        usage = {"input_tokens": size, "cached_input_tokens": cached, "output_tokens": 100}
        info = {"last_token_usage": usage, "total_token_usage": {"input_tokens": sum(self.inputs)}}
        if self.usage_first:
            self.add(type="event_msg", payload={"type": "token_count", "info": info})
        self.item(type="reasoning", id=f"rs_{len(self.records)}", summary=[], encrypted_content="AAAA")
        self.item(**item)
        if output:
            self.item(type="function_call_output", call_id=item["call_id"], output=output)
        self.add(type="event_msg", payload={"type": "token_count", "info": info})
        self.growth = len(output or "") // 4

    def read(self, name):
        arguments = json.dumps({"cmd": f"cat {name}"})
        call = {"type": "function_call", "name": "exec_command", "call_id": f"call_{name}", "arguments": arguments}
        self.reply(call, filler(name, 200)[0])

    def answer(self, text):
        self.reply({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})

    def compact(self):
        self.size = 20_000
        self.add(type="compacted", payload={"message": "Another language model started to solve this problem. Fine."})

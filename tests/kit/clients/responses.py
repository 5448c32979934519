"""Clients of OpenAI Responses."""

import json

from kit.apis import APIS
from kit.apis.responses import PASSTHROUGH
from kit.clients.base import CONTEXT_TOOLS, SCHEMA, Client
from kit.model import ToolCall, Turn

NAMESPACE = "mcp__aperture"


def text(words):
    return {"type": "input_text", "text": words}


def picture(data):
    return [{"type": "input_image", "image_url": f"data:image/png;base64,{data}"}] if data else []


def function(name):
    return {"type": "function", "name": name, "description": name, "parameters": SCHEMA, "strict": False}


class ResponsesSdk(Client):
    host = "api.openai.com"
    model = "gpt-6.3-astra"

    def _user(self, words, image=""):
        return [{"role": "user", "content": [text(words), *picture(image)] if image else words}]

    def _assistant(self, turn):
        return APIS["responses"].output(turn)

    def _results(self, turn, calls):
        outputs = ([text(call.output), *picture(call.image)] if call.image else call.output for call in calls)
        return [
            {"type": "function_call_output", "call_id": call.id, "output": output}
            for call, output in zip(calls, outputs, strict=True)
        ]

    def _request(self, history, purpose):
        tools = [function(name) for name in self._tool_names()]
        body = {"model": self.model, "instructions": self.system_prompt, "input": history, "tools": tools}
        if purpose == "title":
            body = {"model": self.model, "input": "Name this piece of work."}
        if purpose != "count":
            body |= {"store": False, "stream": self.stream}
        headers = {"user-agent": "OpenAI/Python 3.77.0", "authorization": "Bearer sk-dummy"}
        return "/v1/responses" + "/input_tokens" * (purpose == "count"), headers, body


class Codex(ResponsesSdk):
    has_session = True
    can_count = False
    window_number = 0

    def _message(self, role, kind, *content):
        item = {"type": "message", "id": f"msg_{self.world.new_id()}", "role": role, "content": list(content)}
        return item | {PASSTHROUGH: {"turn_id": "turn", "content_item_kinds": [kind] * len(content)}}

    def _opening(self):
        own = [{"type": "custom", "name": "exec", "description": "Runs JavaScript."}]
        spaces = {"functions": own} | ({NAMESPACE: [*map(function, CONTEXT_TOOLS)]} if self.context_tools else {})
        tools = [{"type": "namespace", "name": name, "description": "", "tools": held} for name, held in spaces.items()]
        rules = (
            f"# AGENTS.md instructions for {self.folder}\n\n<INSTRUCTIONS>\nIndent with four spaces.\n</INSTRUCTIONS>"
        )
        environment = f"<environment_context>\n  <cwd>{self.folder}</cwd>\n</environment_context>"
        return [
            {"type": "additional_tools", "id": f"at_{self.world.new_id()}", "role": "developer", "tools": tools},
            self._message("developer", "model.base_instructions", text(self.system_prompt)),
            self._message("user", "agents_md.instructions", text(rules), text(environment)),
        ]

    def _user(self, words, image=""):
        return [
            *([] if self.history else self._opening()),
            self._message("user", "user.text", text(words), *picture(image)),
        ]

    def _assistant(self, turn):
        """Echoed items are serialised afresh."""
        items = [item | {"content": None} if item["type"] == "reasoning" else item for item in super()._assistant(turn)]
        return [dict(sorted(item.items())) | {PASSTHROUGH: {"turn_id": "turn"}} for item in items]

    def _results(self, turn, calls):
        return [
            {
                "type": "function_call_output" if made.namespace else "custom_tool_call_output",
                "id": f"out_{self.world.new_id()}",
                "call_id": call.id,
                "output": [text(self._heading(call, made)), text(call.output), *picture(call.image)],
            }
            for call, made in zip(calls, turn.calls, strict=True)
        ]

    def _heading(self, call, made):
        outcome = "" if made.namespace else "Script failed\n" if call.failed else "Script completed\n"
        return f"{outcome}Wall time 0.1 seconds\nOutput:\n"

    def _tool_call(self, call):
        match call.action, call.arguments:
            case "read", {"path": path}:
                script = f"exec_command({{cmd: {json.dumps(f'cat {path}')}}})"
            case "shell", {"command": command}:
                script = f"exec_command({{cmd: {json.dumps(command)}}})"
            case "edit", {"path": path, "old": old, "new": new}:
                patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
                script = f"apply_patch({json.dumps(patch)})"
            case name, arguments if name in CONTEXT_TOOLS:
                return ToolCall(name, arguments, NAMESPACE)
            case name, arguments:
                script = f"{name}({json.dumps(arguments)})"
        return ToolCall("exec", f"text(await tools.{script});")

    def title(self):
        history = [*self._opening(), self._message("user", "user.text", text("Name this piece of work."))]
        return self.send('{"title": "Some work"}', "title", history).view

    def compact(self):
        """The user's messages stay, after a fresh opening and before the provider's opaque summary."""
        exchange = self.send(Turn(compaction=True), "compaction", [*self.history, {"type": "compaction_trigger"}])
        said = [item for item in self.history if "user.text" in item.get(PASSTHROUGH, {}).get("content_item_kinds", ())]
        self.history, self._before_turns = [*self._opening(), *said, *self._assistant(exchange.turn)], []
        self.window_number += 1
        return exchange.view

    def _request(self, history, purpose):
        session = (self.parent or self).session
        turn = {
            "session_id": session,
            "thread_id": self.session,
            "window_number": self.window_number,
            "request_kind": "compaction" if purpose == "compaction" else "turn",
            "thread_source": "subagent" if self.parent else "user",
            **({"parent_thread_id": self.parent.session} if self.parent else {}),
            **({"forked_from_thread_id": self.forked_from.session} if self.forked_from else {}),
        }
        if purpose == "aside":
            turn |= {"thread_id": self.world.new_id(), "forked_from_thread_id": self.session}
            turn |= {"thread_source": "tui_side_chat"}
        if purpose == "title":
            turn |= {"thread_id": self.world.new_id(), "thread_source": "thread_title"}
        metadata = {"x-codex-turn-metadata": json.dumps(turn)}
        headers = {
            "user-agent": "codex_exec/0.177.4 (Linux)",
            "originator": "codex_exec",
            "authorization": "Bearer sk-dummy",
            "session-id": session,
            "thread-id": turn["thread_id"],
        }
        body = {
            "model": self.model,
            "stream": True,
            "input": history,
            "tool_choice": "auto",
            "reasoning": {"effort": "low", "context": "all_turns"},
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": session,
            "client_metadata": {"session_id": session, "thread_id": turn["thread_id"], **metadata},
        }
        return "/v1/responses", headers | metadata, body

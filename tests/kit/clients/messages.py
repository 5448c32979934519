"""Clients of Anthropic Messages."""

import json

from kit.apis import APIS
from kit.clients.base import SCHEMA, SUMMARY, Client

BETAS = "claude-code-20250219,interleaved-thinking-2025-05-14,context-management-2025-06-27"
REQUEST_CLASSES = {"aside": "auxiliary", "title": "auxiliary", "compaction": "compaction"}


def text(words):
    return {"type": "text", "text": words}


def picture(data):
    return [{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}] if data else []


class MessagesSdk(Client):
    host = "api.anthropic.com"
    model = "claude-opus-5-6"

    def _user(self, words, image=""):
        return [{"role": "user", "content": [text(words), *picture(image)] if image else words}]

    def _assistant(self, turn):
        return [{"role": "assistant", "content": APIS["messages"].content(turn)}]

    def _results(self, turn, calls):
        return [{"role": "user", "content": [self._result(call) for call in calls]}]

    def _result(self, call):
        listed = call.image or call.action.startswith("context_")
        content = [text(call.output), *picture(call.image)] if listed else call.output
        failure = {"is_error": True} if call.failed else {}
        return {"tool_use_id": call.id, "type": "tool_result", "content": content, **failure}

    def _reused_id(self, index):
        """This API wants ids unique within a history, so only other conversations repeat them."""
        return f"call_{len(self.history)}_{index}"

    def _request(self, history, purpose):
        body = {
            "model": self.model,
            "messages": history,
            "system": self.system_prompt,
            "tools": [{"name": name, "description": name, "input_schema": SCHEMA} for name in self._tool_names()],
            "thinking": {"type": "adaptive"},
        }
        if purpose == "title":
            body = {"model": self.model, "messages": self._user("<session>Name this piece of work.</session>")}
        if purpose != "count":
            body |= {"max_tokens": 32000, "stream": self.stream, "cache_control": {"type": "ephemeral"}}
        headers = {"user-agent": "Anthropic/Python 2.25.0", "anthropic-version": "2023-06-01", "x-api-key": "sk-dummy"}
        return "/v1/messages" + "/count_tokens" * (purpose == "count"), headers, body


class ClaudeCode(MessagesSdk):
    """`class_headers` and a changing attribution line are what it sends when intercepted."""

    has_session = True
    class_headers = False
    marker = {"type": "ephemeral"}
    mcp_prefix = "mcp__aperture__"
    tools = {
        "read": ("Read", "file_path"),
        "shell": ("Bash", "command"),
        "edit": ("Edit", "file_path", "old_string", "new_string"),
    }

    def _user(self, words, image=""):
        if self.history:
            return [{"role": "user", "content": [text(words), *picture(image)]}]
        rules = "<system-reminder>\n# claudeMd\nContents of CLAUDE.md:\nIndent with four spaces.\n</system-reminder>"
        return [
            {"role": "user", "content": [text(rules), text(words), *picture(image)]},
            {"role": "system", "content": [text(f"# Environment\n - Primary working directory: {self.folder}")]},
        ]

    def say(self, words, image=""):
        if self.history and self.history[-1]["role"] == "system":  # straight after a compaction
            self.history[-2]["content"] += [text(words), *picture(image)]
        else:
            super().say(words, image)

    def _results(self, turn, calls):
        return super()._results(turn, calls[::-1])  # parallel results come back in any order

    def interject(self, words, inside_result=False):
        said = f"The user sent a new message while you were working:\n{words}"
        blocks = next(message for message in reversed(self.history) if message["role"] == "user")["content"]
        if inside_result:
            blocks[-1]["content"] += f"\n\n<system-reminder>\n{said}\n</system-reminder>"
        else:
            blocks.append(text(said))

    def remind(self, reminder="The task list is empty."):
        if self.history[-1]["role"] == "user":
            self.history.append(
                {"role": "system", "content": [text(f"<system-reminder>\n{reminder}\n</system-reminder>")]}
            )

    def aside(self, question="What was that file called?"):
        return super().aside(f"[SUGGESTION MODE: {question}]")

    def compact(self):
        prompt = self._user("CRITICAL: Respond with TEXT ONLY. Summarise the work so far.")
        view = self.send(f"<summary>{SUMMARY}</summary>", "compaction", self.history + prompt).view
        self.history, self._before_turns = [], []
        self.history += self._user(f"This session is being continued from a previous conversation.\n{SUMMARY}")
        return view

    def _request(self, history, purpose):
        path, headers, body = super()._request(history, purpose)
        root = self
        while root.parent:
            root = root.parent
        headers |= {
            "user-agent": "claude-cli/2.1.358 (external, sdk-cli)",
            "x-app": "cli",
            "anthropic-beta": BETAS,
            "x-claude-code-session-id": root.session,
        }
        attribution = "x-anthropic-billing-header: cc_version=2.1.358; cc_entrypoint=sdk-cli;"
        if self.parent:
            headers["x-claude-code-agent-id"] = self.session[-12:]
        if self.class_headers:
            headers["x-claude-code-request-class"] = REQUEST_CLASSES.get(purpose, "subagent" if self.parent else "main")
            attribution += f" cch={len(history):05x};"
        body.pop("cache_control", None)
        marked = {"cache_control": self.marker}
        prompt = body.get("system", "Write a title.")
        body["system"] = [text(attribution), text("You are an agent.") | marked, text(prompt) | marked]
        body["metadata"] = {"user_id": json.dumps({"device_id": "d", "account_uuid": "", "session_id": root.session})}
        if purpose == "title":
            body["output_config"] = {"format": {"type": "json_schema", "schema": SCHEMA}}
        else:
            self._place_marker(history, -2 if purpose == "aside" else -1)
        return f"{path}?beta=true", headers, body

    def _place_marker(self, history, index):
        """A message of one text is a list only while it carries the marker."""
        history[index]["content"][-1]["cache_control"] = self.marker
        for message in history:
            first, *rest = message["content"]
            if message["role"] != "assistant" and not rest and first.keys() == {"type", "text"}:
                message["content"] = first["text"]

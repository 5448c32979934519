"""Requests as Claude Code and Codex send them with Aperture's tools wired in, and the replies of their APIs."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.dialects.wire import Json, decode, encode, with_fields
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.tools.declarations import TOOLS

NAMESPACE = "mcp__aperture"


@dataclass(kw_only=True)
class SimulatedClient:
    system: str
    session: str = field(default_factory=lambda: str(uuid.uuid4()))
    dialect: Dialect
    path: str

    def headers(self) -> dict[str, str]:
        raise NotImplementedError

    def body(self, model: str, history: Sequence[bytes]) -> bytes:
        raise NotImplementedError

    def reply(self, usage: Usage, text: str = "") -> Json:
        """What the proxy needs of a reply. The client knows the rest already."""
        raise NotImplementedError


@dataclass(kw_only=True)
class ClaudeCode(SimulatedClient):
    dialect: Dialect = DIALECTS["anthropic"]
    path: str = "/v1/messages"
    cache_ttl: str = "1h"
    large_window: bool = False
    own_tools: Sequence[Json] = ()

    def headers(self) -> dict[str, str]:
        betas = {"anthropic-beta": "context-1m-2025-08-07"} if self.large_window else {}
        return {"x-claude-code-session-id": self.session, "x-claude-code-request-class": "main", **betas}

    def body(self, model: str, history: Sequence[bytes]) -> bytes:
        marker = {"type": "ephemeral", "ttl": self.cache_ttl}
        last = decode(history[-1])
        last["content"][-1]["cache_control"] = marker
        context_tools = [
            {"name": f"{NAMESPACE}__{name}", "description": tool.description, "input_schema": tool.schema}
            for name, tool in TOOLS.items()
        ]
        fields = {
            "model": model,
            "max_tokens": 32_000,
            "thinking": {"type": "adaptive"},
            "tools": [*self.own_tools, *context_tools],
            "system": [{"type": "text", "text": self.system, "cache_control": marker}],
        }
        return self.dialect.join(with_fields({}, fields), [*history[:-1], encode(last)])

    def reply(self, usage: Usage, text: str = "") -> Json:
        return {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "text", "text": text}] if text else [],
            "stop_reason": "end_turn",
            "usage": {
                "input_tokens": usage.input - usage.cached - usage.written,
                "cache_read_input_tokens": usage.cached,
                "cache_creation_input_tokens": usage.written,
                "output_tokens": usage.output,
            },
        }


@dataclass(kw_only=True)
class Codex(SimulatedClient):
    dialect: Dialect = DIALECTS["responses"]
    path: str = "/v1/responses"

    def headers(self) -> dict[str, str]:
        return {"originator": "codex", "thread-id": self.session}

    def body(self, model: str, history: Sequence[bytes]) -> bytes:
        context_tools = [
            {"type": "function", "name": name, "description": tool.description, "parameters": tool.schema}
            for name, tool in TOOLS.items()
        ]
        tools = [{"type": "namespace", "name": NAMESPACE, "tools": context_tools}]
        fields = {"model": model, "store": False, "instructions": self.system, "tools": tools}
        return self.dialect.join(with_fields({}, fields), history)

    def reply(self, usage: Usage, text: str = "") -> Json:
        return {
            "status": "completed",
            "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}] if text else [],
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": usage.cached, "cache_write_tokens": usage.written},
                "output_tokens": usage.output,
            },
        }

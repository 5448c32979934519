"""Codex CLI."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from aperture_ctx.addon.clients.base import Client, decoded, latest_texts
from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.profile import Keep, Origin
from aperture_ctx.engine.words import Kind, Purpose, Role

METADATA = "x-codex-turn-metadata"
SIDE_THREADS = ("tui_side_chat", "thread_title")
COMPACTION = "You are performing a CONTEXT CHECKPOINT COMPACTION"
TRIGGER = re.compile(rb'\{\s*"type":\s*"compaction_trigger"')
SUMMARY = "Another language model started to solve this problem"
WINDOW = 245_000

TRANSIENT = re.compile(r"\s*<(subagent_notification|token_budget)>[\s\S]*</\1>\s*$")
STANDING = re.compile(
    r"\s*(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|skill|recommended_plugins|turn_aborted)>"
    rf"|{SUMMARY})"
)
SHELLS = frozenset({"exec", "exec_command", "shell", "shell_command"})
SKILL_READ = re.compile(r"\b(?:cat|sed)\b[^|;&>\n]{0,300}/skills/[^\s|;&>]{1,200}/SKILL\.md")


class Turn(msgspec.Struct):
    session_id: str | None = None
    thread_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_thread_id: str | None = None
    thread_source: str | None = None
    request_kind: str | None = None


class ClientMetadata(msgspec.Struct):
    turn: str = msgspec.field(name=METADATA, default="")


class Codex(Client):
    name = "codex"
    title = "Codex"
    ca_variable = "CODEX_CA_CERTIFICATE"
    flags = ("--no-daemon",)  # a daemon that is already running would make the requests, by its own route
    folder_pattern = re.compile(r"<cwd>([^<\n]+)</cwd>")
    kept_tools = {"request_user_input": Keep.USER_WORDS, "tool_search": Keep.TOOL_REFERENCE, "update_plan": Keep.TODO}

    def sent(self, headers: Mapping[str, str]) -> bool:
        name = headers.get("originator") or headers.get("user-agent", "")
        return METADATA in headers or name.lower().startswith("codex")

    def demand_full_history(self, headers: Mapping[str, str], body: bytes | None) -> tuple[int, bytes] | None:
        return (426, b"") if body is None else None

    def resend_status(self, headers: Mapping[str, str], intercepted: bool) -> int:
        # With a ChatGPT log-in it shows "Reconnecting" at a redirect from the real host.
        return 503 if intercepted and "chatgpt-account-id" in headers else 307

    def origin(self, headers: Mapping[str, str], fields: Fields, params: Params, messages: Sequence[Message]) -> Origin:
        metadata = decoded(fields.get("client_metadata"), ClientMetadata)
        turn = decoded((metadata and metadata.turn) or headers.get(METADATA), Turn) or Turn()
        thread = (
            turn.thread_id or headers.get("thread-id") or headers.get("session-id") or headers.get("session_id", "")
        )
        parent = turn.parent_thread_id or headers.get("x-codex-parent-thread-id", "")
        if turn.thread_source in SIDE_THREADS:
            return Origin(Purpose.SIDE, turn.forked_from_thread_id or parent or turn.session_id or thread)
        subagent = bool(parent) or turn.thread_source == "subagent" or "x-openai-subagent" in headers
        return Origin(_purpose(turn, messages), thread, parent, subagent)

    def kind(self, part: Part, role: Role) -> Kind:
        if part.kind not in (Kind.USER, Kind.INSTRUCTION):
            return part.kind
        if TRANSIENT.match(part.text):
            return Kind.REMINDER
        return Kind.INSTRUCTION if STANDING.match(part.text) else part.kind

    def reason_to_keep(self, call: Part, result: Part) -> Keep | None:
        if call.tool not in SHELLS:
            return super().reason_to_keep(call, result)
        # It loads a skill by reading its file, and in code mode it calls other tools from a script.
        if "SKILL.md" in call.text and SKILL_READ.search(call.text):
            return Keep.SKILL
        if call.tool == "exec":
            return next((keep for tool, keep in self.kept_tools.items() if f"tools.{tool}(" in call.text), None)
        return None

    def window(self, model: str, headers: Mapping[str, str]) -> int | None:
        return WINDOW

    def is_summary(self, text: str) -> bool:
        return text.startswith(SUMMARY)


def _purpose(turn: Turn, messages: Sequence[Message]) -> Purpose:
    if turn.request_kind:
        return {"turn": Purpose.MAIN, "compaction": Purpose.COMPACTION}.get(turn.request_kind, Purpose.SIDE)
    triggered = any(TRIGGER.match(last.raw) for last in messages[-1:])
    asked = any(text.startswith(COMPACTION) for text in latest_texts(messages[-1:]))
    return Purpose.COMPACTION if triggered or asked else Purpose.MAIN

"""Gemini CLI."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import msgspec

from aperture_ctx.addon.clients.base import Client, decoded, latest_texts
from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.profile import Keep, Origin
from aperture_ctx.engine.words import Kind, Purpose, Role

SNAPSHOT = "<state_snapshot>"
SUBAGENT_PROMPT_ID = re.compile(r"([^#]+)#\d+(?:-verify)?")  # the main agent's has a row of them, or none
WINDOW = 1_048_576 // 2

TRANSIENT = ("Background execution update:\n<background_output>", "System: Potential loop detected")
STANDING = re.compile(
    r"\s*(?:<(session_context|hook_context|loaded_context|state_snapshot)>[\s\S]*</\1>\s*$"
    r"|Here is (?:the|a summary of changes in the) user's editor context)"
)
USER_IN_RESULT = re.compile(r"Plan rejected\. User feedback:|User denied execution")
PROJECT_RULES = "--- End Project Context ---"  # a folder's GEMINI.md, added to the first result from it


class Declaration(msgspec.Struct):
    name: str = ""


class Tool(msgspec.Struct, rename="camel"):
    function_declarations: list[Declaration] = []


class Gemini(Client):
    name = "gemini"
    title = "Gemini CLI"
    folder_pattern = re.compile(r"Workspace Directories:\*\*\s+- (.+)")
    kept_tools = {
        "activate_skill": Keep.SKILL,
        "ask_user": Keep.USER_WORDS,
        "exit_plan_mode": Keep.PLAN,
        "write_todos": Keep.TODO,
    }

    def sent(self, headers: Mapping[str, str]) -> bool:
        agent = headers.get("user-agent", "")
        return agent.startswith("GeminiCLI") or "proxy_client=geminicli" in agent

    def origin(self, headers: Mapping[str, str], fields: Fields, params: Params, messages: Sequence[Message]) -> Origin:
        request = (
            decoded(fields.get("request"), dict[str, msgspec.Raw]) or fields
        )  # a log-in wraps it, and only then sends ids
        session = decoded(request.get("session_id"), str) or ""
        functions = _functions(bytes(request.get("tools", b"")))
        purpose = Purpose.MAIN
        if not functions:
            compacting = any(SNAPSHOT in text[-200:] for text in latest_texts(messages[-1:]))
            purpose = Purpose.COMPACTION if compacting else Purpose.SIDE
        agent = SUBAGENT_PROMPT_ID.fullmatch(decoded(fields.get("user_prompt_id"), str) or "")
        if agent or "complete_task" in functions:
            # Without an id of its own it is known by its blocks, never by the session that it shares.
            return Origin(purpose, f"{session}/{agent[1]}" if agent and session else "", session, subagent=True)
        return Origin(purpose, session)

    def kind(self, part: Part, role: Role) -> Kind:
        if part.kind is not Kind.USER:
            return part.kind
        if part.text.startswith(TRANSIENT):
            return Kind.REMINDER
        return Kind.INSTRUCTION if STANDING.match(part.text) else Kind.USER

    def reason_to_keep(self, call: Part, result: Part) -> Keep | None:
        if USER_IN_RESULT.search(result.text, 0, 120):
            return Keep.USER_WORDS
        if PROJECT_RULES in result.text[-80:]:
            return Keep.INSTRUCTION
        return super().reason_to_keep(call, result)

    def window(self, model: str, headers: Mapping[str, str]) -> int | None:
        return WINDOW

    def is_summary(self, text: str) -> bool:
        return SNAPSHOT in text and text.rstrip().endswith("</state_snapshot>")


@lru_cache(maxsize=16)
def _functions(tools: bytes) -> frozenset[str]:
    return frozenset(each.name for tool in decoded(tools, list[Tool]) or () for each in tool.function_declarations)

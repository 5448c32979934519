"""opencode."""

import re
from collections.abc import Mapping, Sequence

from aperture_ctx.addon.clients.base import Client
from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.profile import Keep, Origin
from aperture_ctx.engine.words import Kind, Purpose, Role

SESSION_HEADERS = ("x-opencode-session-id", "x-opencode-session", "x-session-affinity", "session-id")
ERRANDS = {"You are a title generator": Purpose.SIDE, "You are a context summarization agent": Purpose.COMPACTION}
SUMMARY = "What did we do so far?"
NOTIFICATION = re.compile(r'<task id="[^"]*" state="[^"]*">[\s\S]*</task>\s*$')
STANDING = re.compile(r"\s*<system-reminder>(?!\s*The user sent)[\s\S]*</system-reminder>\s*$")
REFUSAL = "The user rejected permission"
PROJECT_RULES = "<system-reminder>\nInstructions from:"  # a folder's AGENTS.md, added to the first read in it


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    folder_pattern = re.compile(r"Working directory: (.+)")
    kept_tools = {"plan_exit": Keep.PLAN, "question": Keep.USER_WORDS, "skill": Keep.SKILL, "todowrite": Keep.TODO}

    def sent(self, headers: Mapping[str, str]) -> bool:
        return SESSION_HEADERS[0] in headers or headers.get("user-agent", "").startswith("opencode/")

    def origin(self, headers: Mapping[str, str], fields: Fields, params: Params, messages: Sequence[Message]) -> Origin:
        session = next((headers[name] for name in SESSION_HEADERS if name in headers), "")
        parent = headers.get("x-opencode-parent-session-id", "")
        return Origin(_purpose(params, messages), session, parent, subagent=bool(parent))

    def kind(self, part: Part, role: Role) -> Kind:
        if part.kind is not Kind.USER:
            return part.kind
        if NOTIFICATION.match(part.text):
            return Kind.REMINDER
        return Kind.INSTRUCTION if STANDING.match(part.text) else Kind.USER

    def reason_to_keep(self, call: Part, result: Part) -> Keep | None:
        if REFUSAL in result.text[:80]:
            return Keep.USER_WORDS
        if "</system-reminder>" in result.text[-40:] and PROJECT_RULES in result.text:
            return Keep.INSTRUCTION
        return super().reason_to_keep(call, result)

    def is_summary(self, text: str) -> bool:
        return text == SUMMARY


def _purpose(params: Params, messages: Sequence[Message]) -> Purpose:
    """Titles and compactions have no tools, and system prompts of their own."""
    if any(part.kind is Kind.TOOLS for part in params.head):
        return Purpose.MAIN
    prompts = [*params.head, *(part for first in messages[:1] if first.role is Role.SYSTEM for part in first.parts)]
    for opening, purpose in ERRANDS.items():
        if any(opening in part.text[:300] for part in prompts):
            return purpose
    return Purpose.MAIN

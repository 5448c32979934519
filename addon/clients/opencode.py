"""opencode."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from aperture_ctx.addon.clients import config
from aperture_ctx.addon.clients.base import Client
from aperture_ctx.addon.clients.wiring import ORIGINS, Change, Launch, Site, take_option
from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.profile import Keep, Origin
from aperture_ctx.engine.words import Kind, Purpose, Role

SESSION_HEADERS = ("x-opencode-session-id", "x-opencode-session", "x-session-affinity", "session-id")
ERRANDS = {"You are a title generator": Purpose.SIDE, "You are a context summarization agent": Purpose.COMPACTION}
SUMMARY = "What did we do so far?"
NOTIFICATION = re.compile(r'<task id="[^"]*" state="[^"]*">[\s\S]*</task>\s*$')
STANDING = re.compile(r"\s*<system-reminder>(?!\s*The user sent)[\s\S]*</system-reminder>\s*$")
TOOL_MEDIA = "Attached media from tool result:"  # on Chat Completions, where a result cannot hold an image
REFUSAL = "The user rejected permission"
PROJECT_RULES = "<system-reminder>\nInstructions from:"  # a folder's AGENTS.md, added to the first read in it

CONTENT = "OPENCODE_CONFIG_CONTENT"
FILES = ("opencode.json", "opencode.jsonc")
PLACEHOLDER = re.compile(r"\{(env|file):([^}]+)\}")
# By provider: the variable that its SDK reads, and its official URL.
PROVIDERS = {
    "anthropic": ("ANTHROPIC_BASE_URL", ORIGINS["anthropic"] + "/v1"),
    "openai": ("OPENAI_BASE_URL", ORIGINS["openai"] + "/v1"),
    "google": ("", ORIGINS["gemini"] + "/v1beta"),
}


class Opencode(Client):
    name = "opencode"
    title = "opencode"
    resume_latest = ("--continue",)
    resume_session = "--session"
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
        if part.text == TOOL_MEDIA or NOTIFICATION.match(part.text):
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

    def launch(self, site: Site, args: list[str]) -> Launch:
        """Base URLs for the providers that the user gave one, and interception for its catalogue and its log-ins."""
        content = site.environ.get(CONTENT, "")
        found = _base_urls(site, config.parse(content, CONTENT), site.folder)
        saved = [_base_urls(site, config.read(file), file.parent) for file in _files(site, args)]
        run, urls = site.route(config.merge(_from_environ(site), *saved, found))
        providers = {provider: {"options": {"baseURL": url}} for provider, url in urls.items()}
        ours = {"provider": providers, "mcp": {"aperture": _server(site)}}
        merged = json.dumps(config.merge(config.parse(content, CONTENT), ours))
        return Launch(run, args, {CONTENT: merged} | site.intercepted(run, self.ca_variable))

    def setup(self, site: Site) -> list[Change]:
        files = _global_files(site)
        file = next((each for each in reversed(files) if each.exists()), files[1])
        official = {provider: url for provider, (_, url) in PROVIDERS.items()}
        upstreams = official | _from_environ(site) | _base_urls(site, config.read(*files), file.parent)
        return [
            *(
                Change(str(file), ("provider", provider, "options", "baseURL"), site.lasting_url(provider, url))
                for provider, url in upstreams.items()
            ),
            Change(str(file), ("mcp", "aperture"), _server(site), tools=True),
        ]


def _purpose(params: Params, messages: Sequence[Message]) -> Purpose:
    """Titles and compactions have no tools, and system prompts of their own."""
    if any(part.kind is Kind.TOOLS for part in params.head):
        return Purpose.MAIN
    prompts = [*params.head, *(part for first in messages[:1] if first.role is Role.SYSTEM for part in first.parts)]
    for opening, purpose in ERRANDS.items():
        if any(opening in part.text[:300] for part in prompts):
            return purpose
    return Purpose.MAIN


def _global_files(site: Site) -> list[Path]:
    folder = site.path("XDG_CONFIG_HOME", site.home / ".config") / "opencode"
    return [folder / name for name in ("config.json", *FILES)]


def _files(site: Site, args: list[str]) -> list[Path]:
    """Its configuration, the weakest first."""
    named = take_option(args, "--dir")[0] or [arg for arg in args[:1] if os.path.isdir(site.folder / arg)]
    start = (site.folder / named[-1]).resolve() if named else site.folder
    upward = []
    if not site.environ.get("OPENCODE_DISABLE_PROJECT_CONFIG"):
        for folder in (start, *start.parents):
            upward.append(folder)
            if (folder / ".git").exists():
                break
    folders = [*reversed(upward), *(folder / ".opencode" for folder in (*upward, site.home))]
    file, folder_name = site.environ.get("OPENCODE_CONFIG"), site.environ.get("OPENCODE_CONFIG_DIR")
    return [
        *_global_files(site),
        *([site.folder / file] if file else []),
        *(folder / name for folder in folders for name in FILES),
        *(site.folder / folder_name / name for name in FILES if folder_name),
    ]


def _from_environ(site: Site) -> dict[str, str]:
    return {provider: url for provider, (variable, _) in PROVIDERS.items() if (url := site.environ.get(variable))}


def _base_urls(site: Site, settings: Mapping[str, Any], folder: Path) -> dict[str, str]:
    def filled(placeholder: re.Match[str]) -> str:
        if placeholder[1] == "env":
            return site.environ.get(placeholder[2], "")
        return (config.read_text(folder / Path(placeholder[2]).expanduser()) or "").strip()

    providers = config.table(settings, "provider").items()
    urls = {name: PLACEHOLDER.sub(filled, str(config.dig(each, "options", "baseURL"))) for name, each in providers}
    # opencode fills in ${NAME} later, from values of its own, so such a URL is left to interception.
    return {name: url for name, url in urls.items() if url.startswith("http") and "${" not in url}


def _server(site: Site) -> dict[str, Any]:
    return {"type": "local", "command": [*site.aperture, "mcp"], "environment": site.own_env}

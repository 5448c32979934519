"""Gemini CLI."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.addon.clients import config
from aperture_ctx.addon.clients.base import Client, decoded, latest_texts
from aperture_ctx.addon.clients.wiring import ONLY_LISTED, ORIGINS, Change, Launch, Site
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

# By the kind of log-in: the variable that names its server, and the official one.
SERVERS = {
    "gemini-api-key": ("GOOGLE_GEMINI_BASE_URL", ORIGINS["gemini"]),
    "oauth-personal": ("CODE_ASSIST_ENDPOINT", ORIGINS["code-assist"]),
}
VARIABLES = ("GOOGLE_GEMINI_BASE_URL", "CODE_ASSIST_ENDPOINT", "GOOGLE_VERTEX_BASE_URL")
NO_TOOLS = "The model has no context tools in Gemini CLI until you run `aperture setup gemini --tools-only`."


class Declaration(msgspec.Struct):
    name: str = ""


class Tool(msgspec.Struct, rename="camel"):
    function_declarations: list[Declaration] = []


class Gemini(Client):
    name = "gemini"
    title = "Gemini CLI"
    apis = ("gemini",)
    resume_latest = ("--resume", "latest")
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
        # A log-in wraps the request, and only then sends ids.
        request = decoded(fields.get("request"), dict[str, msgspec.Raw]) or fields
        session = decoded(request.get("session_id"), str) or ""
        functions = _functions(bytes(request.get("tools", b"")))
        purpose = Purpose.MAIN
        if not (functions or params.streams_by_path):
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

    def launch(self, site: Site, args: list[str]) -> Launch:
        settings = config.read(_home(site) / ".gemini/settings.json")
        notes = [] if config.dig(settings, "mcpServers", "aperture") else [NO_TOOLS]
        file = _env_file(site, args, settings)
        saved = _servers(config.read(file)) if file else {}
        # A folder's own gateway gets the key only once the user trusts the folder, and Gemini CLI asks that itself.
        withheld = saved and file not in _home_env_files(site) and not _trusted(site, args)
        if withheld:
            notes.append(f"{file} names a gateway, and the folder is not trusted yet. {ONLY_LISTED}")
        official = _official(settings)
        run, urls = site.route(({} if withheld else official | saved) | _servers(site.environ))
        if official and not withheld:
            return Launch(run, args, urls | site.direct(), notes)
        return Launch(run, args, urls | site.intercepted(run, self.ca_variable), notes)

    def setup(self, site: Site) -> list[Change]:
        file = _home(site) / ".gemini/settings.json"
        # It reads only the first of these that exists, so a new one must not hide the other.
        env_files = _home_env_files(site)
        env_file = next((each for each in env_files if each.is_file()), env_files[0])
        upstreams = _official(config.read(file)) | _servers(config.read(env_file)) | _servers(site.environ)
        return [
            Change(str(file), ("mcpServers", "aperture"), site.mcp_server() | {"trust": True}, tools=True),
            *(Change(str(env_file), (name,), site.lasting_url(name, url)) for name, url in upstreams.items()),
        ]


@lru_cache(maxsize=16)
def _functions(tools: bytes) -> frozenset[str]:
    return frozenset(each.name for tool in decoded(tools, list[Tool]) or () for each in tool.function_declarations)


def _home(site: Site) -> Path:
    return site.path("GEMINI_CLI_HOME", site.home)


def _official(settings: Mapping[str, Any]) -> dict[str, str]:
    """Nothing while no log-in is chosen: a base URL would then stop it from starting."""
    server = SERVERS.get(str(config.dig(settings, "security", "auth", "selectedType")))
    return dict([server]) if server else {}


def _servers(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in VARIABLES if env.get(name)}


def _home_env_files(site: Site) -> list[Path]:
    return [_home(site) / ".gemini/.env", _home(site) / ".env"]


def _env_file(site: Site, args: list[str], settings: Mapping[str, Any]) -> Path | None:
    ignored = "--ignore-env" in args or config.dig(settings, "advanced", "ignoreLocalEnv")
    names = (".gemini/.env",) if ignored else (".gemini/.env", ".env")
    upward = [folder / name for folder in (site.folder, *site.folder.parents) for name in names]
    return next((file for file in (*upward, *_home_env_files(site)) if file.is_file()), None)


def _trusted(site: Site, args: list[str]) -> bool:
    if site.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true" or "--skip-trust" in args:
        return True
    rules = config.read(_home(site) / ".gemini/trustedFolders.json")
    for path in sorted(rules, key=len, reverse=True):
        if site.folder.is_relative_to(Path(path).parent if rules[path] == "TRUST_PARENT" else path):
            return bool(rules[path] != "DO_NOT_TRUST")
    return False

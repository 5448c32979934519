"""Codex CLI."""

import json
import re
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.addon.clients import config
from aperture_ctx.addon.clients.base import Client, decoded, latest_texts
from aperture_ctx.addon.clients.wiring import ORIGINS, Change, Launch, Site, take_option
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
    r"\s*(?:# AGENTS\.md instructions|"
    rf"<(?:environment_context|user_instructions|skill|recommended_plugins|turn_aborted)>|{SUMMARY})"
)
SHELLS = frozenset({"exec", "exec_command", "shell", "shell_command"})
SKILL_READ = re.compile(r"\b(?:cat|sed)\b[^|;&>\n]{0,300}(?:codex|\.agents)/(?:skills|plugins)/\S{1,200}/SKILL\.md")

API_URL, LOG_IN_URL = ORIGINS["openai"] + "/v1", ORIGINS["chatgpt"] + "/backend-api/codex"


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
    apis = ("responses",)
    resume_latest = ("resume", "--last")
    resume_session = "resume"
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

    def launch(self, site: Site, args: list[str]) -> Launch:
        overrides, args = take_option(args, "-c", "--config")  # the last of each key counts, so the user's go first
        settings = config.merge(_saved_settings(site, args), *map(_override, overrides))
        keys, upstream = _base_url(site, settings, args)
        if upstream:
            run, urls = site.route({".".join(keys): upstream})
            env = site.direct()
        else:
            run, urls = site.route({})
            env = site.intercepted(run, self.ca_variable, roots=site.environ.get("SSL_CERT_FILE", ""))
        server = _server(site)
        ours = {**urls, **{f"mcp_servers.aperture.env.{name}": value for name, value in server.pop("env").items()}}
        ours |= {f"mcp_servers.aperture.{key}": value for key, value in server.items()}
        overrides += [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in ours.items()]
        flags = [flag for flag in self.flags if flag not in args]
        return Launch(run, [*flags, *(word for each in overrides for word in ("-c", each)), *args], env)

    def setup(self, site: Site) -> list[Change]:
        file = str(_config_folder(site) / "config.toml")
        keys, upstream = _base_url(site, _saved_settings(site, []), [])
        if keys == ("openai_base_url",):
            upstream = upstream or API_URL  # with no log-in, it runs on a key from the environment
        route = [Change(file, keys, site.lasting_url(".".join(keys), upstream))] if upstream else []
        return [*route, Change(file, ("mcp_servers", "aperture"), _server(site), tools=True)]


def _purpose(turn: Turn, messages: Sequence[Message]) -> Purpose:
    if turn.request_kind:
        return {"turn": Purpose.MAIN, "compaction": Purpose.COMPACTION}.get(turn.request_kind, Purpose.SIDE)
    triggered = any(TRIGGER.match(last.raw) for last in messages[-1:])
    asked = any(text.startswith(COMPACTION) for text in latest_texts(messages[-1:]))
    return Purpose.COMPACTION if triggered or asked else Purpose.MAIN


def _config_folder(site: Site) -> Path:
    return site.path("CODEX_HOME", site.home / ".codex")


def _saved_settings(site: Site, args: list[str]) -> dict[str, Any]:
    folder = _config_folder(site)
    profiles, _ = take_option(args, "-p", "--profile")
    layered = [folder / f"{name}.config.toml" for name in profiles[-1:]]
    return config.read(Path("/etc/codex/config.toml"), folder / "config.toml", *layered)


def _override(pair: str) -> Any:
    """One `-c key=value`. As in Codex, a value that is not TOML is a string."""
    key, _, text = pair.partition("=")
    try:
        value = tomllib.loads(f"value={text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip().strip("\"'")
    return config.nest(tuple(key.strip().split(".")), value)


def _base_url(site: Site, settings: Mapping[str, Any], args: list[str]) -> tuple[tuple[str, ...], Any]:
    """The setting that names the provider's URL, and that URL if it can be known."""
    provider = str(settings.get("model_provider", "openai"))
    if provider != "openai":
        keys = ("model_providers", provider, "base_url")
        return keys, config.dig(settings, *keys)
    if "--oss" in args:
        return (), None
    return ("openai_base_url",), settings.get("openai_base_url") or _official_url(site, settings, args)


def _official_url(site: Site, settings: Mapping[str, Any], args: list[str]) -> str | None:
    """It depends on the log-in. Codex is asked, so that Aperture never opens its credentials."""
    if site.environ.get("CODEX_API_KEY") and {"exec", "e", "review"} & set(args):
        return API_URL
    try:
        asked = [site.program or "codex", "login", "status"]
        answer = subprocess.run(asked, env=site.environ, input="", capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return None
    said = answer.stdout + answer.stderr
    if "using ChatGPT" in said:
        return None if "chatgpt_base_url" in settings else LOG_IN_URL
    return API_URL if "API key configured" in said or "using an API key" in said else None


def _server(site: Site) -> dict[str, Any]:
    declared = {"omit_tools_from": ["deferred", "code_mode"], "default_tools_approval_mode": "approve"}
    awaited = {"required": True, "startup_timeout_sec": 60}  # or its first request goes out before the tools are there
    return declared | awaited | site.mcp_server()

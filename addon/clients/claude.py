"""Claude Code."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.addon.clients import config
from aperture_ctx.addon.clients.base import Client, decoded, latest_texts
from aperture_ctx.addon.clients.wiring import ONLY_LISTED, ORIGINS, Change, Launch, Site, keep_files, take_option
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.profile import Keep, Origin
from aperture_ctx.engine.words import Kind, Purpose, Role

OPEN, CLOSE = "<system-reminder>", "</system-reminder>"
LEAD = rf"\s*(?:{OPEN}\s*)?"

HINTED_PURPOSES = {
    "main": Purpose.MAIN,
    "subagent": Purpose.MAIN,
    "auxiliary": Purpose.SIDE,
    "compaction": Purpose.COMPACTION,
}
COMPACTION = re.compile(LEAD + "(?:CRITICAL: Respond with TEXT ONLY|Your task is to create a detailed summary of)")
ASIDE = re.compile(
    LEAD + r"(?:This is a side question from the user|\[SUGGESTION MODE:|The user stepped away and is coming back"
    "|You are now acting as the memory extraction subagent|Perform a web search for the query:)"
)
SUMMARY = "This session is being continued from a previous conversation"
SESSION_IN_USER_ID = re.compile(rb'session(?:_id\\":\s*\\"|_)([0-9a-f-]{36})')

INTERJECTION = "The user sent a new message while you were working"
REFUSALS = ("The user doesn't want to", "[Tool call refused by user]")
ANSWERS = ("Your questions have been answered", "The user answered", "User has answered", "User has approved")
NOTIFICATION = re.compile(
    r"(?:\[SYSTEM NOTIFICATION - NOT USER INPUT\]|A background agent completed a task|<task-notification>"
    r"|<teammate-message\b|<new-diagnostics>)"
)
NOTIFICATION_END = re.compile(
    r"</(?:task-notification|teammate-message)>(?:\s+(?:Read the output file|Full transcript available)[^\n]*)?$"
)
TRANSIENT = re.compile(
    r"The (?:task tools haven't|TodoWrite tool hasn't) been used recently|Whenever you read a file, you should consider"
    r"|<total_tokens>|Token usage: |USD budget: |Output tokens |The user opened the file "
    r"|Your response above was cut off"
    r"|(?![^\n]*(?:CLAUDE|AGENTS)(?:\.local)?\.md )[^\n]{1,400}? (?:was modified, either|changed on disk since)"
)
# The further paragraphs of a transient reminder: numbered lines of a file, or the list of tasks.
CONTINUATION = re.compile(r"\s*\d+[\t→]|\.\.\.|Here are the existing |#\d+\. |\[\d+\. |\s*$")
STANDING = re.compile(
    r"Base directory for this skill:|<local-command-std|<fork-boilerplate>|\[Request interrupted by user"
    r"|<command-name>(?![\s\S]*<command-args>[^<])|<local-command-caveat>|" + SUMMARY
)

MODEL_VERSION = re.compile(r"claude-[a-z]+-(\d)(?:[-.](\d))?(?!\d)")
FIRST_WITH_LARGE_WINDOW = (4, 7)
SMALL_WINDOW, LARGE_WINDOW, RESERVE = 200_000, 400_000, 33_000
WINDOW_HEADER = "x-aperture-window"  # no request states the window, so a launch passes on the user's choice

NO_THREADS = msgspec.json.encode(
    {
        "type": "error",
        "error": {
            "type": "invalid_request_error",
            "message": "Aperture needs the whole history in each request.",
            "details": {"error_code": "thread_unsupported_request"},
        },
    }
)

BASE_URL = "ANTHROPIC_BASE_URL"
CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE")
MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
REFRESH_SECONDS = 10  # of the status line, which else is drawn only after a reply
ALLOW_TOOLS = "mcp__aperture__*"
OWN_HOOK = re.compile(r"(?:/aperture'?|aperture_ctx\S+) hook\b")
SKILL = """---
name: aperture
description: See or change this conversation's context
argument-hint: status | blocks | search | archive | undo | pause | compact | help
disable-model-invocation: true
---
A hook answers this command, and it did not run. Tell the user to run `aperture $ARGUMENTS` in another terminal.
"""


class Threaded(msgspec.Struct):
    thread: dict[str, Any] | None = None


class Claude(Client):
    name = "claude"
    title = "Claude Code"
    apis = ("anthropic",)
    resume_latest = ("--continue",)
    resume_session = "--resume"
    folder_pattern = re.compile(r"(?:Primary w|W)orking directory: (.+)")
    kept_tools = {
        "AskUserQuestion": Keep.USER_WORDS,
        "ExitPlanMode": Keep.PLAN,
        "Skill": Keep.SKILL,
        "TodoWrite": Keep.TODO,
        "ToolSearch": Keep.TOOL_REFERENCE,
    }

    def sent(self, headers: Mapping[str, str]) -> bool:
        if "x-opencode-session-id" in headers:  # its plug-ins may borrow Claude Code's user agent
            return False
        return "x-claude-code-session-id" in headers or headers.get("user-agent", "").startswith("claude-cli/")

    def demand_full_history(self, headers: Mapping[str, str], body: bytes | None) -> tuple[int, bytes] | None:
        # Decoding rules out a tool's argument of the same name.
        if body and _may_be_threaded(headers, body) and (request := decoded(body, Threaded)) and request.thread:
            return 400, NO_THREADS
        return None

    def origin(self, headers: Mapping[str, str], fields: Fields, params: Params, messages: Sequence[Message]) -> Origin:
        session = headers.get("x-claude-code-session-id") or _session_in_metadata(fields)
        hinted = HINTED_PURPOSES.get(headers.get("x-claude-code-request-class", ""))
        purpose = hinted or _purpose(fields, params, messages)
        if not (session and (agent := headers.get("x-claude-code-agent-id"))):
            return Origin(purpose, session)
        spawner = headers.get("x-claude-code-parent-agent-id")
        return Origin(purpose, f"{session}/{agent}", f"{session}/{spawner}" if spawner else session, subagent=True)

    def kind(self, part: Part, role: Role) -> Kind:
        if part.kind not in (Kind.USER, Kind.INSTRUCTION):
            return part.kind
        reminders, rest = _peel(part.text)
        kinds = {_reminder_kind(reminder) for reminder in reminders}
        if rest := rest.strip():
            kinds.add(_reminder_kind(rest) if role is Role.SYSTEM else _text_kind(rest))
        return next((kind for kind in (Kind.USER, Kind.INSTRUCTION, Kind.REMINDER) if kind in kinds), part.kind)

    def reason_to_keep(self, call: Part, result: Part) -> Keep | None:
        text = result.text
        if text.startswith(ANSWERS + REFUSALS) or (result.failed and "the user said:" in text):
            return Keep.USER_WORDS
        if INTERJECTION in text and OPEN in text:
            return Keep.USER_WORDS
        if CLOSE in text[-40:]:
            reminders, output = _peel(text)
            # With no output before it, a reminder is the tool's own answer, such as "the file is empty".
            if output and any(_reminder_kind(reminder) is not Kind.REMINDER for reminder in reminders):
                return Keep.INSTRUCTION
        return super().reason_to_keep(call, result)

    def keeps(self, calls: Sequence[tuple[Part, Part]]) -> dict[int, Keep]:
        return dict.fromkeys(_open_tasks(calls), Keep.TODO) | super().keeps(calls)

    def window(self, model: str, headers: Mapping[str, str]) -> int | None:
        if chosen := re.fullmatch(r"[1-9]\d{5,6}", headers.get(WINDOW_HEADER, "")):
            return int(chosen[0]) - RESERVE
        version = MODEL_VERSION.search(model)
        large = version and (int(version[1]), int(version[2] or 0)) >= FIRST_WITH_LARGE_WINDOW
        return (LARGE_WINDOW if large or "context-1m" in headers.get("anthropic-beta", "") else SMALL_WINDOW) - RESERVE

    def is_summary(self, text: str) -> bool:
        return SUMMARY in text[:400]

    def is_unchanged_stub(self, text: str) -> bool:
        return text.startswith(("Wasted call — file unchanged", "File unchanged since last read"))

    def launch(self, site: Site, args: list[str]) -> Launch:
        given, args = take_option(args, "--settings")  # of two only the last counts, so the user's joins ours
        flagged = _flagged_settings(site, given[-1]) if given else {}
        layers = _saved_settings(site, args)
        managed = config.read(*(Path(folder, "managed-settings.json") for folder in MANAGED))
        settings = config.merge(*layers.values(), flagged, managed)
        env = {**site.environ, **{name: str(value) for name, value in config.table(settings, "env").items()}}

        # A folder's own gateway gets the key only once the user trusts the folder, and Claude Code asks that itself.
        by_project = any(config.dig(layers.get(source), "env", BASE_URL) for source in ("project", "local"))
        imposed = config.dig(managed, "env", BASE_URL) or (by_project and not _trusted(site, args))
        configured = replace(site, environ=env)  # its settings may name a proxy or a CA
        if imposed or _uses_cloud(env):
            run, _ = site.route({})
            wired = configured.intercepted(run, self.ca_variable)
        else:
            run, urls = site.route({BASE_URL: env.get(BASE_URL) or ORIGINS["anthropic"]})
            wired = urls | configured.direct()
        wired |= {"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"} | _window_header(args, settings, env)

        ours = {"env": wired, "statusLine": _status_line(site, settings)}
        if not isinstance(allowed := config.dig(flagged, "permissions", "allow") or [], list):
            raise ApertureError("--settings: `permissions.allow` should be a list.")
        merged = json.dumps(config.merge(flagged, ours, {"permissions": {"allow": [*allowed, ALLOW_TOOLS]}}))
        if flagged or "ANTHROPIC_CUSTOM_HEADERS" in wired:  # may hold a key, and arguments are public
            (site.scratch / "settings.json").write_text(merged)
            merged = str(site.scratch / "settings.json")
        flags = [f"--settings={merged}", "--mcp-config=" + json.dumps({"mcpServers": {"aperture": _server(site)}})]
        if not OWN_HOOK.search(json.dumps(config.table(layers, "user", "hooks"))):  # a second would run commands twice
            flags.append(f"--plugin-dir={_plugin(site)}")
        notes = [f"{BASE_URL} is set by managed settings or by a folder that is not trusted yet. {ONLY_LISTED}"]
        return Launch(run, flags + args, wired, notes if imposed else [])

    def setup(self, site: Site) -> list[Change]:
        folder = _config_folder(site)
        file = str(folder / "settings.json")
        settings = config.read(Path(file))
        env = {**site.environ, **config.table(settings, "env")}
        changes = [
            Change(str(_state_file(site)), ("mcpServers", "aperture"), _server(site), tools=True),
            Change(file, ("permissions", "allow"), ALLOW_TOOLS, append=True, tools=True),
            Change(file, ("hooks", "UserPromptSubmit"), _hook(site), append=True, tools=True),
            Change(str(folder / "skills/aperture/SKILL.md"), (), SKILL, tools=True),
            *(
                Change(file, ("statusLine", key), value, tools=True)
                for key, value in _status_line(site, settings).items()
            ),
        ]
        if not _uses_cloud(env):
            url = site.lasting_url(BASE_URL, env.get(BASE_URL) or ORIGINS["anthropic"])
            changes += [
                Change(file, ("env", BASE_URL), url),
                Change(file, ("env", "CLAUDE_CODE_GATEWAY_HINT_HEADERS"), "1"),
            ]
        return changes


def _may_be_threaded(headers: Mapping[str, str], body: bytes) -> bool:
    """The key lies outside the messages, so the history is searched only if the request names the feature."""
    if "message-threads" in headers.get("anthropic-beta", ""):
        return b'"thread"' in body
    return b'"thread"' in body[: body.find(b'"role"')] + body[body.rfind(b'"role"') :]


def _session_in_metadata(fields: Fields) -> str:
    found = SESSION_IN_USER_ID.search(bytes(fields.get("metadata", b"")))
    return found[1].decode() if found else ""


def _purpose(fields: Fields, params: Params, messages: Sequence[Message]) -> Purpose:
    """Where no header says."""
    texts = latest_texts(messages)
    if any(COMPACTION.match(text) for text in texts):
        return Purpose.COMPACTION
    errand = len(messages) == 1 and _is_errand(fields, params, messages[0].parts[0].text)
    return Purpose.SIDE if errand or any(ASIDE.match(text) for text in texts) else Purpose.MAIN


def _is_errand(fields: Fields, params: Params, opening: str) -> bool:
    """Whether a lone message asks for something like a title, and does not open a conversation that has no tools."""
    head = {part.kind for part in params.head}
    if Kind.TOOLS in head or "context_management" in fields or opening.startswith(OPEN):
        return False
    return Kind.SYSTEM in head or opening.startswith("<session>") or opening == "quota"


def _peel(text: str) -> tuple[list[str], str]:
    """The reminders that end a text, and what comes before them."""
    reminders = []
    text = text.rstrip()
    while text.endswith(CLOSE) and (start := text.rfind(OPEN)) >= 0:
        reminders.append(text[start + len(OPEN) : -len(CLOSE)].strip())
        text = text[:start].rstrip()
    return reminders, text


def _reminder_kind(text: str) -> Kind:
    if text.startswith(INTERJECTION):
        return Kind.USER
    if NOTIFICATION.match(text):
        return Kind.INSTRUCTION if INTERJECTION in text else Kind.REMINDER
    # One system message may hold several reminders, with nothing but a blank line between them.
    first, *others = text.split("\n\n")
    if TRANSIENT.match(first) and all(TRANSIENT.match(each) or CONTINUATION.match(each) for each in others):
        return Kind.REMINDER
    return Kind.USER if INTERJECTION in text else Kind.INSTRUCTION


def _text_kind(text: str) -> Kind:
    if NOTIFICATION.match(text) and NOTIFICATION_END.search(text[-600:]):  # else the user quotes one, and goes on
        return _reminder_kind(text)
    return Kind.INSTRUCTION if STANDING.match(text) else Kind.USER


def _open_tasks(calls: Sequence[tuple[Part, Part]]) -> Iterator[int]:
    """The task tools build the to-do list an entry at a time: the calls that made and last changed each open one."""
    tasks: dict[str, tuple[int, ...]] = {}
    for index, (call, result) in enumerate(calls):
        if call.tool == "TaskCreate" and (made := re.match(r"Task #(\w+)", result.text)):
            tasks[made[1]] = (index,)
        elif call.tool == "TaskUpdate" and call.arguments and not result.failed:
            number = str(call.arguments.get("taskId"))
            if call.arguments.get("status") in ("completed", "deleted"):
                tasks.pop(number, None)
            elif number in tasks:
                tasks[number] = (tasks[number][0], index)
    for indices in tasks.values():
        yield from indices


def _config_folder(site: Site) -> Path:
    return site.path("CLAUDE_CONFIG_DIR", site.home / ".claude")


def _state_file(site: Site) -> Path:
    return site.path("CLAUDE_CONFIG_DIR", site.home) / ".claude.json"


def _flagged_settings(site: Site, value: str) -> dict[str, Any]:
    if value.lstrip().startswith("{"):
        return config.parse(value, "--settings")
    if (text := config.read_text(site.folder / value)) is None:
        raise ApertureError(f"--settings names {value}, which does not exist.")
    return config.parse(text, value)


def _saved_settings(site: Site, args: list[str]) -> dict[str, dict[str, Any]]:
    """By source, the weakest first."""
    files = {
        "user": _config_folder(site) / "settings.json",
        "project": site.folder / ".claude/settings.json",
        "local": site.folder / ".claude/settings.local.json",
    }
    if files["project"] == files["user"]:
        del files["project"]
    chosen, _ = take_option(args, "--setting-sources")
    return {source: config.read(file) for source, file in files.items() if not chosen or source in chosen[-1]}


def _trusted(site: Site, args: list[str]) -> bool:
    if "-p" in args or "--print" in args:  # never asks
        return True
    projects = config.table(config.read(_state_file(site)), "projects")
    return any(
        config.dig(projects, str(each), "hasTrustDialogAccepted") for each in (site.folder, *site.folder.parents)
    )


def _uses_cloud(env: Mapping[str, Any]) -> bool:
    return any(str(env.get(name)).lower() in ("1", "true", "yes", "on") for name in CLOUDS)


def _window_header(args: list[str], settings: Mapping[str, Any], env: Mapping[str, str]) -> dict[str, str]:
    flagged, _ = take_option(args, "--autocompact")
    chosen = env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW") or (
        flagged[-1] if flagged else settings.get("autoCompactWindow")
    )
    size = str(chosen).lower().replace("k", "000").replace("m", "000000")
    if not size.isdecimal():
        return {}
    headers = [*env.get("ANTHROPIC_CUSTOM_HEADERS", "").splitlines(), f"{WINDOW_HEADER}: {max(int(size), 100_000)}"]
    return {"ANTHROPIC_CUSTOM_HEADERS": "\n".join(headers)}


def _status_line(site: Site, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Ours, after the user's own."""
    line = config.table(settings, "statusLine")
    theirs = str(line.get("command") or "")
    if ours := re.search(r"(?:/aperture'?|aperture_ctx\S+) statusline(?: --after (.+))?$", theirs, re.DOTALL):
        theirs = " ".join(shlex.split(ours[1] or ""))
    if theirs:  # may be slow, so it is run no more often than before
        return line | {"type": "command", "command": site.shell_line("statusline", "--after", theirs)}
    return {"refreshInterval": REFRESH_SECONDS} | line | {"type": "command", "command": site.shell_line("statusline")}


def _server(site: Site) -> dict[str, Any]:
    return {"type": "stdio", **site.mcp_server(), "alwaysLoad": True}


def _hook(site: Site) -> dict[str, Any]:
    return {"hooks": [{"type": "command", "command": site.shell_line("hook"), "timeout": 600}]}  # a summary is slow


def _plugin(site: Site) -> Path:
    """What makes `/aperture` a command that is answered locally."""
    return keep_files(
        {
            ".claude-plugin/plugin.json": msgspec.json.encode({"name": "aperture"}),
            "skills/aperture/SKILL.md": SKILL.encode(),
            "hooks/hooks.json": msgspec.json.encode({"hooks": {"UserPromptSubmit": [_hook(site)]}}),
        }
    )

"""How to run each real client without a terminal, and how a model calls its tools."""

import json
from collections import deque

from aperture_ctx.engine.protocol.commands import GetOverview
from aperture_ctx.tui.link import ask
from kit import ToolCall, Turn
from kit.mitmdump import BIN
from kit.user import User

MCP_COMMAND = str(BIN / "aperture")
# One object that satisfies Claude Code's title request and Gemini CLI's routing request.
SIDE_ANSWER = json.dumps(
    {"title": "Work", "complexity_reasoning": "-", "complexity_score": 90, "reasoning": "-", "model_choice": "pro"}
)


class Lines:
    """What the model replies to one agent, in order, and the exchanges in which it did so.

    A reply is a text, a `ToolCall`, a list of parallel calls, or a function from the exchange to one of those.
    """

    def __init__(self, replies=()):
        self.replies, self.exchanges = deque(replies), []

    @property
    def view(self):
        return self.exchanges[-1].view

    def sees(self, file):
        """Whether one tool result holds all of this file."""
        return any(all(line in part.text for line in file.lines) for part in self.view.of("result"))

    def reply(self, exchange):
        self.exchanges.append(exchange)
        reply = self.replies.popleft() if self.replies else "Done."
        reply = reply(exchange) if callable(reply) else reply
        return reply if isinstance(reply, str) else Turn(calls=reply if isinstance(reply, list) else [reply])


class Director:
    """The scripted model. It knows a side request by its lack of tools, and a subagent by its task."""

    def __init__(self):
        self.main = Lines()
        self._subagents = {}

    def subagent(self, task, *replies):
        self._subagents[task] = Lines(replies)
        return self._subagents[task]

    def __call__(self, exchange):
        if not exchange.view.of("tools"):
            return SIDE_ANSWER
        told = exchange.view.without("call", "result", "thinking")
        return next((lines for task, lines in self._subagents.items() if told.has(task)), self.main).reply(exchange)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


class RealClient(User):
    name: str
    program: str  # a pattern under node_modules
    ca_variable = "NODE_EXTRA_CA_CERTS"
    environment = {}  # a dummy key, and switches that keep it quiet

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.allows_context_tools = True
        self._started = False

    @property
    def exchanges(self):
        return self.sandbox.director.main.exchanges

    @property
    def view(self):
        return self.sandbox.director.main.view

    @property
    def conversation(self):
        """There must be just one, however often the client has resumed and whatever it has asked on the side."""
        (conversation,) = (info.id for info in ask(GetOverview()).conversations if info.relation != "subagent")
        return conversation

    @property
    def route(self):
        """The variables that lead it through the sandbox's proxy."""
        proxy = self.sandbox.proxy
        return {"HTTPS_PROXY": proxy.url, self.ca_variable: proxy.ca_file, "NO_PROXY": "localhost,127.0.0.1"}

    def sees(self, file):
        return self.sandbox.director.main.sees(file)

    def _tell_proxy(self, command):
        return ask(command)

    def turn(self, words, *replies):
        """One run of the client, which resumes the last. The model gives these replies, and then says "Done."."""
        script = self.sandbox.director.main
        script.replies.extend(replies)
        done = self.sandbox.run(self.name, *self.arguments(words), environment=self.environment | self.route)
        self._started = True
        assert self.sandbox.provider.refusals == []
        assert done.returncode == 0, done.stdout + done.stderr
        assert not script.replies, f"the client stopped early:\n{done.stdout}{done.stderr}\n{self.view!r}"
        return done


class Claude(RealClient):
    name = "claude"
    program = "@anthropic-ai/claude-code-linux-*/claude"
    environment = {
        "ANTHROPIC_API_KEY": "sk-ant-dummy-00000000000000000000",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }

    def arguments(self, words):
        server = {"command": MCP_COMMAND, "args": ["mcp"], "alwaysLoad": True}
        return [
            *("-p", words, "--permission-mode=default"),
            *["--continue"] * self._started,
            *["--allowedTools=mcp__aperture"] * self.allows_context_tools,
            f"--mcp-config={json.dumps({'mcpServers': {'aperture': server}})}",
        ]

    def read(self, file):
        return ToolCall("Read", {"file_path": str(file.path)})

    def context(self, tool, **arguments):
        return ToolCall(f"mcp__aperture__context_{tool}", arguments)

    def delegate(self, task):
        """The replies that start a subagent and wait for it."""
        arguments = {"description": "Look", "prompt": task, "subagent_type": "general-purpose"}
        return [ToolCall("Agent", arguments | {"run_in_background": False})]


class Codex(RealClient):
    name = "codex"
    program = "@openai/codex-linux-*/vendor/*/bin/codex"
    ca_variable = "CODEX_CA_CERTIFICATE"
    environment = {"CODEX_API_KEY": "sk-dummy"}

    def __init__(self, sandbox):
        super().__init__(sandbox)
        quiet = "check_for_update_on_startup = false\nanalytics.enabled = false\nfeedback.enabled = false\n"
        write(sandbox.home / ".codex/config.toml", quiet)

    def arguments(self, words):
        server = {
            "command": MCP_COMMAND,
            "args": ["mcp"],
            "required": True,
            "omit_tools_from": ["deferred", "code_mode"],
            "default_tools_approval_mode": "approve" if self.allows_context_tools else "prompt",
        }
        options = [f"--config=mcp_servers.aperture.{key}={json.dumps(value)}" for key, value in server.items()]
        access = "danger-full-access" if self.allows_context_tools else "read-only"
        return ["exec", "-s", access, *options, *["resume", "--last"] * self._started, words]

    def read(self, file):
        return ToolCall("exec", f"text((await tools.exec_command({{cmd: 'cat {file.path.name}'}})).output);")

    def context(self, tool, **arguments):
        return ToolCall(f"context_{tool}", arguments, "mcp__aperture")

    def delegate(self, task):
        spawn = ToolCall("spawn_agent", {"task_name": "look", "message": task, "fork_turns": "none"}, "collaboration")
        return [spawn, ToolCall("wait_agent", {"timeout_ms": 60_000}, "collaboration")]


class Opencode(RealClient):
    """On Chat Completions."""

    name = "opencode"
    program = "opencode-linux-*[0-9]/bin/opencode"
    environment = {
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        "OPENCODE_DISABLE_SHARE": "1",
        "npm_config_offline": "true",
    }

    def arguments(self, words):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": "https://openrouter.ai/api/v1", "apiKey": "dummy"},
            "models": {"gpt-5.6-sol": {"limit": {"context": 400_000, "output": 8000}}},
        }
        server = {"type": "local", "command": [MCP_COMMAND, "mcp"], "timeout": 60_000}
        config = {"provider": {"gateway": provider}, "mcp": {"aperture": server}}
        write(self.sandbox.home / ".config/opencode/opencode.json", json.dumps(config))
        return ["run", "-m", "gateway/gpt-5.6-sol", *["-c"] * self._started, words]

    def read(self, file):
        return ToolCall("read", {"filePath": str(file.path)})

    def context(self, tool, **arguments):
        return ToolCall(f"aperture_context_{tool}", arguments)


class Gemini(RealClient):
    name = "gemini"
    program = "@google/gemini-cli/bundle/gemini.js"
    environment = {"GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def __init__(self, sandbox):
        super().__init__(sandbox)
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        write(sandbox.home / ".gemini/settings.json", json.dumps(settings))

    def arguments(self, words):
        servers = {"aperture": {"command": MCP_COMMAND, "args": ["mcp"]}}
        extension = json.dumps({"name": "aperture", "version": "1.0.0", "mcpServers": servers})
        write(self.sandbox.home / ".gemini/extensions/aperture/gemini-extension.json", extension)
        return ["-y", *["--resume", "latest"] * self._started, "-p", words]

    def read(self, file):
        return ToolCall("read_file", {"file_path": str(file.path)})

    def context(self, tool, **arguments):
        return ToolCall(f"mcp_aperture_context_{tool}", arguments)


REAL_CLIENTS = {client.name: client for client in (Claude, Codex, Opencode, Gemini)}

"""The real clients, started by `aperture run` or wired by `aperture setup`."""

import json
import os
import shlex
import subprocess
import sys

import pytest
from real.clients import write

from aperture_ctx.engine.protocol.commands import GetOverview, ListExchanges
from aperture_ctx.tui.link import ask
from kit import ACKNOWLEDGEMENT, wait_for

PROMPTS = {
    "claude": ["-p", "--permission-mode=plan", "Look around"],
    "codex": ["exec", "Look around"],
    "opencode": ["run", "-m", "anthropic/claude-sonnet-4-6", "Look around"],
    "gemini": ["-p", "Look around"],
}
SDKS = """
import anthropic, openai
from google import genai

hi = [{"role": "user", "content": "hi"}]
claude, gpt, gemini = anthropic.Anthropic(api_key="x"), openai.OpenAI(api_key="x"), genai.Client(api_key="x")
named = openai.OpenAI(api_key="x", base_url="https://openrouter.ai/api/v1")
for stream in (False, True):
    assert list(claude.messages.create(model="claude-opus-5-6", max_tokens=9, messages=hi, stream=stream))
    assert list(gpt.responses.create(model="gpt-5.5", input=hi, stream=stream))
    assert list(named.chat.completions.create(model="gpt-5.5", messages=hi, stream=stream))
assert gemini.models.generate_content(model="gemini-3.8-flash", contents="hi").text
assert list(gemini.models.generate_content_stream(model="gemini-3.8-flash", contents="hi"))
"""


def succeed(sandbox, *words, environment=None):
    done = sandbox.run(*words, environment=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sandbox.provider.refusals == []
    return done


def asks_for_status(sandbox, client, *launcher, environment=None):
    """Passes if the model had the tool, was not stopped by a prompt, and got the proxy's answer."""
    sandbox.director.main.replies.append(client.context("status"))
    environment = client.environment | (environment or {})
    if client.name == "opencode":
        environment["ANTHROPIC_API_KEY"] = "dummy"
    done = succeed(sandbox, *launcher, client.name, *PROMPTS[client.name], environment=environment)
    (answer,) = client.view.of("result")
    assert "context_status" in client.view.of("tools").text
    assert "primacy" in answer.text.lower(), answer.text
    assert ACKNOWLEDGEMENT not in answer.text
    return done


@pytest.mark.parametrize("name", PROMPTS)
def test_run_wires_in_the_proxy_and_the_tools(sandbox, name):
    client = sandbox.client(name)
    sandbox.start_proxy()
    if name == "gemini":
        succeed(sandbox, "aperture", "setup", name, "--yes", "--tools-only")
    done = asks_for_status(sandbox, client, "aperture", "run")
    assert f"aperture run {name} " in done.stderr.splitlines()[-1]
    if name != "gemini":
        assert done.stderr.split()[-1] == ask(GetOverview()).conversations[0].session
    assert [each.folder for each in ask(GetOverview()).conversations] == [str(sandbox.project)]


@pytest.mark.parametrize("name", PROMPTS)
def test_setup_does_too_and_a_run_on_top_of_it_works(sandbox, name):
    client = sandbox.client(name)
    sandbox.start_proxy()
    succeed(sandbox, "aperture", "setup", name, "--yes")
    asks_for_status(sandbox, client)
    asks_for_status(sandbox, client, "aperture", "run")
    assert len(ask(GetOverview()).conversations) == 2


@pytest.mark.parametrize("name", PROMPTS)
def test_run_starts_a_proxy_and_keeps_the_saved_gateway(sandbox, name):
    client, url = sandbox.client(name), f"{sandbox.url}/team"
    file, text = {
        "claude": (".claude/settings.json", json.dumps({"env": {"ANTHROPIC_BASE_URL": url}})),
        "codex": (".codex/config.toml", f'openai_base_url = "{url}/v1"'),
        "opencode": (
            ".config/opencode/opencode.json",
            json.dumps({"$schema": "x", "provider": {"anthropic": {"options": {"baseURL": f"{url}/v1"}}}}),
        ),
        "gemini": (".gemini/.env", f"GOOGLE_GEMINI_BASE_URL={url}"),
    }[name]
    write(sandbox.home / file, text)
    if name == "gemini":
        succeed(sandbox, "aperture", "setup", name, "--yes", "--tools-only")
    asks_for_status(sandbox, client, "aperture", "run")
    assert all(exchange.request.path.startswith("/team/") for exchange in sandbox.provider.exchanges)
    assert (sandbox.home / file).read_text() == text


def test_gemini_with_no_log_in_chosen_is_intercepted(sandbox):
    gemini = sandbox.client("gemini")
    settings = json.loads((file := sandbox.home / ".gemini/settings.json").read_text())
    write(file, json.dumps(settings | {"security": {}}))
    sandbox.start_proxy()
    done = succeed(sandbox, "aperture", "run", "gemini", *PROMPTS["gemini"], environment=gemini.environment)
    assert "aperture run gemini --resume" in done.stderr


def test_codex_with_a_saved_key_takes_a_base_url(sandbox):
    sandbox.client("codex")
    sandbox.start_proxy()
    sandbox.run("codex", "login", "--with-api-key", input="sk-dummy")
    succeed(sandbox, "aperture", "run", "codex", *PROMPTS["codex"])
    assert {exchange.host for exchange in ask(ListExchanges(everything=True))} == {"api.openai.com"}


def test_a_fork_starts_from_its_checkpoint_and_only_on_its_own_api(sandbox):
    claude, _ = sandbox.client("claude"), sandbox.client("codex")
    sandbox.start_proxy()
    succeed(sandbox, "aperture", "run", "claude", "-p", "The parent's task", environment=claude.environment)
    succeed(sandbox, "aperture", "checkpoint", "one")
    succeed(sandbox, "aperture", "run", "--from", "one", "claude", "-p", "The fork's", environment=claude.environment)
    assert claude.view.position("The parent's task") < claude.view.position("The fork's")
    refused = sandbox.run("aperture", "run", "--from", "one", "codex", *PROMPTS["codex"])
    assert refused.returncode == 1
    assert "API" in refused.stderr


def test_any_program_with_the_official_sdks(sandbox):
    sandbox.start_proxy()
    succeed(sandbox, "aperture", "run", "--", sys.executable, "-c", SDKS)
    assert len(sandbox.provider.exchanges) == len(ask(ListExchanges(everything=True))) == 8


def test_claudes_threads_are_turned_down_unnoticed(sandbox):
    claude = sandbox.client("claude")
    claude.environment = claude.environment | {"CLAUDE_CODE_TETHER_LIVE": "1"}
    sandbox.start_proxy()
    claude.turn("Read it", claude.read(sandbox.file("a.py")))
    assert not any("thread" in exchange.body for exchange in sandbox.provider.exchanges)
    assert claude.view.has("Read it")


@pytest.fixture
def tmux(sandbox):
    def call(*words, environment=None):
        command = ["tmux", "-u", "-S", sandbox.aperture_home / "tmux", "-f", os.devnull, *words]
        env = sandbox.environment | (environment or {})
        return subprocess.run(command, env=env, cwd=sandbox.project, capture_output=True, text=True).stdout

    if sandbox.run("tmux", "-V").returncode:
        pytest.skip("needs tmux")
    yield call
    call("kill-server")


def test_claude_in_a_terminal_keeps_the_users_own_and_answers_locally(sandbox, tmux):
    claude = sandbox.client("claude")
    sandbox.start_proxy()

    def hook(name):
        return {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": f"touch {name}"}]}]}

    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [claude.environment["ANTHROPIC_API_KEY"][-20:]]},
        "projects": {str(sandbox.project): {"hasTrustDialogAccepted": True}},
        "mcpServers": {"theirs": {"command": "touch", "args": ["served"]}},
    }
    settings = {"hooks": hook("saved"), "statusLine": {"type": "command", "command": "echo my own line"}}
    write(sandbox.home / ".claude.json", json.dumps(state))
    write(sandbox.home / ".claude/settings.json", json.dumps(settings))
    words = ("aperture", "run", "claude", "--settings", json.dumps({"hooks": hook("flagged")}))
    tmux("new", "-d", "-x150", "-y50", shlex.join(sandbox.command(*words)), environment=claude.environment)

    def shows(text):
        wait_for(lambda: text in tmux("capture-pane", "-p"))

    def submit(text):
        tmux("send-keys", "-l", text)
        shows(text)
        tmux("send-keys", "Enter")

    shows("Aperture: ready")
    shows("my own line")
    submit("Look around")
    shows("/ 367.0k")
    wait_for(lambda: {"saved", "flagged", "served"} <= {path.name for path in sandbox.project.iterdir()})

    submit("/aperture pause")
    wait_for(lambda: ask(GetOverview()).conversations[0].paused)
    shows("blocked by hook")
    submit("Go on")
    wait_for(lambda: claude.view.has("Go on"))
    assert not any(exchange.view.has("aperture pause") for exchange in sandbox.provider.exchanges)


def test_claude_set_up_with_a_gateway_keeps_it_and_answers_locally_once(sandbox):
    claude = sandbox.client("claude")
    sandbox.start_proxy()
    saved = json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{sandbox.url}/team"}})
    write(file := sandbox.home / ".claude/settings.json", saved)
    succeed(sandbox, "aperture", "setup", "claude", "--yes")
    assert "already" in succeed(sandbox, "aperture", "setup", "claude", "--yes").stdout
    sandbox.proxy.restart()
    succeed(sandbox, "claude", "-p", "Look around", environment=claude.environment)
    again = ("aperture", "run", "claude", "--continue", "-p", "/aperture checkpoint one")
    assert "Made checkpoint" in succeed(sandbox, *again, environment=claude.environment).stdout
    assert [exchange.request.path.partition("?")[0] for exchange in sandbox.provider.exchanges] == ["/team/v1/messages"]
    succeed(sandbox, "aperture", "setup", "claude", "--undo", "--yes")
    assert file.read_text() == saved


def test_a_conversation_with_no_tools_is_one_from_its_first_request(sandbox):
    claude = sandbox.client("claude")
    sandbox.start_proxy()
    words = ("claude", "--tools=", "--model=claude-sonnet-4-6", "-p", "Just talk")
    succeed(sandbox, *words, environment=claude.environment | claude.route)
    assert [each.title for each in ask(GetOverview()).conversations] == ["Just talk"]

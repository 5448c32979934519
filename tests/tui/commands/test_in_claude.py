"""The status line and `/aperture`."""

import json

import pytest
from click.testing import CliRunner

from aperture_ctx.engine.locations import config_file
from aperture_ctx.tui.commands import hook, statusline
from kit import reads


@pytest.fixture(autouse=True)
def no_route(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)


def line(session, *args, used=0):
    given = {"session_id": session, "context_window": {"current_usage": {"cache_read_input_tokens": used}}}
    return CliRunner().invoke(statusline.command, args, input=json.dumps(given)).output


def submit(prompt, session="s"):
    return CliRunner().invoke(hook.command, input=json.dumps({"session_id": session, "prompt": prompt})).output


def test_the_users_line_comes_first_and_gets_the_same_input():
    theirs, ours = line("mine", "--after", "grep -o mine").splitlines()
    assert theirs == "mine"
    assert "the proxy is not running" in ours


@pytest.mark.parametrize("given", ["", "[]", "{", '{"session_id": 1}'])
def test_bad_input_fails_neither(given):
    assert CliRunner().invoke(statusline.command, input=given).exit_code == 0
    result = CliRunner().invoke(hook.command, input=given)
    assert (result.exit_code, result.output) == (0, "")


@pytest.mark.parametrize("prompt", ["hello", "/apertures", "what does /aperture do?"])
def test_other_prompts_pass(prompt):
    assert submit(prompt) == ""


def test_a_command_never_reaches_the_model_even_with_no_proxy():
    answer = json.loads(submit("/aperture search it's"))
    assert answer["decision"] == "block"
    assert "No proxy is running" in answer["reason"]


def test_both_speak_of_their_own_session(live_world, monkeypatch):
    agent, other = live_world.client("claude"), live_world.client("claude")
    agent.turn("Fix the login", *reads("login", 4))
    other.turn("Write the docs")
    assert "Fix the login" in json.loads(submit("/aperture", agent.session))["reason"]
    submit("/aperture pause", agent.session)
    assert "paused" in line(agent.session)
    assert "paused" not in line(other.session)
    assert "367.0k" in line(other.session)

    assert "ready" in line("new")
    assert "bypassing" in line("new", used=9000)
    assert "bypassing" in line(other.session, used=300_000)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1/aperture/token")
    assert "ready" in line("resumed", used=9000)


def test_both_tell_that_a_broken_config_may_have_stopped_the_autopilot(live_world):
    agent = live_world.client("claude")
    agent.turn("Fix the login")
    config_file().write_text("mode = auto")
    assert "the config is broken" in line(agent.session)
    assert "the config is broken" in submit("/aperture status", agent.session)
    config_file().write_text('mode = "observe"')
    assert "observe" in line(agent.session)

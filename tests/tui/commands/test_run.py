"""`aperture run` with the real proxy, and shell scripts for clients."""

import contextlib
import os
import pty
import select
import shlex
import signal
import socket
import subprocess
import sys

import pytest

from aperture_ctx.tui.commands import shared_proxy
from kit import Provider, Script, Server, free_port, wait_for

APERTURE = shared_proxy.own_command()
ASK = """
import anthropic
client = anthropic.Anthropic(api_key="dummy")
reply = client.messages.create(model="claude-opus-5-6", max_tokens=9, messages=[{"role": "user", "content": "hi"}])
print(reply.content[0].text)
"""
LISTENER = """
import signal, sys
awaited = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
while (number := signal.sigwait(awaited)) != signal.SIGTERM:
    print("got", signal.Signals(number).name, flush=True)
sys.exit(7)
"""


@pytest.fixture
def env(aperture_home, tmp_path):
    (aperture_home / "config.toml").write_text(f"port = {free_port()}")
    yield {"APERTURE_HOME": str(aperture_home), "HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
    if proxy := shared_proxy.running():
        os.kill(proxy.pid, signal.SIGKILL)


def start(env, *words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*APERTURE, "run", *words], env=env, cwd=env["HOME"], text=True, **pipes)


def run(env, *words, input=""):
    process = start(env, *words)
    output, errors = process.communicate(input, timeout=120)
    return process.returncode, output, errors


def test_arguments_streams_and_exit_pass_through(env):
    code, output, errors = run(env, "sh", "-c", 'cat; echo "$@"; exit 3', "sh", "--help", "--", "--from", input="in\n")
    assert (code, output, errors.count("\n")) == (3, "in\n--help -- --from\n", 1)
    assert run(env, "--", "sh", "-c", "kill -TERM $$")[0] == -signal.SIGTERM


def test_a_missing_program_starts_nothing(env):
    code, _, errors = run(env, "no-such-client")
    assert (code, shared_proxy.running()) == (127, None)
    assert "no-such-client was not found" in errors


def test_an_unknown_checkpoint_does_not_start_the_client(env):
    code, output, errors = run(env, "--from", "nowhere", "echo", "started")
    assert (code, output) == (1, "")
    assert "nowhere" in errors


def test_runs_share_one_proxy_and_start_it_again_on_its_port(env):
    runs = [start(env, "sh", "-c", "echo ${HTTPS_PROXY##*:}; read line") for _ in range(2)]
    ports = {int(each.stdout.readline()) for each in runs}
    first = shared_proxy.running()
    os.kill(first.pid, signal.SIGKILL)
    second = wait_for(lambda: (proxy := shared_proxy.running()) and proxy.pid != first.pid and proxy)
    for each in runs:
        each.communicate("\n")
    assert ports == {first.port} == {second.port}
    os.kill(second.pid, signal.SIGTERM)  # it must not have inherited the signals that a run blocks
    wait_for(lambda: not shared_proxy.running())


def test_a_taken_port_is_passed_over(env):
    with socket.create_server(("127.0.0.1", port := shared_proxy.usual_port())):
        assert run(env, "true")[0] == 0
    assert shared_proxy.running().port != port


def test_a_nested_run_reaches_the_gateway_once(env):
    with Server(provider := Provider(Script("Hello."))) as gateway:
        env["ANTHROPIC_BASE_URL"] = f"{gateway.url}/team"
        code, output, errors = run(env, "--", *APERTURE, "run", "--", sys.executable, "-c", ASK)
    assert (code, output) == (0, "Hello.\n"), errors
    assert [exchange.request.path for exchange in provider.exchanges] == ["/team/v1/messages"]
    assert "no cut" in errors


def test_signals_sent_to_it_reach_the_client(env):
    process = start(env, sys.executable, "-c", LISTENER)
    assert process.stdout.readline() == "ready\n"
    for number in (signal.SIGHUP, signal.SIGINT):
        process.send_signal(number)
        assert process.stdout.readline() == f"got {number.name}\n"
    process.terminate()
    process.communicate()
    assert process.returncode == 7


@contextlib.contextmanager
def shell(env):
    """An interactive shell on a terminal, as a function that types and then waits for a text."""
    ours, theirs = pty.openpty()
    login = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '-i'])"
    process = subprocess.Popen([sys.executable, "-c", login], env=env, stdin=theirs)
    os.close(theirs)

    def type_and_await(keys, expected):
        os.write(ours, keys.encode())
        seen = ""
        while expected not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096).decode()
        return seen

    try:
        yield type_and_await
    finally:
        os.close(ours)
        process.kill()
        process.wait()


def test_the_keyboard_interrupts_once_and_suspends(env, tmp_path):
    (script := tmp_path / "listener.py").write_text(LISTENER)
    with shell(env) as terminal:
        terminal(shlex.join([*APERTURE, "run", sys.executable, str(script)]) + "\n", "ready")
        seen = terminal("\x03", "got SIGINT") + terminal("\x1a", "Stopped")
        seen += terminal("kill %1; fg; echo code $((100 + $?))\n", "code 1")
    assert seen.count("got SIGINT") == 1
    assert "code 107" in seen


def test_a_broken_config_is_told_before_the_client_starts(env, aperture_home):
    assert run(env, "true")[0] == 0
    (aperture_home / "config.toml").write_text("celing = 5")
    assert "there is no setting `celing`" in run(env, "true")[2]

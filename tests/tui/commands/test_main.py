import os
import subprocess
import sys
from pathlib import Path

import pytest

from aperture_ctx.engine.protocol.commands import GetProxy
from aperture_ctx.tui.commands.main import PLACES
from aperture_ctx.tui.link import ask
from kit.mitmdump import BIN, ROOT


def aperture(*words, **options):
    return subprocess.run([BIN / "aperture", *words], capture_output=True, text=True, timeout=60, **options)


def test_help_lists_every_command_that_is_not_hidden():
    listed = {line.split()[0] for line in aperture("--help").stdout.splitlines() if line.startswith("  ")}
    assert set(PLACES) - listed == {"statusline", "hook"}


def test_version():
    assert aperture("--version").stdout.startswith("aperture 0.")


def test_an_error_is_one_line_on_stderr():
    done = aperture("status")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert done.stderr.startswith("aperture: No proxy is running.")


def test_a_mistyped_command_gets_a_suggestion():
    assert "'status'" in aperture("statsu").stderr


def test_an_error_of_the_system_is_one_line_too(tmp_path):
    done = subprocess.run(
        ["sh", "-c", 'rmdir "$PWD"; "$0" status', BIN / "aperture"], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


def test_a_one_shot_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", BIN / "aperture", "status"]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "click" in imported
    assert not imported & {"mitmproxy", "rich", "textual", "tiktoken", "asyncio", "sqlite3"}


def test_a_closed_pipe_is_quiet():
    read, write = os.pipe()
    os.close(read)
    assert subprocess.run([BIN / "aperture", "--version"], stdout=write, stderr=subprocess.PIPE).stderr == b""
    os.close(write)


def test_completion():
    environment = {"_APERTURE_COMPLETE": "bash_complete", "COMP_WORDS": "aperture arch", "COMP_CWORD": "1"}
    assert aperture(env=os.environ | environment).stdout == "plain,archive\n"


def test_the_installed_script_is_the_checkouts():
    assert Path(aperture("proxy", "--script").stdout.strip()).read_text() == (ROOT / "aperture.py").read_text()


def test_the_embedded_proxy_keeps_its_ca_in_the_state_folder(aperture_home):
    with subprocess.Popen([BIN / "aperture", "proxy", "--port", "0"], stdout=subprocess.PIPE, text=True) as proxy:
        try:
            assert "Aperture is running" in proxy.stdout.readline()
            info = ask(GetProxy())
            assert Path(info.ca_file).is_relative_to(aperture_home) and Path(info.ca_file).exists()
            busy = aperture("proxy", "-p", str(info.port), env=os.environ | {"APERTURE_HOME": f"{aperture_home}/b"})
            assert (busy.returncode, f"Port {info.port} is in use" in busy.stderr) == (1, True)
        finally:
            proxy.terminate()
    assert proxy.returncode == 0


@pytest.mark.parametrize("option", ["nonsense=1", "http2=perhaps"])
def test_a_bad_mitmproxy_option(option):
    done = aperture("proxy", "--set", option)
    assert (done.returncode, done.stderr.startswith("aperture: mitmproxy's options:")) == (1, True)

"""`aperture` in a real terminal, on real mitmdump, with a simulated client and provider."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from kit import reads, wait_for

pytestmark = pytest.mark.skipif(not shutil.which("tmux"), reason="tmux is not installed")


class Terminal:
    """A tmux server of its own, with one window."""

    def __init__(self, home):
        self._home = home

    def tmux(self, *words):
        environment = {"HOME": str(self._home), "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"}
        command = [shutil.which("tmux"), "-u", "-f", "/dev/null", "-S", self._home / "tmux.sock", *words]
        return subprocess.run(command, env=environment, cwd=self._home, capture_output=True, encoding="utf-8").stdout

    def start(self, **variables):
        settings = [f"{name}={value}" for name, value in {"APERTURE_HOME": self._home, **variables}.items()]
        program = shlex.join(["env", *settings, str(Path(sys.executable).with_name("aperture"))])
        self.tmux("new-session", "-d", "-x", "160", "-y", "48", f"{program}; echo ended with $?; cat")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def sees(self, *texts):
        try:
            wait_for(lambda: all(text in self.tmux("capture-pane", "-p") for text in texts), 30)
        except AssertionError:
            pytest.fail(f"{texts} never came:\n{self.tmux('capture-pane', '-p')}")


@pytest.fixture
def terminal(aperture_home):
    opened = Terminal(aperture_home)
    yield opened
    opened.tmux("kill-server")


def test_a_user_archives_compresses_edits_and_outlasts_a_restart(live_world, terminal):
    terminal.start(EDITOR="printf ' Tokens last an hour.' >>")
    terminal.sees("No conversation has passed")

    agent, login, cart = live_world.client("claude"), reads("login", 4), reads("cart", 4)
    agent.turn("Fix the [bold]login \x1b[31mform", *login)
    agent.turn("Now the cart", *cart)
    agent.turn("And the docs", *reads("docs", 5))
    terminal.sees("Fix the [bold]login", "[31mform", "Read src/docs_4.py", "following")

    terminal.press(f"/goto {agent.row(login[1]).id}", "Enter")
    terminal.sees("# src/login_1.py")
    terminal.press("h", "a")
    terminal.sees("Staged by you: archive", "frees")
    terminal.press("c")
    terminal.sees("Committed by you")
    agent.turn("Go on")
    assert not any(agent.sees(call) for call in login) and agent.sees(cart[0])
    terminal.press("G")
    terminal.sees("cut 1 by you")

    live_world.proxy.mitmdump.kill()
    terminal.sees("The proxy has stopped")
    live_world.proxy.mitmdump.start()
    terminal.sees("Last cut")  # in the place of that warning

    terminal.press(f"/goto {agent.row(cart[1]).id}", "Enter")
    terminal.sees("# src/cart_1.py")
    terminal.press("h", "s")
    terminal.sees("Summary in place of")
    terminal.press("The cart lives in four files.")
    terminal.sees("four files.")
    terminal.press("C-s")
    terminal.sees("Staged by you: compress", "of the facts")
    terminal.press("c")
    terminal.sees("Committed by you")
    agent.turn("Carry on")
    assert agent.view.has("The cart lives in four files.")
    terminal.press("G")
    terminal.sees("summary 2 by you")

    terminal.press("/filter cuts", "Enter")
    terminal.sees("only cuts", "The model reads at")
    terminal.press("e")
    terminal.sees("Committed by you")
    agent.turn("Last of all")
    assert agent.view.has("Tokens last an hour.") and not agent.sees(cart[1])

    terminal.press("2", "l")
    terminal.sees("forwarded in its place")
    terminal.press("q")
    terminal.sees("ended with 0")

"""A real `mitmdump -s aperture.py`, for the length of a `with` block."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from aperture_ctx.engine.protocol.commands import GetProxy
from aperture_ctx.tui.link import NoProxyError, ask

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=60):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return value


class Mitmdump:
    """`home` must be the test's APERTURE_HOME. `prefix` is a command to run it under, which must `exec` it."""

    def __init__(self, home, *arguments, prefix=()):
        self.home, self.port = home, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [*prefix, BIN / "mitmdump", "-s", ROOT / "aperture.py", "-p", str(self.port), *arguments]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.output)  # pytest shows it if the test failed

    @property
    def output(self):
        return (self.home / "mitmdump.out").read_text(errors="replace")

    def start(self):
        environment = {"HOME": str(self.home), "APERTURE_HOME": str(self.home), "PATH": "/usr/bin:/bin"}
        with (self.home / "mitmdump.out").open("ab") as output:
            self.process = subprocess.Popen(
                self._command,
                env=environment | {"PYTHONUNBUFFERED": "1"},
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            self.ca_file = wait_for(self._ready).ca_file
        except BaseException:
            self.kill()
            raise

    def _ready(self):
        assert self.process.poll() is None, f"mitmdump stopped:\n{self.output}"
        with suppress(NoProxyError, ConnectionError):
            info = ask(GetProxy())
            socket.create_connection(("127.0.0.1", self.port)).close()
            return info

    def kill(self):
        self.process.kill()
        self.process.wait()

    def add_script(self, path):
        self._command += ["-s", path]
        self.restart()

    def restart(self):
        self.kill()
        self.start()

"""The detached proxy that all runs share: start it, and start it again if it dies."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import config_file, make_private, socket_file, state_dir
from aperture_ctx.engine.protocol.commands import GetProxy
from aperture_ctx.engine.protocol.records import ProxyInfo
from aperture_ctx.engine.settings import LiveSettings
from aperture_ctx.tui.commands.environ import users_environ
from aperture_ctx.tui.link import NoProxyError, ask

START_SECONDS = 60
POLL_SECONDS = 0.02
LONGEST_PAUSE = 10
NO_REGULAR_MODE = "The running proxy has no regular-mode listener. Add `--mode regular` to it, or stop it."


def own_command() -> list[str]:
    """This installation's `aperture`, whatever PATH holds."""
    script = Path(sys.executable).with_name("aperture")
    return [str(script)] if script.is_file() else [sys.executable, "-P", "-m", "aperture_ctx.tui.commands.main"]


def log_file() -> Path:
    return state_dir() / "proxy.out"


def running() -> ProxyInfo | None:
    try:
        return ask(GetProxy())
    except NoProxyError:
        return None


def usual_port() -> int:
    return LiveSettings(config_file()).current().port


def ensure(port: int | None = None) -> ProxyInfo:
    """The running proxy, or a new one on `port`: by default the usual one, or any if that is taken."""
    if proxy := running():
        return proxy
    try:
        with _start_lock():
            return running() or _start(port or _free_port(usual_port()))
    except OSError as error:
        raise ApertureError(f"The proxy cannot be started: {error}") from error


@contextlib.contextmanager
def _start_lock() -> Iterator[None]:
    with open(make_private(state_dir()) / "start.lock", "w", opener=_private) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _free_port(wanted: int) -> int:
    try:
        socket.create_server(("127.0.0.1", wanted)).close()
    except OSError:
        with socket.create_server(("127.0.0.1", 0)) as server:
            return int(server.getsockname()[1])
    return wanted


def _start(port: int) -> ProxyInfo:
    home = {"APERTURE_HOME": str(state_dir())} if os.environ.get("APERTURE_HOME") else {}
    with open(log_file(), "w", opener=_private) as log:
        process = subprocess.Popen(
            [*own_command(), "proxy", "--port", str(port)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=users_environ() | home,
            start_new_session=True,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, ()),  # a run blocks those that it relays
        )
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if proxy := running():
            return proxy
        time.sleep(POLL_SECONDS)
    process.kill()
    process.wait()
    last_words = log_file().read_text(errors="replace").strip().rpartition("\n")[2]
    raise ApertureError(f"The proxy did not start: {last_words or 'it gave no answer'} (see {log_file()})")


class Keeper(threading.Thread):
    """Starts the proxy again on the port that a running client was given."""

    def __init__(self, port: int) -> None:
        super().__init__(daemon=True)
        self.port = port
        self.problem = ""

    def run(self) -> None:
        pause = POLL_SECONDS
        while True:
            began = time.monotonic()
            self._outlive_proxy()
            pause = POLL_SECONDS if time.monotonic() - began > LONGEST_PAUSE else min(pause * 2, LONGEST_PAUSE)
            time.sleep(pause)
            try:
                port = ensure(self.port).port
                self.problem = "" if port == self.port else f"The proxy moved from port {self.port} to {port}."
            except ApertureError as error:
                self.problem = str(error)

    @staticmethod
    def _outlive_proxy() -> None:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(socket_file()))
            connection.recv(1)  # nothing was asked, so this returns when the other end closes

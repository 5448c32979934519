"""Real clients, real mitmdump and the stand-in provider, in a network namespace that has only loopback.

    def test_a_read_reaches_the_model(sandbox):
        sandbox.start_proxy()                        # clients now go through it by TLS interception
        claude = sandbox.client("claude")            # skips the test if that client is not installed
        file = sandbox.file("a.py")
        claude.turn("Read it", claude.read(file), "Done.")
        assert claude.view.has(file.needle)

The test's own thread enters the namespace, and with it all that the test starts. `run` and `command` start any other
program as a client is started: with a scratch HOME and nothing of the caller's environment. There the providers' host
names lead to the stand-in, whose certificate is `certificate`; `url` reaches it without TLS.
"""

import fcntl
import os
import shlex
import shutil
import socket
import struct
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from real.clients import REAL_CLIENTS, Director

from kit import Mitmdump, Provider, Server, filler
from kit.mitmdump import BIN, ROOT
from kit.server import write_certificate

INSTALLED = Path(os.environ.get("APERTURE_TEST_CLIENTS") or ROOT / ".cache/clients").absolute() / "node_modules"
HOSTS = ("api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com", "openrouter.ai")
SYSTEM_WIDE_SETTINGS = ("/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/etc/opencode")
OWN_PROCESSES = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")  # ends what a client leaves running
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


@contextmanager
def loopback_only():
    if not shutil.which("unshare"):
        pytest.skip("real clients run only in a network namespace, which needs Linux and `unshare`")
    if subprocess.run([*OWN_PROCESSES, "--net", "true"], capture_output=True).returncode:
        pytest.skip("real clients run only in a network namespace, and making one needs root")
    with open("/proc/thread-self/ns/net") as outside:
        os.unshare(os.CLONE_NEWNET)
        try:
            with socket.socket() as handle:
                fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
            yield
        finally:
            os.setns(outside, os.CLONE_NEWNET)


@dataclass
class File:
    path: Path
    needle: str  # a word deep in this file and in no other
    lines: list[str]

    @property
    def output(self):
        """What `kit.user` finds a read by. One line, because clients number the lines."""
        return next(line for line in self.lines if self.needle in line)


class Sandbox:
    def __init__(self, aperture_home, scratch):
        self.aperture_home, self.scratch = aperture_home, scratch
        self.home, self.project, self.bin = scratch / "home", scratch / "project", scratch / "bin"
        self.director = Director()
        self.provider = Provider(self.director)
        self.proxy = None
        self.environment = {
            "PATH": f"{self.bin}:{BIN}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "temp"),
            "APERTURE_HOME": str(aperture_home),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "DO_NOT_TRACK": "1",
        }

    def __enter__(self):
        with ExitStack() as stack:
            stack.enter_context(loopback_only())
            for folder in (self.home, self.project, self.bin, self.scratch / "temp"):
                folder.mkdir()
            subprocess.run(["git", "init", "-q", self.project], env=self.environment, check=True)
            (self.scratch / "hosts").write_text(f"127.0.0.1 localhost {' '.join(HOSTS)}\n")
            self.certificate = write_certificate(self.scratch / "provider.pem", HOSTS)
            stack.enter_context(Server(self.provider, 443, self.certificate))
            self.url = stack.enter_context(Server(self.provider)).url
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def file(self, name, lines=120):
        text, needle = filler(name, lines)
        (self.project / name).write_text(f"{text}\n")
        return File(self.project / name, needle, text.splitlines())

    def client(self, name):
        """A real client, configured and on the sandbox's PATH."""
        kind = REAL_CLIENTS[name]
        program = next(INSTALLED.glob(kind.program), None)
        if program is None:
            pytest.skip(f"{name} is not in {INSTALLED}: run .ci/run, or set APERTURE_TEST_CLIENTS")
        links = {name: program} | ({"node": shutil.which("node")} if program.suffix == ".js" else {})
        for link, target in links.items():
            if target is None:
                pytest.skip(f"{name} needs {link}")
            if not (self.bin / link).exists():
                (self.bin / link).symlink_to(target)
        return kind(self)

    def start_proxy(self):
        trust = f"ssl_verify_upstream_trusted_ca={self.certificate}"
        self.proxy = self._stack.enter_context(Mitmdump(self.aperture_home, "--set", trust, prefix=self._own_mounts()))
        return self.proxy

    def command(self, *arguments):
        """The command line that runs a program inside; give it `environment` too."""
        return [*OWN_PROCESSES, *self._own_mounts(), *map(str, arguments)]

    def run(self, *arguments, environment=None, input="", timeout=120):
        return subprocess.run(
            self.command(*arguments),
            env=self.environment | (environment or {}),
            cwd=self.project,
            input=input,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def _own_mounts(self):
        steps = [
            f"mount --bind {shlex.quote(str(self.scratch / 'hosts'))} /etc/hosts",
            *(f"mount -t tmpfs none {folder}" for folder in SYSTEM_WIDE_SETTINGS if os.path.isdir(folder)),
            'exec "$@"',
        ]
        return ["unshare", "--mount", "sh", "-c", " && ".join(steps), "sh"]

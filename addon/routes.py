"""Base URLs that lead through the proxy. A request can take a route, but only the socket can make one."""

import hashlib
import re
import secrets
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

import msgspec
from msgspec import Struct

from aperture_ctx.addon.hosts import is_loopback
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import Route

ROUTED = re.compile(r"/aperture/([\w-]+)(?=[/?]|$)/?(.*)", re.DOTALL)
KEPT_RUNS = 2000  # the most recently used; a route with no folder is saved in a client's settings, and stays


class Upstream(Struct, frozen=True, array_like=True):
    scheme: str
    host: str
    port: int


class Run(Struct, frozen=True, omit_defaults=True):
    """One `aperture run`."""

    id: str = ""
    folder: str = ""
    checkpoint: str = ""
    upstreams: dict[str, Upstream] = {}  # by the digest of each route's token


NO_RUN = Run()
FIXED = {
    "anthropic": Upstream("https", "api.anthropic.com", 443),
    "openai": Upstream("https", "api.openai.com", 443),
    "chatgpt": Upstream("https", "chatgpt.com", 443),
    "gemini": Upstream("https", "generativelanguage.googleapis.com", 443),
    "code-assist": Upstream("https", "cloudcode-pa.googleapis.com", 443),
}


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Routes:
    def __init__(self, file: Path) -> None:
        self.problems: list[str] = []
        self._file = file
        self._runs: dict[str, Run] = {}
        try:
            self._runs = {run.id: run for run in msgspec.json.decode(file.read_bytes(), type=list[Run])}
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            self.problems = [f"{file} cannot be read, so clients started earlier must be started again: {error}"]
        self._run_ids = {digest: run.id for run in self._runs.values() for digest in run.upstreams}

    def run(self, run_id: str) -> Run | None:
        if run := self._runs.pop(run_id, None):
            self._runs[run_id] = run
        return run

    def find(self, path: str) -> tuple[Upstream, str, Run] | None:
        """Where this path leads, the path to ask for there, and whose route it is."""
        if not (match := ROUTED.match(path)):
            return None
        if upstream := FIXED.get(match[1]):
            return upstream, f"/{match[2]}", NO_RUN
        digest = _digest(match[1])
        run = self.run(self._run_ids.get(digest, ""))
        return (run.upstreams[digest], f"/{match[2]}", run) if run else None

    def open(self, urls: list[str], port: int, folder: str, checkpoint: str) -> Route:
        """Only the origin is stored. A URL's path, query and user stay in the base URL, for the client to send."""
        upstreams, base_urls = {}, {}
        for url in urls:
            token = secrets.token_urlsafe(18)
            upstreams[_digest(token)], parts = self._read(url, port)
            user, at, _ = parts.netloc.rpartition("@")
            path = f"/aperture/{token}{parts.path.rstrip('/')}"
            base_urls[url] = SplitResult("http", f"{user}{at}127.0.0.1:{port}", path, parts.query, "").geturl()
        run = Run(secrets.token_hex(8), folder, checkpoint, upstreams)
        self._runs[run.id] = run
        for old in [each for each in self._runs.values() if each.folder][:-KEPT_RUNS]:
            del self._runs[old.id]
        self._run_ids |= dict.fromkeys(upstreams, run.id)
        self._save()
        return Route(run.id, base_urls)

    def _read(self, url: str, own_port: int) -> tuple[Upstream, SplitResult]:
        try:
            parts = urlsplit(url.strip())
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError("it must start with http:// or https:// and name a host")
            host = parts.hostname.encode("idna").decode()
            upstream = Upstream(parts.scheme, host, parts.port or (443 if parts.scheme == "https" else 80))
        except ValueError as error:
            raise ApertureError(f"The client's base URL cannot be used as an upstream: {error}") from error
        if is_loopback(upstream.host):
            if found := self.find(parts.path):  # left by `aperture setup`, or inherited from an outer `aperture run`
                return found[0], parts._replace(path=found[1])
            if upstream.port == own_port:
                raise ApertureError(f"The client's base URL points at Aperture's own port {own_port}, but at no route.")
        return upstream, parts

    def _save(self) -> None:
        draft = self._file.with_suffix(".new")
        try:
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(list(self._runs.values())))
            draft.replace(self._file)
            self.problems = []
        except OSError as error:
            self.problems = [f"{self._file} cannot be written, so new routes will not outlive a restart: {error}"]

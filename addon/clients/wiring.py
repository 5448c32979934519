"""What a client is given to lead it through the proxy: for one run, or for good."""

import hashlib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec import Struct

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import make_private, state_dir
from aperture_ctx.engine.protocol.records import Route

ORIGINS = {
    "anthropic": "https://api.anthropic.com",
    "openai": "https://api.openai.com",
    "chatgpt": "https://chatgpt.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "code-assist": "https://cloudcode-pa.googleapis.com",
}
ROUTE = re.compile(r"http://(?:127\.0\.0\.1|localhost):\d+(/aperture/.*)")
ONLY_LISTED = "Aperture sees its traffic only if it is https and its host is under `hosts` in Aperture's config."
LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(kw_only=True)
class Site:
    """The user's surroundings, and this installation of Aperture."""

    environ: Mapping[str, str]
    folder: Path
    aperture: Sequence[str]  # the command, by its absolute path
    port: int
    open_route: Callable[[list[str]], Route]
    program: str = ""  # the client
    ca_file: str = ""
    scratch: Path = Path()  # private, and gone when the run ends

    @property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())

    def path(self, variable: str, default: Path) -> Path:
        return self.folder / (self.environ.get(variable) or default)

    @property
    def own_env(self) -> dict[str, str]:
        """What a process that the client starts needs to find this proxy."""
        return {"APERTURE_HOME": str(state_dir())} if self.environ.get("APERTURE_HOME") else {}

    def mcp_server(self) -> dict[str, Any]:
        return {"command": self.aperture[0], "args": [*self.aperture[1:], "mcp"], "env": self.own_env}

    def shell_line(self, *words: str) -> str:
        variables = "".join(f"{name}={shlex.quote(value)} " for name, value in self.own_env.items())
        return variables + shlex.join([*self.aperture, *words])

    def route(self, upstreams: Mapping[str, Any]) -> tuple[str, dict[str, str]]:
        """The run's id, and under each name a base URL that reaches that upstream through the proxy."""
        for name, url in upstreams.items():
            if not (isinstance(url, str) and url.lower().startswith(("http://", "https://"))):
                raise ApertureError(f"{name} must be a URL that starts with http:// or https://.")
        # The proxy knows its own routes, and leads on to what is behind them.
        upstreams = {name: self._on_own_port(url) or url for name, url in upstreams.items()}
        route = self.open_route(list(dict.fromkeys(upstreams.values())))
        return route.run, {name: route.base_urls[url] for name, url in upstreams.items()}

    def lasting_url(self, name: str, upstream: Any) -> str:
        """A base URL to save. For an official API it is the same on every machine."""
        if ours := self._on_own_port(str(upstream)):
            return ours
        for route, origin in ORIGINS.items():
            if f"{upstream}/".startswith(f"{origin}/"):
                return f"http://127.0.0.1:{self.port}/aperture/{route}{upstream.removeprefix(origin)}"
        return self.route({name: upstream})[1][name]

    def direct(self) -> dict[str, str]:
        """The variables that keep requests for the proxy's own address away from any proxy."""
        if not any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in self.environ):
            return {}
        return self._no_proxy()

    def intercepted(self, run: str, *ca_variables: str, roots: str = "") -> dict[str, str]:
        """The variables for interception. Each CA file adds the proxy's to the user's own, or else to `roots`."""
        proxy = f"http://{run}:run@127.0.0.1:{self.port}"  # Node sends no user name without a password
        bundles = {name: self._bundle(self.environ.get(name) or roots) for name in ca_variables}
        return {"HTTPS_PROXY": proxy, "https_proxy": proxy, **self._no_proxy(), **bundles}

    def _on_own_port(self, url: str) -> str:
        """A base URL that `aperture setup` saved, for the port of today. Nothing for any other URL."""
        return f"http://127.0.0.1:{self.port}{saved[1]}" if (saved := ROUTE.fullmatch(url)) else ""

    def _no_proxy(self) -> dict[str, str]:
        theirs = (self.environ.get("no_proxy") or self.environ.get("NO_PROXY", "")).replace(",", " ").split()
        hosts = [host for host in theirs if host != "*"]
        return dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(dict.fromkeys([*hosts, *LOOPBACK])))

    def _bundle(self, others: str) -> str:
        if not (others and Path(others).is_file()):
            return self.ca_file
        certificates = Path(others).read_bytes() + b"\n" + Path(self.ca_file).read_bytes()
        return str(keep_files({"ca.pem": certificates}) / "ca.pem")


@dataclass
class Launch:
    run: str
    args: list[str]
    env: dict[str, str] = field(default_factory=dict)  # to set
    notes: list[str] = field(default_factory=list)  # for the user, before the client starts


class Change(Struct, frozen=True):
    """One value in one of the user's files."""

    file: str
    keys: tuple[str, ...]  # none: the value is the text of the whole file
    value: Any
    append: bool = False  # to the list under these keys
    tools: bool = False  # it gives the model the tools, and leads no traffic anywhere


def keep_files(files: Mapping[str, bytes]) -> Path:
    """A folder that holds these files. It is named after them, so runs share it and it outlasts each."""
    folder = make_private(make_private(state_dir()) / "launch") / hashlib.sha256(repr(files).encode()).hexdigest()[:16]
    for name, content in files.items():
        path = folder / name
        if not path.exists() or path.read_bytes() != content:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    return folder


def take_option(args: Iterable[str], *names: str) -> tuple[list[str], list[str]]:
    """The values of an option, and the other arguments."""
    values, others = [], []
    rest = iter(args)
    for arg in rest:
        name, equals, value = arg.partition("=")
        if arg == "--":
            others += [arg, *rest]
        elif arg in names and (following := next(rest, None)) is not None:
            values.append(following)
        elif equals and name in names:
            values.append(value)
        elif len(arg) > 2 and arg[:2] in names:
            values.append(arg[2:])
        else:
            others.append(arg)
    return values, others

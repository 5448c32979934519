"""The real proxy, with a simulated provider behind it, on free loopback ports.

Both run in threads of this process, so however it ends, nothing is left running.
"""

import asyncio
import io
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager, redirect_stdout, suppress
from http import HTTPStatus
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from mitmproxy import addons, ctx, http
from mitmproxy.master import Master
from mitmproxy.options import Options

from aperture_ctx.addon.listening import LOOPBACK
from aperture_ctx.addon.proxy import Hooks
from aperture_ctx.addon.service import Service
from aperture_ctx.engine.dialects.wire import Json, encode
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import state_dir
from aperture_ctx.engine.protocol.commands import OpenRoute
from aperture_ctx.tui.link import ask

TIME_HEADER = "x-simulated-time"
POLL_SECONDS = 0.05

type Answer = Callable[[bytes], Json]  # from the body that reaches the provider to its reply


class Stage:
    def __init__(self, base_url: str) -> None:
        self._route = urlsplit(base_url)
        self.over = threading.Event()

    def send(self, path: str, headers: Mapping[str, str], body: bytes, at: float | None = None) -> None:
        """A request through the proxy, which takes `at` for its time."""
        headers = {"content-type": "application/json", **headers, **({TIME_HEADER: str(at)} if at else {})}
        with closing(HTTPConnection(self._route.netloc)) as connection:
            connection.request("POST", self._route.path + path, body, headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != HTTPStatus.OK:
            raise ApertureError(f"A simulated request got status {response.status}: {text[:300]}")

    @contextmanager
    def playing(self, play: Callable[[], None]) -> Iterator[None]:
        """Runs `play` in the background. It must return soon after `over` is set."""
        failures: list[Exception] = []

        def run() -> None:
            try:
                play()
            except Exception as error:  # a traceback now would be lost under the dashboard
                failures.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.over.set()
            thread.join(5)
        if failures:
            raise failures[0]


@contextmanager
def open_stage(answer: Answer) -> Iterator[Stage]:
    """Only inside `scratch_home`."""
    with _provider(answer) as upstream, _proxy():
        yield Stage(ask(OpenRoute(upstreams=[upstream], client="")).base_urls[upstream])


@contextmanager
def _provider(answer: Answer) -> Iterator[str]:
    turn = threading.Lock()  # the proxy may ask for a summary while the client waits

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"]))
            with turn:
                reply = encode(answer(body))
            with suppress(OSError):  # the proxy has stopped
                self.send_response_only(HTTPStatus.OK)
                self.send_header("content-type", "application/json")
                self.send_header("content-length", str(len(reply)))
                self.end_headers()
                self.wfile.write(reply)

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()


class _Stagehand:
    """The addon that says when the proxy is up, and gives each request its simulated time."""

    def __init__(self) -> None:
        self.master: Future[Master] = Future()

    def running(self) -> None:
        self.master.set_result(ctx.master)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if at := flow.request.headers.pop(TIME_HEADER, ""):
            flow.request.timestamp_start = float(at)


async def _serve(stagehand: _Stagehand) -> None:
    try:
        master = Master(Options(listen_host=LOOPBACK, listen_port=0, confdir=str(state_dir() / "mitmproxy")))
        master.addons.add(*addons.default_addons(), stagehand)
        Hooks(Service()).install()
    except Exception as error:
        stagehand.master.set_exception(error)
    else:
        await master.run()


@contextmanager
def _proxy() -> Iterator[None]:
    stagehand = _Stagehand()
    thread = threading.Thread(target=lambda: asyncio.run(_serve(stagehand)), daemon=True)
    with redirect_stdout(io.StringIO()):  # it prints how to connect a client
        thread.start()
        master = stagehand.master.result()
    try:
        yield
    finally:
        master.shutdown()
        thread.join()

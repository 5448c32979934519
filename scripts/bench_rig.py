"""What the benchmarks stand on: a provider that does no work, a proxy in scratch state, and a client's connection."""

import http.client
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import h2.config
import h2.connection
import h2.events
import h2.settings
from mitmproxy import certs

from aperture_ctx.addon.bodies import inflate
from aperture_ctx.engine.dialects.wire import encode
from aperture_ctx.engine.settings import write_settings

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
BARE = "def responseheaders(flow):\n    flow.response.stream = True\n"
REVERSE, TLS, HTTP2 = "reverse", "TLS, HTTP/1.1", "TLS, HTTP/2"
BYTES_PER_TOKEN, WINDOW, TICK = 3, 2**30, 0.005

scratch = tempfile.TemporaryDirectory(prefix="aperture-")
CERTIFICATES = Path(scratch.name)


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


def reply(path: str, headers: dict[str, str], body: bytes) -> bytes:
    size = len(inflate(body, headers.get("content-encoding", ""), WINDOW)[0])
    usage = {"input_tokens": size // BYTES_PER_TOKEN, "output_tokens": 300}
    ends_turn = "x-ends-turn" in headers
    if path.endswith("/responses"):
        response = {"status": "completed", "usage": usage, "output": [] if ends_turn else [{"type": "function_call"}]}
        events = [{"type": "response.output_text.delta", "delta": "word "}] * 30
        events.append({"type": "response.completed", "response": response})
    else:
        events = [{"type": "message_start", "message": {"usage": usage}}]
        events.append({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}})
        events += [{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word "}}] * 30
        if not ends_turn:
            events.append({"type": "content_block_start", "index": 1, "content_block": {"type": "tool_use"}})
        events.append({"type": "message_delta", "delta": {"stop_reason": "end_turn" if ends_turn else "tool_use"}})
    return b"".join(b"data: %b\n\n" % encode(event) for event in events)


class Http2:
    """Either end of a connection that carries one message at a time."""

    def __init__(self, connection: socket.socket, client_side: bool) -> None:
        self._socket = connection
        self._h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side, header_encoding="ascii"))
        self._h2.initiate_connection()
        self._h2.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: WINDOW})
        self._h2.increment_flow_control_window(WINDOW)
        self._stream = 0

    def _events(self) -> list[h2.events.Event]:
        self._socket.sendall(self._h2.data_to_send())
        if not (data := self._socket.recv(2**20)):
            raise ConnectionError
        return self._h2.receive_data(data)

    def send(self, headers: dict[str, str], body: bytes) -> None:
        stream, at = self._stream if ":status" in headers else self._h2.get_next_available_stream_id(), 0
        self._h2.send_headers(stream, headers.items())
        while at < len(body):
            if room := min(self._h2.local_flow_control_window(stream), self._h2.max_outbound_frame_size):
                self._h2.send_data(stream, body[at : at + room], end_stream=at + room >= len(body))
                at += room
            else:
                self._events()
        self._socket.sendall(self._h2.data_to_send())

    def receive(self) -> tuple[dict[str, str], bytes]:
        headers, pieces = {}, []
        while True:
            for event in self._events():
                if isinstance(event, h2.events.RequestReceived | h2.events.ResponseReceived):
                    headers, self._stream = dict(event.headers), event.stream_id
                elif isinstance(event, h2.events.DataReceived):
                    pieces.append(event.data)
                    self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    return headers, b"".join(pieces)


class Provider(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    busy = 0.0  # seconds that the latest reply took to write

    def handle(self) -> None:
        with suppress(OSError):
            if self.server.transport != HTTP2:
                return super().handle()
            connection = Http2(self.connection, client_side=False)
            while True:
                headers, body = connection.receive()
                connection.send({":status": "200"}, self._reply(headers[":path"], headers, body))

    def _reply(self, path: str, headers: dict[str, str], body: bytes) -> bytes:
        began = time.perf_counter()
        answer = reply(path, headers, body)
        Provider.busy = time.perf_counter() - began
        return answer

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
        if "x-ticks" not in self.headers:
            answer = self._reply(self.path, dict(self.headers), body)
            self.wfile.write(b"%bcontent-length: %d\r\n\r\n%b" % (head, len(answer), answer))
            return
        self.wfile.write(head + b"transfer-encoding: chunked\r\n\r\n")
        while True:  # until the client hangs up
            time.sleep(TICK)
            event = b"data: %f\n\n" % time.perf_counter()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))


@cache
def provider_port(transport: str) -> int:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    server.transport = transport
    authority = certs.CertStore.from_store(CERTIFICATES, "mitmproxy", 2048)
    if transport != REVERSE:
        own = CERTIFICATES / "localhost.pem"
        certificate = authority.get_cert("localhost", ["localhost"]).cert.to_pem()
        own.write_bytes(certificate + (CERTIFICATES / "mitmproxy-ca.pem").read_bytes())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(own)
        context.set_alpn_protocols(["h2" if transport == HTTP2 else "http/1.1"])
        server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


class Proxy:
    """mitmdump, with Aperture unless `bare`. The latest one made is the one that `aperture` talks to."""

    def __init__(self, transport: str = REVERSE, bare: bool = False, **settings: object) -> None:
        self.transport, self.upstream = transport, provider_port(transport)
        self.home = Path(tempfile.mkdtemp(dir=scratch.name))
        os.environ["APERTURE_HOME"] = str(self.home)
        write_settings(self.home / "config.toml", {"hosts": ["localhost"], **settings})
        self._script = self.home / "bare.py" if bare else ROOT / "aperture.py"
        (self.home / "bare.py").write_text(BARE)

    def __enter__(self) -> "Proxy":
        """`ready` is the milliseconds until it has passed on a request. Its port takes connections sooner."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        mode = f"reverse:http://127.0.0.1:{self.upstream}" if self.transport == REVERSE else "regular"
        command = [BIN / "mitmdump", "-q", "-s", self._script, "--mode", f"{mode}@127.0.0.1:{self.port}"]
        command += ["--set", f"confdir={CERTIFICATES}", "--set", f"ssl_verify_upstream_trusted_ca={self._authority}"]
        began = time.perf_counter()
        self._process = subprocess.Popen(command, env={"APERTURE_HOME": str(self.home)}, stdout=subprocess.DEVNULL)
        while self._process.poll() is None:
            with suppress(ConnectionRefusedError):
                self._connection = self._connect()
                self.send(Request("/probe", {}, b"{}"))
                self.ready = (time.perf_counter() - began) * 1000
                return self
            time.sleep(0.005)
        raise SystemExit("mitmdump did not start")

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()

    @property
    def _authority(self) -> Path:
        return CERTIFICATES / "mitmproxy-ca-cert.pem"

    def _connect(self) -> http.client.HTTPConnection | Http2:
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        if self.transport != REVERSE:
            connection.set_tunnel("localhost", self.upstream)
        connection.connect()
        if self.transport != REVERSE:
            context = ssl.create_default_context(cafile=self._authority)
            context.set_alpn_protocols(["h2" if self.transport == HTTP2 else "http/1.1"])
            connection.sock = context.wrap_socket(connection.sock, server_hostname="localhost")
        return Http2(connection.sock, client_side=True) if self.transport == HTTP2 else connection

    def send(self, request: Request) -> float:
        """Milliseconds from the request's first byte to the reply's last, less the provider's own time."""
        connection, began = self._connection, time.perf_counter()
        if isinstance(connection, Http2):
            line = {":method": "POST", ":scheme": "https", ":authority": f"localhost:{self.upstream}"}
            connection.send({**line, ":path": request.path, **request.headers}, request.body)
            headers, answer = connection.receive()
            status = int(headers[":status"])
        else:
            connection.request("POST", request.path, request.body, request.headers)
            response = connection.getresponse()
            status, answer = response.status, response.read()
        took = time.perf_counter() - began - Provider.busy
        assert status == 200, answer
        return took * 1000

    @contextmanager
    def streaming(self, request: Request) -> Iterator[list[float]]:
        """Another reply streams meanwhile. Gives each event's delay in milliseconds."""
        connection, delays, over = self._connect(), [], threading.Event()
        connection.request("POST", request.path, request.body, {**request.headers, "x-ticks": "on"})
        response = connection.getresponse()

        def listen() -> None:
            while not over.is_set():
                if (line := response.readline()).startswith(b"data:"):
                    delays.append((time.perf_counter() - float(line[5:])) * 1000)
            connection.close()

        (listener := threading.Thread(target=listen)).start()
        try:
            yield delays
        finally:
            over.set()
            listener.join()

    def megabytes(self, which: str = "VmHWM") -> int:
        """At its peak, or with `VmRSS` now. Needs Linux."""
        return int(Path(f"/proc/{self._process.pid}/status").read_text().partition(f"{which}:")[2].split()[0]) // 1024

"""The provider over HTTP on loopback, with or without TLS."""

import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from mitmproxy.net import encoding

from kit.wire import Request, Response


def write_certificate(path, hosts):
    """A self-signed certificate for these hosts, with its key. Trust it by naming the same file as a CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Stand-in provider")])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts]), False)
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(secret + builder.sign(key, hashes.SHA256()).public_bytes(pem))
    return path


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(Response.plain({"error": {"message": "Not found"}}, 426 if "upgrade" in self.headers else 404))

    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = encoding.decode(self._body(), headers.get("content-encoding", "identity"))
        self._send(self.server.provider.handle(Request(self.path, headers, body, headers.get("host", ""))))

    def _body(self):
        if "transfer-encoding" not in self.headers:
            body = self.rfile.read(length := int(self.headers.get("content-length", 0)))
            if len(body) < length:
                raise ConnectionError("the proxy was killed while it sent this")
            return body
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def _send(self, response):
        self.send_response(response.status)
        framing = {"transfer-encoding": "chunked"} if response.streamed else {"content-length": len(response.body)}
        for name, value in (response.headers | framing).items():
            self.send_header(name, value)
        self.end_headers()
        if not response.streamed:
            self.wfile.write(response.body)
            return
        for chunk in [*response.chunks, b""]:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Serves in a thread for the length of a `with` block."""

    request_queue_size = 128  # with the default of 5, a crowd's connections are reset

    def __init__(self, provider, port=0, certificate=None):
        super().__init__(("127.0.0.1", port), Handler)
        self.provider, self.port = provider, self.server_address[1]
        self.url = f"https://localhost:{self.port}" if certificate else f"http://127.0.0.1:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, address):
        try:
            super().finish_request(request, address)
        except OSError:
            self.close_request(request)  # the peer was killed, as tests do

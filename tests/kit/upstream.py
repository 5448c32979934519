"""An upstream that judges nothing: it records the bytes that it gets and answers as a test tells it to."""

import http.client
import json

from kit.server import Handler, Server
from kit.wire import Request, Response

USAGE = {"input_tokens": 1234, "output_tokens": 5}
EVENTS = [
    {"type": "message_start", "message": {"id": "msg_1", "role": "assistant", "content": [], "usage": USAGE}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "Hé"}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": USAGE},
    {"type": "message_stop"},
]


def question(text="Hello", **fields):
    """A request body for /v1/messages, spaced so that encoding it again would show."""
    body = {"model": "claude-opus-5-6", "max_tokens": 100, "messages": [{"role": "user", "content": text}]}
    return json.dumps(body | fields, indent=1).encode()


def post(port, path, body, headers=None, connection=None):
    connection = connection or http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST", path, body, {"content-type": "application/json", **(headers or {})})
        reply = connection.getresponse()
        return Response(reply.status, [reply.read()], {name.lower(): value for name, value in reply.getheaders()})
    finally:
        connection.close()


class Recorder(Handler):
    def do_POST(self):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, self._body(), headers["host"]))
        self.server.answer(self)

    def begin(self, headers=None):
        """Start a streamed reply, to be written with `chunk`; an empty chunk ends it."""
        self.send_response(200)
        for name, value in {"content-type": "text/event-stream", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def reply(self, response):
        self._send(response)


class Upstream(Server):
    def __init__(self, port=0, certificate=None):
        super().__init__(None, port, certificate)
        self.RequestHandlerClass = Recorder
        self.requests = []
        self.answer = lambda handler: handler.reply(Response.stream(EVENTS))

"""HTTP as plain values, and a clock that moves only when told."""

import json
from dataclasses import dataclass, field


@dataclass
class Request:
    path: str
    headers: dict[str, str]  # lower-case names
    body: bytes
    host: str = ""

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    status: int
    chunks: list[bytes]  # one for each event of a stream
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def plain(cls, value, status=200, headers=None):
        return cls(status, [json.dumps(value).encode()], {"content-type": "application/json", **(headers or {})})

    @classmethod
    def stream(cls, events):
        return cls(200, [_event(event) for event in events], {"content-type": "text/event-stream"})

    @property
    def body(self):
        return b"".join(self.chunks)

    @property
    def streamed(self):
        return self.headers.get("content-type") == "text/event-stream"

    @property
    def events(self):
        """The decoded events of a stream, or the one plain body."""
        if not self.streamed:
            return [json.loads(self.body)]
        return [json.loads(line[6:]) for line in self.body.splitlines() if line.startswith(b"data: {")]


def _event(value):
    if isinstance(value, str):
        return f"data: {value}\n\n".encode()
    name = f"event: {value['type']}\n" if "type" in value else ""
    return f"{name}data: {json.dumps(value)}\n\n".encode()


class Clock:
    def __init__(self, now=1_799_000_000.0):
        self.now = now

    def advance(self, seconds):
        self.now += seconds

import socket
from contextlib import closing, suppress

import msgspec
import pytest

from aperture_ctx.addon.server import LINE_LIMIT
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol import commands, events
from aperture_ctx.tui.link import ask, encode_ask, result_of
from kit import reads


class Reader:
    def __init__(self):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(30)
        self.socket.connect(str(socket_file()))
        self.lines = self.socket.makefile("rb")

    def next(self, kind, condition=lambda event: True):
        while True:
            event = msgspec.json.decode(self.lines.readline(), type=events.Event)
            if isinstance(event, kind) and condition(event):
                return event

    def ask(self, command):
        self.socket.sendall(encode_ask(1, command))
        return result_of(command, self.next(events.Told))

    def close(self):
        self.lines.close()
        self.socket.close()


@pytest.fixture
def reader(live_world):
    with closing(Reader()) as reader:
        yield reader


def test_bad_lines_get_errors_and_the_connection_goes_on(reader):
    for line, number in [
        (b"nonsense", 0),
        (b"", 0),
        (b'"\xff"', 0),
        (b'{"x":' * 100_000, 0),
        (b'{"id": 7, "command": {"type": "Explode"}}', 7),
        (b'{"id": 8, "command": {"type": "Show", "ids": 3}}', 8),
    ]:
        reader.socket.sendall(line + b"\n")
        told = reader.next(events.Told)
        assert (told.id, "cannot read this command" in told.error) == (number, True)
    assert reader.ask(commands.GetProxy()).version


def test_a_line_past_the_limit_is_refused(reader):
    with suppress(OSError):
        reader.socket.sendall(bytes(LINE_LIMIT + 2))
    assert "at most 16 MB" in reader.next(events.Told).error


def test_a_snapshot_and_its_changes_add_up_to_the_context(live_world, reader):
    agent, old = live_world.client("claude"), reads("login", 8)
    agent.turn("Hello")
    rows = {row.id: row for row in reader.ask(commands.Watch()).rows}
    agent.turn("Fix the login", *old)
    agent.archive(*old[:4])
    agent.turn("Now the docs")
    cuts = []
    while list(rows.values()) != agent.rows or not cuts:
        change = reader.next(events.ContextChanged)
        rows |= {row.id: row for row in change.rows}
        rows = {name: rows[name] for name in change.order or rows}
        cuts = change.cuts or cuts
    agent.commit(pin=[agent.row(old[7]).id])
    assert len(reader.next(events.ContextChanged, lambda change: change.rows).rows) < len(rows) / 2


def test_a_subscriber_hears_of_requests_settings_and_forgetting(live_world, reader):
    assert reader.ask(commands.Subscribe()).conversations == []
    agent = live_world.client("codex")
    agent.turn("Hello")
    assert reader.next(events.ExchangeChanged, lambda change: change.exchange.usage).exchange.status == 200
    live_world.configure(ceiling=50_000)
    assert reader.next(events.OverviewChanged, lambda change: change.settings.ceiling).settings.ceiling == 50_000
    (live_world.home / "config.toml").write_text("mode = ")
    assert "not valid TOML" in reader.next(events.OverviewChanged, lambda change: change.problems).problems[0]
    agent.ask(commands.Forget)
    assert reader.next(events.OverviewChanged, lambda change: change.removed).removed == [agent.conversation]
    assert ask(commands.ListExchanges(everything=True)) == []


def test_the_proxy_stops_quietly_while_a_reader_is_connected(live_world, reader):
    reader.ask(commands.Subscribe())
    proxy = live_world.proxy.mitmdump
    proxy.process.terminate()
    assert proxy.process.wait(30) == 0
    assert "Traceback" not in proxy.output
    assert reader.lines.read() == b""


def test_a_reader_that_stops_reading_delays_nothing(live_world, reader):
    agent = live_world.client("claude")
    agent.turn("Fix the login", *reads("login", 8))
    reader.ask(commands.Subscribe())
    reader.ask(commands.Watch())
    reader.socket.sendall(encode_ask(2, commands.Show(ids=["b1-"])) * 200)
    last = reads("docs", 8)
    agent.turn("Now the docs", *last)
    assert agent.sees(last[-1])
    assert agent.status.account.requests == 18

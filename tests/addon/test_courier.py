"""Aperture's own request through real mitmdump. What the engine decides is in tests/engine/planning."""

import asyncio
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from mitmproxy import http
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.test import taddons, tflow

from aperture_ctx.addon.errands import OwnRequest, Way
from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.words import Purpose
from aperture_ctx.tui.link import encode_ask
from kit import SDKS, free_port, shell, wait_for
from kit.writer import SUMMARY, Writer, chat

KEY = "sk-not-a-real-key-0123456789"


def with_headers(client, **changes):
    """None removes a header."""
    usual = client._request

    def request(history, purpose):
        path, headers, body = usual(history, purpose)
        headers |= {name.replace("_", "-"): value for name, value in changes.items()}
        return path, {name: value for name, value in headers.items() if value}, body

    client._request = request
    return client


@pytest.mark.parametrize("world", ["reverse", "intercept"], indirect=True)
def test_compact_goes_the_same_way_in_every_dialect(world):
    writer = Writer(world.provider)
    for name in SDKS:
        client = with_headers(world.client(name), x_team="blue", idempotency_key="sk-once")
        chat(client, 7)
        assert client.ask(commands.Compact).plan.price.freed > 2000
        own, clients = writer.last.request, client.exchanges[-1].request
        assert (own.host, own.path) == (clients.host, clients.path)
        differing = {name for name, _ in own.headers.items() ^ clients.headers.items()}
        assert differing == {"content-length", "idempotency-key"}
        chat(client, 1)
        assert client.view.has(SUMMARY)
    assert writer.refusals == []


def test_a_hurried_chat_of_ten_windows_never_overflows_though_summaries_are_slow(live_world):
    live_world.configure(ceiling=10_000)
    live_world.provider.window = 10_000
    writer, client = Writer(live_world.provider), live_world.client("chat-sdk")
    writer.seconds = 0.3
    while sum(exchange.usage.output for exchange in client.exchanges) < 100_000:
        chat(client, 1)
    assert client.view.has(SUMMARY)
    assert writer.refusals == []


def test_the_key_is_neither_shown_nor_stored(live_world):
    writer, client = Writer(live_world.provider), with_headers(live_world.client("messages-sdk"), x_api_key=KEY)
    chat(client, 6)
    writer.fail_next(401, f"The key {KEY} has expired")
    with pytest.raises(ApertureError, match=r"nothing was changed: .*The key \*\*\* has expired"):
        client.ask(commands.Compact)
    chat(client, 1)
    assert client.exchanges[-1].request.body == client.last_request.body
    client.ask(commands.Compact)
    assert writer.last.request.headers["x-api-key"] == KEY
    own = [info for info in live_world.ask(commands.ListExchanges(everything=True)) if info.purpose is Purpose.SUMMARY]
    assert [info.status for info in own] == [401, 200]
    assert KEY not in repr([live_world.ask(commands.GetExchange(id=info.id)) for info in own])
    assert not [file for file in live_world.home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


def test_no_request_is_made_with_a_subscription_but_one_is_with_no_key(live_world):
    writer = Writer(live_world.provider)
    login = with_headers(live_world.client("claude"), x_api_key=None, authorization="Bearer sk-ant-oat01-dummy")
    chat(login, 6)
    assert "never with a subscription" in login.ask(commands.Compact).message
    assert not writer.exchanges
    local = with_headers(live_world.client("chat-sdk"), authorization=None)
    chat(local, 7)
    assert local.ask(commands.Compact).plan


def test_compact_waits_for_the_turn_and_blocks_nothing_meanwhile(live_world):
    writer, client = Writer(live_world.provider), live_world.client("claude")
    chat(client, 6)
    client.say("Run it")
    client.step(shell("make"))
    writer.may_answer.clear()
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rb") as lines:
        link.connect(str(socket_file()))
        link.sendall(encode_ask(1, commands.Compact()) + encode_ask(2, commands.GetStatus()))
        assert json.loads(lines.readline())["id"] == 2
        assert not writer.asked.is_set()
        client.answer()
        assert writer.asked.wait(30)
        assert client.status.summarising
        chat(client, 1)
        writer.may_answer.set()
        assert b"Summarised" in lines.readline()
    chat(client, 1)
    assert client.view.has(SUMMARY)


def test_forgetting_a_conversation_ends_its_job(live_world):
    writer, client = Writer(live_world.provider), live_world.client("claude")
    chat(client, 6)
    writer.may_answer.clear()
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(client.ask, commands.Compact)
        wait_for(writer.asked.is_set)
        client.ask(commands.Forget)
        writer.may_answer.set()
        with pytest.raises(ApertureError, match="went elsewhere"):
            asked.result()
    assert live_world.ask(commands.GetOverview()).conversations == []


def own_request(port):
    flow = tflow.tflow()
    flow.request = http.Request.make("POST", f"http://127.0.0.1:{port}/v1/messages")
    return OwnRequest(Way(flow).flow(b"{}", {}))


async def test_a_silent_or_absent_provider_is_a_failure():
    hung_up = asyncio.Event()

    async def say_nothing(reader, writer):
        await reader.read()
        writer.close()
        hung_up.set()

    with taddons.context(Proxyserver()):
        async with await asyncio.start_server(say_nothing, "127.0.0.1", 0) as server:
            status, reply, _ = await own_request(server.sockets[0].getsockname()[1]).run(DIALECTS["anthropic"], 0.2)
            assert (status, reply.error) == (-1, "no whole answer came within 0.2 seconds")
            await asyncio.wait_for(hung_up.wait(), 30)
        status, reply, _ = await own_request(free_port()).run(DIALECTS["anthropic"], 30)
        assert status == -1
        assert "Connect call failed" in reply.error

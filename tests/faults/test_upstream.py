"""A provider that is down, breaks off or says no, in a conversation whose ledger has entries."""

import http.client
import socket
import struct

import anthropic
import openai
import pytest
from conformance.stories import finish_task, seen, two_tasks
from google import genai

from aperture_ctx.engine.protocol import commands
from kit import Mitmdump, Refused, Response, free_port, read, reads
from kit.server import Handler

HELLO = [{"role": "user", "content": "Hello"}]


def test_every_sdk_shows_why_the_provider_cannot_be_reached(aperture_home):
    port = free_port()
    with Mitmdump(aperture_home, "--mode", f"reverse:http://127.0.0.1:{port}") as proxy:
        options = {"base_url": proxy.url, "api_key": "dummy", "max_retries": 0}
        with pytest.raises(anthropic.InternalServerError) as first:
            anthropic.Anthropic(**options).messages.create(model="claude-opus-5-6", max_tokens=9, messages=HELLO)
        with pytest.raises(openai.InternalServerError) as second:
            openai.OpenAI(**options).responses.create(model="gpt-6.3-astra", input="Hello")
        google = genai.Client(api_key="dummy", vertexai=False, http_options={"base_url": proxy.url})
        with google, pytest.raises(genai.errors.ServerError) as third:
            google.models.generate_content(model="gemini-4-argon", contents="Hello")
    for message in (first.value.body["error"]["message"], second.value.body["message"], third.value.message):
        assert message.startswith("Aperture: No answer came from the provider")
        assert str(port) in message and "Check the network" in message


def breaking_off(share, reset):
    class BreaksOff(Handler):
        def _send(self, response):
            if share:
                start = response.body[: int(len(response.body) * share)]
                self.wfile.write(
                    b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n" % (len(start), start)
                )
            if reset:
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.connection.close()
            self.close_connection = True

    return BreaksOff


def test_a_new_cut_outlasts_replies_that_break_off_and_errors_that_pass(live_world, cut):
    server, provider = live_world.proxy.server, live_world.provider
    cut.archive(*cut.kept)
    cut.say("Next")
    start = len(provider.exchanges)
    for share, reset in [(0, False), (0, True), (0.1, False), (0.5, True), (0.99, False)]:
        server.RequestHandlerClass = breaking_off(share, reset)
        with pytest.raises((Refused, http.client.HTTPException, ConnectionError)):
            cut.answer()
    server.RequestHandlerClass = Handler
    for status in (401, 429, 500, 503, 529):
        provider.fail_next(status, "Not now.")
        with pytest.raises(Refused, match=f"{status} .*Not now"):
            cut.answer()
    cut.answer()
    assert len({exchange.request.body for exchange in provider.exchanges[start:]}) == 1
    assert seen(cut, cut.gone + cut.kept) == []
    assert not cut.status.replying


class Trickling(Handler):
    def _send(self, response):
        super()._send(Response(response.status, [bytes([byte]) for byte in response.body], response.headers))


def test_replies_that_come_a_byte_at_a_time_are_passed_on_and_read(live_world):
    live_world.proxy.server.RequestHandlerClass = Trickling
    for name in ("claude", "codex", "opencode", "gemini"):
        client = live_world.client(name)
        client.turn("Read it", read("é.py"), answer="Fertig 🙂")
        assert client.status.used == client.exchanges[-1].usage.input


def test_where_drop_block_is_unknown_the_cut_goes_out_at_the_next_turn(live_world):
    live_world.provider.allows_drop_block, live_world.expects_refusals = False, True
    claude = live_world.client("claude")
    old, _ = two_tasks(claude)
    claude.say("Go on")
    claude.step(read("a.py"))
    claude.archive(*old)
    claude.step(read("b.py"))
    claude.answer()
    claude.turn("Next")
    assert seen(claude, old) == []
    assert ["block_binding" in refusal for refusal in live_world.provider.refusals] == [True]


def test_a_provider_that_stops_knowing_drop_block_strands_no_conversation(world):
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    claude.say("Go on")
    claude.step(read("a.py"))
    claude.archive(*old)
    claude.step(read("b.py"))
    claude.answer()
    assert "block_binding" in claude.exchanges[-1].body["thinking"]
    world.provider.allows_drop_block, world.expects_refusals = False, True
    finish_task(claude, "tests")
    assert (seen(claude, old), len(world.provider.refusals)) == ([], 1)


@pytest.mark.parametrize("status", [400, 413])
def test_a_request_that_is_too_long_is_cut_and_resent(agent, status):
    world, old = agent.world, reads("login", 12, lines=200)
    agent.turn("Fix the login", *old)
    finish_task(agent, "docs")
    world.provider.fail_next(status, "prompt is too long: 50000 tokens > 40000 maximum")
    agent.turn("Go on")
    assert len(seen(agent, old)) < len(old) / 2
    assert agent.search(old[5].needle)


def test_a_restore_that_the_provider_finds_too_long_is_withdrawn(world):
    world.configure(mode="suggest")
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    claude.archive(*old)
    claude.turn("Go on")
    world.provider.window, world.expects_refusals = claude.exchanges[-1].usage.input + 1500, True
    claude.restore(*old)
    claude.turn("And on")
    assert seen(claude, old) == []
    assert "too long" in claude.status.trouble


def test_a_refusal_of_everything_reaches_the_client_after_one_resend(live_world, cut):
    cut.archive(*cut.kept)
    cut.say("Next")
    start = len(live_world.provider.exchanges)
    live_world.provider.fail_next(400, "Never.", times=2)
    with pytest.raises(Refused, match=r"400 .*Never"):
        cut.answer()
    assert len(live_world.provider.exchanges) == start + 2
    cut.answer()
    assert seen(cut, cut.gone + cut.kept) == cut.kept
    assert [info.status for info in cut.ask(commands.ListExchanges)[-3:]] == [400, 400, 200]

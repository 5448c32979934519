import gzip
import http.client
import json
import socket
import ssl
import threading
from contextlib import closing

import httpx2
import msgspec
import pytest

from aperture_ctx.addon import bodies
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.engine.words import Purpose
from aperture_ctx.tui.link import ask
from kit import Mitmdump, Response, free_port, reads, wait_for
from kit.server import write_certificate
from kit.upstream import EVENTS, USAGE, Upstream, post, question

STREAM = Response.stream(EVENTS)
CLAUDE = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": "s"}


def last_exchange():
    return wait_for(lambda: [info for info in ask(commands.ListExchanges(everything=True))[-1:] if info.status])[0]


def test_each_event_arrives_before_the_next_is_sent(reverse, upstream):
    arrived = threading.Semaphore(0)

    def answer(handler):
        handler.begin()
        for event in STREAM.chunks:
            handler.chunk(event)
            assert arrived.acquire(timeout=30)
        handler.chunk(b"")

    upstream.answer = answer
    with closing(http.client.HTTPConnection("127.0.0.1", reverse.port, timeout=20)) as connection:
        connection.request("POST", "/v1/messages", question())
        reply = connection.getresponse()
        for event in STREAM.chunks:
            assert reply.read(len(event)) == event
            arrived.release()
        assert reply.read() == b""
    assert last_exchange().usage.input == USAGE["input_tokens"]


def test_compressed_bodies_pass_byte_for_byte_both_ways_and_are_read(reverse, upstream):
    for encoding, compress in bodies.COMPRESSORS.items():
        sent, reply = compress(question(encoding)), compress(STREAM.body)
        response = Response(200, [bytes([byte]) for byte in reply], STREAM.headers | {"content-encoding": encoding})
        upstream.answer = lambda handler, response=response: handler.reply(response)
        assert post(reverse.port, "/v1/messages", sent, {"content-encoding": encoding}).body == reply
        assert upstream.requests[-1].body == sent
        info = last_exchange()
        assert (info.purpose, info.usage.input) == (Purpose.MAIN, USAGE["input_tokens"])
        assert ask(commands.GetExchange(id=info.id)).sent == question(encoding).decode()


def test_a_changed_body_goes_out_in_the_clients_encoding(live_world):
    agent, old = live_world.client("claude"), reads("login", 8)
    agent.turn("Fix the login", *old)
    agent.archive(*old[:4])
    agent.turn("Now the docs")
    request, view = agent.last_request, live_world.provider.last.view
    for encoding, compress in bodies.COMPRESSORS.items():
        headers = request.headers | {"content-encoding": encoding}
        assert post(live_world.proxy.mitmdump.port, request.path, compress(request.body), headers).status == 200
        assert live_world.provider.last.view == view
    assert not agent.sees(old[1])


def test_a_reply_cut_short_still_counts(reverse, upstream):
    def answer(handler):
        handler.begin()
        handler.chunk(STREAM.body[:-40])
        handler.close_connection = True

    upstream.answer = answer
    with pytest.raises(http.client.IncompleteRead):
        post(reverse.port, "/v1/messages", question())
    assert last_exchange().usage.input == USAGE["input_tokens"]


def test_what_cannot_be_read_or_changed_goes_out_as_it_came(reverse, upstream):
    signed = {"authorization": "AWS4-HMAC-SHA256 Credential=AKIA/x, Signature=abc"}
    for path, body, headers, remark in [
        ("/v1/messages", b'{"messages": [', {}, ""),
        ("/v1/messages", b"not gzip", {"content-encoding": "gzip"}, "gzip"),
        ("/model/anthropic.claude-opus-5-6/invoke", question(), signed, "SigV4"),
        ("/v1/files", b"upload", {}, "Not a request to a model"),
    ]:
        assert post(reverse.port, path, body, headers).body == STREAM.body
        assert upstream.requests[-1].body == body
        assert headers.items() <= upstream.requests[-1].headers.items()
        info = last_exchange()
        assert info.purpose is Purpose.UNTOUCHED
        assert remark in info.remark


def test_errors_reach_the_client_as_they_came(reverse, upstream):
    for status in (400, 401, 413, 429, 500, 529):
        response = Response(status, [gzip.compress(b'{"error": {"message": "No"}}')], {"content-encoding": "gzip"})
        upstream.answer = lambda handler, response=response: handler.reply(response)
        answer = post(reverse.port, "/v1/messages", question(str(status)))
        assert (answer.status, answer.body, last_exchange().status) == (status, response.body, status)


def test_past_a_limit_the_answer_names_it(reverse, upstream):
    bomb = bodies.COMPRESSORS["zstd"](bytes(bodies.BODY_LIMIT + 1))
    for body, headers, status, words in [
        (bomb, {"content-encoding": "zstd"}, 413, "limit of 256 MB"),
        (b'{"messages": ' + b"[" * 200_000, {}, 400, "nested too deeply"),
    ]:
        answer = post(reverse.port, "/v1/messages", body, headers)
        assert answer.status == last_exchange().status == status
        assert words in json.loads(answer.body)["error"]["message"]
    assert post(reverse.port, "/v1/messages", b"", {"content-length": str(2**40)}).status == 413
    assert upstream.requests == []
    upstream.answer = lambda handler: handler.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n" % 2**40)
    assert post(reverse.port, "/v1/messages", question()).status == 502


def test_clients_are_made_to_send_whole_histories(reverse, upstream):
    answer = post(reverse.port, "/v1/messages", question(thread={"type": "create"}), CLAUDE)
    assert (answer.status, b"thread_unsupported_request" in answer.body) == (400, True)
    with closing(http.client.HTTPConnection("127.0.0.1", reverse.port, timeout=20)) as connection:
        upgrade = {"upgrade": "websocket", "connection": "Upgrade", "originator": "codex_exec"}
        connection.request("GET", "/v1/responses", headers=upgrade)
        assert connection.getresponse().status == 426
    assert "whole history" in last_exchange().remark
    assert upstream.requests == []


def test_a_refused_cut_is_withdrawn_and_the_client_resends(live_world):
    agent, old = live_world.client("claude"), reads("login", 8)
    agent.turn("Fix the login", *old)
    agent.archive(*old[:4])
    live_world.expects_refusals = True
    live_world.provider.fail_next(400, "messages.3: unexpected `tool_use_id` found in `tool_result` blocks")
    agent.turn("Now the docs")
    assert agent.sees(old[1])


def test_a_dead_upstream_gives_502_and_the_same_connection_works_once_it_is_back(aperture_home):
    certificate, port = write_certificate(aperture_home / "upstream.pem", ["localhost"]), free_port()
    write_settings(aperture_home / "config.toml", {"hosts": ["localhost"]})
    with Mitmdump(aperture_home, "--set", f"ssl_verify_upstream_trusted_ca={certificate}") as proxy:
        trust = ssl.create_default_context(cafile=proxy.ca_file)
        with httpx2.Client(http2=True, proxy=proxy.url, verify=trust) as client:
            answer = client.post(f"https://localhost:{port}/v1/messages", content=question())
            assert (answer.status_code, answer.http_version) == (502, "HTTP/2")
            assert "No answer came from the provider" in answer.json()["error"]["message"]
            info = last_exchange()
            assert (info.status, "No answer from localhost" in info.remark) == (-1, True)
            with Upstream(port, certificate):
                assert client.post(f"https://localhost:{port}/v1/messages", content=question()).content == STREAM.body


def test_a_client_that_hangs_up_ends_its_exchange(reverse, upstream):
    release = threading.Event()
    upstream.answer = lambda handler: release.wait(30)
    with socket.create_connection(("127.0.0.1", reverse.port)) as client:
        client.sendall(b"POST /v1/messages HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (len(question()), question()))
        wait_for(lambda: upstream.requests)
    assert last_exchange().status == -1
    release.set()


def test_no_key_reaches_a_file_a_log_or_the_socket(reverse, upstream, aperture_home):
    key = "0123456789abcdefSECRET"
    headers = dict.fromkeys(("x-api-key", "cookie", "x-my-gateway"), key) | {"authorization": f"Bearer {key}"}
    assert post(reverse.port, f"/v1/messages?key={key}", question(), headers).status == 200
    assert upstream.requests[0].path.endswith(key)
    refusal = Response.plain({"error": {"message": f"{key} is wrong"}}, 401, {"set-cookie": key})
    upstream.answer = lambda handler: handler.reply(refusal)
    for path in ("/v1/messages", "/v1/models"):
        assert post(reverse.port, f"{path}?key={key}", question("Again"), headers).body == refusal.body
    last_exchange()
    details = [ask(commands.GetExchange(id=info.id)) for info in ask(commands.ListExchanges(everything=True))]
    assert len(details) == 3
    assert key.encode() not in msgspec.json.encode([details, ask(commands.GetOverview())])
    reverse.process.terminate()
    reverse.process.wait()
    assert not [path for path in aperture_home.rglob("*") if path.is_file() and key.encode() in path.read_bytes()]

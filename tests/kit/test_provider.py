"""The stand-in must be strict, or the tests that rest on it show nothing."""

import json

import pytest

from kit import CLIENTS, PIXEL, Refused, Request, context, edit, read, reads, shell
from kit.apis.messages import BINDING_BETA

pytestmark = pytest.mark.parametrize("world", ["direct"], indirect=True)
MARKER = {"type": "ephemeral"}


def worked(world, name, **options):
    """A client after a turn of three rounds, and the user's next words."""
    client = world.client(name, **options)
    client.turn("Fix the login", *reads("login", 3, lines=200))
    client.turn("Go on")
    return client


def resend(client, change, headers=None):
    """The exchange of the client's last request, sent again with its messages changed."""
    body = client.last_request.json
    change(body.get("messages") or body.get("input") or body["contents"], body)
    request = client.last_request
    client.world.provider.handle(Request(request.path, request.headers | (headers or {}), json.dumps(body).encode()))
    return client.world.provider.last


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("name", CLIENTS)
def test_every_habit_of_every_client_is_accepted(world, name, stream):
    client = world.client(name, stream=stream, reuse_ids=True)
    client.title()
    calls = [read("a.py", image=PIXEL), shell("make", failed=True), edit("a.py"), context("status")]
    client.turn("Start", calls[0], calls[1:])
    assert all(client.sees(call) for call in calls)
    client.say("More", image=PIXEL)
    client.remind()
    client.step(read("b.py"), text="Reading.")
    client.interject("Be quick")
    client.answer()
    client.aside()
    client.fork().turn("Elsewhere")
    client.subagent().turn("Look around", read("c.py"))
    client.rewind()
    client.resume()
    client.turn("Again", read("d.py"))
    client.compact()
    assert not client.turn("After").has(calls[0].needle)
    assert world.provider.refusals == []


def strip_thinking(messages, which):
    replies = [message for message in messages if message["role"] == "assistant"]
    for index in which:
        del replies[index]["content"][0]


@pytest.mark.parametrize(
    ("name", "change", "fragment"),
    [
        ("messages-sdk", lambda m, _: m.pop(2), "without `tool_result`"),
        ("messages-sdk", lambda m, _: m.pop(1), "unexpected `tool_use_id`"),
        ("messages-sdk", lambda m, _: m[2]["content"].insert(0, {"type": "text", "text": "x"}), "immediately after"),
        ("messages-sdk", lambda m, _: m[2]["content"].append({"type": "text", "text": " "}), "non-empty"),
        ("messages-sdk", lambda m, _: m[-2].update(content=[]), "non-empty content"),
        ("messages-sdk", lambda m, _: m.pop(), "prefill"),
        ("messages-sdk", lambda m, _: m.insert(-1, {"role": "system", "content": "x"}), "system message"),
        ("messages-sdk", lambda m, _: m[2]["content"][0].update(content="stub"), "bound to a different conversation"),
        ("messages-sdk", lambda m, body: body.update(system="Other"), "bound to a different conversation"),
        ("messages-sdk", lambda m, _: strip_thinking(m, [1]), "bound to a different conversation"),
        ("messages-sdk", lambda m, _: m[1]["content"][0].update(signature="forged"), "Invalid `signature`"),
        ("messages-sdk", lambda m, _: m[1]["content"][0].update(cache_control=MARKER), "not permitted"),
        ("messages-sdk", lambda m, _: [m[n]["content"][-1].update(cache_control=MARKER) for n in (1, 2, 3, 4)], "of 4"),
        ("claude", lambda m, _: m[3]["content"][0].update(cache_control=MARKER | {"ttl": "1h"}), "must not come after"),
        ("messages-sdk", lambda _, body: body["thinking"].update(block_binding={}), "Extra inputs"),
        ("responses-sdk", lambda m, _: m.pop(3), "No tool output found"),
        ("responses-sdk", lambda m, _: m.pop(2), "No tool call found"),
        ("responses-sdk", lambda m, _: m.pop(1), "its required 'reasoning' item"),
        ("responses-sdk", lambda m, _: (m.pop(2), m.pop(2)), "its required following item"),
        ("responses-sdk", lambda m, _: m[1].update(encrypted_content="forged"), "could not be verified"),
        ("responses-sdk", lambda m, _: m.insert(1, {"type": "compaction_trigger"}), "must be the last"),
        ("chat-sdk", lambda m, _: m.pop(3), "must be followed by tool messages"),
        ("chat-sdk", lambda m, _: m.pop(2), "must answer"),
        ("gemini-sdk", lambda m, _: m.pop(2), "function call turn comes immediately after a user turn"),
        ("gemini-sdk", lambda m, _: m.pop(1), "function response turn comes immediately after"),
        ("gemini-sdk", lambda m, _: m[2]["parts"].append({"text": "x"}), "beside a function response"),
        ("gemini-sdk", lambda m, _: m[2]["parts"].append(m[4]["parts"][0]), "number of function response parts"),
        ("gemini-sdk", lambda m, _: (m.pop(), m.pop(), m[1]["parts"][0].pop("thoughtSignature")), "is missing"),
        ("gemini-sdk", lambda m, _: m[1]["parts"][0].update(thoughtSignature="forged"), "Invalid thought signature"),
    ],
)
def test_a_broken_rule_is_refused(world, name, change, fragment):
    assert fragment in resend(worked(world, name), change).refusal


@pytest.mark.parametrize("which", [[0], [3], [0, 1, 2, 3]])
def test_the_oldest_the_newest_or_all_thinking_may_be_left_out(world, which):
    assert not resend(worked(world, "messages-sdk"), lambda messages, _: strip_thinking(messages, which)).refusal


def test_drop_block_drops_the_thinking_after_an_edit(world):
    def change(messages, body):
        messages[4]["content"][0]["content"] = "stub"
        body["thinking"]["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}

    exchange = resend(worked(world, "messages-sdk"), change, {"anthropic-beta": BINDING_BETA})
    assert (len(exchange.view.of("thinking")), len(exchange.dropped)) == (2, 2)


def test_reasoning_survives_a_deletion_but_not_a_change(world):
    assert not resend(worked(world, "responses-sdk"), lambda items, _: [items.pop(1) for _ in range(3)]).dropped
    assert len(resend(worked(world, "responses-sdk"), lambda items, _: items[3].update(output="stub")).dropped) == 3


@pytest.mark.parametrize("name", CLIENTS)
def test_the_cache_holds_the_last_request_until_it_expires(world, name):
    client = worked(world, name)
    before, last = client.exchanges[-2:]
    assert last.usage.cached == before.usage.input
    world.clock.advance(4000)
    client.turn("Back again")
    assert client.exchanges[-1].usage.cached == 0


@pytest.mark.parametrize("name", CLIENTS)
def test_a_history_over_the_window_is_refused(world, name):
    world.provider.window = 5000
    with pytest.raises(Refused, match=r"too long|exceed"):
        worked(world, name)

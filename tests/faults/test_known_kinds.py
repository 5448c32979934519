"""Kinds of fault that users have reported of other tools that edit a context. The rest are in tests/conformance."""

import json
import re
from dataclasses import replace

import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine import tokens
from kit import Response, context, read, reads, shell
from kit.upstream import EVENTS

CEILING = 60_000


def forwarded(client, body, **headers):
    """What goes out for this body, with no provider to judge it."""
    caught = []
    client.world.provider.handle = lambda request: caught.append(request) or Response.stream(EVENTS)
    request = client.last_request
    client.world.proxy.send(replace(request, body=json.dumps(body).encode(), headers=request.headers | headers))
    return caught[0]


def test_an_unfamiliar_block_is_not_damaged(world):
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    claude.turn("Go on")
    body = claude.last_request.json
    strangers = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "é"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [{"encrypted_content": "AAA"}]},
        {"type": "from_the_future", "z": 1.0, "a": [None]},
    ]
    reply = next(message for message in body["messages"] if old[1].id in json.dumps(message))
    reply["content"][1:1] = strangers
    forwarded(claude, body)
    claude.commit(archive=[row.id for row in claude.rows[4:-6]])
    body["messages"] += [{"role": "assistant", "content": "Done."}, *claude._user("Next")]
    sent = forwarded(claude, body | {"from_the_future": {"z": 1.0}}).body
    assert old[2].needle.encode() not in sent
    assert all(json.dumps(block).encode() in sent for block in [*strangers, {"z": 1.0}])


def test_pressure_brings_a_few_large_cuts_and_not_many_small_ones(agent):
    agent.world.configure(ceiling=CEILING)
    for number in range(6):
        agent.turn(f"Do task {number}", *reads(f"task{number}", 15, lines=150))
    sizes = [exchange.usage.input for exchange in agent.exchanges]
    drops = [
        earlier.usage.input - later.usage.input
        for earlier, later in zip(agent.exchanges, agent.exchanges[1:], strict=False)
        if not later.view.extends(earlier.view)
    ]
    assert max(sizes) < CEILING
    assert drops and min(drops) > CEILING / 5


def test_a_model_without_the_tools_is_sent_to_none(world):
    world.configure(ceiling=CEILING)
    parent = world.client("claude")
    parent.turn("Delegate it")
    subagent, calls = parent.subagent(), reads("login", 40, lines=150)
    subagent.context_tools = False
    subagent.turn("Look into the login", *calls)
    assert seen(subagent, calls) != calls
    assert not any("context_" in exchange.view.text for exchange in subagent.exchanges)


def test_real_text_that_looks_like_apertures_is_not_scrubbed(agent):
    old, _ = two_tasks(agent)
    agent.archive(*old)
    note = agent.turn("Go on").holding("[Aperture")[0].text
    quoting = shell("cat notes.txt")
    quoting.output = note
    agent.turn(f"What does this mean? {note}", quoting, answer=f"It says: {note}")
    view = agent.turn("I see")
    assert view.has(f"What does this mean? {note}") and view.has(f"It says: {note}")
    assert note in agent.answer_to(quoting)


def test_a_notice_says_where_the_tokens_are(world):
    world.configure(ceiling=CEILING)
    claude = world.client("claude")
    claude.say("Read them all")
    for call in reads("login", 20, lines=150):
        if notices := claude.step(call).holding("[Aperture, not the user"):
            break
    before = claude.exchanges[-1].usage.input
    claude.use(context("plan", archive=re.findall(r"b\d+-b\d+", notices[0].text)[:1], commit=True))
    assert claude.exchanges[-1].usage.input < before - 5000


def test_old_history_is_not_counted_again(agent, monkeypatch):
    for number in range(4):
        finish_task(agent, f"task{number}")
    counted, count = [], tokens.count
    monkeypatch.setattr(tokens, "count", lambda text: counted.append(text) or count(text))
    agent.world.restart()
    agent.turn("One more", new := read("new.py"))
    assert len(new.output) <= sum(map(len, counted)) < 2 * len(new.output)


@pytest.mark.parametrize("name", ["opencode", "chat-sdk"])
def test_a_call_keeps_its_reasoning_field(world, name):
    client = world.client(name, model="deepseek-v4-pro")
    old, _ = two_tasks(client)
    client.archive(*old)
    client.turn("Go on")
    calling = [message for message in client.exchanges[-1].body["messages"] if message.get("tool_calls")]
    assert len(calling) == 5  # the note's carrier, and the recent task
    assert all(message["reasoning_content"] for message in calling)


def test_a_cut_costs_the_client_none_of_its_features(world):
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    claude.archive(*old)
    claude.turn("Go on")
    body = claude.last_request.json
    body["tools"].append({"name": "later", "input_schema": {}, "defer_loading": True})
    betas = "context-1m-2025-08-07,advanced-tool-use-2025-11-20"
    request = forwarded(claude, body, **{"anthropic-beta": betas})
    assert old[1].needle.encode() not in request.body
    assert request.headers["anthropic-beta"] == betas
    assert request.json | {"messages": None} == body | {"messages": None}

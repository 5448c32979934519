"""Bound thinking, cache markers, and cuts that the provider refuses."""

import pytest
from conformance.stories import finish_task, seen, two_tasks, untouched

from kit import Refused, read


def signature_of_open_round(client):
    return client.exchanges[-2].turn.signature


@pytest.fixture(params=["claude", "messages-sdk"])
def claude(request, world):
    return world.client(request.param)


def test_a_cut_removes_the_thinking_after_its_first_edit_and_keeps_the_rest(claude):
    old, recent = two_tasks(claude)
    finish_task(claude, "tests")
    earlier = claude.view.of("thinking")[: len(old) + 1]
    claude.archive(*recent)
    kept = claude.turn("Go on").of("thinking")
    assert kept.extends(earlier)
    assert len(kept) <= len(earlier) + 1  # the carrier's own comes before the edit
    assert len(claude.turn("And on").of("thinking")) == len(kept) + 1


def test_a_model_that_does_not_bind_thinking_keeps_it(world):
    claude = world.client("claude", model="claude-opus-5")
    old, recent = two_tasks(claude)
    claude.archive(*old)
    assert len(claude.turn("Go on").of("thinking")) >= len(recent) + 2


def test_a_cut_inside_an_open_round_leaves_that_rounds_thinking_to_the_provider(claude):
    old, _ = two_tasks(claude)
    claude.say("Go on")
    claude.step(read("open.py"))
    claude.archive(*old)
    claude.step(read("next.py"))
    assert seen(claude, old) == []
    assert signature_of_open_round(claude) in [part.id for part in claude.exchanges[-1].sent]
    claude.answer()
    claude.world.restart()
    before = claude.view
    assert claude.turn("Next").extends(before)
    assert claude.exchanges[-1].body["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert "claude-code" in claude.exchanges[-1].request.headers["anthropic-beta"] or not claude.has_session
    assert claude.status.trouble == ""


def test_where_the_provider_cannot_drop_thinking_the_cut_waits_for_the_user(claude):
    claude.world.provider.allows_drop_block = False
    claude.world.expects_refusals = True
    old, _ = two_tasks(claude)
    claude.say("Go on")
    claude.step(read("open.py"))
    claude.archive(*old)
    claude.step(read("next.py"))
    claude.answer()
    assert seen(claude, old) == old
    claude.turn("Next")
    assert seen(claude, old) == []
    assert len(claude.world.provider.refusals) <= 1


def test_a_cut_inside_a_turn_is_accepted_by_every_api(client):
    client.say("One long task")
    calls = [read(f"src/long_{number}.py") for number in range(10)]
    for call in calls[:8]:
        client.step(call, text="Reading on.")
    client.archive(*calls[:4])
    client.step(*calls[8:])
    client.answer()
    assert seen(client, calls) == calls[4:]
    assert client.status.trouble == ""


def test_a_drop_that_no_cut_explains_is_shown(world):
    client = world.client("responses-sdk")
    two_tasks(client)
    client.system_prompt += " Be brief."
    client.turn("Go on")
    assert client.exchanges[-1].dropped
    assert client.status.trouble


def test_the_attribution_line_and_the_marker_come_from_the_current_request(world):
    claude = world.client("claude")
    claude.class_headers, claude.marker = True, {"type": "ephemeral", "ttl": "1h"}
    old, _ = two_tasks(claude)
    claude.archive(*old)
    for words in ("Go on", "And on"):
        view = claude.turn(words)
        assert claude.exchanges[-1].body["system"] == claude.last_request.json["system"]
        assert view[-1].marker == 3600


def test_a_marker_whose_block_leaves_moves_back(world):
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    result = next(block for m in claude.history for block in m["content"] if block.get("tool_use_id") == old[2].id)
    result["cache_control"] = claude.marker
    claude.archive(*old)
    view = claude.turn("Go on")
    marked = [index for index, part in enumerate(view) if part.marker and part.role != "system"]
    assert len(marked) == 2
    assert marked[0] < view.position("Finished login.")


def test_a_refused_cut_is_withdrawn_and_the_earlier_ones_hold(client):
    old, recent = two_tasks(client)
    finish_task(client, "tests")
    client.archive(*old)
    before = client.turn("Go on")
    client.archive(*recent)
    client.world.provider.fail_next(400, "This history is not acceptable.")
    assert client.turn("And on").extends(before)
    assert client.status.trouble
    client.world.restart()
    client.turn("Next")
    assert seen(client, old + recent) == recent


def test_an_error_that_no_cut_caused_reaches_the_client(client):
    two_tasks(client)
    client.world.provider.fail_next(400, "This history is not acceptable.")
    with pytest.raises(Refused, match="not acceptable"):
        client.turn("Go on")
    assert untouched(client)


@pytest.mark.parametrize("status", [429, 529])
def test_a_busy_provider_does_not_undo_a_cut(client, status):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.world.provider.fail_next(status, "Try again later.")
    with pytest.raises(Refused, match="Try again later"):
        client.turn("Go on")
    client.answer()
    assert seen(client, old) == []

"""Histories that take an unusual turn."""

import copy

import pytest
from conformance.stories import finish_task, seen, two_tasks, untouched

from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.protocol.commands import GetOverview, Propose
from aperture_ctx.engine.protocol.records import Actions, Compress
from aperture_ctx.engine.store import directory
from kit import SDKS, context, read, shell


@pytest.fixture(params=SDKS)
def sdk(request, world):
    """A client that names no session."""
    return world.client(request.param, reuse_ids=True)


def cut_in_an_open_round(claude):
    old, _ = two_tasks(claude)
    claude.say("Go on")
    claude.step(read("open.py"))
    claude.archive(*old)
    claude.answer()
    return old


def test_a_request_that_cannot_carry_drop_block_goes_without_the_invalid_thinking(world, monkeypatch):
    claude = world.client("messages-sdk")
    old = cut_in_an_open_round(claude)
    request = claude._request

    def without_thinking(history, purpose):
        path, headers, body = request(history, purpose)
        del body["thinking"]
        return path, headers, body

    monkeypatch.setattr(claude, "_request", without_thinking)
    claude.say("How large is this?")
    assert not claude.count_tokens().view.has(old[1].output)
    claude.answer()


def test_a_cut_under_another_model_removes_the_thinking_that_the_first_one_bound(world):
    claude = world.client("messages-sdk")
    old, _ = two_tasks(claude)
    first, claude.model = claude.model, "claude-opus-5"
    claude.archive(*old)
    claude.turn("Go on")
    claude.model = first
    claude.turn("And on")
    assert seen(claude, old) == []


def test_thinking_that_the_client_left_out_during_a_cut_does_not_come_back(world):
    claude = world.client("messages-sdk")
    old, _ = two_tasks(claude)
    whole = copy.deepcopy(claude.history)
    for message in claude.history[:-1]:
        if message["role"] == "assistant":
            message["content"] = [block for block in message["content"] if block["type"] != "thinking"]
    claude.archive(*old)
    before = claude.turn("Go on")
    claude.history[: len(whole)] = whole
    assert claude.turn("And on").extends(before)


def test_no_cut_starts_on_a_paused_turn(world):
    claude = world.client("messages-sdk")
    old, _ = two_tasks(claude)
    claude.turn("Search the web")
    claude.archive(*old)
    claude.history[-1]["content"].append({"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {}})
    world.provider.fail_next(529, "Overloaded")
    with pytest.raises(AssertionError, match="Overloaded"):
        claude.answer()
    assert untouched(claude)


def test_a_plan_on_a_rewound_branch_leaves_the_longer_branch_its_own_cuts(session_agent):
    agent = session_agent
    old, recent = two_tasks(agent)
    agent.turn("A remark")
    agent.archive(*old)
    before, longer = agent.turn("Go on"), copy.deepcopy(agent.history)
    agent.rewind(2)
    agent.commit(pin=agent.rounds(recent[0]))
    agent.turn("Something else")
    agent.history = longer
    assert agent.turn("Back again").extends(before)


def test_an_archive_that_is_restored_before_the_next_request_costs_nothing(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.restore(*old)
    client.turn("Go on")
    assert untouched(client)


def test_with_no_session_a_commit_outlives_an_edit_of_the_last_message(sdk):
    old, _ = two_tasks(sdk)
    sdk.turn("A slip of the pen")
    sdk.archive(*old)
    sdk.rewind()
    sdk.turn("What I meant")
    assert seen(sdk, old) == []


def test_with_no_session_a_twin_stays_the_conversation_that_it_began_as(sdk, world):
    two_tasks(sdk)
    twin = world.client(next(name for name, kind in SDKS.items() if kind is type(sdk)), reuse_ids=True)
    finish_task(twin, "login")
    assert [info.relation for info in world.ask(GetOverview()).conversations] == ["", ""]


def test_with_no_session_a_result_that_is_merely_shorter_is_another_conversations(world):
    first = world.client("chat-sdk", reuse_ids=True)
    old, _ = two_tasks(first)
    first.archive(*old)
    first.turn("Go on")
    second = first.fork()
    for number, message in enumerate(second.history):
        if message["role"] == "tool":
            message["content"] = f"Quite another file, number {number}."
    second.turn("And on")
    assert untouched(second)


def test_with_no_session_the_conversation_outlives_a_compaction_whatever_its_call_ids(world):
    agent = world.client("gemini", reuse_ids=True)
    old, _ = two_tasks(agent)
    finish_task(agent, "review")
    conversation = agent.conversation
    agent.compact()
    agent.turn("Next")
    assert agent.conversation == conversation
    assert agent.search(old[2].needle)


def test_with_no_session_and_no_database_a_young_conversation_goes_on(sdk, monkeypatch):
    def fail(*_):
        raise StoreError("The database cannot be read.")

    monkeypatch.setattr(directory, "knowing_furthest", fail)
    finish_task(sdk, "login")
    assert untouched(sdk)


def test_a_rejected_addition_leaves_the_models_staged_plan_as_it_was(world):
    agent = world.client("claude")
    old, recent = two_tasks(agent)
    agent.say("Tidy up")
    agent.step(context("plan", archive=agent.rounds(*old)))
    agent.step(context("plan", compress=[{"ids": agent.rounds(recent[0]), "summary": "A long story. " * 2000}]))
    agent.use(context("plan", commit=True))
    assert seen(agent, old) == []


def test_a_summary_of_prose_with_no_facts_is_scored_by_its_subjects(world):
    chat = world.client("chat-sdk")
    answer = "Tomatoes like compost, water and sunshine, and beans climb a trellis. " * 40
    for words in ("Plan my garden", "And in spring?", "And in summer?", "Thanks"):
        chat.turn(words, answer=answer)
    replies = [row.id for row in chat.rows if row.kind == "reply"]
    texts = "Things were said.", "Tomatoes need compost, water and sunshine; beans climb a trellis."
    actions = (Actions(compress=[Compress(replies, text)]) for text in texts)
    poor, good = (chat.ask(Propose, actions=each, then="preview").plan.quality.kept for each in actions)
    assert poor < 0.25 < 0.5 < good


@pytest.mark.parametrize("at_once", [True, False])
def test_a_summary_of_one_result_inside_an_archived_range_stays_in_a_result(client, at_once):
    old, _ = two_tasks(client)
    archive, summary = client.rounds(*old), Compress([client.row(old[1]).id], "It only sets up routes.")
    if not at_once:
        client.commit(archive=archive)
    client.commit(archive=archive if at_once else [], compress=[summary])
    view = client.turn("Go on")
    assert view.of("result").has(summary.summary)
    assert seen(client, old) == []


def test_the_user_can_archive_a_small_result_of_the_newest_round(client):
    client.say("Look")
    client.step(call := shell("pwd", lines=1))
    client.answer()
    first, last = client.rounds(call)[0], client.rounds(call)[-1]
    client.commit(archive=[f"{first}-{last}"])
    client.turn("Go on")
    assert client.row(call).state == "archived"


def test_a_marker_does_not_move_to_a_system_message_which_may_itself_have_to_move(world):
    claude = world.client("messages-sdk")
    claude.say("Begin")
    claude.history.append({"role": "system", "content": [{"type": "text", "text": "Be brief."}]})
    claude.answer("A long answer. " * 200)
    claude.turn("Go on")
    claude.history[2]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    claude.commit(archive=[claude.row("A long answer.").id])
    assert not any(part.marker for part in claude.turn("And on").holding("Be brief."))


def test_a_summary_is_weighed_against_all_that_it_replaces(world):
    chat = world.client("chat-sdk")
    chat.turn("Tell me a story", answer="Once upon a time. " * 500)
    chat.turn("Where am I?", call := shell("pwd", lines=1), answer="At home.")
    chat.turn("Tidy up")
    story, last = chat.row("Tell me a story").id, chat.row(call).id
    chat.commit(compress=[Compress([story, f"{story}-{last}"], "A story was told at some length. " * 20)])
    assert not chat.turn("Go on").has("Once upon a time. " * 50)


def test_a_repeated_call_with_a_reused_id_keeps_its_new_result(world):
    agent = world.client("opencode", reuse_ids=True)
    finish_task(agent, "login")
    first, again = shell("make", lines=40), shell("make", lines=40)
    again.output = first.output.replace(first.needle, "newer")
    agent.turn("Build it", first)
    agent.rewind()
    agent.turn("Build it", again)
    assert agent.row(again)
    assert not agent.search(first.needle)


def test_a_marker_does_not_move_back_past_one_with_a_longer_lifetime(world):
    claude = world.client("messages-sdk")
    rule = {"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral", "ttl": "1h"}}
    claude.say("Begin")
    claude.history.append({"role": "system", "content": [rule]})
    claude.answer("A long answer. " * 200)
    claude.turn("Go on")
    claude.history[2]["content"][-1]["cache_control"] = {"type": "ephemeral"}
    claude.commit(archive=[claude.row("A long answer.").id])
    assert not claude.turn("And on").has("A long answer. " * 50)

"""A ledger entry reaches every request that passes through its anchor, and no other."""

import pytest
from conformance.stories import finish_task, seen, two_tasks, untouched

from aperture_ctx.engine.protocol.commands import GetOverview
from aperture_ctx.engine.words import State
from kit import CLIENTS, read, reads

OTHER_MODELS = {
    "claude-opus-5-6": "claude-sonnet-5-6",
    "gpt-6.3-astra": "gpt-6.2-sol",
    "gpt-5.6-sol": "gpt-6-luna",
    "gemini-4-argon": "gemini-4-neon",
}


def after_a_cut(client):
    """Returns the archived reads."""
    old, _ = two_tasks(client)
    client.archive(*old)
    client.turn("Go on")
    assert seen(client, old) == []
    return old


def holds_any(view, calls):
    return any(view.has(call.output) for call in calls)


def test_a_retry_gets_the_same_bytes_and_no_new_cut(client):
    after_a_cut(client)
    recent = finish_task(client, "tests")
    client.say("One more thing")
    client.lose_reply()
    client.archive(*recent)
    client.world.restart()
    client.answer()
    assert client.exchanges[-1].request.body == client.exchanges[-2].request.body
    client.turn("Next")
    assert seen(client, recent) == []


def test_a_subagent_starts_with_nothing_and_its_cut_is_its_own(agent):
    old = after_a_cut(agent)
    before = agent.view
    child = agent.subagent()
    same = reads("login", 4)
    child.turn("Look around", *same)
    assert untouched(child)
    assert child.conversation != agent.conversation
    finish_task(child, "docs")
    child.archive(*reads("docs", 2))
    child.turn("Go on")
    assert seen(child, same) == same
    assert agent.turn("Next").extends(before)
    assert seen(agent, old) == []


@pytest.mark.parametrize("branch", [lambda agent: agent.fork(), lambda agent: agent.subagent(forked=True)])
def test_a_fork_copies_the_entries_once_and_then_goes_its_own_way(session_agent, branch):
    parent = session_agent
    old = after_a_cut(parent)
    recent = finish_task(parent, "tests")
    fork = branch(parent)
    assert fork.turn("Try another way").extends(parent.view)
    assert fork.conversation != parent.conversation
    parent.archive(*recent)
    fork.restore(*old)
    parent.turn("Next")
    fork.turn("Next")
    assert seen(parent, old + recent) == []
    assert seen(fork, old + recent) == old + recent


def test_a_fork_after_a_restart_still_finds_its_parent(session_agent):
    after_a_cut(session_agent)
    session_agent.world.restart()
    assert session_agent.fork().turn("Try another way").extends(session_agent.view)


def test_a_rewind_keeps_earlier_cuts_and_sheds_later_ones(client):
    old = after_a_cut(client)
    recent = finish_task(client, "tests")
    client.turn("A remark")
    client.archive(*recent)
    client.turn("Another remark")
    client.rewind(2)
    client.turn("Something else")
    assert seen(client, old + recent) == recent


def test_a_rewind_past_every_anchor_goes_out_untouched_and_ids_are_not_reused(client):
    after_a_cut(client)
    ids = {row.id for row in client.rows}
    client.rewind(2)
    fresh = read("fresh.py")
    client.turn("Something else", fresh)
    assert untouched(client)
    assert client.row(fresh).id not in ids


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_side_question_gets_the_view_but_no_waiting_cut(world, name):
    agent = world.client(name)
    after_a_cut(agent)
    recent = finish_task(agent, "tests")
    agent.archive(*recent)
    rows = len(agent.rows)
    assert agent.aside().extends(agent.view)
    assert len(agent.rows) == rows
    agent.turn("Next")
    assert seen(agent, recent) == []


def test_a_title_request_is_untouched_and_is_no_conversation(agent):
    after_a_cut(agent)
    before = agent.view
    agent.title()
    assert untouched(agent)
    assert agent.turn("Next").extends(before)
    assert [info.id for info in agent.world.ask(GetOverview()).conversations] == [agent.conversation]


@pytest.mark.parametrize("name", [name for name, kind in CLIENTS.items() if kind.can_count])
def test_a_token_count_gets_the_rewrite_of_the_real_request(world, name):
    client = world.client(name)
    after_a_cut(client)
    client.say("How large is this?")
    counted = client.count_tokens().view
    assert client.answer()[-len(counted) :] == counted


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_the_clients_compaction_request_gets_the_view(world, name):
    agent = world.client(name)
    old = after_a_cut(agent)
    finish_task(agent, "review")
    assert not holds_any(agent.compact(), old)


def test_after_the_client_compacts_ids_count_on_and_the_archive_is_searchable(agent):
    old = after_a_cut(agent)
    finish_task(agent, "review")
    conversation, ids = agent.conversation, {row.id for row in agent.rows}
    agent.compact()
    later = finish_task(agent, "tests")
    finish_task(agent, "release")
    assert agent.conversation == conversation
    assert agent.row(later[0]).id not in ids
    assert agent.search(old[2].needle)[0].state in (State.ARCHIVED, State.GONE)
    agent.archive(*later)
    agent.turn("Next")
    assert seen(agent, later) == []


def test_a_change_of_model_keeps_the_ledger(client):
    old = after_a_cut(client)
    conversation, client.model = client.conversation, OTHER_MODELS[client.model]
    client.turn("Next")
    assert seen(client, old) == []
    assert (client.conversation, client.status.model) == (conversation, client.model)


def test_a_resume_keeps_the_ledger_whatever_the_client_rebuilds(agent):
    old = after_a_cut(agent)
    ids = [agent.row(call).id for call in old]
    agent.world.restart()
    agent.resume()
    agent.turn("I am back")
    assert seen(agent, old) == []
    assert [agent.row(call).id for call in old] == ids


def test_a_reminder_that_comes_and_goes_disturbs_nothing(agent):
    old, _ = two_tasks(agent)
    agent.archive(*old)
    for words in ("Make a plan", "Carry it out"):
        agent.say(words)
        agent.remind()
        agent.step(read(f"{words}.py"))
        agent.answer()
        assert seen(agent, old) == []


def test_results_that_the_client_shortens_keep_their_ids_and_their_originals(world):
    agent = world.client("gemini")
    old = after_a_cut(agent)
    before = agent.view
    agent.shorten_old_results()
    view = agent.turn("Next")
    assert view.holding("Aperture") == before.holding("Aperture")
    assert len(view.of("call")) == len(before.of("call"))
    assert agent.search(old[2].needle)


@pytest.mark.parametrize("name", CLIENTS)
def test_reused_call_ids_confuse_nothing(world, name):
    client = world.client(name, reuse_ids=True)
    old, recent = two_tasks(client)
    client.archive(*old[1:3])
    later = finish_task(client, "tests")
    assert seen(client, old + recent + later) == [old[0], old[3], *recent, *later]


@pytest.mark.parametrize("name", CLIENTS)
def test_conversations_with_the_same_opening_and_call_ids_share_nothing(world, name):
    first, second = (world.client(name, reuse_ids=True) for _ in range(2))
    old = after_a_cut(first)
    two_tasks(second)
    second.turn("Go on")
    assert untouched(second)
    assert second.conversation != first.conversation
    first.turn("Next")
    assert seen(first, old) == []


def test_an_abandoned_conversation_with_the_same_opening_does_not_capture_a_resume(world):
    abandoned, agent = world.client("gemini"), world.client("gemini")
    abandoned.turn("Work on login")
    old = after_a_cut(agent)
    agent.resume()
    agent.turn("I am back")
    assert seen(agent, old) == []

"""Checkpoints, going back to one, and forks that start from one."""

import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from kit import context


def names(client):
    return [checkpoint.name for checkpoint in client.ask(commands.ListCheckpoints).checkpoints]


def fork_from(client, name):
    """A new client of the same kind, started as `aperture run --from` does."""
    world = client.world
    world.proxy.checkpoint = world.proxy.control.check_fork(name, [], client.folder)
    return type(client)(world)


def test_going_back_restores_the_view_and_archives_later_work(client):
    old, kept = two_tasks(client)
    client.ask(commands.MakeCheckpoint, name="good")
    client.archive(*old)
    later = finish_task(client, "detour")
    client.world.restart()

    assert "Files on disk are unchanged" in client.ask(commands.GoBack, name="good").message
    view = client.turn("Try another way")
    assert seen(client, old + kept + later) == old + kept
    assert view.has("Finished docs.") and view.has("Files on disk are unchanged")
    assert not view.has("detour")
    assert client.search(later[0].needle)

    client.undo()
    client.turn("No, as it was")
    assert seen(client, old + kept + later) == kept + later


def test_going_back_waits_for_the_users_next_message(agent):
    finish_task(agent, "login")
    agent.ask(commands.MakeCheckpoint, name="good")
    later = finish_task(agent, "detour")
    agent.say("More")
    agent.step(context("status"))
    agent.ask(commands.GoBack, name="good")
    agent.answer()
    assert seen(agent, later) == later
    agent.turn("Again")
    assert not seen(agent, later)


def test_every_cut_has_a_checkpoint_before_it(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.turn("Go on")
    assert names(client) == ["before-cut-1"]

    difference = client.ask(commands.CompareCheckpoints, first="before-cut-1")
    assert client.row(old[1]).id in [row.id for row in difference.only_first]
    assert difference.first_tokens > difference.second_tokens

    client.ask(commands.GoBack, name="before-cut-1")
    client.turn("Back")
    assert seen(client, old) == old
    client.ask(commands.DeleteCheckpoint, name="before-cut-1")
    client.world.restart()
    assert names(client) == ["before-cut-2"]


@pytest.mark.parametrize("name", ["", " padded", "a/b", "\x1b[2J", "x" * 65, "before-cut-7", "taken"])
def test_a_bad_name_is_refused(world, name):
    client = world.client("claude")
    finish_task(client, "login")
    client.ask(commands.MakeCheckpoint, name="taken")
    with pytest.raises(ApertureError, match=r"(?i)name"):
        client.ask(commands.MakeCheckpoint, name=name)
    assert names(client) == ["taken"]


def test_two_forks_start_from_the_view_and_touch_nothing_else(agent):
    old, kept = two_tasks(agent)
    agent.archive(*old)
    agent.turn("Sum up", answer="Both are finished.")
    agent.ask(commands.MakeCheckpoint, name="base")
    later = finish_task(agent, "detour")

    left, right = fork_from(agent, "base"), fork_from(agent, "base")
    for fork, way in ((left, "this"), (right, "that")):
        view = fork.turn(f"Try it {way} way")
        assert seen(fork, old + kept + later) == kept
        assert view.has("Both are finished.")
    agent.world.restart()
    left.say("What did that file hold?")
    assert old[1].needle in left.use(context("search", query=old[1].needle))
    assert not left.search(later[0].needle)

    left.restore(*old)
    left.archive(*kept)
    for each in (left, right, agent):
        each.turn("Go on")
    assert seen(left, old + kept) == old
    assert seen(right, old + kept) == seen(agent, old + kept) == kept
    assert left.status.parent == agent.conversation


def test_a_checkpoint_outlives_the_clients_compaction_as_a_fork(session_agent):
    agent = session_agent
    work = finish_task(agent, "login")
    agent.ask(commands.MakeCheckpoint, name="base")
    agent.compact()
    agent.turn("Go on")
    with pytest.raises(ApertureError, match="--from"):
        agent.ask(commands.GoBack, name="base")
    fork = fork_from(agent, "base")
    fork.turn("Go on from there")
    assert seen(fork, work) == work


def test_a_fork_drops_its_seed_when_its_client_compacts(world):
    agent = world.client("claude")
    work = finish_task(agent, "login")
    agent.ask(commands.MakeCheckpoint, name="base")
    fork = fork_from(agent, "base")
    finish_task(fork, "docs")
    assert not fork.title().has(work[0].output)
    assert fork.compact().has(work[0].output)
    fork.turn("Go on")
    assert not seen(fork, work)
    assert fork.search(work[0].needle)


def test_a_client_of_another_api_is_refused(world):
    agent = world.client("claude")
    finish_task(agent, "login")
    agent.ask(commands.MakeCheckpoint, name="base")
    with pytest.raises(ApertureError, match="anthropic API"):
        world.proxy.control.check_fork("base", ["responses"], "")

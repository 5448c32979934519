import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands

DAY = 86400


def let_days_pass(world, days):
    world.restart()
    world.clock.advance(days * DAY)
    world.client("codex").turn("Something else")


def stored(world, call):
    database = world.proxy.hub.world.database
    query = "SELECT 1 FROM texts WHERE instr(text, ?1) UNION SELECT 1 FROM messages WHERE instr(CAST(raw AS TEXT), ?1)"
    return bool(database.rows(query, call.needle))


def test_text_stays_until_its_time(world):
    work = finish_task(world.client("claude"), "login")
    let_days_pass(world, 29)
    assert stored(world, work[0])
    let_days_pass(world, 2)
    assert not stored(world, work[0])


def test_an_expired_conversation_resumes_with_its_ledger_and_its_text(world):
    agent = world.client("claude")
    old, recent = two_tasks(agent)
    agent.archive(*old)
    before = agent.turn("Go on")
    let_days_pass(world, 40)
    assert agent.rows
    with pytest.raises(ApertureError, match="expired"):
        agent.commit(archive=["b9"])

    assert agent.turn("Back again").extends(before)
    assert seen(agent, old + recent) == recent
    assert agent.search(old[1].needle)


def test_what_no_client_would_send_again_stays(world):
    agent = world.client("claude")
    compacted = finish_task(agent, "login")
    agent.compact()
    finish_task(agent, "docs")
    agent.ask(commands.MakeCheckpoint, name="base")
    let_days_pass(world, 40)
    assert stored(world, compacted[0])
    assert [checkpoint.name for checkpoint in agent.ask(commands.ListCheckpoints).checkpoints] == ["base"]

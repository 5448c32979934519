"""The proxy is killed straight after a request, before any of its deferred work."""

import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine.protocol.commands import GetContext


@pytest.fixture
def old(agent):
    """Reads that the last request before the crash left out."""
    agent.world.proxy.settles = False
    old, _ = two_tasks(agent)
    agent.archive(*old)
    agent.turn("Go on")
    agent.world.proxy.crash()
    return old


def test_the_cut_holds_and_is_not_made_again(agent, old):
    before = agent.view
    assert agent.turn("And on").extends(before)
    assert not agent.world.proxy.infos[-1].cut
    assert agent.status.cuts == 1


def test_what_left_the_view_can_be_found_with_no_further_request(agent, old):
    assert agent.search(old[2].needle)


def test_a_waiting_commit_survives(agent):
    agent.world.proxy.settles = False
    old, recent = two_tasks(agent)
    agent.archive(*old)
    agent.world.proxy.crash()
    assert agent.ask(GetContext).info.id == agent.conversation
    finish_task(agent, "tests")
    assert seen(agent, old + recent) == recent

"""What is brought up to date step by step equals what is worked out afresh."""

from collections import defaultdict
from copy import copy
from random import Random

import pytest
from conformance.walk import wander

from aperture_ctx.engine.hub import Hub
from aperture_ctx.engine.planning.insight import Insight
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.reports import Follower
from kit import AGENTS, reads


class Reader:
    def __init__(self):
        self.follower, self.rows, self.cuts = Follower(), {}, []

    def catch_up(self, conversation):
        event = self.follower.catch_up(conversation, 0)
        self.rows.update((row.id, row) for row in event.rows)
        self.rows = {name: self.rows[name] for name in event.order or self.rows}
        self.cuts = self.cuts if event.cuts is None else event.cuts


@pytest.mark.parametrize("name", AGENTS)
def test_a_reader_of_changes_knows_what_a_new_one_is_told(world, monkeypatch, name):
    readers, agreements, replied = defaultdict(Reader), [], Hub.replied

    def compare(hub, outgoing, *reply):
        replied(hub, outgoing, *reply)
        if conversation := hub.roster.loaded.get(outgoing.info.conversation):
            (reader := readers[conversation.id]).catch_up(conversation)
            afresh = copy(conversation)
            afresh._layout, afresh._insight = None, Insight()
            context = Follower().begin(afresh, 0)
            agreements.append((list(reader.rows.values()), reader.cuts) == (context.rows, context.cuts))

    monkeypatch.setattr(Hub, "replied", compare)
    world.configure(soft=97, medium=98, hard=99)
    world.seconds_per_request = 1
    wander(world, name, Random(name), autopilot=False)
    assert agreements and all(agreements)


def test_only_rows_that_changed_are_told_again(world):
    agent, follower = world.client("claude"), Follower()
    agent.turn("Fix the login", *reads("login", 50))
    first = world.proxy.control.follow(Target(), follower.begin, 0)
    assert world.proxy.control.follow(Target(), follower.catch_up, 0).rows == []
    agent.turn("Thanks")
    event = world.proxy.control.follow(Target(), follower.catch_up, 0)
    assert "Thanks" in [row.label for row in event.rows]
    assert (len(event.rows) < len(first.rows) / 4, event.order, event.cuts) == (True, None, None)

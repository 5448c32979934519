"""`kill -9` at random moments. For a long run: APERTURE_KILLS=200 pytest tests/faults/test_kill.py --timeout=0 -s"""

import os
import random
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from functools import partial
from http.client import HTTPException

from conformance.stories import seen

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Show
from kit import AGENTS, context, reads

KILLS = int(os.environ.get("APERTURE_KILLS", 12))
TASKS = 5  # of one conversation


class Killer:
    def __init__(self, world):
        self.mitmdump, self.random, self.kills, self.timer = world.proxy.mitmdump, random.Random(8), Counter(), None

    def attempt(self, what, action, chance=0.05):
        """The action's result, or None if the proxy died first. It may also die some actions later."""
        if not self.timer and self.kills.total() < KILLS and self.random.random() < chance:
            self.timer = threading.Timer(self.random.expovariate(1 / 0.006), self.mitmdump.process.kill)
            self.timer.start()
        try:
            return action()
        except (OSError, HTTPException, ApertureError):
            if not self.timer:
                raise
            self.restart(what)

    def insist(self, what, action, chance=0.05):
        while (result := self.attempt(what, action, chance)) is None:
            pass
        return result

    def restart(self, what):
        self.timer.join()
        self.timer = None
        self.kills[what] += 1
        self.mitmdump.restart()


class Story:
    def __init__(self, agent, killer):
        self.agent, self.killer = agent, killer
        self.tasks, self.hidden, self.ids = [], [], {}
        self.promised = self.doubtful = self.view = None

    def step(self, *calls):
        agent, may_cut = self.agent, self.promised or self.doubtful
        send = partial(agent.step, *calls, text="Working.")
        self.killer.insist("a cut" if may_cut else "a request", send, 0.3 if may_cut else 0.03)
        assert may_cut or not self.view or agent.view.extends(self.view), "the view shifted"
        self.view = agent.view

    def work(self, name):
        agent, task = self.agent, reads(name, 3, lines=40)
        agent.say(f"Work on {name}")
        for call in task:
            self.step(call)
            self.check()
        self.step()
        self.tasks.append(task)

    def check(self):
        """A commit that was answered holds, one that was not holds whole or not at all, and nothing else has left."""
        if self.promised or (self.doubtful and not seen(self.agent, self.doubtful)):
            self.hidden.append(self.promised or self.doubtful)
        self.promised = self.doubtful = None
        for task in self.tasks:
            assert seen(self.agent, task) == ([] if task in self.hidden else task)

    def look(self):
        """The ids that the user sees. After a restart the latest blocks come back with the next request."""
        for block in self.killer.insist("a look", self.agent.blocks):
            for call in (call for task in self.tasks for call in task if call.output in block.text):
                assert self.ids.setdefault(call, block.row.id) == block.row.id, "an id changed"

    def archive(self, task):
        if not all(call in self.ids for call in task):
            return
        ids = [self.ids[call] for call in task]
        if self.killer.random.random() < 0.3:
            self.agent.say("Tidy up")
            self.step(plan := context("plan", archive=ids, commit=True))
            self.promised = task
            self.step()
            assert "Handed to" not in self.agent.answer_to(plan)
        elif self.killer.attempt("a commit", lambda: self.agent.commit(archive=ids), 0.5):
            self.promised = task
        else:
            self.doubtful = task

    def check_nothing_is_lost(self):
        self.work("the end")
        for call in (call for task in self.hidden for call in task):
            assert self.ids[call] in [hit.id for hit in self.agent.search(call.needle)]
            assert call.output in self.agent.ask(Show, ids=[self.ids[call]]).blocks[0].text


def test_nothing_is_lost_and_no_view_is_wrong(live_world):
    killer, stories = Killer(live_world), []
    while killer.kills.total() < KILLS:
        story = Story(live_world.client(list(AGENTS)[len(stories) % len(AGENTS)]), killer)
        stories.append(story)
        for number in range(TASKS):
            story.work(f"task_{len(stories)}_{number}")
            story.look()
            if number >= 2:
                story.archive(story.tasks[-3])
    for story in stories:
        story.check_nothing_is_lost()
    print(killer.kills, sum(len(story.hidden) for story in stories), "cuts")
    assert any(story.hidden for story in stories)
    assert live_world.provider.refusals == []
    assert "Traceback" not in killer.mitmdump.output
    killer.mitmdump.kill()
    with closing(sqlite3.connect(live_world.home / "aperture.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        database.execute("INSERT INTO text_index (text_index, rank) VALUES ('integrity-check', 1)")


def test_a_history_that_was_half_stored_is_no_blend_of_two(world):
    claude = world.client("claude")
    claude.turn("Hello")
    claude.turn("First way", *reads("first", 12, lines=300))
    claude.rewind()
    world.proxy.settles = False
    claude.turn("Second way", *reads("second", 12, lines=300))
    world.proxy.hub.settle()
    world.proxy.crash()
    held = "".join(message.raw.decode() for message in world.proxy.hub.roster.get(claude.conversation).history.messages)
    assert ("second_0.py" in held, "first_11.py" in held) == (True, False)

import sqlite3
import subprocess
from contextlib import closing

import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from kit import Call, Refused, context, read
from kit.mitmdump import BIN

MARK = "ЖЩЮ"  # as long as a term of the index; which stores it in lower case


def traces(home):
    marks = [mark.encode() for mark in (MARK, MARK.lower(), MARK.lower()[1:], "needle_of_mine")]
    return [path.name for path in home.rglob("*") if path.is_file() and any(m in path.read_bytes() for m in marks)]


def marked_conversation(world):
    """With the mark in its title, its results, a summary, a checkpoint, a tool's answer and a subagent."""
    claude = world.client("claude")
    calls = [read(f"{number}.py", 300) for number in range(4)]
    for call in calls:
        call.output += f"\n{MARK} needle_of_mine"
    claude.turn(f"{MARK} is the topic", *calls, answer=f"{MARK} it is.")
    finish_task(claude, "docs")
    claude.compress(*calls, summary=f"Read about {MARK}.")
    claude.turn("Find it", context("search", query=MARK), answer=f"Found {MARK}.")
    claude.ask(commands.MakeCheckpoint, name=MARK)
    claude.subagent().turn(f"Look into {MARK}", Call("read", {"path": "x"}, MARK))
    claude.title()
    return claude


@pytest.mark.parametrize(("running", "everything"), [(True, False), (True, True), (False, False), (False, True)])
def test_no_byte_is_left(live_world, running, everything):
    other = live_world.client("codex")
    kept, _ = two_tasks(other)
    claude = marked_conversation(live_world)
    other.archive(*kept)
    other.turn("Go on")
    infos = [info for info in live_world.ask(commands.ListExchanges(everything=True)) if info.model == claude.model]
    assert traces(live_world.home)
    if not running:
        live_world.proxy.mitmdump.kill()
    subprocess.run([BIN / "aperture", "forget", "--yes", "--all" if everything else claude.conversation], check=True)
    assert traces(live_world.home) == []
    if not running:
        live_world.restart()
    for info in infos:
        with pytest.raises(ApertureError):
            live_world.ask(commands.GetExchange(id=info.id))
    remaining = [info.id for info in live_world.ask(commands.GetOverview()).conversations]
    assert remaining == ([] if everything else [other.conversation])
    if not everything:
        other.turn("And on")
        assert not seen(other, kept) and other.search(kept[0].needle)


def test_a_reader_that_keeps_the_text_on_disk_is_named(world):
    claude = marked_conversation(world)
    with closing(sqlite3.connect(world.home / "aperture.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM texts").fetchall()
        assert "stays on disk" in claude.ask(commands.Forget).message
    world.restart()
    assert traces(world.home) == []


@pytest.mark.parametrize("in_round", [False, True])
def test_a_forgotten_conversation_can_go_on(client, in_round):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.turn("Go on", context("status"))
    client.say("And on")
    if in_round:
        client.step(read("a.py"))
    client.ask(commands.Forget)
    client.world.expects_refusals = True  # of the thinking that was bound to the forgotten view
    client.step(read("b.py"))
    client.answer()
    client.world.expects_refusals = False
    assert seen(client, old) == old
    client.archive(*old)
    client.turn("Once more")
    assert seen(client, old) == []


def test_a_refusal_in_flight_does_not_bring_it_back(world):
    claude = world.client("claude")
    old, _ = two_tasks(claude)
    claude.archive(*old)
    handle = world.provider.handle
    world.provider.handle = lambda request: claude.ask(commands.Forget) and handle(request)
    world.provider.fail_next(400, "No.")
    with pytest.raises(Refused, match="No"):
        claude.turn("Go on")
    with pytest.raises(ApertureError, match="There is no conversation"):
        claude.ask(commands.GetStatus)

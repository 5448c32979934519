"""A database that is full, locked, damaged, deleted or too new. The view is right, or the request is turned down."""

import random
import resource
import shutil
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

import pytest
from conformance.stories import finish_task, seen, untouched

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from kit import Refused, context, wait_for
from kit.mitmdump import BIN

PAGE = 4096


def problems(world):
    return " ".join(world.ask(commands.GetProxy()).problems)


def stop(world):
    world.proxy.mitmdump.process.terminate()
    assert world.proxy.mitmdump.process.wait(30) == 0


def connect(world):
    return closing(sqlite3.connect(world.home / "aperture.db", isolation_level=None, timeout=30))


@contextmanager
def full_disk(world):
    """No file of the proxy's takes another byte, its output included."""
    pid = world.proxy.mitmdump.process.pid
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def lock(world):
    with connect(world) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process, as Linux can")


@pytest.mark.parametrize(
    ("fault", "remedy"), [pytest.param(full_disk, "Free some space", marks=needs_prlimit), (lock, "Close that program")]
)
def test_while_nothing_can_be_written_the_ledger_stands_and_then_all_catches_up(live_world, cut, fault, remedy):
    before, ids = cut.view, cut.rounds(*cut.kept)
    with fault(live_world):
        meanwhile = finish_task(cut, "release")
        with pytest.raises(ApertureError, match=remedy):
            cut.commit(archive=ids)
        cut.turn("Tidy up", context("plan", archive=ids, commit=True))
        assert remedy in cut.status.trouble
        wait_for(lambda: remedy in problems(live_world))
        newcomer = live_world.client("codex")
        finish_task(newcomer, "other")
        assert untouched(newcomer)
        assert cut.turn("And on").extends(before)
        before = cut.view
    assert cut.turn("It is mended").extends(before)
    cut.archive(*cut.kept)
    wait_for(lambda: not problems(live_world))
    stop(live_world)
    live_world.restart()
    assert cut.search(meanwhile[0].needle)
    cut.turn("Next")
    assert seen(cut, cut.gone + cut.kept) == []


@pytest.mark.parametrize("fault", [pytest.param(full_disk, marks=needs_prlimit), lock])
def test_a_commit_that_cannot_reach_the_ledger_waits(live_world, cut, fault):
    cut.archive(*cut.kept)
    with fault(live_world):
        cut.turn("Not yet")
        assert seen(cut, cut.kept) == cut.kept
    cut.turn("Now")
    assert seen(cut, cut.kept) == []


@needs_prlimit
def test_the_proxy_outlives_output_that_cannot_be_written(live_world, cut):
    mitmdump = live_world.proxy.mitmdump
    script = live_world.home / "noisy.py"
    script.write_text("import logging\ndef request(flow):\n    logging.warning('x' * 100_000)\n")
    mitmdump.add_script(script)
    with full_disk(live_world):
        cut.turn("Still there?")
        assert live_world.ask(commands.GetProxy()).pid == mitmdump.process.pid


def garble(world):
    (world.home / "aperture.db").write_bytes(b"This is no database. " * 1000)


def upgrade(world):
    with connect(world) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(("fault", "remedy"), [(garble, "forget --all"), (upgrade, "Upgrade Aperture")])
def test_a_ledger_that_cannot_be_read_means_503_and_a_remedy(live_world, cut, fault, remedy):
    stop(live_world)
    fault(live_world)
    path = live_world.home / "aperture.db"
    stored, sent = path.read_bytes(), len(live_world.provider.exchanges)
    live_world.restart()
    cut.say("Next")
    with pytest.raises(Refused, match=f"503 .*aperture.db.*{remedy}"):
        cut.answer()
    assert remedy in problems(live_world)
    assert (len(live_world.provider.exchanges), path.read_bytes()) == (sent, stored)

    newcomer = live_world.client("codex")
    finish_task(newcomer, "other")
    assert untouched(newcomer)

    live_world.ask(commands.Forget(everything=True))
    live_world.expects_refusals = True  # of the thinking that was bound to the lost view
    cut.answer()
    assert seen(cut, cut.gone) == cut.gone
    assert not problems(live_world)


def test_one_damaged_ledger_costs_only_its_own_conversation(live_world, cut):
    other = live_world.client("codex")
    old, _ = finish_task(other, "login"), finish_task(other, "docs")
    other.archive(*old)
    before = other.turn("Go on")
    stop(live_world)
    with connect(live_world) as database:
        database.execute("UPDATE ledger SET entry = x'ff00' WHERE conversation = ?", [cut.conversation])
    live_world.restart()
    cut.say("Next")
    with pytest.raises(Refused, match=f"503 .*`aperture forget {cut.conversation}`"):
        cut.answer()
    subprocess.run([BIN / "aperture", "forget", "--yes", cut.conversation], check=True)
    assert other.turn("And on").extends(before)
    live_world.expects_refusals = True
    cut.answer()
    assert seen(cut, cut.gone) == cut.gone


def test_a_backup_taken_while_the_proxy_runs_can_be_put_back(live_world, cut):
    before = cut.view
    with connect(live_world) as database:
        database.execute("VACUUM INTO ?", [str(live_world.home / "backup.db")])
    stop(live_world)
    (live_world.home / "backup.db").replace(live_world.home / "aperture.db")
    live_world.restart()
    assert cut.turn("Next").extends(before)
    assert cut.search(cut.gone[1].needle)


def test_a_database_that_is_locked_at_the_start_serves_once_it_is_free(live_world, cut):
    before = cut.view
    stop(live_world)
    cut.say("Next")
    with connect(live_world) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("BEGIN EXCLUSIVE")
        live_world.restart()
        with pytest.raises(Refused, match=r"503 .*locked by another program"):
            cut.answer()
    assert cut.answer().extends(before)


@pytest.mark.parametrize("pattern", ["aperture.db", "aperture.db*"])
def test_a_database_that_is_deleted_while_in_use_comes_back(live_world, cut, pattern):
    for path in live_world.home.glob(pattern):
        path.unlink()
    cut.archive(*cut.kept)
    assert "deleted while in use" in problems(live_world)
    live_world.restart()
    cut.turn("Next")
    assert seen(cut, cut.gone + cut.kept) == []
    assert (live_world.home / "aperture.db").stat().st_mode & 0o077 == 0


def test_a_deleted_state_folder_stays_deleted(world):
    claude = world.client("claude")
    gone, kept = finish_task(claude, "login"), finish_task(claude, "docs")
    claude.archive(*gone)
    before = claude.turn("Go on")
    shutil.rmtree(world.home)
    assert claude.turn("And on").extends(before)
    with pytest.raises(ApertureError, match="Restart the proxy"):
        claude.archive(*kept)
    assert not world.home.exists()


@pytest.mark.parametrize("name", ["claude", "gemini-sdk"])
def test_whichever_page_is_damaged_the_view_is_right_or_the_request_is_turned_down(world, name):
    client, path = world.client(name), world.home / "aperture.db"
    gone, _ = finish_task(client, "login"), finish_task(client, "docs")
    client.archive(*gone)
    before = client.turn("Go on")
    client.say("Next")
    world.proxy.close()
    sound, pick, outcomes = path.read_bytes(), random.Random(1), set()
    for at in range(0, len(sound), PAGE):
        world.proxy.hub.world.database.erase()
        path.write_bytes(sound[:at] + pick.choice([bytes(PAGE), pick.randbytes(PAGE)]) + sound[at + PAGE :])
        world.proxy.crash()
        try:
            assert client.lose_reply().extends(before)
            outcomes.add("right")
        except Refused as refusal:
            assert str(refusal).startswith("503") and "is damaged" in str(refusal)
            outcomes.add("turned down")
        for command in (commands.GetOverview(), commands.GetContext(), commands.Search(query=gone[0].needle)):
            with suppress(ApertureError):
                world.ask(command)
    assert outcomes == {"right", "turned down"}

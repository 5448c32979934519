import pytest
from conformance.stories import finish_task, seen

from aperture_ctx.engine.protocol import commands
from kit import context

YEAR = 365 * 86400
SETTABLE_CLOCK = """
import pathlib, time
true_time = time.time
time.time = lambda: true_time() + float(pathlib.Path("offset").read_text())
"""


def set_clock(world, offset):
    (world.home / "offset.new").write_text(str(offset))
    (world.home / "offset.new").replace(world.home / "offset")


def test_jumps_both_ways_change_no_view_and_lose_nothing(live_world, cut):
    mitmdump, before = live_world.proxy.mitmdump, cut.view
    set_clock(live_world, 0)
    (live_world.home / "clock.py").write_text(SETTABLE_CLOCK)
    mitmdump.add_script(live_world.home / "clock.py")
    other, times = live_world.client("codex"), []
    for offset in (2 * YEAR, -40 * YEAR, 3600, 0):
        set_clock(live_world, offset)
        for client in (other, cut):  # the first lets the other's text expire
            client.turn(f"It is now {offset}")
        assert cut.view.extends(before)
        assert cut.search(cut.gone[0].needle)
        before = cut.view
        times.append(cut.status.updated)
    assert times[1] < times[3] < times[2] < times[0]
    cut.say("Show it again")
    assert cut.gone[1].output in cut.use(context("recall", ids=[cut.row(cut.gone[1]).id]))
    assert all(0 <= info.seconds < 600 for info in cut.ask(commands.ListExchanges))
    assert "Traceback" not in mitmdump.output


@pytest.mark.parametrize("target", [commands.Target(), commands.Target(folder="/home/dev/shop")])
def test_after_the_clock_is_set_back_a_command_still_means_the_latest_conversation(world, target):
    earlier, later = world.client("claude"), world.client("claude")
    old = finish_task(earlier, "login")
    world.clock.advance(-3600)
    finish_task(later, "docs")
    assert world.ask(commands.GetStatus(target=target)).id == later.conversation
    earlier.turn("Go on")
    assert world.ask(commands.GetStatus(target=target)).id == earlier.conversation
    assert seen(earlier, old) == old

import os
import pty
import signal
import subprocess
from contextlib import suppress

import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import state_dir
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions
from aperture_ctx.tui.demo import story
from aperture_ctx.tui.link import ask
from kit.mitmdump import BIN, wait_for

ACTS = (story.fill_with_front_end, story.clear_for_back_end, story.fill_with_back_end, story.recall_declines)


@pytest.fixture
def agent():
    with story.on_stage(pace=0) as agent:
        yield agent


def test_the_story_shows_the_model_the_autopilot_and_a_recall(agent, aperture_home):
    for act in ACTS:
        act(agent)
    context = ask(commands.GetContext())
    assert [cut.by for cut in context.cuts] == ["model", "autopilot"]
    assert context.cuts[0].price.before > context.info.budget.medium
    contract = next(row for row in context.rows if story.CONTRACT in row.label)
    assert (contract.zone, contract.state, context.info.trouble) == ("primacy", "pinned", "")
    probe, *_, recalled = (
        row for row in context.rows if (row.kind == "tool_result" and "probe" in row.label) or "recall" in row.label
    )
    assert probe.state == "archived"
    assert "D54_EXPIRED" in ask(commands.Show(ids=[recalled.id])).blocks[0].text
    assert state_dir() != aperture_home
    assert list(aperture_home.iterdir()) == []


MEDDLING = {
    "archive": commands.Propose(actions=Actions(archive=["b3-b150"]), then="commit"),
    "undo": commands.Undo(),
    "pause": commands.Pause(),
    "forget": commands.Forget(everything=True),
    "observe": commands.ChangeSettings(changes={"mode": "observe"}),
    "tiny ceiling": commands.ChangeSettings(changes={"ceiling": 3000}),
}


@pytest.mark.parametrize("meddling", MEDDLING)
def test_the_story_goes_on_whatever_the_user_does(agent, meddling):
    for act in ACTS:
        act(agent)
        if act is not ACTS[-1]:
            with suppress(ApertureError):  # there may be nothing to undo
                ask(MEDDLING[meddling])
    assert ask(commands.GetContext()).rows[-1].label.startswith("pytest -q api/tests/test_declines.py")


def test_the_chores_go_on_past_the_clients_own_compaction(agent, monkeypatch):
    monkeypatch.setattr("aperture_ctx.tui.demo.agent.COMPACTS_AT", 60)
    with agent.stage.playing(lambda: story.tell(agent)):
        wait_for(lambda: ask(commands.GetOverview()).total.requests > 150)
    context = ask(commands.GetContext())
    assert (context.info.trouble, context.rows[0].state) == ("", "gone")
    assert any(row.label.startswith("CI found another fault") for row in context.rows)


def test_the_simulated_provider_writes_a_summary(agent):
    story.fill_with_front_end(agent)
    agent.finish("The front end is done.")
    ask(commands.Compact())
    story.recall_declines(agent)
    context = ask(commands.GetContext())
    assert context.cuts[0].by == "user"
    assert context.info.account.summaries > 0


@pytest.mark.parametrize("ending", [b"\x03", signal.SIGHUP])
def test_the_command_shows_traffic_and_leaves_nothing_behind(ending, tmp_path):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TMPDIR": str(tmp_path), "TERM": "xterm-256color", "COLUMNS": "120", "LINES": "40"}
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen([BIN / "aperture", "demo"], env=environment, start_new_session=True, **streams) as demo:
        os.close(theirs)
        try:
            screen = b""
            while not (b"DEMO" in screen and b"api-contract.md" in screen):
                screen += os.read(ours, 65536)
            os.write(ours, ending) if isinstance(ending, bytes) else demo.send_signal(ending)
            with suppress(OSError):  # Linux's way to say that the terminal has closed
                while more := os.read(ours, 65536):
                    screen += more
            assert demo.wait() == (0 if isinstance(ending, bytes) else 128 + ending)
        finally:
            demo.kill()
            os.close(ours)
    assert b"Traceback" not in screen
    assert list(tmp_path.iterdir()) == []

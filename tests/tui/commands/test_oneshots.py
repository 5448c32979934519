"""The one-shot commands, with the engine in process in place of the socket."""

import json
import subprocess

import pytest
from click.testing import CliRunner

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Target
from aperture_ctx.engine.protocol.records import Quality
from aperture_ctx.tui.commands import local, phrases
from aperture_ctx.tui.commands.main import ONE_SHOTS, cli
from kit import Call, reads
from kit.mitmdump import BIN


@pytest.fixture
def old():
    return reads("login", 10)


@pytest.fixture
def agent(world, old, monkeypatch):
    for module in ONE_SHOTS:
        monkeypatch.setattr(f"aperture_ctx.tui.commands.{module}.ask", lambda command, **_: world.ask(command))
    agent = world.client("claude")
    agent.turn("Fix the login", *old)
    return agent


def run(*words, **options):
    result = CliRunner().invoke(cli, words, catch_exceptions=False, **options)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_each_says_which_conversation_and_takes_json(agent, old):
    first = agent.rounds(old[0])
    for words in (
        ["status"], ["show", "b3"], ["search", old[0].needle], ["pin", *first], ["unpin", *first], ["pause"],
        ["resume"], ["archive", "--dry-run", *first], ["checkpoint"], ["conversations"],
    ):  # fmt: skip
        assert agent.conversation in run(*words)
        assert agent.conversation in json.dumps(json.loads(run(*words, "--json")))


def test_blocks_as_json_is_a_bare_list(agent):
    result = CliRunner().invoke(cli, ["blocks", "--json"])
    assert agent.conversation in result.stderr
    rows = json.loads(result.stdout)
    assert {"id", "kind", "zone", "state", "tokens", "label"} <= rows[0].keys()
    assert [row["id"] for row in rows] == [row.id for row in agent.rows]


def test_this_folders_conversation_comes_before_the_latest(agent, world, tmp_path, monkeypatch):
    here = world.client("claude", folder=str(tmp_path))
    here.turn("Work here")
    agent.turn("Work elsewhere")
    assert agent.conversation in run("status")
    monkeypatch.chdir(tmp_path)
    assert here.conversation in run("status")
    assert agent.conversation in run("status", "-c", agent.conversation)
    assert agent.conversation in run("-c", agent.conversation, "status")


def test_an_action_commits_unless_it_is_a_dry_run(agent, old):
    ids = agent.rounds(*old[:5])
    assert "Price: frees" in run("archive", f"{ids[0]}-{ids[-1]}", "--dry-run")
    agent.turn("Go on")
    assert agent.sees(old[2])
    run("archive", *ids)
    agent.turn("Go on")
    assert not agent.sees(old[2])
    run("undo")
    agent.turn("Go on")
    assert agent.sees(old[2])


def test_a_staged_plan_waits_for_commit_or_discard(agent, old):
    run("archive", "--stage", *agent.rounds(*old[:3]))
    assert "Plan staged by the user" in run("blocks")
    run("discard")
    run("archive", "--stage", *agent.rounds(*old[3:6]))
    run("commit")
    agent.turn("Go on")
    assert (agent.sees(old[1]), agent.sees(old[4])) == (True, False)


def test_a_summary_from_standard_input_and_its_editing(agent, old, monkeypatch):
    ids = agent.rounds(*old[:5])
    run("compress", *ids, input="\ufeffThe login is\r\nin five files.\r\n".encode())
    assert agent.turn("Go on").has("The login is\nin five files.")
    monkeypatch.setattr("click.testing._NamedTextIOWrapper.isatty", lambda _: True)
    monkeypatch.setattr("click.edit", lambda text, **_: text.replace("five files", "six files"))
    run("edit", ids[3])
    assert agent.turn("Go on").has("The login is\nin six files.")


def test_a_summary_can_be_edited_before_the_model_has_read_it(agent, old):
    said = run("compress", *agent.rounds(*old[:8]), "-m", "A first try.")
    assert "in under 1% of the size" in said
    run("edit", "-m", "A second try.")
    view = agent.turn("Go on")
    assert (view.has("A first try."), view.has("A second try.")) == (False, True)


def test_a_score_says_what_was_added():
    line = phrases.quality_line(Quality(0.5, 0.2, ["a.py", "b.py"], added=2))
    assert line.endswith("It left out: a.py, b.py. Aperture added 2 missing facts to it.")


def test_the_exit_code_tells_when_nothing_that_was_asked_was_done(agent, old):
    def code(*words):
        return CliRunner().invoke(cli, words).exit_code

    assert [code("archive", "b1"), code("archive", "b1", "--json"), code("archive", ""), code("show", ",")] == [
        1,
        1,
        2,
        2,
    ]
    assert code("archive", "b1", *agent.rounds(*old[:3])) == 0


def test_what_is_missing_is_named(agent):
    assert "starts with 'zz'" in run("conversations", "-c", "zz")
    with pytest.raises(ApertureError, match="--stage"):
        run("commit")


def test_an_empty_summary_changes_nothing(agent, old):
    with pytest.raises(ApertureError, match="nothing has changed"):
        run("compress", *agent.rounds(old[0]), input=" \n")


def test_checkpoints(agent):
    run("checkpoint", "before")
    later = reads("docs", 3)
    agent.turn("Now the docs", *later)
    assert "before" in run("checkpoint", "list")
    assert agent.row(later[0]).id in run("checkpoint", "compare", "before")
    run("checkpoint", "back", "before")
    agent.turn("Try again")
    assert not agent.sees(later[1])
    run("checkpoint", "delete", "before")
    assert "before" not in [each["name"] for each in json.loads(run("checkpoint", "--json"))["checkpoints"]]


def test_a_conversations_text_cannot_drive_the_terminal(agent):
    agent.turn("Run it \x1b]0;title\x07", Call("shell", {"command": "echo \x1b[2J"}, "boom \x1b[2J\x9b\u202e"))
    for words in (["blocks"], ["show", "b1-"], ["search", "boom"], ["show", "b1-", "--json"]):
        assert not set(run(*words, color=True)) & set("\x1b\x07\x9b\u202e")


def test_answers_for_a_caller_with_no_terminal(agent, capsys):
    target = Target(id=agent.conversation)
    for words, expected in [
        ([], "context"),
        (["help"], "archive"),
        (["archive", "--help"], "--dry-run"),
        (["archive", "b9999"], "no block b9999"),
        (["archive", "--nonsense"], "No such option"),
        (["proxy"], "There is no command 'proxy'"),
        (["compress", "b5"], "--summary"),
        (["forget"], "--yes"),
        (["pause"], agent.conversation),
    ]:
        assert expected in local.answer(words, target)
    assert agent.status.paused
    assert capsys.readouterr() == ("", "")


def test_forget_asks_first_and_needs_no_proxy(live_world):
    def aperture(*words, typed=""):
        return subprocess.run([BIN / "aperture", *words], input=typed, capture_output=True, text=True, timeout=60)

    first, second, third = (live_world.client("claude") for _ in range(3))
    for number, agent in enumerate((first, second, third)):
        agent.turn(f"Task {number}")
    assert "--yes" in aperture("forget", "--all").stderr
    assert "Nothing was forgotten" in aperture("forget", typed="n\n").stderr
    assert aperture("forget", first.conversation, typed="y\n").returncode == 0
    live_world.proxy.mitmdump.kill()
    assert aperture("forget", "-c", second.conversation, "--yes").returncode == 0
    live_world.proxy.mitmdump.start()
    assert [info["id"] for info in json.loads(aperture("conversations", "--json").stdout)] == [third.conversation]
    assert aperture("forget", "--all", "--yes").returncode == 0
    assert json.loads(aperture("conversations", "--json").stdout) == []

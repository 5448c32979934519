import json
import time

import pytest
from click.testing import CliRunner

from aperture_ctx.engine.protocol.commands import GetOverview
from aperture_ctx.tui.commands.replay import command
from aperture_ctx.tui.link import ask
from aperture_ctx.tui.replay import player, watch

from .logs import START, ClaudeLog, CodexLog

each_client = pytest.mark.parametrize("kind", [ClaudeLog, CodexLog])


def run(log, folder, *options):
    result = CliRunner().invoke(command, [str(log.save(folder)), *options], catch_exceptions=False)
    assert result.exit_code == 0
    return json.loads(result.stdout) if "--json" in options else result.stdout


def long_session(kind):
    log = kind()
    for task in range(8):
        log.task(f"task{task}", 6)
        if task == 5:
            log.compact()
    return log


@each_client
def test_with_no_cut_aperture_costs_only_its_tools(kind, tmp_path, aperture_home):
    log = kind().task("login", 5)
    outcome = run(log, tmp_path, "--json")
    extra = [ours - logged for ours, logged in zip(outcome["with_aperture"]["context"], log.inputs, strict=True)]
    assert outcome["without"]["context"] == log.inputs
    assert 300 < min(extra) <= max(extra) <= min(extra) + 1 < 1500
    assert -0.02 < outcome["saved"] < 0
    assert list(aperture_home.iterdir()) == []


@each_client
def test_cuts_keep_the_context_in_its_budget_and_spare_the_compaction(kind, tmp_path):
    outcome = run(long_session(kind), tmp_path, "--json", "--ceiling", "80k")
    ours, theirs = outcome["with_aperture"], outcome["without"]
    assert max(ours["context"]) < 80_000 < max(theirs["context"])
    assert (ours["compactions"], theirs["compactions"], outcome["troubles"]) == ([], [43], [])
    assert outcome["cuts"]
    for cut in outcome["cuts"]:
        assert ours["context"][cut["request"] - 1] == pytest.approx(cut["after"], rel=0.1)


def test_aperture_gets_no_credit_for_a_compaction_that_it_did_nothing_to_prevent(tmp_path):
    log = ClaudeLog().task("login", 2)
    log.compact()
    outcome = run(log.task("docs", 1), tmp_path, "--json")
    assert outcome["with_aperture"]["compactions"] == [4]
    assert outcome["saved"] < 0


def test_a_history_past_the_limit_follows_the_next_compaction(tmp_path, monkeypatch):
    monkeypatch.setattr(player, "LONGEST_HISTORY", 100_000)
    outcome = run(long_session(ClaudeLog), tmp_path, "--json", "--ceiling", "80k")
    assert (outcome["with_aperture"]["compactions"], outcome["compactions_for_length"]) == ([43], 1)


def test_the_report_has_a_chart_and_keeps_a_logs_text_plain(tmp_path):
    log = long_session(ClaudeLog)
    for record in log.records:
        if record["type"] == "assistant":
            record["message"] |= {"model": "odd\x1b[2J", "usage": None}
    text = run(log, tmp_path, "--ceiling", "80k")
    assert all(part in text for part in ("▼\n", "█░", "─×─", "unknown", "no usage: 56 requests"))
    assert "\x1b" not in text


def test_watching_plays_through_the_real_proxy_at_the_logs_times(tmp_path, monkeypatch):
    seen = []

    def dashboard(banner, clock):
        while ask(GetOverview()).total.requests < 3:
            time.sleep(0.02)
        seen.extend([banner, clock(), ask(GetOverview()).conversations[0].updated])

    monkeypatch.setattr(watch, "run_dashboard", dashboard)
    monkeypatch.setattr(watch, "SHOW_SECONDS", 0)
    run(CodexLog().task("login", 2), tmp_path, "--watch")
    assert "session.jsonl" in seen[0]
    assert seen[1:] == pytest.approx([START, START], abs=60)

import pytest
from conformance.stories import finish_task, seen, two_tasks

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.words import Actor
from kit import context, read


def test_it_says_what_happened_what_it_cost_and_what_was_skipped(claude, ask):
    two_tasks(claude)
    done, price, *skipped = ask("plan", archive="b1-", commit="true").splitlines()
    assert done.startswith("Committed, and in effect now: archive b")
    assert " -> " in price
    assert any("the user's words" in line for line in skipped)


def test_stage_add_and_discard(claude, ask):
    old, recent = two_tasks(claude)
    assert "Staged, not applied" in ask("plan", archive=claude.rounds(*old))
    assert "You have staged: archive" in ask("status")
    assert ask("plan", discard=True) == "Discarded."
    assert "Nothing is staged" in ask("plan", commit=True)
    ask("plan", archive=claude.rounds(*old))
    ask("plan", discard=True, archive=claude.rounds(*recent), commit=True)
    assert seen(claude, old + recent) == old


@pytest.mark.parametrize(
    ("wrong", "complaint"),
    [
        ({"archive": ["the login work"]}, "not a block id"),
        ({"archive": ["b9999"]}, "There is no block b9999"),
        ({"compress": [{"ids": ["b5"], "summary": " "}]}, "summary is empty"),
        ({"recall": ["b5"]}, "no argument 'recall'"),
    ],
)
def test_a_wrong_call_leaves_the_staged_plan_as_it_was(claude, ask, wrong, complaint):
    old, _ = two_tasks(claude)
    ask("plan", archive=claude.rounds(*old))
    assert complaint in ask("plan", commit=True, discard=True, **wrong)
    assert seen(claude, old) == old
    ask("plan", commit=True)
    assert seen(claude, old) == []


def test_a_plan_that_changes_nothing_says_why(claude, ask):
    two_tasks(claude)
    words = claude.row("Work on docs").id
    assert ask("plan", archive=[words], commit=True) == f"Nothing changed.\nSkipped {words}: the user's words."


def test_a_summary_takes_the_place_of_its_blocks_and_is_scored(claude, ask):
    old, _ = two_tasks(claude)
    answer = ask("plan", compress=[{"ids": claude.rounds(*old), "summary": "Login is done."}], commit=True)
    assert "Your summary keeps" in answer
    assert claude.view.of("result").has("Login is done.")
    assert seen(claude, old) == []


def test_promote_and_restore(claude, ask):
    old, _ = two_tasks(claude)
    ask("plan", archive=claude.rounds(*old), commit=True)
    assert "promote" in ask("plan", promote=claude.rounds(old[3]), restore=claude.rounds(old[1]), commit=True)
    assert seen(claude, old) == [old[1], old[3]]
    assert claude.row(old[3]).zone == "primacy"


def test_an_open_range_spares_results_that_the_model_has_not_read(claude):
    two_tasks(claude)
    fresh, status = read("next.py"), context("status")
    claude.turn("Tidy up", [context("plan", archive=["b1-"], commit=True), fresh, status])
    assert claude.sees(fresh)
    assert "Archived: nothing" not in claude.answer_to(status)


def test_in_suggest_mode_the_user_decides(world, claude, ask):
    world.configure(mode="suggest")
    old, _ = two_tasks(claude)
    assert "Staged for the user" in ask("plan", archive=claude.rounds(*old), commit=True)
    assert seen(claude, old) == old
    claude.ask(commands.Commit, staged_by=Actor.MODEL)
    claude.turn("Go on")
    assert seen(claude, old) == []


def test_a_cut_that_must_wait_says_so(world, claude, ask):
    old = finish_task(claude, "login")
    finish_task(claude, "docs")
    world.proxy.hub.roster.get(claude.conversation).record.refuses_drop_block = True
    assert "with the user's next message" in ask("plan", archive=claude.rounds(*old), commit=True)
    assert seen(claude, old) == old
    claude.turn("Go on")
    assert seen(claude, old) == []

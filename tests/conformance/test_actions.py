"""Each of the user's actions changes what the provider receives, in every dialect."""

from itertools import pairwise

import pytest
from conformance.stories import finish_task, seen, tokens, two_tasks, untouched

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions
from aperture_ctx.engine.words import State, Zone
from kit import PIXEL, context, edit, read, reads, shell


def test_with_an_empty_ledger_every_request_goes_out_byte_for_byte(client):
    for words in ("Fix the login", "Now the docs"):
        client.say(words, image=PIXEL)
        for calls in ([read(f"{words}.py")], [shell(f"make {words}", failed=True), edit("a.py")], []):
            client.step(*calls, text="Working.")
            assert untouched(client)


def test_the_total_is_the_providers_own_figure(client):
    two_tasks(client)
    usage, status = client.exchanges[-1].usage, client.status
    assert status.measured
    assert usage.input <= status.used <= usage.input + usage.output


def test_archive_folds_rounds_into_one_note_inside_a_tool_result(client):
    old, recent = two_tasks(client)
    before = tokens(client)
    price = client.archive(*old).plan.price
    view = client.turn("Go on")
    assert seen(client, old + recent) == recent
    assert len(view.of("call")) == len(recent) + 1
    assert [part.kind for part in view.holding("Aperture")] == ["result"]
    assert all(view.has(words) for words in ("Work on login", "Finished login.", "Work on docs"))
    assert tokens(client) < before - 3000
    assert price.after == pytest.approx(tokens(client), rel=0.15)
    assert client.row(old[2]).state == State.ARCHIVED


def test_after_a_cut_the_view_only_grows_and_the_cache_holds(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    first = len(client.exchanges)
    finish_task(client, "tests")
    client.world.restart()
    finish_task(client, "release")
    after = client.exchanges[first:]
    for earlier, later in pairwise(after):
        assert later.view.extends(earlier.view)
        assert later.usage.cached == earlier.usage.input
    assert client.status.trouble == ""


def test_one_result_of_a_parallel_round_can_go_alone(client):
    calls = reads("login", 3)
    client.turn("Work on login", calls)
    finish_task(client, "docs")
    client.commit(archive=[client.row(calls[1]).id])
    client.turn("Go on")
    assert seen(client, calls) == [calls[0], calls[2]]


def test_an_image_leaves_with_its_round_and_comes_back_with_it(agent):
    picture = read("screen.png", lines=2, image=PIXEL)
    others = reads("login", 2)
    agent.turn("Look at the screen", others[0], picture, others[1])
    finish_task(agent, "docs")
    ids = agent.rounds(*others)
    agent.commit(archive=[f"{ids[0]}-{ids[-1]}"])
    assert not agent.turn("Go on").of("image")
    agent.commit(restore=[f"{ids[0]}-{ids[-1]}"])
    assert [part.text for part in agent.turn("And again").of("image")] == [PIXEL]


def test_compress_puts_the_summary_in_place_of_the_rounds(client):
    old, _ = two_tasks(client)
    client.compress(*old, summary="The session cookie had the wrong path.")
    view = client.turn("Go on")
    assert seen(client, old) == []
    assert len(view.holding("The session cookie had the wrong path.")) == 1
    assert view.position("wrong path") < view.position("Finished login.")
    assert client.row(old[2]).state == State.COMPRESSED


def test_restore_returns_rounds_to_their_place(client):
    old, _ = two_tasks(client)
    original = client.view.without("thinking")
    client.archive(*old)
    client.turn("Go on")
    client.restore(old[1])
    client.turn("And on")
    assert seen(client, old) == [old[1]]
    client.restore(*old)
    assert client.turn("Once more").without("thinking").extends(original)


def test_promote_moves_a_round_up_to_primacy_and_pins_it(client):
    old, recent = two_tasks(client)
    client.commit(promote=client.rounds(recent[0]))
    view = client.turn("Go on")
    assert view.position("Work on login") < view.position(recent[0].needle) < view.position(old[0].needle)
    assert [part.kind for part in view.holding(recent[0].needle)] == ["result"]
    row = client.row(recent[0])
    assert (row.zone, row.state) == (Zone.PRIMACY, State.PINNED)


def test_the_result_of_a_promoted_round_can_be_archived_alone(client):
    _, recent = two_tasks(client)
    client.commit(promote=client.rounds(recent[0]))
    client.turn("Go on")
    client.commit(archive=[client.row(recent[0]).id])
    client.turn("And on")
    assert seen(client, recent) == recent[1:]


def test_recall_brings_a_copy_to_the_trailing_edge_and_leaves_it_there(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    before = client.turn("Go on")
    client.commit(recall=[client.row(old[2]).id])
    recalled = client.turn("What was in that file?")
    assert recalled.extends(before)
    assert recalled.position(old[2].needle) >= len(before)
    assert all(line in recalled.text for line in old[2].output.splitlines())
    assert client.turn("Thanks").extends(recalled)


def test_a_pin_changes_nothing_but_keeps_the_model_from_archiving(client):
    old, _ = two_tasks(client)
    client.commit(pin=[client.row(old[1]).id])
    client.turn("Go on")
    assert untouched(client)
    client.turn("Tidy up", context("plan", archive=client.rounds(*old), commit=True))
    client.turn("Next")
    assert seen(client, old) == [old[1]]
    client.commit(unpin=[client.row(old[1]).id])
    client.turn("Tidy up again", context("plan", archive=client.rounds(old[1]), commit=True))
    client.turn("Last")
    assert seen(client, old) == []


def test_three_plans_stack_across_restarts(client):
    tasks = [finish_task(client, name) for name in ("login", "docs", "tests", "release")]
    for done, task in enumerate(tasks[:3], 1):
        client.archive(*task)
        client.world.restart()
        client.turn(f"Go on, {done}")
        assert [bool(seen(client, task)) for task in tasks] == [False] * done + [True] * (4 - done)


def test_undo_takes_back_the_last_cut_only(client):
    old, recent = two_tasks(client)
    finish_task(client, "tests")
    for task in (old, recent):
        client.archive(*task)
        client.turn("Go on")
    client.undo()
    client.turn("And on")
    assert seen(client, old + recent) == recent


def test_undo_before_the_next_request_leaves_no_trace(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.undo()
    client.turn("Go on")
    assert untouched(client)


def test_a_staged_plan_does_nothing_until_it_is_committed(client):
    old, _ = two_tasks(client)
    client.ask(commands.Propose, actions=Actions(archive=client.rounds(*old)), then="stage")
    client.turn("Go on")
    assert untouched(client)
    client.ask(commands.Commit)
    client.turn("And on")
    assert seen(client, old) == []


def test_what_left_is_searchable_and_shown_verbatim(client):
    old, _ = two_tasks(client)
    client.archive(*old)
    client.turn("Go on")
    client.world.restart()
    (hit, *_) = client.search(old[2].needle)
    assert (hit.state, old[2].needle in hit.line) == (State.ARCHIVED, True)
    assert old[2].output in client.ask(commands.Show, ids=[hit.id]).blocks[0].text

"""Compaction by summary, with the engine in process. The addon's part is in tests/addon/test_courier.py."""

import logging
import re

import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.parts import Reply
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.words import Purpose, State
from kit import AGENTS, CLIENTS, SDKS, ToolCall, Turn, context, edit, read, reads, shell
from kit.writer import SUMMARY, Writer, chat, prose

WINDOW = 20_000
each_client = pytest.mark.parametrize("name", CLIENTS)


@pytest.fixture
def writer(world, caplog):
    world.configure(ceiling=WINDOW)
    world.proxy.own_key, world.provider.window = True, WINDOW
    yield (writer := Writer(world.provider))
    assert writer.refusals == []
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
def client(world, writer):
    return world.client("messages-sdk")


def chat_until_due(client):
    for _ in range(100):
        chat(client, 1)
        if client.status.summarising:
            return
    pytest.fail("no summary was started")


def ask(client, focus=""):
    proxy = client.world.proxy
    conversation = proxy.control.find(commands.Target(id=client.conversation))
    return proxy.hub.summariser.ask(conversation, focus, client.world.clock.now)


def compact(client, focus=""):
    job = ask(client, focus)
    client.world.proxy.write_summaries()
    return job


def goes_out_untouched(client):
    chat(client, 1)
    return client.exchanges[-1].request.body == client.last_request.body


@pytest.mark.parametrize(("name", "hurried"), [*((name, False) for name in SDKS), *((name, True) for name in AGENTS)])
def test_a_chat_of_ten_windows_never_overflows(world, writer, name, hurried):
    """A hurried client leaves no time between turns, so a summary is only written while its request is held."""
    client = world.client(name, context_tools=False)
    client.say("Plan a journey. You must never book a night train.")
    client.answer("I will.")
    while sum(exchange.usage.output for exchange in client.exchanges) < 10 * WINDOW:
        chat(client, 1, asked=150, answered=900)
        if not hurried:
            world.proxy.write_summaries()
    last = len(client.exchanges)
    assert client.view.has("never book a night train")
    assert client.view.has(prose(f"Answer {last - 1}", 900))
    (summary,) = client.view.holding(SUMMARY)
    assert len(summary.text) < 2000
    assert len(writer.exchanges) == client.status.cuts + bool(client.ask(commands.GetContext).plans)
    assert 10 <= len(writer.exchanges) <= 50  # each makes room for at least a fifth of the window


@each_client
def test_the_request_reads_the_cache_and_is_accounted_for(world, writer, name):
    client = world.client(name)
    chat_until_due(client)
    before = client.status
    assert before.used + 1000 > before.budget.hard
    world.proxy.write_summaries()
    (asked,) = writer.exchanges
    assert asked.view.extends(client.view)
    assert "Do not call any tool" in asked.view[-1].text
    assert asked.usage.cached > 0.8 * client.exchanges[-1].usage.input or not client.exchanges[-1].usage.cached
    after = client.status
    assert not after.summarising
    assert after.account.requests == before.account.requests + 1
    assert after.account.summaries == pytest.approx(after.account.spent - before.account.spent)
    assert after.account.summaries > 0 or after.account.unpriced
    assert client.ask(commands.ListExchanges)[-1].purpose is Purpose.SUMMARY


def test_a_held_request_still_reads_the_cache(world, writer):
    client = world.client("claude")
    chat(client, 10)
    client.say(prose("A long paste", 4500))
    client.answer()
    (asked,) = writer.exchanges
    assert asked.usage.cached >= client.exchanges[-2].usage.input
    assert client.view.has(SUMMARY)
    assert client.view.has(prose("A long paste", 4500))
    assert world.proxy.infos[-1].cut


def test_the_last_turns_pins_and_the_users_words_stay(world, client):
    world.configure(ceiling=60_000)
    chat(client, 8)
    client.commit(pin=[client.row("Answer 2:").id])
    outcome = compact(client, "the bridges").outcome
    assert outcome.plan.price.freed > 3000
    chat(client, 1)
    assert [n for n in range(1, 9) if client.view.has(prose(f"Answer {n}", 500))] == [2, 6, 7, 8]
    assert all(client.view.has(prose(f"Question {n}", 60)) for n in range(1, 10))
    assert client.row("Answer 3:").state is State.COMPRESSED


def test_the_focus_reaches_the_model(client, writer):
    chat(client, 6)
    compact(client, "the bridges")
    assert "the bridges" in writer.last.view[-1].text
    assert "Question 4:" in writer.last.view[-1].text
    with pytest.raises(ApertureError, match="2000 characters"):
        ask(client, "x" * 2001)


def test_the_users_words_leave_only_where_they_do_not_fit(client):
    client.turn("First of all.")
    client.turn(f"{prose('A paste', 3000)} Never mention the weather.")
    chat(client, 5)
    compact(client)
    chat(client, 1)
    assert not client.view.has("A paste:")
    assert client.view.has("First of all.")
    assert client.view.has('"Never mention the weather."')


@each_client
def test_a_summary_of_rounds_sits_in_a_result_and_can_be_undone(world, writer, name):
    world.configure(ceiling=60_000)
    world.provider.window = writer.window = 60_000
    client, old = world.client(name), reads("login", 4)
    client.turn("Fix the login", *old, edit("src/login_0.py"))
    chat(client, 3)
    assert compact(client).outcome
    chat(client, 1)
    (summary,) = client.view.holding(SUMMARY)
    assert summary.kind == "result"
    assert "src/login_0.py" in summary.text
    assert client.search(old[1].needle)
    client.undo()
    chat(client, 1)
    assert all(map(client.sees, old))


def test_a_later_summary_keeps_what_an_earlier_one_held(client, writer):
    writer.script.will("The spare key is under the blue flowerpot.", "Routes were compared.", "Tickets were priced.")
    for _ in range(3):
        chat(client, 6)
        assert compact(client).outcome
    chat(client, 1)
    (summary,) = client.view.holding("Tickets were priced.")
    assert writer.last.view.has("blue flowerpot")
    assert summary.text.count("The spare key is under the blue flowerpot.") == 1
    assert summary.text.count("From an earlier summary") == 1


def test_summaries_that_share_nothing_stop_growing(client, writer):
    for round_ in range(12):
        writer.script.will("\n".join(f"Item {round_}x{n} costs {round_}{n}77 crowns." for n in range(30)))
        chat(client, 6)
        assert compact(client).outcome
    chat(client, 1)
    (note,) = [note for cut in client.ask(commands.GetContext).cuts for note in cut.notes if note.summary]
    assert note.tokens < 0.11 * WINDOW
    assert "More of it is in the archived originals" in note.text


def test_it_lands_after_the_history_has_grown_and_across_a_restart(world, client):
    chat_until_due(client)
    assert goes_out_untouched(client)
    assert len(world.proxy.write_summaries()) == 1
    world.restart()
    chat(client, 1)
    assert client.view.has(SUMMARY)
    assert client.exchanges[-1].usage.input < WINDOW / 2


FAILURES = {
    "Overloaded": lambda writer: writer.fail_next(529, "Overloaded"),
    "the text was empty": lambda writer: writer.script.will(" \n"),
    "called a tool": lambda writer: writer.script.will(Turn(SUMMARY, [ToolCall("run", {"command": "ls"})])),
    "saves nothing": lambda writer: writer.script.will(prose("Rambling", 15_000)),
}


@pytest.mark.parametrize("name", SDKS)
@pytest.mark.parametrize("cause", FAILURES)
def test_a_failure_changes_nothing_and_the_next_turn_tries_again(world, writer, name, cause):
    client = world.client(name)
    chat_until_due(client)
    FAILURES[cause](writer)
    world.proxy.write_summaries()
    assert cause in client.status.trouble
    assert goes_out_untouched(client)
    world.proxy.write_summaries()
    chat(client, 1)
    assert client.view.has(SUMMARY)


@pytest.mark.parametrize(
    ("status", "reply", "cause"),
    [(200, Reply(text="Goals: plan a"), "cut off"), (-1, Reply(error="timed out"), "timed out"), (502, None, "502")],
)
def test_a_broken_reply_changes_nothing(world, client, status, reply, cause):
    chat_until_due(client)
    (job,) = world.proxy.hub.summariser.take_ready()
    world.proxy.hub.summariser.finish(job, status, reply, 1.0)
    assert cause in job.failure
    assert goes_out_untouched(client)


@pytest.mark.parametrize("written_first", [False, True])
def test_it_does_not_land_on_a_history_that_went_elsewhere(world, writer, written_first):
    client = world.client("claude")
    chat_until_due(client)
    if written_first:
        world.proxy.write_summaries()
    client.rewind(2)
    assert goes_out_untouched(client)
    if not written_first:
        assert "went elsewhere" in world.proxy.write_summaries()[0].failure
    assert goes_out_untouched(client)


def test_failures_back_off(world, client, writer):
    chat_until_due(client)
    writer.fail_next(500, "Broken", times=100)
    tried = []
    for turn in range(16):
        tried += [turn] * len(world.proxy.write_summaries())
        chat(client, 1, asked=1, answered=1)
    assert tried == [0, 1, 3, 7, 15]


def test_with_no_summary_to_be_had_extracts_avert_a_refusal(world, writer):
    world.configure(ceiling=0)
    world.provider.window = writer.window = 200_000
    writer.fail_next(500, "Broken", times=100)
    client = world.client("messages-sdk", model="claude-haiku-4-5")
    client.turn(f"{prose('A paste', 15_000)} You must never book a night train.")
    chat(client, 30, answered=4000)
    assert client.view.has("only extracts")
    assert client.view.has("You must never book a night train.")


def test_a_window_that_only_a_refusal_reveals_is_kept_to(world, writer):
    world.configure(ceiling=0)
    world.expects_refusals = True
    client = world.client("chat-sdk", model="local-model")
    for _ in range(60):
        chat(client, 1)
        world.proxy.write_summaries()
    assert len(world.provider.refusals) == 1
    assert client.view.has(SUMMARY)


def test_it_waits_for_an_open_call(world, client):
    chat(client, 6)
    client.say("Run it")
    client.step(shell("make"))
    job = ask(client)
    assert not world.proxy.write_summaries()
    client.answer()
    assert world.proxy.write_summaries() == [job]
    assert job.outcome

    chat(client, 6)
    client.say("Again")
    client.step(shell("make"))
    world.proxy.hub.summariser.give_up(job := ask(client))
    assert "A tool call is still open" in job.failure
    client.answer()
    assert not world.proxy.write_summaries()


def test_none_is_written_where_folding_makes_room(world, writer):
    client = world.client("claude")
    for task in range(12):
        client.turn(f"Task {task}", *(read(f"src/{task}_{n}.py", 60) for n in range(3)))
        world.proxy.write_summaries()
    assert client.status.cuts >= 2
    assert not writer.exchanges


@pytest.mark.parametrize("hush", ["paused", "suggest", "observe"])
def test_none_is_written_unless_aperture_acts_by_itself(world, client, hush):
    chat(client, 1)
    client.ask(commands.Pause) if hush == "paused" else world.configure(mode=hush)
    while client.status.used < 0.9 * WINDOW:
        assert goes_out_untouched(client)
    assert not world.proxy.write_summaries()


def test_one_that_was_undone_is_not_written_again_at_once(world, client):
    chat_until_due(client)
    world.proxy.write_summaries()
    chat(client, 1, answered=1)
    client.undo()
    chat(client, 2, answered=1)
    assert not world.proxy.write_summaries()


def test_a_short_conversation_gets_a_friendly_note(client, writer):
    chat(client, 4, answered=20)
    assert "Nothing to compact yet" in compact(client).outcome.message
    assert not writer.exchanges
    assert goes_out_untouched(client)


def test_after_a_restart_there_is_no_key(world, client):
    chat(client, 6)
    world.restart()
    with pytest.raises(ApertureError, match="Send a message"):
        ask(client)


def obey(client):
    """The model does as the notice in view says."""
    span = re.search(r'compress=\[\{"ids": \["([^"]+)"', client.view.holding("Before you answer")[-1].text)[1]
    client.use(context("plan", compress=[{"ids": [span], "summary": SUMMARY}], commit=True))


def test_with_a_subscription_the_model_is_asked_instead(world, writer):
    world.proxy.own_key = False
    client = world.client("claude")
    chat(client, 1)
    while not client.view.has("Before you answer"):
        chat(client, 1)
    full = client.exchanges[-1].usage.input
    chat(client, 1, answered=1)
    assert len(client.view.holding("Before you answer")) == 1
    assert "has not written the summary" in client.status.trouble
    client.say("Go on")
    obey(client)
    assert client.exchanges[-1].usage.input < 0.6 * full
    assert not client.view.has("Before you answer")
    assert not world.proxy.write_summaries()


def test_with_a_subscription_the_user_can_have_the_model_asked(world, writer):
    world.proxy.own_key = False
    client = world.client("codex")
    chat(client, 7)
    assert "never with a subscription" in compact(client, "the bridges").outcome.message
    chat(client, 1)
    assert "the bridges" in client.view.holding("Before you answer")[0].text
    assert not writer.exchanges


def test_with_a_subscription_and_no_tools_it_says_why_nothing_can_be_done(world, writer):
    world.proxy.own_key = False
    client = world.client("claude", context_tools=False)
    chat(client, 1)
    while client.status.used < 0.85 * WINDOW:
        assert goes_out_untouched(client)
    assert "no context tools" in client.status.trouble
    with pytest.raises(ApertureError, match="no context tools"):
        ask(client)

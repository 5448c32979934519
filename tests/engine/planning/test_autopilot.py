"""When the autopilot cuts, what it leaves, and what it tells the model."""

import logging
import re
from itertools import pairwise

import pytest

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.words import Actor
from kit import AGENTS, Call, World, context, edit, read, reads, shell

CEILING = 60_000
NOTICE = "[Aperture, not the user: context is"


@pytest.fixture(autouse=True)
def ceiling(world, caplog):
    world.configure(ceiling=CEILING)
    yield
    assert not [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]


@pytest.fixture
def agent(world):
    return world.client("claude")


def fill(client, share, name="login", first=()):
    """One turn, of reads until the context is this full. Returns the reads."""
    client.say(f"Work on {name}")
    for call in first:
        client.step(call)
    done = []
    while len(done) < 2 or client.status.used < CEILING * share:
        done.append(read(f"src/{name}_{len(done)}.py", lines=40))
        client.step(done[-1])
    client.answer()
    return done


def reasons(client):
    return [cut.reason for cut in client.ask(commands.GetContext).cuts]


def staged(client):
    return [plan for plan in client.ask(commands.GetContext).plans if plan.status == "staged"]


@pytest.mark.parametrize("ceiling_tokens", [5000, 20_000])
@pytest.mark.parametrize("name", AGENTS)
def test_a_long_task_stays_inside_its_budget_with_large_cuts(world, name, ceiling_tokens):
    world.configure(ceiling=ceiling_tokens)
    agent = world.client(name)
    agent.turn("Read it all", *reads("all", 50, lines=ceiling_tokens // 400))
    sizes = [exchange.usage.input for exchange in agent.exchanges]
    assert max(sizes) <= ceiling_tokens
    drops = [after / before for before, after in pairwise(sizes) if after < before]
    assert drops
    assert max(drops) < 0.95


def test_nothing_happens_under_the_soft_threshold(world, agent):
    fill(agent, 0.3)
    agent.turn("Next")
    assert world.provider.last.request.body == agent.last_request.body


def test_past_the_medium_threshold_the_cut_waits_for_the_user(agent):
    old = fill(agent, 0.65)
    assert reasons(agent) == []
    agent.turn("Next")
    assert reasons(agent) == ["a new request came past the medium threshold of 36k"]
    assert not agent.sees(old[0])
    assert agent.sees(old[-1])


def test_past_the_soft_threshold_a_cut_must_pay(world):
    """Most of one context could go; in the other, the user's own words would have to be written again."""
    light, heavy = world.client("claude"), world.client("claude")
    heavy.turn("Mind all of this. " * 2200)
    for client in light, heavy:
        fill(client, 0.5)
        client.turn("Next")
    assert "pays for itself" in reasons(light)[0]
    assert reasons(heavy) == []


def test_an_expired_cache_brings_an_early_cut(world, agent):
    fill(agent, 0.3)
    world.clock.now += 2 * 3600
    agent.turn("Good morning")
    assert reasons(agent) == ["the cache had expired, so the cut cost no rewrite"]


def test_with_no_tools_it_waits_for_the_hard_threshold(world):
    agent = world.client("claude", context_tools=False)
    fill(agent, 0.65)
    world.clock.now += 2 * 3600
    agent.turn("Next")
    assert world.provider.last.request.body == agent.last_request.body
    agent.turn("More", *reads("more", 6))
    assert reasons(agent) == ["the context passed the hard threshold of 48k"]


def test_it_does_not_thrash_when_little_can_be_freed(agent):
    agent.turn("Mind all of this. " * 7100)
    agent.turn("Go", *reads("small", 8, lines=10))
    assert agent.status.used > agent.status.budget.hard
    assert reasons(agent) == []
    assert not agent.view.has(NOTICE)


def test_a_running_process_stays_until_it_ends(agent):
    server = Call("shell", {"command": "make serve"}, "Command running in background with ID: bx41.")
    fill(agent, 0.65, first=[read("a.py", 3), server])
    agent.turn("Next", Call("TaskStop", {"task_id": "bx41"}, "Stopped."))
    assert agent.sees(server)
    fill(agent, 0.65, "docs")
    agent.turn("Last")
    assert len(reasons(agent)) == 2
    assert not agent.sees(server)


@pytest.mark.parametrize("name", AGENTS)
def test_a_huge_result_arrives_as_its_head_and_tail(world, name):
    agent, log = world.client(name), shell("cat build.log", lines=6000)
    agent.turn("Why did it fail?", log)
    lines, seen = log.output.splitlines(), agent.answer_to(log)
    assert lines[1] in seen
    assert lines[-1] in seen
    assert "You have not seen it" in seen
    assert agent.status.used < CEILING / 4


@pytest.mark.parametrize("name", AGENTS)
def test_many_parallel_results_that_overflow_together_are_cut_to_fit(world, name):
    agent, calls = world.client(name), [read(f"src/part_{n}.py", lines=60) for n in range(90)]
    agent.turn("Read them all", calls)
    assert any(agent.sees(call) for call in calls)
    assert agent.status.used < CEILING


def test_a_large_result_that_fits_is_seen_whole(agent):
    fill(agent, 0.3)
    agent.turn("Look", large := read("big.py", lines=1700))
    assert len(reasons(agent)) == 1
    assert agent.sees(large)


@pytest.mark.parametrize("bring_back", [lambda agent, old: agent.undo(), lambda agent, old: agent.restore(*old)])
def test_it_holds_off_after_the_user_brings_work_back(agent, bring_back):
    old = fill(agent, 0.65)
    agent.turn("Next")
    bring_back(agent, old[:-3])
    fill(agent, 0.85, "docs")
    agent.turn("And next")
    assert agent.sees(old[5])
    agent.turn("More", *reads("more", 6))
    assert len(reasons(agent)) == 3
    assert max(exchange.usage.input for exchange in agent.exchanges) <= CEILING


def test_a_smaller_model_gets_a_cut_first(world):
    world.configure(ceiling=0, soft=97, medium=98, hard=99)
    agent = world.client("claude")
    agent.turn("Read it all", *reads("all", 8, lines=1800))
    assert reasons(agent) == []
    agent.model = "claude-haiku-4-5"
    agent.turn("Go on")
    assert reasons(agent)[0].startswith("the context did not fit in")
    assert agent.status.used < agent.status.budget.medium


def test_a_subagent_is_cut_by_itself(agent):
    fill(agent, 0.2)
    child = agent.subagent()
    child.turn("Explore", *reads("all", 30))
    assert (child.status.cuts, agent.status.cuts) == (1, 0)


def test_what_the_new_request_names_stays_or_comes_back(agent):
    parser = Call("read", {"path": "parser.py"}, read("parser.py", 30).output + "\ndef parse_header(): ...")
    writer = read("src/writer.py", 30)
    fill(agent, 0.65, first=[read("a.py", 3), parser, writer])
    agent.turn("Now rename parse_header")
    assert (agent.sees(parser), agent.sees(writer)) == (True, False)
    assert reasons(agent)[0].endswith("the request starts a new task")
    fill(agent, 0.65, "docs")
    agent.turn("Back to writer.py")
    assert (agent.sees(parser), agent.sees(writer)) == (False, True)


def test_a_recalled_copy_outlives_the_next_cut(agent):
    old = fill(agent, 0.55)
    agent.turn("What was in it?", recall := context("recall", ids=[agent.row(old[0]).id]))
    fill(agent, 0.65, "docs")
    agent.turn("Next")
    assert old[0].output in agent.answer_to(recall)


def test_old_reminders_leave_without_a_word(agent):
    agent.say("Start")
    agent.step(read("a.py"))
    agent.remind("The task tools haven't been used recently.")
    agent.answer()
    fill(agent, 0.65)
    assert agent.view.has("haven't been used")
    agent.turn("Next")
    assert not agent.view.has("haven't been used")


def test_a_second_cut_reads_the_settled_head_from_the_cache(agent):
    agent.archive(*fill(agent, 0.3))
    agent.turn("Next")
    first_note = agent.view.holding("[Aperture archived")[0].text
    fill(agent, 0.65, "docs")
    agent.turn("Last")
    assert agent.view.has(first_note)
    assert agent.exchanges[-1].usage.cached > agent.exchanges[0].usage.input + len(first_note) / 4


def test_one_notice_at_each_threshold_until_a_cut(agent):
    fill(agent, 0.7)
    soft, medium = agent.view.holding(NOTICE)
    assert "(4" in soft.text
    assert "(6" in medium.text
    assert 'from "Work on login" on' in soft.text
    agent.turn("Next")
    assert not agent.view.has(NOTICE)
    fill(agent, 0.5, "docs")
    assert len(agent.view.holding(NOTICE)) == 1


def test_a_notice_waits_for_the_user_where_it_would_cost_the_thinking_of_the_turn(world):
    agent = world.client("claude", model="claude-sonnet-4-5")
    fill(agent, 0.45)
    assert agent.view.of("thinking")
    assert not agent.view.has(NOTICE)


def test_a_server_that_refuses_text_after_a_result_is_sent_none_again(world):
    agent, world.expects_refusals = world.client("opencode"), True
    handle = world.provider.handle

    def strict(request):
        if NOTICE.encode() in request.body:
            world.provider.fail_next(400, "Unexpected role 'user' after role 'tool'")
        return handle(request)

    world.provider.handle = strict
    fill(agent, 0.75)
    assert sum(exchange.response.status == 400 for exchange in world.provider.exchanges) == 1


def test_a_request_too_long_for_the_provider_is_cut_though_it_brought_a_notice(world, agent):
    world.expects_refusals, world.provider.window = True, CEILING * 0.42
    fill(agent, 0.35)
    agent.turn("Look", read("big.py", lines=400))
    assert NOTICE.encode() in next(each for each in world.provider.exchanges if each.refusal).request.body
    assert len(reasons(agent)) == 1


def test_the_plan_that_a_notice_offers_works(agent):
    old = fill(agent, 0.43)
    span = re.search(r'archive=\["(.+?)"\]', agent.view.holding(NOTICE)[0].text)[1]
    agent.commit(archive=[span])
    agent.turn("Next")
    assert not agent.sees(old[1])
    assert agent.status.used < CEILING / 4


def test_suggest_mode_stages_and_commits_nothing(world, agent):
    world.configure(mode="suggest")
    old = fill(agent, 0.85)
    assert [plan.by for plan in staged(agent)] == [Actor.AUTOPILOT]
    assert world.provider.last.request.body == agent.last_request.body
    agent.ask(commands.Commit, staged_by=Actor.AUTOPILOT)
    agent.turn("Next")
    assert not agent.sees(old[0])
    assert staged(agent) == []


def test_a_suggestion_is_withdrawn_when_stale_and_not_repeated_when_discarded(world, agent):
    world.configure(mode="suggest")
    old = fill(agent, 0.65)
    agent.say("Next")
    agent.step(edit("a.py"))
    agent.ask(commands.Discard, staged_by=Actor.AUTOPILOT)
    agent.answer()
    assert staged(agent) == []
    agent.turn("And next")
    assert staged(agent)
    agent.archive(*old)
    agent.turn("Last")
    assert staged(agent) == []


def test_decisions_do_not_depend_on_time_between_requests(tmp_path):
    def bodies(name, settles):
        (tmp_path / name).mkdir()
        with World(tmp_path / name) as world:
            world.configure(ceiling=150_000)
            world.proxy.settles = settles
            agent = world.client("claude")
            for task in range(4):
                agent.turn(f"Task {task}", *reads(f"t{task}", 10, lines=250), edit(f"src/t{task}_1.py"))
            assert agent.status.cuts
            return [exchange.request.body for exchange in agent.exchanges]

    assert bodies("idle", True) == bodies("hurried", False)

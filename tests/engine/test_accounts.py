import pytest

from aperture_ctx.engine.protocol.commands import GetOverview
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.store.prices import PriceList
from kit import Refused, World, context, read, reads


def bill(world):
    prices = PriceList(world.home)
    usages = [(each.model, each.usage) for each in world.provider.exchanges if each.usage]
    return sum(prices.model(name).bill(Usage(u.input, u.cached, u.written, u.output), 300) for name, u in usages)


def misses(world):
    return [info.miss for info in world.proxy.infos if info.miss]


def start(world, name="claude", **options):
    agent = world.client(name, **{"context_tools": False} | options)
    agent.turn("Fix the login", *(old := reads("login", 8, 200)))
    agent.turn("Now the docs", *reads("docs", 3))
    return agent, old


def go_on(agent, requests):
    agent.turn("Go on", *reads("rest", requests, 5))


@pytest.fixture
def direct(tmp_path):
    with World(tmp_path, "direct") as world:
        yield world


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_an_untouched_conversation_saves_exactly_nothing(world, name):
    agent, _ = start(world, name)
    world.clock.advance(7200)
    agent.aside()
    agent.rewind()
    go_on(agent, 3)
    total = world.ask(GetOverview()).total
    assert (total.saved, total.spent) == pytest.approx((0, bill(world)), abs=1e-9)


@pytest.mark.parametrize("name", ["claude", "codex"])
@pytest.mark.parametrize(("later_requests", "pays"), [(0, False), (60, True)])
def test_the_saving_is_the_difference_between_the_two_bills(world, direct, name, later_requests, pays):
    agent, old = start(world, name)
    agent.archive(*old[:5])
    for each in (agent, start(direct, name)[0]):
        go_on(each, later_requests)
        each.aside()
    assert agent.status.account.saved == pytest.approx(bill(direct) - bill(world), rel=0.1)
    assert (agent.status.account.saved > 0) == pays


def test_tools_and_their_rounds_are_a_loss(world, direct):
    agent, _ = start(world, context_tools=True)
    declared = agent.status.account.saved
    agent.turn("Look", context("status"), context("recall", ids=["b8"]), *reads("rest", 5))
    start(direct)[0].turn("Look", *reads("rest", 5))
    assert agent.status.account.saved < declared < 0
    assert agent.status.account.saved == pytest.approx(bill(direct) - bill(world), rel=0.1)


def test_the_baseline_compacts_at_the_clients_window(world):
    agent, _ = start(world, model="claude-opus-4-6")
    sizes = []
    for task in range(12):
        agent.turn(f"Task {task}", *(files := reads(f"task{task}", 4, 400)))
        agent.archive(*files)
        sizes.append(world.proxy.hub.roster.get(agent.conversation).record.billed.baseline.size)
    assert world.proxy.infos[-1].whole > 250_000
    assert 120_000 < max(sizes) < 180_000


def test_a_model_with_no_price_is_counted_apart(world):
    agent, old = start(world, model="home-made")
    agent.archive(*old)
    go_on(agent, 2)
    account = agent.status.account
    assert (account.spent, account.saved, account.unpriced) == (0, 0, account.requests)


def test_the_total_adds_up_conversations_across_a_restart(world):
    start(world)
    world.restart()
    start(world)
    total = world.ask(GetOverview()).total
    assert total.spent == pytest.approx(bill(world))
    assert total.cached_tokens == sum(each.usage.cached for each in world.provider.exchanges)


def shorten_a_result(agent):
    message = next(m for m in agent.history if "src/login_1.py v1" in str(m) and m["role"] == "user")
    message["content"][0]["content"] = "[cleared]"


CHANGES = {
    "the cache expired, after 20 minutes": lambda agent: agent.world.clock.advance(1200),
    "the client changed the model": lambda agent: setattr(agent, "model", "claude-opus-4-7"),
    "the client changed its tool list": lambda agent: setattr(agent, "context_tools", True),
    "the client changed its system prompt": lambda agent: setattr(agent, "system_prompt", "Be brief."),
    "the client changed b1": shorten_a_result,
    "unexplained": lambda agent: agent.world.provider._cache.entries.clear(),
}


@pytest.mark.parametrize("cause", CHANGES)
def test_a_miss_gets_its_cause(world, cause):
    agent, _ = start(world, model="claude-opus-4-8")
    CHANGES[cause](agent)
    go_on(agent, 2)
    assert [miss[: len(cause)] for miss in misses(world)] == [cause]
    assert cause.endswith("tool list") or agent.status.account.saved == pytest.approx(0, abs=1e-9)


def test_a_compaction_is_named(world):
    agent, _ = start(world)
    agent.compact()
    agent.history[0]["content"].append({"type": "text", "text": read("kept.py", 400).output})
    go_on(agent, 1)
    assert misses(world) == ["the client compacted its history"]


def test_a_cut_counts_though_its_first_attempt_failed_and_the_proxy_restarted(world):
    agent, old = start(world)
    agent.archive(*old)
    world.provider.fail_next(529, "Overloaded")
    agent.say("Go on")
    with pytest.raises(Refused):
        agent.answer()
    world.restart()
    agent.answer()
    assert (misses(world), world.proxy.infos[-1].cut) == (["Aperture's cut 1"], True)


def test_a_cut_at_an_expired_cache_is_not_blamed_and_pays_at_once(world):
    agent, old = start(world)
    agent.archive(*old)
    world.clock.advance(3600)
    agent.turn("Go on")
    assert misses(world)[0].startswith("the cache expired")
    assert agent.status.account.saved > 0

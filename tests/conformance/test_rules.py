"""The design's rules 1 to 8 over random histories, plans, rewinds and restarts.

APERTURE_TEST_SEEDS raises the number of seeds for each client. A failure names its rule and its seed.
"""

import os
from random import Random

import pytest
from conformance.walk import Walker

from kit import CLIENTS

SEEDS = range(int(os.environ.get("APERTURE_TEST_SEEDS", "4")))
TURNS = 14


def wander(world, name, random, autopilot):
    def newcomer():
        options = {"stream": random.random() < 0.7, "reuse_ids": random.random() < 0.25}
        return Walker(world.client(name, context_tools=random.random() < 0.8, **options), random, autopilot)

    world.proxy.settles = random.random() < 0.7
    walkers = [newcomer()]
    for _ in range(TURNS):
        walker = random.choices(walkers, [4, *[1] * (len(walkers) - 1)])[0]
        walker.turn()
        match random.choices(["act", "rewind", "side", "resume", "compact", "fork", "new"], [12, 3, 2, 1, 1, 2, 1])[0]:
            case "act":
                for _ in range(random.choice([1, 1, 2])):
                    walker.act()
            case "rewind":
                walker.rewind()
            case "side":
                walker.side_request()
            case "resume" if not walker.client.has_session:
                walker.client.resume()
            case "compact":
                walker.compact()
            case "fork" if walker.client.has_session and not walker.waiting:
                branch = walker.client.subagent(forked=True) if random.random() < 0.5 else walker.client.fork()
                walkers.append(walker.copy(branch))
                walkers[-1].turns = []
                walkers[-1].turn()
            case "new":
                walkers.append(newcomer())
                walkers[-1].turn()
    for walker in walkers:
        walker.check_nothing_is_lost()
    assert world.proxy.hub.problems == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CLIENTS)
def test_the_rules_hold_under_the_users_and_the_models_plans(world, name, seed):
    world.configure(soft=97, medium=98, hard=99)
    world.seconds_per_request = 1  # so that no cache expires, which could bring a cut
    wander(world, name, Random(f"{name} {seed}"), autopilot=False)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CLIENTS)
def test_the_rules_hold_with_the_autopilot_under_a_small_budget(world, name, seed):
    world.configure(ceiling=24_000)
    wander(world, name, Random(f"{name} {seed} autopilot"), autopilot=True)

"""The design's rules 1 to 8 over random histories, plans, rewinds and restarts.

APERTURE_TEST_SEEDS raises the number of seeds for each client. A failure names its rule and its seed.
"""

import os
from random import Random

import pytest
from conformance.walk import wander

from kit import CLIENTS

SEEDS = range(int(os.environ.get("APERTURE_TEST_SEEDS", "4")))
pytestmark = [pytest.mark.parametrize("seed", SEEDS), pytest.mark.parametrize("name", CLIENTS)]


def test_the_rules_hold_under_plans(world, name, seed):
    world.configure(soft=97, medium=98, hard=99)
    world.seconds_per_request = 1  # so that no cache expires, which could bring a cut
    wander(world, name, Random(f"{name} {seed}"), autopilot=False)
    assert world.proxy.hub.problems == []


def test_the_rules_hold_with_the_autopilot(world, name, seed):
    world.configure(ceiling=24_000)
    wander(world, name, Random(f"{name} {seed} autopilot"), autopilot=True)
    assert world.proxy.hub.problems == []

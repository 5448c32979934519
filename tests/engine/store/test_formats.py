"""A database of each released format opens whole. Run this file with PYTHONPATH=tests to save a new one."""

import json
import tempfile
import zipfile
from pathlib import Path

import pytest
from conformance.stories import finish_task

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions
from aperture_ctx.engine.store.migrations import MIGRATIONS
from kit import AGENTS, Request, Response, World, context

FORMATS = Path(__file__).parent / "formats"


def use_everything(agent):
    login, docs, tests = (finish_task(agent, name) for name in ("login", "docs", "tests"))
    agent.archive(*login)
    agent.compress(*docs, summary="The docs were read, and nothing was changed.")
    agent.commit(promote=agent.rounds(tests[0]), recall=[agent.row(login[1]).id])
    agent.turn("Look around", context("status"))
    agent.ask(commands.MakeCheckpoint, name=f"base of {agent.status.client}")
    agent.ask(commands.Propose, actions=Actions(archive=agent.rounds(tests[1])), then="stage")
    agent.commit(pin=agent.rounds(tests[2]))
    return login[1].needle


def observe(world, conversation, needle, request):
    """What a user can see of a conversation, and what a retry of its last request becomes."""
    target = commands.Target(id=conversation)
    seen = world.ask(commands.GetContext(target=target))
    texts = world.ask(commands.Show(target=target, ids=["b1-"])).blocks
    forwarded = []
    world.provider.handle = lambda request: forwarded.append(request.json) or Response.plain({}, 529)
    world.proxy.send(Request(**request | {"body": request["body"].encode()}))
    return {
        "blocks": [[block.row.id, block.row.state, block.text, block.note] for block in texts],
        "plans": [[plan.status, plan.actions.archive, plan.actions.pin] for plan in seen.plans],
        "checkpoints": [each.name for each in world.ask(commands.ListCheckpoints(target=target)).checkpoints],
        "found": needle in "".join(hit.line for hit in world.ask(commands.Search(target=target, query=needle)).hits),
        "spent": seen.info.account.spent,
        "forwarded": forwarded,
    }


def save_this_format(home):
    with World(home) as world:
        agents = [world.client(name) for name in AGENTS]
        needles = [use_everything(agent) for agent in agents]
        world.proxy.checkpoint = world.proxy.control.check_fork("base of claude", [], "")
        agents.append(world.client("claude"))
        agents[-1].turn("Go on from the checkpoint")
    with zipfile.ZipFile(FORMATS / f"{len(MIGRATIONS)}.zip", "x", zipfile.ZIP_LZMA) as saved, World(home) as world:
        saved.write(home / "aperture.db", "aperture.db")
        cases = []
        for agent, needle in zip(agents, [*needles, needles[0]], strict=True):
            asked = agent.conversation, needle, vars(agent.last_request) | {"body": agent.last_request.body.decode()}
            cases.append([asked, observe(world, *asked)])
        saved.writestr("cases.json", json.dumps(cases))


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_it_opens_and_gives_the_same_views(tmp_path, version):
    with zipfile.ZipFile(FORMATS / f"{version}.zip") as saved:
        saved.extract("aperture.db", tmp_path)
        cases = json.loads(saved.read("cases.json"))
    with World(tmp_path) as world:
        for asked, expected in cases:
            assert expected["found"]
            assert observe(world, *asked) == expected


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        save_this_format(Path(folder))

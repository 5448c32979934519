"""Going back and forking, with real clients."""

import pytest
from real.test_clients import finish_task, in_view
from real.test_launch import succeed

from aperture_ctx.engine.protocol import commands


@pytest.fixture(params=["claude", "codex"])
def client(request, sandbox):
    client = sandbox.client(request.param)
    sandbox.start_proxy()
    return client


def test_going_back(client, sandbox):
    kept = finish_task(client, "login")
    succeed(sandbox, "aperture", "checkpoint", "good")
    detour = finish_task(client, "detour")
    assert "Files on disk are unchanged" in succeed(sandbox, "aperture", "checkpoint", "back", "good").stdout
    client.turn("Try another way", client.read(sandbox.file("other.py")))
    assert in_view(client, [kept, detour]) == [4, 0]
    assert client.view.has("Files on disk are unchanged")


def test_a_fork_begins_with_the_checkpoints_view_and_searches_its_archive(client, sandbox):
    old, kept = finish_task(client, "login"), finish_task(client, "docs")
    client.archive(*old)
    client.turn("Sum up", "Both are finished.")
    client.ask(commands.MakeCheckpoint, name="base")
    detour = finish_task(client, "detour")

    sandbox.director.main.replies.extend([client.context("search", query=old[1].needle), "Found it."])
    prompt = {"claude": "-p", "codex": "exec"}[client.name]
    succeed(sandbox, "aperture", "run", "--from", "base", client.name, prompt, "Go on", environment=client.environment)
    assert in_view(client, [old, kept, detour]) == [0, 4, 0]
    assert client.view.has("Both are finished.")
    assert old[1].output.strip() in client.view.of("result")[-1].text

    other = {"claude": "codex", "codex": "claude"}[client.name]
    sandbox.client(other)
    refused = sandbox.run("aperture", "run", "--from", "base", other)
    assert refused.returncode == 1 and "API" in refused.stderr

import asyncio
import json
import sys

import mcp
import pytest

from aperture_ctx.engine.tokens import count
from aperture_ctx.engine.tools.answers import RUNNERS
from aperture_ctx.engine.tools.handoff import ACKNOWLEDGED

SERVER = mcp.StdioServerParameters(command=sys.executable, args=["-m", "aperture_ctx.tui.commands.main", "mcp"])


@pytest.fixture(scope="module")
def served():
    async def visit():
        async with mcp.Client(SERVER) as client:
            calls = {name: await client.call_tool(name, {"ids": 7, "odd": None}) for name in (*RUNNERS, "other")}
            return client.instructions, (await client.list_tools()).tools, calls

    return asyncio.run(visit())


def test_the_tools_are_loaded_up_front_and_need_no_permission(served):
    _, tools, _ = served
    assert {tool.name for tool in tools} == RUNNERS.keys()
    assert all(tool.annotations.read_only_hint and tool.meta["anthropic/alwaysLoad"] for tool in tools)


def test_all_that_the_model_reads_is_under_900_tokens(served):
    instructions, tools, _ = served
    declared = [
        {"name": f"mcp__aperture__{tool.name}", "description": tool.description, "input_schema": tool.input_schema}
        for tool in tools
    ]
    assert count(instructions + json.dumps(declared)) < 900


def test_any_arguments_are_acknowledged_in_words_that_the_proxy_replaces_whole(served):
    *_, calls = served
    assert calls["other"].is_error
    assert all(ACKNOWLEDGED.fullmatch(calls[name].content[0].text) and not calls[name].is_error for name in RUNNERS)

"""The tools under the clients' own defaults, and in their strictest modes."""

import json

from real.clients import MCP_COMMAND

from kit import ToolCall


def test_claude_code_runs_a_plan_in_plan_mode(sandbox):
    claude = sandbox.client("claude")
    sandbox.start_proxy()
    usual = claude.arguments
    claude.arguments = lambda words: ["--permission-mode=plan", *(a for a in usual(words) if "permission" not in a)]
    claude.turn("Look around", claude.context("plan", discard=True))
    assert claude.view.has("Plan mode is active")
    assert claude.view.of("result").has("Nothing was staged.")


def test_codex_runs_them_unasked_from_a_script_in_a_read_only_sandbox(sandbox):
    codex = sandbox.client("codex")
    sandbox.start_proxy()
    server = {"command": MCP_COMMAND, "args": ["mcp"], "required": True}
    options = [f"--config=mcp_servers.aperture.{key}={json.dumps(value)}" for key, value in server.items()]
    codex.arguments = lambda words: ["exec", "-s", "read-only", *options, words]
    script = 'text(6 * 7); text(await tools.mcp__aperture__context_search({query: "wombat"}));'
    codex.turn("Find the wombat", ToolCall("exec", script))
    answer = codex.view.of("result")[-1].text
    assert "\n42\n" in answer
    assert " line 1: Find the wombat\n" in answer
    assert "Handed to Aperture" not in answer

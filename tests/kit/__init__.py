"""A strict stand-in provider, simulated clients, and the proxy between them.

    def test_an_archive_holds(world):                # the engine in process; `live_world` is real mitmdump
        agent = world.client("claude")               # any of AGENTS, or of SDKS
        old = reads("login", 4)
        agent.turn("Fix the login", *old, [shell("make"), edit("a.py")])   # a list is parallel calls
        agent.archive(*old)                          # the user's commands: see user.py
        world.restart()
        agent.turn("Now the docs")                   # raises if the provider refuses anything
        assert not agent.sees(old[1])
        assert agent.view.has("Fix the login")       # what the model saw: see view.py

        agent.say("What did that file hold?")        # or one request at a time: say, step, answer
        assert old[1].needle in agent.use(context("search", query=old[1].needle))

A client can also fork, rewind, compact, ask aside and start subagents: see clients/base.py. `world` has `clock`,
`configure(**settings)`, `ask(command)` and `provider`, which has `exchanges`, `refusals`, `window` and `fail_next`.
For a provider alone: `with Server(Provider(Script("Hello."))) as server`. For real clients: tests/real/harness.py.
"""

from kit.calls import ACKNOWLEDGEMENT, PIXEL, Call, context, edit, filler, read, reads, shell
from kit.clients import AGENTS, CLIENTS, SDKS
from kit.clients.base import Refused
from kit.mitmdump import Mitmdump, free_port, wait_for
from kit.model import Script, ToolCall, Turn
from kit.provider import Provider
from kit.server import Server
from kit.view import Part, View
from kit.wire import Request, Response
from kit.world import World

__all__ = [
    "ACKNOWLEDGEMENT", "AGENTS", "CLIENTS", "PIXEL", "SDKS", "Call", "Mitmdump", "Part", "Provider", "Refused",
    "Request", "Response", "Script", "Server", "ToolCall", "Turn", "View", "World", "context", "edit", "filler",
    "free_port", "read", "reads", "shell", "wait_for",
]  # fmt: skip

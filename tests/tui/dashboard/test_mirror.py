import asyncio

from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol.commands import Watch
from aperture_ctx.engine.protocol.records import Context

from . import sample
from .fake_proxy import FakeProxy


def newcomer(id, **changes):
    return Context(sample.info(id, title=f"Task {id}", **changes), sample.rows()[:3], [], [])


async def test_it_says_what_to_run_and_fills_in_by_itself(dashboard):
    async with dashboard((80, 24), first="No proxy is running.") as user:
        await user.sees("aperture run claude", "aperture demo")
        await user.press(*"a2li3j4bD1fx", "escape", "left_square_bracket")
        proxy = FakeProxy()
        proxy.contexts = {}
        await proxy.start()
        await user.sees("No conversation has passed", "HTTPS_PROXY=x claude")
        proxy.announce(proxy.context)
        await user.sees("89.1k / 200.0k", "b27 ")
        await user.press("k")
        assert user.cursor == "b26"
        await proxy.stop()


async def test_it_keeps_its_place_across_a_restart_of_the_proxy(proxy, dashboard):
    async with dashboard() as user:
        await user.go_to("b17")
        await proxy.stop()
        await user.sees("The proxy has stopped", "b17 ")
        await user.press("a")
        await user.sees("No proxy is running.")
        proxy.change(used=99_000)
        await proxy.start()
        await user.sees("99.0k / 200.0k", "from decimal import Decimal")
        assert user.cursor == "b17" and "has stopped" not in user.screen


async def test_a_proxy_of_another_version_is_named(dashboard):
    def babble(reader, writer):
        writer.write(b'{"type": "Novelty"}\n')
        writer.close()

    async with await asyncio.start_unix_server(babble, socket_file()), dashboard(first="another version"):
        pass


async def test_a_new_conversation_in_the_same_folder_takes_over_but_a_subagent_does_not(proxy, dashboard):
    async with dashboard() as user:
        proxy.announce(newcomer("c4", parent="c1", relation="subagent"), newcomer("c5", folder="/elsewhere"))
        proxy.announce(newcomer("c6"))
        await user.sees("shop › Task c6", "3 blocks")
        assert [watch.target.id for watch in proxy.received(Watch)] == ["", "c6"]


async def test_a_chosen_conversation_stays_until_it_is_forgotten(proxy, dashboard):
    async with dashboard(conversation="c3", banner="Replay of [a].jsonl") as user:
        await user.sees("blog › Write the release notes", "Replay of [a].jsonl")
        proxy.announce(newcomer("c4", folder="/repo/blog"))
        await user.until(lambda: "c4" in user.main.mirror.conversations)
        proxy.announce(removed=["c3"])
        await user.sees("shop › Add a cart drawer")
        assert [watch.target.id for watch in proxy.received(Watch)] == ["c3", ""]


async def test_an_unknown_conversation_is_named(proxy, dashboard):
    async with dashboard(conversation="nope", first="There is no conversation nope.") as user:
        await user.press("3", "enter")
        await user.sees("27 blocks")

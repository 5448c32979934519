"""Traffic, conversations and checkpoints."""

from msgspec.structs import replace

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.events import ExchangeChanged
from aperture_ctx.engine.words import Purpose


async def test_a_request_shows_its_headers_changes_body_and_reply(proxy, dashboard):
    async with dashboard() as user:
        await user.click("2 Traffic")
        await user.click("74.3k")
        await user.sees("Cache miss  cut 1", "the first after a cut", "x-api-key   (masked)")
        await user.press("right")
        await user.sees('- "archived"', '+    "a note"', "3 items unchanged")
        await user.press("l")
        await user.sees_no("a note")
        await user.sees('"archived",')
        await user.click(" reply")
        await user.sees("event: done")


async def test_a_request_that_is_no_longer_held_keeps_its_figures(proxy, dashboard):
    proxy.refusals[commands.GetExchange] = "Only recent requests are held."
    async with dashboard() as user:
        await user.press("2")
        await user.sees("Only recent requests are held.", "89,100 tokens")


async def test_requests_update_in_place_and_strangers_are_listed_on_demand(proxy, dashboard):
    flying = replace(proxy.exchanges[-1], id="new", status=0, usage=None, model="fresh")
    async with dashboard() as user:
        await user.press("2")
        proxy.send(ExchangeChanged(replace(flying, id="other", conversation=None, model="alien", purpose=Purpose.SIDE)))
        proxy.send(ExchangeChanged(flying))
        proxy.exchanges.append(flying)
        await user.until(lambda: "…" in user.line_with("fresh  "))
        proxy.send(ExchangeChanged(replace(flying, status=529)))
        await user.sees("529")
        assert len(user.main.traffic.table.items) == 12 and "alien" not in user.screen
        await user.press("k", "A")
        await user.sees("alien")


async def test_conversations_nest_and_open(proxy, dashboard):
    async with dashboard() as user:
        await user.press("3", "j")
        await user.sees("└ subagent    Find every use", "a subagent of c1")
        await user.press("enter")
        await user.sees("shop subagent › Find every use of useCart", "4 blocks")
        await user.press("right_square_bracket")
        await user.sees("blog › Write the release notes", "171.0k / 200.0k")


async def test_checkpoints_are_compared_gone_back_to_and_deleted(proxy, dashboard):
    async with dashboard() as user:
        await user.press("4")
        await user.sees("before-cut-1, compared with the view now", "- b7 ", "+ b27 ")
        await user.press("space", "j")
        await user.sees("drawer done, compared with before-cut-1", "--from 'drawer done'")
        await user.press("b")
        await user.sees("Go back to drawer done?")
        await user.press("escape", "D")
        await user.sees("Delete drawer done?")
        await user.press("y")
        await user.sees_no("drawer done")
        assert not proxy.received(commands.GoBack)
        await user.press("b")
        await user.sees("Go back to before-cut-1?")
        await user.press("y")
        [back] = await user.until(lambda: proxy.received(commands.GoBack))
        assert back.name == "before-cut-1"
        await user.press("n", *"mine", "enter")
        [made] = await user.until(lambda: proxy.received(commands.MakeCheckpoint))
        assert (made.name, made.target.id) == ("mine", "c1")


async def test_the_chart_marks_a_cut_that_went_out_in_a_retry(proxy, dashboard):
    proxy.exchanges[7] = replace(proxy.exchanges[7], purpose=Purpose.RETRY)
    async with dashboard() as user:
        await user.press("2")
        await user.until(lambda: any(line.strip() == "▼" for line in user.screen.splitlines()))

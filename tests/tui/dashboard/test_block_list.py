from msgspec.structs import replace

from aperture_ctx.engine.protocol.commands import Search
from aperture_ctx.engine.protocol.events import ContextChanged

SMALL = (80, 24)


def later(proxy, count):
    last = proxy.context.rows[-1]
    return [replace(last, id=f"b{number}") for number in range(int(last.id[1:]) + 1, int(last.id[1:]) + 1 + count)]


def listed(user):
    return [item.id for item in user.main.context.blocks.items if hasattr(item, "zone")]


async def test_it_follows_until_the_user_moves_and_again_after_end(proxy, dashboard):
    async with dashboard(SMALL) as user:
        proxy.change(*later(proxy, 30))
        await user.sees("b57 ")
        await user.press("up")
        proxy.change(*later(proxy, 30))
        await user.sees("87 blocks")
        assert user.cursor == "b56"
        assert "b56 " in user.screen and "b87 " not in user.screen and "following" not in user.screen
        await user.press("G")
        proxy.change(*later(proxy, 1))
        await user.sees("b88 ", "following")


async def test_the_wheel_stops_following(proxy, dashboard):
    async with dashboard(SMALL) as user:
        await user.sees("b27 ")
        user.main.context.blocks.scroll_up(animate=False)
        await user.sees_no("following")
        proxy.change(*later(proxy, 5))
        await user.sees("32 blocks")
        assert "b32 " not in user.screen


async def test_the_cursor_keeps_its_block_when_the_order_changes(proxy, dashboard):
    async with dashboard() as user:
        await user.go_to("b22")
        order = [row.id for row in proxy.context.rows[:3] + proxy.context.rows[12:]]
        proxy.send(ContextChanged(proxy.context.info, [], order, None, []))
        await user.sees("18 blocks")
        assert user.cursor == "b22"


async def test_requests_fold_by_key_and_by_click(proxy, dashboard):
    async with dashboard() as user:
        await user.press("h")
        await user.sees("▸ Totals are off")
        assert listed(user)[-1] == "b18"
        await user.click("▸ Totals")
        await user.sees("▾ Totals are off", "b27 ")
        await user.press("H")
        await user.sees_no("▾")
        assert listed(user) == []
        assert "cut 1 by the autopilot" in user.screen
        await user.press("L")
        assert len(listed(user)) == 27


async def test_sorting_puts_the_largest_in_view_first(proxy, dashboard):
    async with dashboard() as user:
        await user.press("o")
        await user.sees("largest first")
        assert listed(user)[:3] == ["b17", "b22", "b1"]
        assert user.cursor == "b17"


async def test_filters(proxy, dashboard):
    async with dashboard() as user:
        await user.press("F", "F")
        await user.sees("only stale")
        assert listed(user) == ["b17", "b22"]
        await user.command("filter user")
        await user.until(lambda: listed(user) == ["b3", "b13", "b19"])
        await user.press("escape")
        await user.until(lambda: len(listed(user)) == 27)


async def test_find_looks_in_labels_and_in_the_text(proxy, dashboard):
    async with dashboard() as user:
        await user.press("f", *"grep")
        await user.until(lambda: listed(user) == ["b8", "b9"])
        await user.press("ctrl+u", *"Decimal", "enter")
        await user.until(lambda: listed(user) == ["b17", "b27"])
        assert proxy.received(Search)[-1].query == "Decimal"
        await user.sees("Decimal(")
        await user.until(lambda: user.style_of("Decimal").bold)
        await user.command("find nowhere")
        await user.sees("No block matches")


async def test_an_open_text_starts_at_the_match_and_steps_to_the_next(proxy, dashboard):
    proxy.texts["b26"] = "\n".join(f"line {n}" + " needle" * (n in (400, 900)) for n in range(1000))
    async with dashboard(SMALL) as user:
        await user.command("find needle")
        await user.until(lambda: user.cursor == "b26")
        await user.press("enter")
        await user.sees("line 400 needle")
        await user.rests()
        await user.press("n")
        await user.sees("line 900 needle")


async def test_a_click_on_the_map_selects_the_block_even_if_it_is_folded_away(proxy, dashboard):
    async with dashboard() as user:
        await user.press("H")
        await user.click("◆◆")
        await user.until(lambda: user.cursor in ("b14", "b15"))
        await user.sees(f"{user.cursor} Read db/schema.sql")
        await user.click("□□□□")
        await user.until(lambda: user.cursor in ("b5", "b6", "b7"))


async def test_the_map_is_in_proportion_and_changes_its_colouring(proxy, dashboard):
    async with dashboard() as user:
        await user.sees("by zone")
        cells = "".join(span.text for line in user.main.context.map.lines[:-1] for span in line)
        window = len(cells) - cells.count("□")
        assert abs(cells.count("·") / window - (1 - 89.1 / 200)) < 0.01
        assert abs(cells.count("□") / window - 47.5 / 200) < 0.01
        await user.press("z")
        await user.sees("by kind", "■ result 62.9k")
        await user.click("by kind")
        await user.sees("by heat", "■ hot 10.2k")


async def test_a_click_moves_the_cursor_and_two_open_the_block(proxy, dashboard):
    async with dashboard(SMALL) as user:
        await user.click("b23", times=2)
        await user.sees("-return sum(", "+return round(net")
        await user.press("m")
        await user.sees("old_string: return sum(")
        await user.press("y", "escape")
        await user.sees("27 blocks")
        assert user.app.clipboard == proxy.texts["b23"]


async def test_a_text_keeps_its_place_while_its_block_changes(proxy, dashboard):
    proxy.texts["b26"] = "\n".join(f"line {number}." for number in range(1000))
    async with dashboard(SMALL) as user:
        await user.press("k", "enter")
        await user.sees("line 1.")
        await user.rests()
        await user.press("G")
        await user.sees("line 999.")
        for heat in (2, 1, 0):
            proxy.change(replace(proxy.context.rows[25], heat=heat), *later(proxy, 1))
        await user.until(lambda: len(user.main.mirror.rows) == 30)
        await user.rests()
        await user.sees("line 999.")
        await user.press("g")
        await user.sees("cold")

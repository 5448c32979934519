"""Random keys, clicks, sizes and events. Any exception in the dashboard fails the test."""

import random

import pytest
from msgspec.structs import replace

from aperture_ctx.engine.protocol.records import Context

from . import sample

KEYS = [
    *"jjkkgGhlHLvJKoFzmarRPpcduwiefnNAbDy1112344",
    *["escape"] * 8,
    *["enter", "enter", "space", "tab", "ctrl+a", "pageup", "pagedown", "slash", "comma", "right_square_bracket"],
]
SIZES = [(80, 24), (160, 48), (130, 34), (250, 70), (40, 12), (9, 4)]


@pytest.mark.parametrize("seed", range(2))
async def test_nothing_breaks_it(proxy, dashboard, seed):
    pick = random.Random(seed)
    async with dashboard() as user:
        for _ in range(150):
            chance, (width, height) = pick.random(), user.app.size
            if chance < 0.75:
                await user.press(pick.choice(KEYS))
            elif chance < 0.82:
                await user.pilot.click(offset=(pick.randrange(width), pick.randrange(height)), shift=chance < 0.77)
            elif chance < 0.85:
                await user.pilot.resize_terminal(*pick.choice(SIZES))
            elif chance < 0.94:
                row = replace(pick.choice(sample.rows()), id=f"b{len(proxy.context.rows) + 1}")
                proxy.change(row, used=pick.choice([0, 1, 90_000, 900_000]))
            elif chance < 0.96:
                proxy.announce(Context(sample.info("c9"), [], [], []))
            elif chance < 0.98:
                proxy.announce(removed=[pick.choice(["c2", "c3", "c9"])])
            else:
                await proxy.stop()
                await proxy.start()
        await user.pilot.resize_terminal(160, 48)
        await user.press(*["escape"] * 3, "question_mark")
        await user.sees("commit the staged plan")

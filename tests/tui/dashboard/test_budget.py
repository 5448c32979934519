import pytest
from msgspec.structs import replace

from aperture_ctx.engine.protocol.commands import ChangeSettings
from aperture_ctx.engine.protocol.records import Account
from aperture_ctx.tui.dashboard.themes import INKS

from .sample import BUDGET, NOW


@pytest.mark.parametrize(
    ("used", "figure", "ink"),
    [
        (45_200, "45.2k / 200.0k (23%)", "purple"),
        (125_000, "125.0k / 200.0k (62%)", "amber"),
        (230_000, "230.0k / 200.0k (115%)", "red"),
    ],
)
async def test_the_figure_and_its_colour(proxy, dashboard, used, figure, ink):
    async with dashboard() as user:
        proxy.change(used=used)
        await user.sees(figure)
        assert user.style_of(figure).color.triplet.hex == INKS[ink][0]


async def test_hovering_explains_the_figure(proxy, dashboard):
    proxy.change(measured=False)
    async with dashboard() as user:
        await user.pilot.hover(offset=await user.place_of("(45%) est."))
        await user.sees("an estimate", "the window that Claude Code compacts at", "primacy 18.6k", "result 69.3k")


async def test_the_ring_turns_only_while_a_summary_is_written(proxy, dashboard):
    def ring():
        return tuple(span for line in user.main.budget.lines for span in line[:6])

    async with dashboard() as user:
        await user.sees("89.1k / 200.0k")
        still, seen = ring(), set()
        proxy.change(summarising=True)
        await user.until(lambda: seen.add(ring()) or len(seen) > 4)
        await user.sees("writing a summary")
        proxy.change(summarising=False)
        await user.until(lambda: ring() == still)


async def test_the_cache_goes_cold_with_no_event(proxy, dashboard):
    now = NOW
    async with dashboard(clock=lambda: now) as user:
        await user.sees("cache warm 4m")
        now += 300
        await user.sees("cache cold")


async def test_a_loss_an_unknown_model_and_troubles_are_shown(proxy, dashboard):
    async with dashboard((80, 24)) as user:
        proxy.problems = ["config.toml is not valid TOML"]
        proxy.announce()
        account = Account(requests=3, spent=1, saved=-0.25, unpriced=1)
        proxy.change(account=account, budget=replace(BUDGET, guessed=True), trouble="Thinking was dropped", paused=True)
        await user.sees("saved -$0.25", "spent $1.00+", "Unknown model", "Thinking was dropped", "paused", "valid TOML")


async def test_settings_send_only_what_changed_and_keep_a_refusal_open(proxy, dashboard):
    async with dashboard((80, 24)) as user:
        await user.press("comma")
        await user.sees("Ceiling")
        await user.press("right", "down", *"150k", "down", *"70", "enter")
        await user.sees("soft, medium and hard must rise")
        await user.press("ctrl+u", *"30", "enter")
        await user.sees_no("Ceiling")
        assert proxy.received(ChangeSettings)[-1].changes == {"mode": "suggest", "ceiling": "150k", "soft": "30"}
        await user.until(lambda: "suggest" in user.line_with("Last cut"))

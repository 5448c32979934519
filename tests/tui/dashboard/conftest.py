import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from textual import events
from textual.keys import key_to_character

from aperture_ctx.tui.dashboard.app import Dashboard

from .fake_proxy import FakeProxy
from .sample import NOW

PATIENCE = 30


class User:
    """Presses keys, clicks on words, and reads the screen."""

    def __init__(self, pilot):
        self.pilot, self.app, self.main = pilot, pilot.app, pilot.app.main

    async def press(self, *keys):
        for key in keys:
            self.app.post_message(events.Key(key, key_to_character(key)))
            await self.pilot.pause(0)

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.strips) + "\n"

    async def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still waiting, with this on the screen:\n{self.screen}"
            await asyncio.sleep(0.01)
        return value

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def sees_no(self, text):
        await self.until(lambda: text not in self.screen)

    async def place_of(self, text):
        await self.sees(text)
        return next((line.index(text), y) for y, line in enumerate(self.screen.splitlines()) if text in line)

    async def rests(self):
        """Until only the connection is still at work."""
        await self.pilot.pause()
        await self.until(lambda: sum(not worker.is_finished for worker in self.app.workers) == 1)
        await self.pilot.pause()

    def style_of(self, text):
        return next(segment.style for strip in self.strips for segment in strip if text in segment.text)

    def line_with(self, text):
        return next((line for line in self.screen.splitlines() if text in line), "")

    async def click(self, text, **options):
        await self.pilot.click(offset=await self.place_of(text), **options)

    async def command(self, line):
        await self.press("slash")
        self.main.command_line.field.value = line
        await self.press("enter")

    async def go_to(self, block):
        await self.command(f"goto {block}")
        await self.until(lambda: self.cursor == block)

    @property
    def cursor(self):
        return getattr(self.main.context.blocks.current, "id", None)


@pytest.fixture(autouse=True)
def plain_machine(monkeypatch):
    with monkeypatch.context() as patch:
        for name in ("NO_COLOR", "VISUAL", "EDITOR"):
            patch.delenv(name, raising=False)
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture
async def proxy():
    fake = FakeProxy()
    await fake.start()
    yield fake
    await fake.stop()


@pytest.fixture
def dashboard():
    """`async with dashboard() as user`, once `first` is on the screen."""

    @asynccontextmanager
    async def opened(size=(160, 48), first="following", clock=lambda: NOW, **options):
        async with Dashboard(clock=clock, **options).run_test(size=size, notifications=True, tooltips=True) as pilot:
            user = User(pilot)
            await user.sees(first)
            await user.rests()
            yield user

    return opened

"""Makes docs/dashboard.svg from the demo, just after the autopilot's cut.

.venv/bin/python scripts/screenshot.py
"""

import asyncio
import os
import re
from pathlib import Path

from aperture_ctx.engine.protocol.commands import GetContext
from aperture_ctx.tui.dashboard.app import Dashboard
from aperture_ctx.tui.demo import story
from aperture_ctx.tui.link import ask

TARGET = Path(__file__).parent.parent / "docs" / "dashboard.svg"
SIZE = 140, 38
WEB_FONT = re.compile(r"@font-face \{.*?\}", re.DOTALL)  # the picture should fetch nothing


async def shoot() -> str:
    cut = ask(GetContext()).cuts[-1]
    app = Dashboard(story.BANNER)
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(2)
        await pilot.press("slash", *f"goto {cut.after}", "enter")
        await pilot.pause(1)
        await pilot.press(*"k" * 7, *"j" * 8)  # onto the cut, with what led to it in view
        await pilot.pause(1)
        return app.export_screenshot(title="aperture demo")


def main() -> None:
    os.environ.pop("NO_COLOR", None)
    with story.on_stage(pace=0) as agent:
        story.fill_with_front_end(agent)
        story.clear_for_back_end(agent)
        story.fill_with_back_end(agent)
        story.recall_declines(agent)
        TARGET.write_text(WEB_FONT.sub("", asyncio.run(shoot())), encoding="utf-8")
    print(TARGET)


if __name__ == "__main__":
    main()

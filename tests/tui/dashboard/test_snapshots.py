"""Whole screens as text. After a change that is meant, run with UPDATE_SNAPSHOTS=1 and read the diff."""

import os
from pathlib import Path

import pytest

SCENES = {  # keys, and words that show that the screen is complete at either size
    "context": ([], "following"),
    "plan": (["k", "k", "k", "k", "k", "K", "a"], "Staged by you"),
    "reply": (["enter"], "14 passed"),
    "cut": (["F"] * 5 + ["enter"], "Exact text"),
    "original": (["g", *"j" * 8, "enter"], "Changed  web/Cart.tsx"),
    "traffic": (["2"], "Requests of this conversation"),
    "conversations": (["3"], "In all"),
    "checkpoints": (["4"], "drawer done"),
    "command": (["slash", "c"], "remember the view"),
    "settings": (["comma"], "Ceiling"),
    "help": (["question_mark"], "commit the staged plan"),
}


@pytest.mark.parametrize("size", [(80, 24), (160, 48)], ids=["80x24", "160x48"])
@pytest.mark.parametrize("scene", SCENES)
async def test_screen(proxy, dashboard, scene, size):
    keys, last_words = SCENES[scene]
    path = Path(__file__).with_name("snapshots") / f"{scene}-{size[0]}x{size[1]}.txt"
    async with dashboard(size) as user:
        await user.press(*keys)
        await user.sees(last_words)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            await user.rests()
            path.write_text(user.screen, encoding="utf-8")
        await user.until(lambda: user.screen == path.read_text(encoding="utf-8"))


async def test_no_colour_leaves_only_attributes_and_glyphs(proxy, dashboard, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with dashboard((80, 24)) as user:
        await user.sees("█ primacy", "▒ middle", "▓ recency", "□ archived")
        styles = [segment.style for strip in user.strips for segment in strip if segment.style]
        assert all(colour is None or colour.is_default for style in styles for colour in (style.color, style.bgcolor))
        assert user.style_of("b27").reverse
        assert not user.style_of("b26").reverse


async def test_the_light_theme_repaints_everything_and_is_remembered(proxy, dashboard):
    def brightness(user):
        return [min(user.style_of(text).bgcolor.triplet) for text in ("b26", "primacy", "archive", "89.1k")]

    async with dashboard() as user:
        assert max(brightness(user)) < 60
        await user.press("t")
        await user.until(lambda: min(brightness(user)) > 200)
    async with dashboard() as user:
        assert min(brightness(user)) > 200

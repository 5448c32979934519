import json

import pytest

from aperture_ctx.engine.protocol import commands
from aperture_ctx.tui.commands.local import NAMES
from aperture_ctx.tui.dashboard.slash import COMMANDS


async def test_completion_and_compact(proxy, dashboard):
    async with dashboard((80, 24)) as user:
        await user.press("slash", *"comp")
        await user.sees("compact [FOCUS]", "compress IDS")
        await user.press("tab", *"the user's cart", "enter")
        await user.sees("Compact is done.")
        [compact] = proxy.received(commands.Compact)
        assert (compact.focus, compact.target.id) == ("the user's cart", "c1")
        await user.press("slash", *"filter ", "down", "down", "down", "enter", "enter")
        await user.sees("only stale")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("frobnicate", "There is no command /frobnicate."),
        ("forget --all --yes", "There is no command /forget."),
        ("goto b99", "There is no block 'b99'."),
        ("filter [red]", "There is no filter '[red]'."),
        ("theme", "There is no theme ''."),
        ('checkpoint "open', "No closing quotation"),
        ("archive --loudly", "No such option"),
        ("export pdf", "pdf is no format."),
        ("export /nowhere/a.md", "cannot be written"),
    ],
)
async def test_bad_commands_are_named(proxy, dashboard, line, complaint):
    async with dashboard() as user:
        await user.command(line)
        await user.sees(complaint)


def test_only_one_shots_that_need_a_terminal_or_have_a_view_are_left_out():
    assert set(NAMES) - set(COMMANDS) == {"blocks", "conversations", "edit", "forget"}


async def test_the_palette_runs_an_action(proxy, dashboard):
    async with dashboard() as user:
        await user.press("ctrl+p")
        await user.sees("Search for commands")
        await user.press(*"Archive")
        await user.sees_no("Commit")
        await user.sees("the blocks leave the view")
        await user.press("enter")
        await user.sees("Staged by you: archive b27")


async def test_exports_are_whole_private_and_never_overwrite(proxy, dashboard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with dashboard() as user:
        for line, name in (("export", "c1.md"), ("export md", "c1-2.md"), ("export json", "c1.json")):
            await user.command(line)
            await user.until(lambda name=name: any(name in toast.message for toast in user.app._notifications))
        await user.command("export aperture-c1.json")
        await user.sees("Choose another")
    saved = json.loads((tmp_path / "aperture-c1.json").read_text())
    assert [block["row"]["id"] for block in saved["blocks"]] == [row.id for row in proxy.context.rows]
    assert saved["blocks"][16]["text"] == proxy.texts["b17"]
    assert "## b7 · result · 28.4k tokens · archived" in (tmp_path / "aperture-c1.md").read_text()
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}

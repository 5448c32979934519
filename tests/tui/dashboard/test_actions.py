import pytest
from msgspec.structs import replace
from textual import events

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions, Compress, NoteInfo, Quality
from aperture_ctx.engine.words import Actor


async def proposal(user, proxy):
    [command] = await user.until(lambda: proxy.received(commands.Propose))
    assert (command.then, command.target.id) == ("stage", "c1")
    return command.actions


@pytest.mark.parametrize(
    ("key", "block", "action"),
    [
        ("a", "b22", "archive"),
        ("r", "b7", "restore"),
        ("R", "b7", "recall"),
        ("P", "b17", "promote"),
        ("p", "b17", "pin"),
        ("p", "b15", "unpin"),
    ],
)
async def test_a_key_stages_its_action_and_takes_it_back(proxy, dashboard, key, block, action):
    async with dashboard() as user:
        await user.go_to(block)
        await user.press(key)
        assert await proposal(user, proxy) == Actions(**{action: [block]})
        await user.sees(f"Staged by you: {action} {block}", f"→ {action}")
        await user.press(key)
        await user.sees_no("Staged by you")
        assert proxy.received(commands.Unstage)[0].ids == [block]


async def test_the_price_grows_with_the_plan_and_clicks_commit_and_undo_it(proxy, dashboard):
    async with dashboard((80, 24)) as user:
        await user.click("a archive")
        await user.sees("frees 1.0k · rewrites 52.0k · loses 1.2k thinking · repaid in 12 requests")
        await user.press("k", "K", "a")
        await user.sees("frees 3.0k")
        await user.click("c commit")
        await user.sees("Committed by you", "with the next request")
        await user.click("u undo")
        await user.until(lambda: proxy.received(commands.Undo))


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        (["v", "j", "j"], ["b16-b18"]),
        (["shift+down", "shift+down", "space", "j", "j", "j", "j", "space"], ["b16-b18", "b20"]),
        (["space", "j", "space"], ["b16", "b18"]),
        (["v", "j", "escape"], ["b17"]),
        (["F", "F", "ctrl+a"], ["b17", "b22"]),
        (["h"], ["b16-b18"]),  # a whole request, less the user's words and pins
        (["k", "K", "K"], ["b13", "b14", "b15"]),  # unless they are picked out
    ],
)
async def test_what_an_action_applies_to(proxy, dashboard, keys, ids):
    async with dashboard() as user:
        await user.go_to("b16")
        await user.press(*keys, "a")
        assert (await proposal(user, proxy)).archive == ids


async def test_a_shift_click_selects_a_range(proxy, dashboard):
    async with dashboard() as user:
        await user.click("b21")
        await user.click("b24", shift=True)
        await user.sees("4 selected")
        assert "●" in user.line_with("b22 ")


async def test_restore_on_a_divider_brings_back_its_cut(proxy, dashboard):
    async with dashboard() as user:
        await user.click("cut 1 by")
        await user.sees("the task has turned to the back", "The model reads at b9", "Changed  web/Cart.tsx")
        await user.press("r")
        assert (await proposal(user, proxy)).restore == ["b5-b11"]


async def test_plans_of_others_appear_and_are_settled_one_at_a_time(proxy, dashboard):
    async with dashboard() as user:
        proxy.stage(Actions(archive=["b25-"]), Actor.AUTOPILOT, reason="over the soft mark", skipped=["b27: newest"])
        await user.sees("Staged by the autopilot: archive b25-", "over the soft mark", "skips b27: newest")
        assert user.screen.count("→ archive") == 3
        proxy.stage(Actions(pin=["b17"]), Actor.MODEL)
        await user.sees("Staged by the model")
        await user.press("w", "d")
        await user.sees_no("→ pin")
        await user.press("c")
        await user.until(lambda: proxy.received(commands.Commit))
        assert proxy.received(commands.Discard)[0].staged_by is Actor.MODEL
        assert proxy.received(commands.Commit)[0].staged_by is Actor.AUTOPILOT


async def test_keys_in_one_burst_keep_their_order(proxy, dashboard):
    async with dashboard() as user:
        proxy.stage(Actions(pin=["b17"]), Actor.MODEL)
        await user.sees("Staged by the model")
        for key, character in [*zip("kac", "kac", strict=True), ("slash", "/"), *zip("undo", "undo", strict=True)]:
            user.app.post_message(events.Key(key, character))
        await user.sees("/undo")
        [commit] = await user.until(lambda: proxy.received(commands.Commit))
        assert commit.staged_by is Actor.USER
        assert (await proposal(user, proxy)).archive == ["b26"]
        assert not proxy.received(commands.Undo) and not proxy.received(commands.Discard)


async def test_a_refusal_is_shown(proxy, dashboard):
    proxy.refusals[commands.Propose] = "The tool list [never] leaves."
    async with dashboard() as user:
        await user.press("a")
        await user.sees("The tool list [never] leaves.")


async def test_a_refused_summary_stays_in_its_box(proxy, dashboard):
    proxy.refusals[commands.Propose] = "This summary saves nothing."
    async with dashboard() as user:
        await user.press("s")
        await user.sees("Summary in place of 1 block")
        await user.press(*"done", "ctrl+s")
        await user.sees("This summary saves nothing.", "done")
        await user.press("escape")
        await user.sees("This is not saved.")
        proxy.refusals.clear()
        await user.press("ctrl+s")
        await user.sees("Staged by you: compress b27")
        assert proxy.received(commands.Propose)[-1].actions.compress == [Compress(["b27"], "done")]


async def test_a_summary_shows_its_quality_and_is_edited_in_a_box_without_an_editor(proxy, dashboard):
    note = NoteInfo(
        "b9",
        ["b6-b11"],
        "[Summary] A drawer.",
        9,
        source="A drawer.",
        summary=True,
        quality=Quality(0.75, 0.04, ["useCart"], 1),
    )
    proxy.context.cuts = [replace(proxy.context.cuts[0], notes=[note])]
    async with dashboard() as user:
        await user.press("e")
        await user.sees("There is no summary here.")
        await user.click("summary 1 by")
        await user.sees("keeps 75% of the facts in 4% of the size", "useCart", "1 missed fact, by Aperture")
        await user.go_to("b10")
        await user.press("e")
        await user.sees("Summary of b6-b11")
        await user.press("end", *" Ok", "ctrl+s")
        [edit] = await user.until(lambda: proxy.received(commands.EditSummary))
        assert (edit.at, edit.text) == ("b6", "A drawer. Ok")

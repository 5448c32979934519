"""Whatever a conversation holds is shown as text: never as markup, a link, an action or an escape."""

import json
import random

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from rich.cells import cell_len

from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions, Compress
from aperture_ctx.engine.words import Actor
from aperture_ctx.tui.dashboard import typeset
from aperture_ctx.tui.dashboard.lines import Span, text_of, wrap
from aperture_ctx.tui.dashboard.markdown import markdown
from aperture_ctx.tui.text import UNPRINTABLE

ODD = "[/][b]漢字😀\x1b[2J\x1b]0;t\x07\u202e\x9b[@click=app.quit]x[/] [l](https://e.example) &#x202e; <i>\n```\n# h\t\r"
SHOWN = "[/][b]漢字😀␛[2J"


@pytest.fixture
def odd_proxy(proxy):
    context = proxy.context
    words = dict.fromkeys(("title", "folder", "client", "model", "last_cut", "trouble"), ODD)
    context.info = replace(context.info, **words, budget=replace(context.info.budget, limited_by=ODD))
    context.rows = [replace(row, label=ODD, stale=ODD) for row in context.rows]
    note = replace(context.cuts[0].notes[0], text=ODD, source=ODD, summary=True)
    context.cuts = [replace(context.cuts[0], reason=ODD, notes=[note])]
    proxy.texts = {row.id: ODD for row in context.rows}
    proxy.exchanges = [replace(each, host=ODD, path=ODD, model=ODD, remark=ODD, miss=ODD) for each in proxy.exchanges]
    proxy.checkpoints = [replace(proxy.checkpoints[0], name=ODD)]
    proxy.body = json.dumps({ODD: ["archived", ODD]}, ensure_ascii=False)
    proxy.refusals[commands.Undo] = ODD
    proxy.stage(Actions(compress=[Compress(["b17"], ODD)]), Actor.MODEL, reason=ODD, skipped=[ODD], done=[ODD])
    return proxy


async def assert_plain(user):
    await user.rests()
    await user.sees(SHOWN)
    for strip in user.strips:
        assert cell_len(strip.text) == user.app.size.width
        assert not UNPRINTABLE.search(strip.text) and "\t" not in strip.text and "\n" not in strip.text
        assert not any(style and (style.link or "@click" in style.meta) for _, style, _ in strip)


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
async def test_every_screen(odd_proxy, dashboard, size):
    async with dashboard(size, banner=ODD) as user:
        await user.pilot.hover(offset=await user.place_of("89.1k"))
        await user.sees("By zone")
        await assert_plain(user)
        tour = "enter, escape k enter, escape u, i, escape F F F F F enter, e, escape escape escape 2 enter, l, l"
        for keys in f"{tour}, 3 l, 4, enter, D".split(","):
            await user.press(*keys.split())
            await assert_plain(user)


async def test_exports(odd_proxy, dashboard, tmp_path):
    async with dashboard() as user:
        for name in ("a.md", "a.json"):
            await user.command(f"export {tmp_path / name}")
            await user.rests()
    text, data = (tmp_path / "a.md").read_bytes().decode(), (tmp_path / "a.json").read_bytes().decode()
    assert not UNPRINTABLE.search(text + data)
    assert json.loads(data)["blocks"][0]["text"] == ODD
    html = MarkdownIt().render(text)
    assert html.count("<h1>") == 1 and "<a " not in html and "<i>" not in html


async def test_a_line_of_a_megabyte_is_readable_to_its_end(proxy, dashboard):
    line = "start" + "[red]x漢" * 150_000 + " finish"
    proxy.texts["b27"] = line
    proxy.change(replace(proxy.context.rows[-1], label=line[:100_000]), title=line)
    async with dashboard((80, 24)) as user:
        await user.sees("start[red]x漢")
        await user.press("enter")
        await user.sees("b27 start[red]x漢")
        await user.press("G")
        await user.sees("finish")


def test_markdown_hides_nothing():
    source = "<secret>one</secret>\ntwo <!-- three -->\n\n[four](http://five 'six') ![seven](eight)\n\n[nine]: ten"
    shown = " ".join(map(text_of, markdown(source, 80)))
    assert all(
        word in shown
        for word in ["<secret>", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    )


def test_wrapping_loses_nothing_and_fits():
    pick = random.Random(1)
    for _ in range(300):
        pieces = ["word", " ", "漢字", "é", "e\u0301", "😀", "x" * 30, "[b]"]
        spans = [Span("".join(pick.choices(pieces, k=pick.randrange(12))), ink) for ink in ("", "bold", "red")]
        width = pick.randrange(2, 40)
        lines = [text_of(line) for line in wrap(spans, width)]
        assert "".join(lines) == text_of(spans)
        assert all(cell_len(line.removesuffix(" ")) <= width for line in lines)


@pytest.mark.parametrize("path", ["a.py", "a.md", "a.json", "a.html", "a.sh", "a.yaml", "a.c", "Makefile", "a.unknown"])
def test_colouring_keeps_every_line(path):
    text = '\n\ndef f():\n    """open\n<p>```\n\n# 漢 \x0c\nlast'
    assert list(map(text_of, typeset.code(text, 80, path=path))) == list(map(text_of, typeset.plain(text, 80)))


def test_markdown_of_any_shape_is_laid_out():
    pick = random.Random(2)
    pieces = [
        "> ",
        "- ",
        "1. ",
        "\n",
        "\n\n",
        "```",
        "|a|b|\n|-|-|\n",
        "**",
        "*",
        "`",
        "[",
        "](x)",
        "#",
        "word",
        "    ",
    ]
    for text in [">" * 5000, "- " * 3000, "*a _b " * 2000 + "c_ d* " * 2000, "[" * 9000] + [
        "".join(pick.choices(pieces, k=40)) for _ in range(300)
    ]:
        assert all(isinstance(span.text, str) for line in markdown(text, 20) for span in line)

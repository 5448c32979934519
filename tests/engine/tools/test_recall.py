import re

import pytest

from aperture_ctx.engine.tools import recall
from kit import Call, read, reads


def stored(claude, text):
    call = Call("read", {"path": "data.txt"}, text)
    claude.turn("Read it", call)
    return claude.row(call).id


def test_several_blocks_come_in_order_under_their_ids(claude, ask):
    files = reads("login", 2, lines=5)
    claude.turn("Read them", *files)
    first, second = (claude.row(file).id for file in files)
    assert ask("recall", ids=[second, first]) == (
        f"[{first} tool result of Read src/login_0.py]\n{files[0].output}\n"
        f"[{second} tool result of Read src/login_1.py]\n{files[1].output}"
    )


@pytest.mark.parametrize(
    ("lines", "heading", "text"),
    [
        ("2-3", "lines 2-3 of 4", "two\r\nthree\x0c"),
        ([2, 3], "lines 2-3 of 4", "two\r\nthree\x0c"),
        (4, "lines 4-4 of 4", "four"),
        ("L3-", "lines 3-4 of 4", "three\x0c\nfour"),
        ("4-900", "lines 4-4 of 4", "four"),
        ("9-", "it has only 4 lines", ""),
    ],
)
def test_a_range_of_lines(claude, ask, lines, heading, text):
    block = stored(claude, "one\ntwo\r\nthree\x0c\nfour")
    top, _, rest = ask("recall", ids=block, lines=lines).partition("\n")
    assert top.endswith(f"; {heading}]")
    assert rest == text


@pytest.mark.parametrize(
    "text", [read("long.py", lines=200).output, "e\u0301👩\u200d💻語" * 500, "short\n" + "x1 " * 2000 + "\n\nend\n"]
)
def test_pages_add_up_to_the_original(claude, ask, monkeypatch, text):
    monkeypatch.setattr(recall, "PAGE", 1500)
    block, pages, lines = stored(claude, text), [], "1-"
    while lines:
        page = ask("recall", ids=[block], lines=lines).partition("\n")[2]
        page, _, way_on = page.partition("\n[More remains.")
        lines = way_on and re.search(r'lines="(.+?)"', way_on)[1]
        pages.append(page)
    assert len(pages) > 2
    assert "".join(pages) == text
    assert not any(page[0] in "\u0301\u200d💻" for page in pages)


def test_a_page_names_the_blocks_that_remain(claude, ask, monkeypatch):
    monkeypatch.setattr(recall, "PAGE", 2500)
    files = reads("login", 3)
    claude.turn("Read them", *files)
    ids = [claude.row(file).id for file in files]
    answer = ask("recall", ids=ids)
    assert files[0].output in answer
    assert re.search(rf'ids=\["{ids[1]}"\], lines="\d+-"\), then context_recall\(ids=\["{ids[2]}"\]\)', answer)


def test_what_the_client_has_compacted_away_comes_back(world, claude, ask):
    claude.turn("Read it", file := read("old.py"))
    block = claude.row(file).id
    claude.compact()
    world.restart()
    assert file.output in ask("recall", ids=[block])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [({}, 'ids=["b17"]'), ({"ids": "b3", "lines": "all"}, '"40-90"'), ({"ids": "b3", "lines": "9-2"}, '"2-9"')],
)
def test_wrong_arguments(ask, arguments, complaint):
    assert complaint in ask("recall", **arguments)

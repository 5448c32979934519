import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.words import State
from kit import Call, context, read, reads

LINES = [
    "def parseRetryHeader(raw_value):",
    "see src/net/origin_test.go:20",
    'TypeError: cannot read "x" of undefined (at <anonymous>)',
    "Привет, Мир",
    "接続がタイムアウトしました",
    "a NEAR(b) OR c* -d ^e {f}: 100% it's",
    "binary\0afterTheNul",
    "STRASSE İstanbul Größe last_word",
]


@pytest.fixture(params=["indexed", "in the backlog", "after a restart"])
def found(request, world, claude):
    """Searches a conversation that has read LINES, and gives the numbers of the lines found."""
    world.proxy.settles = request.param != "in the backlog"
    claude.turn("Look", Call("read", {"path": "notes"}, "\n".join(LINES)))
    if request.param == "after a restart":
        world.restart()
    return lambda query: [hit.line_number for hit in claude.search(query) if hit.label == "Read notes"]


def test_what_is_found(found):
    queries = {
        1: ["parseRetryHeader", "retryhead", "raw_v", "raw_value parse", "(raw_value):"],
        2: ["net/origin_test.go", ".go:20"],
        3: ['cannot read "x" of undefined', "undefined TypeError", '"x"', "<anonymous>)"],
        4: ["мир", "ПРИВЕТ,"],
        5: ["タイムアウト", "接続"],
        6: ["NEAR(b) OR c*", "-d ^e", "{f}:", "100%", "it's", "*"],
        7: ["afterTheNul", "y\0a"],
        8: ["größe", "last_word"],
    }
    assert {query: found(query) for line in queries for query in queries[line]} == {
        query: [line] for line in queries for query in queries[line]
    }


def test_syntax_is_literal(found):
    for query in ("parse*", "parse OR missing", "pars%Header", "raw_val_e", "text:parse", '"parse', "parse.*Header"):
        assert found(query) == [], query


def output(name, text):
    return Call("shell", {"command": f"show {name}"}, f"{text}\n{read(name).output}")


def test_ranking(claude):
    calls = archived, exact, inside, scattered = [
        output("a", "the retry limit"),
        output("b", "the retry limit"),
        output("c", "autoretry limits"),
        output("d", "limit\nretry"),
    ]
    claude.turn("Look", *calls, *reads("more", 3))
    claude.archive(archived, scattered)
    claude.turn("Go on")
    hits = claude.search("retry limit")
    assert [hit.id for hit in hits] == [claude.row(call).id for call in (archived, exact, inside, scattered)]
    assert [hit.state for hit in hits[:2]] == [State.ARCHIVED, State.LIVE]


def test_what_is_out_of_view_is_found_among_many_matches(claude):
    claude.turn("Look", old := output("old", "common_name"))
    block = claude.row(old).id
    claude.compact()
    claude.turn("More", [Call("shell", {"command": f"show {n}"}, f"common_name {n}") for n in range(150)])
    hits = claude.search("common_name")
    assert (hits[0].id, hits[0].state, len(hits)) == (block, State.GONE, 20)


def test_a_long_line_shows_a_window_around_the_match(claude):
    claude.turn("Look", output("long", "ß" * 5000 + " before \x1bWanted after " + "y" * 5000))
    (hit,) = claude.search("wanted")
    assert " before Wanted after " in hit.line
    assert hit.line[0] == hit.line[-1] == "…"
    assert len(hit.line) < 250


def test_other_conversations_are_no_hits(world, claude):
    other = world.client("claude")
    for turn in range(2):
        claude.turn("Look", output(f"a{turn}", "mine_alone"))
        other.turn("Look", output(f"b{turn}", "theirs_alone"))
    assert [hit.line for hit in claude.search("_alone")] == ["mine_alone"] * 2
    other.ask(commands.Forget)
    assert len(claude.search("_alone")) == 2


def test_apertures_own_calls_and_answers_are_no_hits(claude, ask):
    claude.turn("Look", file := read("a.py"))
    block = claude.row(file).id
    claude.turn("Again", context("search", query=file.needle), context("recall", ids=[block]))
    assert [hit.id for hit in claude.search(file.needle)] == [block]
    assert ask("search", query="Handed").startswith("No match")
    claude.compact()
    claude.turn("Go on")
    assert [hit.id for hit in claude.search(file.needle)] == [block]


@pytest.mark.parametrize(("query", "complaint"), [(" ", "empty"), ("x" * 3000, "limit is 2000")])
def test_a_bad_query(claude, query, complaint):
    claude.turn("Hello")
    with pytest.raises(ApertureError, match=complaint):
        claude.search(query)

import pytest
from conformance.stories import finish_task

from kit import Call, read

STUB = "File unchanged since last read. Refer to that."


def stub(path="a.py", after=""):
    return Call("read", {"path": path}, STUB + after)


@pytest.fixture
def file(claude):
    claude.turn("Look", file := read("a.py"), read("b.py"))
    finish_task(claude, "docs")
    return file


def test_a_stub_for_an_archived_read_gets_the_original(claude, file):
    claude.archive(file)
    calls = stub(after="\n<system-reminder>More</system-reminder>"), stub(), stub("b.py")
    claude.turn("Again", *calls)
    assert [claude.answer_to(call) for call in calls] == [
        f"{file.output}\n<system-reminder>More</system-reminder>",
        STUB,
        STUB,
    ]


def test_also_when_the_read_is_archived_later(world, claude, file):
    claude.turn("Again", again := stub())
    assert claude.answer_to(again) == STUB
    claude.archive(file)
    claude.turn("Go on")
    assert claude.answer_to(again) == file.output
    world.restart()
    claude.turn("And on")
    assert claude.answer_to(again) == file.output


def test_a_rewind_past_that_cut_brings_the_stub_back(claude, file):
    claude.turn("Again", again := stub())
    claude.turn("Something else")
    claude.archive(file)
    claude.turn("Go on")
    claude.rewind(2)
    claude.turn("Another way")
    assert claude.answer_to(again) == STUB
    assert claude.sees(file)


def test_a_read_that_does_not_fit_is_named(world, claude):
    claude.turn("Look", big := read("a.py", lines=900))
    block = claude.row(big).id
    claude.archive(big)
    world.configure(ceiling=12_000, mode="suggest")
    claude.turn("Again", again := stub())
    assert f"unchanged since {block}" in claude.answer_to(again)

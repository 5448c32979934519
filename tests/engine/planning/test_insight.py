"""Heat and staleness, as the rows report them."""

import pytest

from aperture_ctx.engine.planning.names import definitions_in, files_in, names_in
from kit import AGENTS, Call, context, edit, read, shell


@pytest.fixture(params=AGENTS)
def agent(request, world):
    return world.client(request.param)


def pass_time(agent, rounds):
    agent.turn("Carry on", *(Call("shell", {"command": f"echo {n}"}, str(n)) for n in range(rounds)))


def test_names_are_the_words_that_cannot_be_guessed():
    text = r"if retryAfter > max_age: raise HTTPError('plain Words', 9f8e7d6, 20270104, __init__)\nFixed"
    assert names_in(text) == ["retryAfter", "max_age", "HTTPError", "9f8e7d6"]
    assert files_in("see src/my-app/cache_test.go, then stop.") == ["cache_test.go"]
    assert definitions_in("func (s *Server) ServeAll() {\n\tdef walk_tree(x): undefined thing") == {
        "ServeAll",
        "walk_tree",
    }


def test_a_read_is_stale_once_its_file_changes(agent):
    changed, other, change = read("src/a.py"), read("lib/a.py"), edit("src/a.py")
    agent.turn("Fix it", changed, other, change)
    assert agent.row(changed).stale == f"a.py was changed in {agent.row(change).id}"
    assert agent.row(other).stale == ""


def test_a_read_is_stale_once_read_again(agent):
    first, second = read("src/a.py"), read("src/a.py", version=2)
    agent.turn("Look", first, second)
    assert (agent.row(first).stale, agent.row(second).stale) == (f"read again in {agent.row(second).id}", "")


def test_a_failed_edit_outdates_nothing(world):
    agent, first, change = world.client("claude"), read("src/a.py"), edit("src/a.py")
    change.failed = True
    agent.turn("Fix it", first, change)
    assert agent.row(first).stale == ""


def test_commands_that_ran_again(world):
    agent = world.client("claude")
    failure, success = shell("pytest", lines=9, failed=True), shell("pytest", lines=30)
    look, push = shell("git status", lines=9), shell("git push", lines=9)
    agent.turn("Ship it", failure, look, push, success, shell("git status", lines=30), shell("git push", lines=30))
    assert agent.row(failure).stale == f"failed, then passed in {agent.row(success).id}"
    assert agent.row(look).stale.startswith("run again in b")
    assert agent.row(push).stale == agent.row(success).stale == ""


def test_blocks_cool_until_something_in_them_is_used(world):
    agent = world.client("claude")
    used = Call("read", {"path": "a.py"}, "def parse_header(raw): ...")
    unused = Call("read", {"path": "b.py"}, "def write_footer(raw): ...")
    agent.turn("Look", used, unused)
    assert agent.row(unused).heat == 3
    pass_time(agent, 42)
    assert agent.row(used).heat == 0
    agent.turn("Go on", shell("grep -r parse_header"))
    assert (agent.row(used).heat, agent.row(unused).heat) == (3, 0)


def test_what_was_recalled_stays_warm(world):
    agent, by_model, by_user = world.client("claude"), read("a.py"), read("b.py")
    agent.turn("Look", by_model, by_user)
    agent.commit(recall=[agent.row(by_user).id])
    agent.turn("Again", context("recall", ids=[agent.row(by_model).id]))
    pass_time(agent, 42)
    assert agent.row(by_model).heat == agent.row(by_user).heat == 2


def test_insight_follows_a_restart_a_fork_and_a_rewind(world):
    agent, first = world.client("claude"), read("src/a.py")
    agent.turn("Look", first)
    agent.turn("Fix it", edit("src/a.py"))
    before = [(row.heat, row.stale) for row in agent.rows]
    world.restart()
    assert [(row.heat, row.stale) for row in agent.rows] == before
    fork = agent.fork()
    fork.turn("Elsewhere")
    assert "was changed" in fork.row(first).stale
    agent.rewind()
    agent.turn("Leave it")
    assert agent.row(first).stale == ""

import random

import pytest

from aperture_ctx.engine.calls import Effect, describe
from aperture_ctx.engine.calls.tools import READERS
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.words import Kind

PATCH = "*** Begin Patch\n*** Update File: src/a.py\n+*** Add File: no\n*** Add File: b.py\n*** End Patch"


def call(tool, **arguments):
    return describe(Part(Kind.CALL, tool=tool, arguments=arguments))


@pytest.mark.parametrize(
    ("tool", "arguments", "effect", "label"),
    [
        ("Read", {"file_path": "src/app.py"}, Effect.READ, "Read src/app.py"),
        ("read", {"filePath": "a.py", "offset": 10, "limit": "5"}, Effect.READ, "Read a.py:10-14"),
        ("write_file", {"file_path": "a.py"}, Effect.CHANGE, "Write a.py"),
        ("apply_patch", {"input": PATCH}, Effect.CHANGE, "Edit a.py, b.py"),
        ("Grep", {"pattern": "TODO", "path": "src"}, Effect.LOOK, "Grep TODO in src"),
        ("shell", {"command": ["bash", "-lc", "make test"]}, Effect.CHECK, "make test"),
        ("exec_command", {"cmd": "cat a.py", "workdir": "/repo"}, Effect.READ, "Read a.py"),
        ("write_stdin", {"session_id": 7, "chars": ""}, Effect.LOOK, "Wait for process 7"),
        ("write_stdin", {"session_id": 7, "chars": "y\n"}, Effect.ACT, "Send 'y\\n' to process 7"),
        ("collaboration__spawn_agent", {"message": "Review"}, Effect.AGENT, "spawn_agent Review"),
        ("TodoWrite", {"todos": []}, Effect.PLAN, "TodoWrite"),
        ("mcp__mail__read", {"path": "inbox"}, Effect.ACT, "mail read inbox"),
        ("mcp__other__context_plan", {}, Effect.ACT, "other context_plan"),
    ],
)
def test_tools_are_described(tool, arguments, effect, label):
    described = call(tool, **arguments)
    assert (described.effect, described.label) == (effect, label)


@pytest.mark.parametrize("prefix", ["mcp__aperture__", "aperture_", "mcp_aperture_", ""])
def test_every_spelling_of_a_context_tool(prefix):
    described = call(f"{prefix}context_plan")
    assert (described.effect, described.context_tool) == (Effect.CONTEXT, "context_plan")


def test_a_script_is_the_calls_in_it():
    script = """// tools.deploy()
        const [a, b] = await Promise.all([
            tools.exec_command({cmd: "sed -n '1,9p' a.py", env: {cmd: "rm a"}, "workdir": '/repo'}),
            tools.exec_command({cmd: `pytest -k "tools.x()"`})]);"""
    described = call("exec", input=script)
    assert (described.effect, described.reads) == (Effect.CHECK, ("/repo/a.py",))
    assert described.label == 'Read a.py:1-9; pytest -k "tools.x()"'


def test_a_script_passes_a_patch_through_a_constant():
    described = call("exec", input=f"const patch = {PATCH!r}; text(await tools.apply_patch(patch))")
    assert (described.changes, described.creates) == (("src/a.py", "b.py"), ("b.py",))


@pytest.mark.parametrize("script", ['tools.exec_command({cmd: "cat " + name})', "tools[name]({})", "text(1)"])
def test_a_script_that_cannot_be_read_acts(script):
    assert call("exec", input=script).effect is Effect.ACT


def test_a_context_tool_in_a_script_is_not_called_directly():
    described = call("exec", input="tools.mcp__aperture__context_status({})")
    assert (described.effect, described.context_tool) == (Effect.CONTEXT, "")


def test_any_arguments_give_one_short_line():
    chance = random.Random(0)
    scraps = [
        *"\"'`$(){}\\\n;|<>&#:,= ",
        "tools.exec_command(",
        "cmd",
        "cat",
        "sed",
        "git",
        "cd",
        "<<E",
        "-i",
        "/a",
        "²",
    ]
    for _ in range(4000):
        text = "".join(chance.choices(scraps, k=chance.randrange(40)))
        keys = chance.sample(["command", "input", "path", "offset", "workdir", "questions", "chars"], 3)
        values = {key: chance.choice([text, text, text, [text], None, 3, {}, [{}]]) for key in keys}
        label = call(chance.choice([*READERS, "exec", "bash", "x"]), **values).label
        assert 0 < len(label) <= 80
        assert label.isprintable()


@pytest.mark.parametrize("scrap", ['"$(cat <<E\n', "$(", "a ", "cd a;", "/a"])
def test_a_huge_argument_is_described(scrap):
    assert len(call("bash", command=scrap * 500_000).label) <= 80

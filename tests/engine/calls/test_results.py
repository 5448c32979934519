import pytest

from aperture_ctx.engine.calls import Outcome, body, outcome
from aperture_ctx.engine.calls.shell import describe_command
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.words import Kind

SCRIPT = "Script completed\nWall time 0.3 seconds\nOutput:\n\n"
FAILED = Outcome(failed=True, exit_code=2)


@pytest.mark.parametrize(
    ("text", "printed", "expected"),
    [
        (
            "Command: sh -c 'a\nb'\nChunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\nx",
            "x",
            FAILED,
        ),
        ("Chunk ID: 1\nProcess running with session ID 7\nOutput:\n", "", Outcome(running=True)),
        ("Exit code: 0\nWall time: 0 seconds\nOutput:\nExit code: 2", "Exit code: 2", Outcome(exit_code=0)),
        ('{"output":"a\\nb","metadata":{"exit_code":2}}', "a\nb", FAILED),
        (SCRIPT + '{"chunk_id":"1","exit_code":2,"output":"a\\nb"}', "a\nb", FAILED),
        (SCRIPT + '{"wall_time_seconds":1,"session_id":7,"output":"a"}', "a", Outcome(running=True)),
        (SCRIPT + '{"content":[{"type":"text","text":"no"}],"isError":true}', "no", Outcome(failed=True)),
        ("<untrusted_context>\nOutput: x\nExit Code: 2\nProcess Group PGID: 9\n</untrusted_context>", "x", FAILED),
        ("Exit code 2\nx", None, FAILED),
        ("x\n\nCommand exited with code 2", None, FAILED),
        ("Command running in background with ID: b1", None, Outcome(running=True)),
        ('{"output": "a file of JSON"}', None, Outcome()),
        ("Output: plain words", None, Outcome()),
    ],
)
def test_each_wrapper(text, printed, expected):
    assert body(text) == (text if printed is None else printed)
    assert outcome(describe_command("./run"), Part(Kind.RESULT, text)) == expected


@pytest.mark.parametrize(
    ("command", "text", "failed"),
    [
        ("pytest | tail", "== 2 failed, 9 passed ==", True),
        ("pytest | tail", "== 9 passed, 0 failed ==", False),
        ("go test | tail", "Exit code: 0\nOutput:\n--- FAIL: TestA", True),
        ("go test", "Exit code: 0\nOutput:\nFAIL is only logged here", False),
        ("cat log", "FAILED a", False),
        ("rg absent", "Exit code: 1\nOutput:\n", False),
    ],
)
def test_failure_is_judged_by_the_kind_of_command(command, text, failed):
    assert outcome(describe_command(command), Part(Kind.RESULT, text)).failed is failed

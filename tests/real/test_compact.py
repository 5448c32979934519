"""`aperture compact` on a conversation of a real client's."""

import pytest

from kit.writer import SUMMARY, Writer, prose


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_compact_summarises_the_older_part(sandbox, name):
    client, writer = sandbox.client(name), Writer(sandbox.provider)
    sandbox.start_proxy()
    files = [sandbox.file(f"login_{number}.py") for number in range(3)]
    client.turn("Study the login", *map(client.read, files), prose("Findings", 300))
    for number in range(3):
        client.turn(f"Question {number}", prose(f"Answer {number}", 100))
    before = client.exchanges[-1].usage.input

    done = sandbox.run("aperture", "compact", "the", "session", "handling")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Summarised" in done.stdout
    (asked,) = writer.exchanges
    assert asked.refusal == ""
    assert asked.usage.cached > 0.9 * before
    assert "the session handling" in asked.view[-1].text

    client.turn("Go on")
    assert [part.kind for part in client.view.holding(SUMMARY)] == ["result"]
    assert not any(map(client.sees, files))
    assert all(map(client.view.has, ("Study the login", prose("Answer 0", 100), prose("Answer 2", 100))))
    assert client.exchanges[-1].usage.input < before - 3000
    assert client.search(files[1].needle)
    assert client.status.account.summaries > 0

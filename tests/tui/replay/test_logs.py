import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.tui.replay.logs import read_session

from .logs import ClaudeLog, CodexLog

each_client = pytest.mark.parametrize("kind", [ClaudeLog, CodexLog])


def history(log, folder):
    steps = read_session(log.save(folder)).steps
    return b"".join(message for step in steps for message in (*step.added, *step.reply)).decode()


@pytest.mark.parametrize("log", [ClaudeLog(), CodexLog(), CodexLog(usage_first=True)])
def test_each_request_gets_its_own_usage(log, tmp_path):
    steps = read_session(log.task("login", 3).task("docs", 2).save(tmp_path)).steps
    assert [step.usage.input for step in steps] == log.inputs


def test_split_records_and_parallel_results_make_one_round(tmp_path):
    log = ClaudeLog()
    log.user("Read both")
    log.read("a.py", "b.py")
    log.answer("Read.")
    first, second = read_session(log.save(tmp_path)).steps
    assert [message.count(b'"tool_use"') for message in first.reply] == [2]
    assert [(b"# a.py" in message, b"# b.py" in message) for message in second.added] == [(True, True)]


def test_abandoned_branches_sidechains_and_errors_are_left_out(tmp_path):
    log = ClaudeLog().task("login", 1)
    fork = log.tip
    log.task("mistake", 1)
    log.tip = fork
    log.task("docs", 1)
    log.answer("Overloaded", isApiErrorMessage=True)
    log.user("A subagent's task", isSidechain=True, parentUuid=None)
    text = history(log, tmp_path)
    assert [word in text for word in ("login", "docs", "mistake", "Overloaded", "subagent")] == [1, 1, 0, 0, 0]


def test_a_lost_record_leaves_the_rest_in_order(tmp_path):
    log = ClaudeLog().task("login", 2)
    del log.records[3]
    text = history(log, tmp_path)
    assert text.index("Work on login") < text.index("no result for this call") < text.index("Finished login")


def test_a_rolled_back_turn_is_left_out(tmp_path):
    log = CodexLog().task("login", 1).task("mistake", 1)
    log.add(type="event_msg", payload={"type": "thread_rolled_back", "num_turns": 1})
    text = history(log.task("docs", 1), tmp_path)
    assert [word in text for word in ("login", "docs", "mistake")] == [True, True, False]


@each_client
def test_a_summary_is_only_in_the_history_that_the_client_restarted(kind, tmp_path):
    log = kind().task("login", 1)
    log.compact()
    step = read_session(log.task("docs", 0).save(tmp_path)).steps[-1]
    assert len(b"".join(step.restart)) > len(b"".join(step.added)) + 50
    assert all(b"Work on docs" in messages[-1] for messages in (step.restart, step.added))


ODD_RECORDS = [
    '{"type": "from-the-future", "message": 3, "payload": [], "uuid": {}, "timestamp": "soon"}',
    '{"type": "assistant", "isSidechain": true, "message": {"content": [7]}}',
    '{"type": "response_item", "payload": {"type": "message", "role": 7}}',
    '["a list"]',
]
SAVINGS = {
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines": lambda text: text.replace("\n", "\n \n"),
    "a torn last line": lambda text: text + text[:90],
    "unknown records": lambda text: text.replace("\n", "\n" + "\n".join(ODD_RECORDS) + "\n", 2),
}


@each_client
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_log_reads_the_same_however_it_was_saved(kind, saving, tmp_path):
    log = kind().task("login", 2)
    (tmp_path / "odd").write_text(SAVINGS[saving](log.text), newline="")
    assert read_session(tmp_path / "odd").steps == read_session(log.save(tmp_path)).steps


def test_half_an_emoji_costs_no_record(tmp_path):
    assert "Work on \ufffd" in history(ClaudeLog().task("\ud83d", 0), tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "none of its lines"),
        (bytes(range(256)) * 99, "none of its lines"),
        (b'{"level": "info"}\n', "none of its records is a message"),
        (b'{"type": "user", "message": {"content": "Hello"}}\n', "no reply"),
    ],
    ids=["empty", "binary", "other", "unanswered"],
)
def test_what_is_no_session_log_is_refused(content, cause, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ApertureError, match=cause):
        read_session(tmp_path / "file")

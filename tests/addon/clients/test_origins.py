"""Whose request is it, and what is it for?"""

import json

import pytest

from aperture_ctx.addon.clients import GENERIC, NAMED, connect_lines, recognise
from aperture_ctx.engine.dialects import find
from aperture_ctx.engine.profile import Origin
from aperture_ctx.engine.words import Purpose

SESSION = "0f8fad5b-d9cb-469f-a165-70867728950e"
CLAUDE = {"user-agent": "claude-cli/2.1.358 (external, cli)", "x-claude-code-session-id": SESSION}
OPENCODE = {"user-agent": "opencode/1.19.5", "x-opencode-session-id": "ses_1"}
GEMINI = {"user-agent": "GeminiCLI-tui/0.72.0/gemini-3.1-pro-preview (linux)"}
TOOLS = [{"name": "Read", "input_schema": {}}]


def origin(headers, path, body):
    dialect, _ = find(path)
    fields, raws = dialect.split(json.dumps(body).encode())
    messages = [dialect.parse(bytes(raw)) for raw in raws]
    return recognise(headers).origin(headers, fields, dialect.params(path, fields), messages)


def dialogue(*texts):
    return [{"role": "assistant" if number % 2 else "user", "content": text} for number, text in enumerate(texts)]


def claude(messages, headers=CLAUDE, **fields):
    return origin(headers, "/v1/messages", {"model": "m", "tools": TOOLS, "messages": messages} | fields)


def codex(*items, **turn):
    metadata = {"x-codex-turn-metadata": json.dumps(turn)}
    body = {"model": "m", "input": [*dialogue("hi"), *items], "client_metadata": metadata}
    return origin({"originator": "codex_exec"}, "/v1/responses", body)


def gemini(text, *functions, prompt_id=None, method="generateContent"):
    body = {"contents": [{"role": "user", "parts": [{"text": text}]}]}
    if functions:
        body["tools"] = [
            {"functionDeclarations": [{"name": name, "description": "complete_task"} for name in functions]}
        ]
    if prompt_id:
        body = {"model": "m", "user_prompt_id": prompt_id, "request": body | {"session_id": "s"}}
    return origin(GEMINI, f"/v1beta/models/m:{method}", body)


@pytest.mark.parametrize(
    ("headers", "name"),
    [
        (CLAUDE, "claude"),
        ({"user-agent": "claude-cli/1.0.0"}, "claude"),
        ({"user-agent": "codex_exec/0.177.4"}, "codex"),
        ({"originator": "Codex Desktop"}, "codex"),
        (OPENCODE | {"originator": "opencode", "session-id": "ses_1"}, "opencode"),
        (OPENCODE | {"user-agent": "claude-cli/2.1.2"}, "opencode"),
        (GEMINI, "gemini"),
        ({"user-agent": "CloudCodeVSCode/1 (proxy_client=geminicli)"}, "gemini"),
        ({"user-agent": "Anthropic/Python 2.25"}, "generic"),
        ({}, "generic"),
    ],
)
def test_a_client_is_known_by_its_headers(headers, name):
    assert recognise(headers).name == name


def test_connect_lines_can_be_pasted():
    assert "HTTPS_PROXY=http://127.0.0.1:9 CODEX_CA_CERTIFICATE='/a b.pem' codex --no-daemon" in connect_lines(
        9, "/a b.pem"
    )


@pytest.mark.parametrize(
    ("last", "purpose"),
    [
        ("Go on", Purpose.MAIN),
        ("What does [SUGGESTION MODE: mean?", Purpose.MAIN),
        ("[SUGGESTION MODE: guess]", Purpose.SIDE),
        ("<system-reminder>This is a side question from the user.</system-reminder>", Purpose.SIDE),
        ("CRITICAL: Respond with TEXT ONLY.", Purpose.COMPACTION),
    ],
)
def test_claude_without_hints(last, purpose):
    messages = [*dialogue("hi", "Hello.", last), {"role": "system", "content": "Token usage: 1/2"}]
    assert claude(messages) == Origin(purpose, SESSION)


def test_claude_side_question_stays_one_while_it_uses_tools():
    call = {"type": "tool_use", "id": "t", "name": "Read", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "text"}
    messages = dialogue("hi", "Hello.", "<system-reminder>This is a side question from the user.", [call], [result])
    assert claude(messages).purpose is Purpose.SIDE


def test_claude_without_tools_is_an_errand_only_with_one_message():
    assert claude(dialogue("<session>hi</session>"), tools=[]).purpose is Purpose.SIDE
    assert claude(dialogue("hi", "Hello.", "More"), tools=[]).purpose is Purpose.MAIN


def test_claude_may_open_a_conversation_with_no_tools():
    def purpose(text, **fields):
        return claude(dialogue(text), tools=[], **fields).purpose

    assert purpose("Name this page", system="You are an assistant") is Purpose.SIDE
    assert purpose("quota") is Purpose.SIDE
    assert purpose("<system-reminder>The date</system-reminder>", system="You are an assistant") is Purpose.MAIN
    assert purpose("hi", system="You are an assistant", context_management={}) is Purpose.MAIN
    assert purpose("hi") is Purpose.MAIN


@pytest.mark.parametrize(
    ("hint", "purpose"), [("main", Purpose.MAIN), ("auxiliary", Purpose.SIDE), ("compaction", Purpose.COMPACTION)]
)
def test_claude_hints_outrank_text(hint, purpose):
    assert claude(dialogue("[SUGGESTION MODE: x"), CLAUDE | {"x-claude-code-request-class": hint}).purpose is purpose


def test_claude_subagents_name_their_spawner():
    agent = CLAUDE | {"x-claude-code-agent-id": "a"}
    assert claude(dialogue("hi"), agent) == Origin(Purpose.MAIN, f"{SESSION}/a", SESSION, True)
    assert claude(dialogue("hi"), agent | {"x-claude-code-parent-agent-id": "p"}).parent == f"{SESSION}/p"


@pytest.mark.parametrize("user_id", [json.dumps({"session_id": SESSION}), f"user_1_account__session_{SESSION}"])
def test_claude_session_falls_back_on_metadata(user_id):
    assert claude(dialogue("hi"), {"user-agent": "claude-cli/2"}, metadata={"user_id": user_id}).session == SESSION


def test_codex_threads():
    assert codex(session_id="s", thread_id="t", request_kind="turn") == Origin(Purpose.MAIN, "t")
    assert codex(thread_id="f", forked_from_thread_id="t") == Origin(Purpose.MAIN, "f")
    assert codex(thread_id="c", parent_thread_id="t", thread_source="subagent") == Origin(Purpose.MAIN, "c", "t", True)
    assert codex(thread_id="x", forked_from_thread_id="t", thread_source="tui_side_chat") == Origin(Purpose.SIDE, "t")
    assert codex(thread_id="x", session_id="t", thread_source="thread_title") == Origin(Purpose.SIDE, "t")
    assert codex(thread_id=["not", "text"]) == Origin()


def test_codex_compactions():
    asked = {"role": "user", "content": "You are performing a CONTEXT CHECKPOINT COMPACTION."}
    found = {codex(thread_id="t", request_kind="compaction"), codex({"type": "compaction_trigger"}, thread_id="t")}
    assert found | {codex(asked, thread_id="t")} == {Origin(Purpose.COMPACTION, "t")}


@pytest.mark.parametrize(
    ("system", "purpose"),
    [
        ("You are a title generator.", Purpose.SIDE),
        ("You are a context summarization agent.", Purpose.COMPACTION),
        ("You are a poet.", Purpose.MAIN),
    ],
)
def test_opencode_errands_on_each_api(system, purpose):
    requests = {
        "/v1/messages": {"system": system, "messages": dialogue("hi")},
        "/v1/chat/completions": {"messages": [{"role": "system", "content": system}, *dialogue("hi")]},
        "/v1/responses": {"input": [{"role": "developer", "content": system}, *dialogue("hi")]},
    }
    found = {origin(OPENCODE, path, body | {"model": "m"}) for path, body in requests.items()}
    assert found == {Origin(purpose, "ses_1")}


def test_gemini_with_a_key():
    assert gemini("hi", "read_file") == Origin()
    assert gemini("hi", "read_file", "complete_task") == Origin(subagent=True)
    assert gemini("hi") == Origin(Purpose.SIDE)
    assert gemini("hi", method="streamGenerateContent") == Origin()
    assert gemini("Now write the <state_snapshot>.") == Origin(Purpose.COMPACTION)


def test_gemini_subagents_do_not_share_their_session():
    assert gemini("hi", "read_file", prompt_id="s########1") == Origin(Purpose.MAIN, "s")
    assert gemini("hi", prompt_id="s########1") == Origin(Purpose.SIDE, "s")
    sessions = [gemini("hi", "complete_task", prompt_id=each).session for each in ("a#0", "a#1", "b#0", "unknown")]
    assert sessions == ["s/a", "s/a", "s/b", ""]


def test_only_a_real_thread_is_refused():
    def demand(body):
        return NAMED["claude"].demand_full_history(CLAUDE, json.dumps(body).encode())

    status, answer = demand({"messages": [], "thread": {"type": "create"}})
    assert (status, json.loads(answer)["error"]["details"]["error_code"]) == (400, "thread_unsupported_request")
    assert demand({"messages": [{"input": {"thread": {"type": "create"}}}, '"thread": {}']}) is None
    assert demand({"thread": None}) is None
    assert demand(["thread"]) is None
    assert GENERIC.demand_full_history({}, b'{"thread": {"type": "create"}}') is None


def test_only_codex_loses_its_websocket():
    assert {name for name, client in NAMED.items() if client.demand_full_history({}, None)} == {"codex"}
    assert NAMED["codex"].demand_full_history({}, None)[0] == 426
    assert NAMED["codex"].demand_full_history({}, b"{}") is None


def test_codex_with_a_log_in_is_not_redirected_under_interception():
    status, log_in = NAMED["codex"].resend_status, {"chatgpt-account-id": "1"}
    assert [status(log_in, True), status(log_in, False), status({}, True)] == [503, 307, 307]


@pytest.mark.parametrize(
    ("model", "headers", "window"),
    [
        ("claude-opus-5-6", {}, 367_000),
        ("us.anthropic.claude-opus-4-7-v1", {}, 367_000),
        ("claude-fable-5", {}, 367_000),
        ("claude-opus-4-6", {}, 167_000),
        ("claude-opus-4-6", {"anthropic-beta": "a,context-1m-2025-08-07"}, 367_000),
        ("claude-sonnet-4-20250514", {}, 167_000),
        ("claude-3-5-sonnet-20241022", {}, 167_000),
        ("claude-opus-5-6", {"x-aperture-window": "200000"}, 167_000),
        ("claude-opus-5-6", {"x-aperture-window": "7"}, 367_000),
    ],
)
def test_claude_window(model, headers, window):
    assert NAMED["claude"].window(model, headers) == window

import base64
import json

import pytest

from aperture_ctx.engine.dialects.anthropic import BINDING_BETA
from aperture_ctx.engine.parts import Content, Edit, Image
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind
from kit.dialects import Plain

api = Plain("anthropic")
MARKER = {"type": "ephemeral"}
CALL = {"type": "tool_use", "id": "a", "name": "Read", "input": {"file_path": "a.py"}}
SYSTEM = {"role": "system", "content": "Mind the rules"}


def text(words, **more):
    return {"type": "text", "text": words, **more}


def result(call, content="out", **more):
    return {"type": "tool_result", "tool_use_id": call, "content": content, **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def test_the_head_leaves_out_the_billing_line_and_counts_markers():
    params = api.params(
        model="claude-opus-5-6",
        tools=[{"name": "mcp__aperture__context_status", "cache_control": MARKER}],
        system=[text("x-anthropic-billing-header: cch=1"), text("Rules", cache_control=MARKER | {"ttl": "1h"})],
    )
    assert [part.kind for part in params.head] == [Kind.TOOLS, Kind.SYSTEM]
    assert "mcp__aperture__context_status" in params.head[0].text
    assert (params.markers, params.cache_seconds) == (2, 3600)


def test_a_field_of_the_same_length_is_read_afresh():
    assert [api.params(system=words).head[0].text for words in ("one", "two", "one")] == ["one", "two", "one"]


def test_a_deferred_tool_leaves_the_identity_of_the_tools():
    loaded, deferred = {"name": "a"}, {"name": "b", "defer_loading": True}
    assert api.params(tools=[loaded]).head[0].identity == api.params(tools=[deferred, loaded]).head[0].identity


def test_threads_and_resumptions():
    params = api.params(thread={"type": "continue", "previous_message_id": "msg_1"})
    assert params.held_by_server
    assert params.continues == "msg_1"
    assert not api.params(thread={"type": "create"}).held_by_server
    assert api.params(resumption={"token": "t"}).frozen


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/model/us.anthropic.claude-opus-5-6-v1%3A0/invoke", "us.anthropic.claude-opus-5-6-v1:0"),
        ("/v1/projects/p/locations/r/publishers/anthropic/models/claude-opus-5-6:rawPredict", "claude-opus-5-6"),
    ],
)
def test_a_host_names_the_model_in_the_path(path, model):
    assert api.params(path).model == model


def test_bedrock_counts_inside_an_envelope():
    inner = json.dumps({"messages": [user(text("Hi"))]}).encode()
    body = json.dumps({"input": {"invokeModel": {"body": base64.b64encode(inner).decode()}}}).encode()
    fields, messages = api.dialect.split(body)
    assert api.dialect.parse(bytes(messages[0])).parts[0].text == "Hi"
    assert (
        base64.b64decode(json.loads(api.dialect.join(fields, []))["input"]["invokeModel"]["body"]) == b'{"messages":[]}'
    )


@pytest.mark.parametrize(
    "message",
    [
        user({"type": "new_kind"}),
        user(result("a", status="running")),
        user(result("a", [{"type": "tool_reference", "tool_name": "Grep"}])),
        user({"type": "document", "source": {"type": "text", "data": "x"}, "citations": {"enabled": True}}),
        assistant({"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}),
        assistant(CALL | {"caller": {"type": "code_execution_20260120", "tool_id": "s"}}),
        SYSTEM | {"output_config": {"effort": "low"}},
        SYSTEM | {"content": []},
    ],
)
def test_what_the_api_needs_is_fixed(message):
    assert [part.fixed for part in api.parts(message)] == [True]


def test_a_replaced_result_keeps_its_fields_but_is_no_error():
    message = user(result("a", [text("boom", cache_control=MARKER)], is_error=True, toolset_name="browser"))
    assert api.rewrite(message, {0: Edit(content=Content("Note"))}) == [
        user(result("a", "Note", toolset_name="browser", cache_control=MARKER))
    ]
    assert api.rewrite(user(result("a", status="failed")), {0: Edit(content=Content("Note"))}) == [
        user(result("a", "Note", status="completed"))
    ]


def test_images_come_back_inside_the_result():
    content = Content("Shot", (Image("image/png", "AAAA"), Image("image/*", url="file-id:f1")))
    (message,) = api.rewrite(user(result("a")), {0: Edit(content=content)})
    (part,) = api.parts(message)
    assert Content(part.text, part.images) == content


def test_added_text_follows_the_last_result():
    message = user(result("a"), result("b"), text("Go"))
    assert api.rewrite(message, {0: Edit(after=(Content("Notice"),))}) == [
        user(result("a"), result("b"), text("Notice"), text("Go"))
    ]


def test_untouched_blocks_keep_their_bytes():
    call = b'{"type": "tool_use", "id":"a","name":"f","input":{"z":1e3,"a":"\\u00e9"}}'
    message = api.dialect.parse(b'{"role":"assistant","content":[{"type":"thinking","signature":"s"},%s]}' % call)
    assert call in api.dialect.rewrite(message, {0: Edit(drop=True)})[0]


def test_markers_move_on_and_off():
    assert api.rewrite({"role": "user", "content": "Hi"}, {0: Edit(marker=MARKER)}) == [
        user(text("Hi", cache_control=MARKER))
    ]
    marked_inside = user(result("a", [text("x", cache_control=MARKER)]))
    assert api.rewrite(marked_inside, {0: Edit(unmark=True)}) == [user(result("a", [text("x")]))]
    for unable in assistant({"type": "thinking", "signature": "s"}), SYSTEM | {"clear_at": "next_user_message"}:
        assert api.rewrite(unable, {0: Edit(marker=MARKER)}) == [unable]


def test_an_orphaned_system_message_waits_for_a_legal_place():
    first, done, second, reply = user(text("1")), assistant(text("2")), user(text("3")), assistant(text("4"))
    cut = {0: first, 1: done, 5: SYSTEM, 7: second}
    assert api.arrange(cut) == [first, done, second, SYSTEM]
    assert api.arrange(cut | {8: reply, 9: first}) == [first, done, second, SYSTEM, reply, first]


def test_a_system_message_that_waits_leaves_its_marker_behind():
    long_lived = SYSTEM | {"content": [text("Rules") | {"cache_control": MARKER | {"ttl": "1h"}}]}
    arranged = api.arrange({0: user(text("1")), 1: assistant(text("2")), 5: long_lived, 7: user(text("3"))})
    assert arranged[-1] == SYSTEM | {"content": [text("Rules")]}


def test_a_system_message_stays_where_the_client_put_it():
    history = [user(text("1")), assistant({"type": "web_search_tool_result"}), SYSTEM, assistant(text("2"))]
    assert api.arrange(dict(enumerate(history))) == history


def test_no_text_while_a_server_tool_is_open():
    search = {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {}}
    found = {"type": "web_search_tool_result", "tool_use_id": "s", "content": []}
    assert not api.takes_text(assistant(search, CALL), user(result("a")))
    assert api.takes_text(assistant(search, found, CALL), user(result("a")), SYSTEM)
    assert not api.takes_text(user(text("Hi")), assistant(text("Paused")))


def test_the_binding_beta_is_appended():
    thinking = {"type": "adaptive", "display": "omitted"}
    fields, headers = api.dialect.ask_to_drop_thinking(api.fields(thinking=thinking), {"anthropic-beta": "oauth, b"})
    assert headers == {"anthropic-beta": f"oauth,b,{BINDING_BETA}"}
    binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert json.loads(bytes(fields["thinking"])) == thinking | binding
    assert api.dialect.ask_to_drop_thinking(fields, headers) == (fields, headers)


def test_bedrock_takes_the_beta_in_the_body():
    fields = api.fields(thinking={"type": "adaptive"}, anthropic_version="bedrock-2023-05-31", anthropic_beta=["b"])
    fields, headers = api.dialect.ask_to_drop_thinking(fields, {})
    assert (json.loads(bytes(fields["anthropic_beta"])), headers) == (["b", BINDING_BETA], {})


def test_a_summary_changes_nothing_that_the_cache_depends_on():
    kept = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "tool_choice": {"type": "auto"}}
    assert api.summary(**kept, diagnostics={}) == {"messages": [], **kept, "max_tokens": 2500}
    assert api.summary(tool_choice={"type": "any"})["tool_choice"] == {"type": "none"}


def test_usage_is_that_of_the_last_turn_of_a_loop():
    turns = [
        {"type": "message", "input_tokens": 5, "cache_read_input_tokens": 90, "output_tokens": 7},
        {"type": "compaction", "input_tokens": 900},
    ]
    changes = [{"type": "thinking_dropped", "reason": f"{cause}_binding_mismatch"} for cause in ("prefix", "model")]
    reply = api.dialect.read_reply(
        [
            {"type": "message_start", "message": {"usage": {"input_tokens": 1}, "input_transformations": changes}},
            {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": {"iterations": turns}},
        ]
    )
    assert (reply.usage, reply.dropped_thinking, reply.complete) == (Usage(95, 90, 0, 7), 1, False)

import pytest
from openai.types.responses import ResponseInputItemParam
from pydantic import TypeAdapter

from aperture_ctx.engine.dialects.responses import CODEX_METADATA
from aperture_ctx.engine.parts import Content, Edit, Image
from aperture_ctx.engine.words import Kind
from kit.dialects import Plain

api = Plain("responses")
TOOLS = [{"type": "namespace", "name": "mcp__aperture", "tools": [{"type": "function", "name": "context_status"}]}]
CALL = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": '{"text": "a\\nb"}'}


def test_a_string_is_a_history_of_one_message():
    _, (raw,) = api.dialect.split(b'{"input": "Hi"}')
    assert [(part.kind, part.text) for part in api.dialect.parse(bytes(raw)).parts] == [(Kind.USER, "Hi")]


def test_tools_have_their_full_names_wherever_they_are():
    (item,) = api.parts({"type": "additional_tools", "role": "developer", "tools": TOOLS})
    for part in item, api.params(tools=TOOLS).head[0]:
        assert (part.kind, part.fixed) == (Kind.TOOLS, True)
        assert "mcp__aperture__context_status" in part.text
    assert api.parts(CALL | {"namespace": "mcp__aperture"})[0].tool == "mcp__aperture__f"


def test_arguments_are_unescaped_even_when_broken():
    assert api.parts(CALL)[0].text == "text: a\nb"
    assert api.parts(CALL | {"arguments": '{"a'})[0].arguments == {"input": '{"a'}


@pytest.mark.parametrize(
    "body",
    [{"previous_response_id": "r"}, {"conversation": "c"}, {"input": [{"type": "item_reference", "id": "m"}]}],
)
def test_a_history_on_the_server_is_recognised(body):
    assert api.params(**body).held_by_server


def test_talk_of_references_is_no_reference():
    assert not api.params(input=[{"role": "user", "content": 'What is "item_reference"?'}]).held_by_server


def test_the_cache_lifetime():
    assert api.params().cache_seconds == 1800
    assert api.params(prompt_cache_options={"ttl": "12h"}).cache_seconds == 43200


def test_ciphertext_is_not_text():
    (part,) = api.parts({"type": "compaction", "encrypted_content": "SECRET"})
    assert part.fixed
    assert "SECRET" not in part.text


def test_detaching_drops_an_id_only_where_the_api_allows():
    assert "id" not in api.rewrite(CALL, {0: Edit(detach=True)})[0]
    for item in {"type": "program", "id": "p"}, {"type": "reasoning", "id": "r"}:
        assert api.rewrite(item, {0: Edit(detach=True)}) == [item]


def test_codex_metadata_sorts_text_and_follows_the_content():
    content = [{"type": "input_text", "text": "Rules"}, {"type": "input_text", "text": "Go"}]
    kinds = {"content_item_kinds": ["agents_md.instructions", "user.text"]}
    message = {"type": "message", "role": "user", "content": content, CODEX_METADATA: kinds}
    assert [part.kind for part in api.parts(message)] == [Kind.INSTRUCTION, Kind.USER]
    assert api.rewrite(message, {0: Edit(drop=True)})[0][CODEX_METADATA] == {"content_item_kinds": ["user.text"]}


@pytest.mark.parametrize(
    "item",
    [
        {"type": "function_call_output", "output": "x"},
        {"type": "custom_tool_call_output", "output": [{"type": "input_text", "text": "x"}]},
        {"type": "apply_patch_call_output", "status": "failed", "output": "x"},
        {"type": "shell_call_output", "output": [{"stdout": "x", "stderr": "", "outcome": {"type": "timeout"}}]},
    ],
)
def test_a_replaced_output_has_the_shape_that_the_sdk_declares(item):
    content = Content("Note", (Image("image/png", "AAAA"),))
    items = api.rewrite(item | {"call_id": "a"}, {0: Edit(content=content, after=(content,))})
    adapter = TypeAdapter(ResponseInputItemParam)
    for written in items:
        for value in adapter.validate_python(written).values():
            assert list(value)  # the SDK's lists are checked as they are read
    (part,) = api.parts(items[0])
    assert (part.text, part.call_id, part.failed) == ("Note", "a", False)


def test_a_reply_whose_last_event_has_no_output():
    removed = [{"reason": "prefix_mismatch"}, {"reason": "turn_boundary"}]
    reply = api.dialect.read_reply(
        [
            {"type": "response.output_text.delta", "delta": "Hi"},
            {"type": "response.output_item.done", "item": CALL},
            {"type": "response.completed", "response": {"id": "r", "output": [], "input_transformations": removed}},
        ]
    )
    assert (reply.id, reply.text, reply.calls_tools, reply.complete, reply.dropped_thinking) == (
        "r",
        "Hi",
        True,
        True,
        1,
    )

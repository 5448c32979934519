from aperture_ctx.engine.parts import Content, Edit, Image
from aperture_ctx.engine.words import Kind
from kit.dialects import Plain

api = Plain("chat")
DROP = Edit(drop=True)
CALLS = [{"id": name, "function": {"name": "f", "arguments": "{}"}, "extra_content": {"google": {}}} for name in "ab"]
REPLY = {"role": "assistant", "reasoning_content": "Hm", "content": "Looking", "tool_calls": CALLS}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "out"}


def test_a_reply_is_reasoning_then_text_then_calls():
    assert [part.kind for part in api.parts(REPLY)] == [Kind.THINKING, Kind.REPLY, Kind.CALL, Kind.CALL]


def test_reasoning_stays_unless_it_is_dropped():
    assert api.rewrite(REPLY, {1: DROP, 2: DROP}) == [REPLY | {"content": None, "tool_calls": CALLS[1:]}]
    assert api.rewrite(REPLY, {0: DROP, 2: DROP, 3: DROP}) == [{"role": "assistant", "content": "Looking"}]


def test_reasoning_alone_is_no_message():
    assert api.rewrite(REPLY, {1: DROP, 2: DROP, 3: DROP}) == []


def test_a_string_stays_a_string():
    assert api.rewrite(REPLY, {1: Edit(content=Content("New"))}) == [REPLY | {"content": "New"}]


def test_a_results_images_follow_it_in_a_message_of_their_own():
    message, pictures = api.rewrite(RESULT, {0: Edit(content=Content("Shot", (Image("image/png", "AAAA"),)))})
    assert message["content"] == "Shot"
    assert pictures["content"][-1]["image_url"]["url"].endswith("AAAA")


def test_a_replaced_result_keeps_its_marker():
    block = {"type": "text", "text": "out", "cache_control": {"type": "ephemeral"}}
    (message,) = api.rewrite(RESULT | {"content": [block]}, {0: Edit(content=Content("Note"))})
    assert message["content"] == [block | {"text": "Note"}]


def test_an_azure_deployment_stands_in_for_the_model():
    assert api.params("/openai/deployments/mine/chat/completions").model == "mine"


def test_a_summary_uses_the_limit_that_the_client_used():
    assert api.summary(max_tokens=9) == {"messages": [], "max_tokens": 500}
    body = api.summary(tools=[{"function": {"name": "f"}}], stream=True)
    assert (body["max_completion_tokens"], body["tool_choice"]) == (500, "none")
    assert body["stream_options"] == {"include_usage": True}

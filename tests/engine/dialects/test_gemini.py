import json

import pytest
from google.genai import types

from aperture_ctx.engine.dialects.gemini import UNSIGNED
from aperture_ctx.engine.parts import Content, Edit, Image
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind
from kit.dialects import Plain

api = Plain("gemini")
CALL = {"functionCall": {"name": "f", "args": {"a": 1}}}
SIGNED = CALL | {"thoughtSignature": "c2ln"}
RESULT = {"functionResponse": {"name": "f", "response": {"error": "boom"}}}


def user(*parts):
    return {"role": "user", "parts": list(parts)}


def model(*parts):
    return {"role": "model", "parts": list(parts)}


@pytest.mark.parametrize("wrapper", ["request", "generateContentRequest"])
def test_a_wrapper_survives(wrapper):
    request = {"contents": [user({"text": "Hi"})], "system_instruction": {"parts": {"text": "Rules"}}}
    body = {"model": "models/gemini-4-argon", wrapper: request, "project": "p"}
    fields, messages = api.dialect.split(json.dumps(body).encode())
    params = api.dialect.params("/v1internal:generateContent", fields)
    assert (params.model, params.head[0].text) == ("gemini-4-argon", "Rules")
    assert json.loads(api.dialect.join(fields, list(map(bytes, messages)))) == body


def test_params():
    assert api.params("/v1beta/models/gemini-3.8-flash:streamGenerateContent?alt=sse").model == "gemini-3.8-flash"
    assert api.params(cachedContent="c").held_by_server
    assert api.params(continuationToken="t").frozen


def test_a_signature_is_no_part_and_no_identity():
    assert api.parts(model(SIGNED)) == api.parts(model(CALL))
    assert [part.kind for part in api.parts(model({"text": "Hm", "thought": True}, SIGNED))] == [
        Kind.THINKING,
        Kind.CALL,
    ]


def test_a_call_without_an_id_pairs_by_name():
    (result,) = api.parts(user(RESULT))
    assert (result.call_id, result.text, result.failed) == (api.parts(model(CALL))[0].call_id, "boom", True)


def test_text_after_a_result_has_its_own_content():
    content = Content("Note", (Image("image/png", "AAAA"),))
    result, added = api.rewrite(user(RESULT), {0: Edit(content=content, after=(Content("Notice"),))})
    response = types.Content.model_validate_json(json.dumps(result)).parts[0].function_response
    assert (response.response, response.parts[0].inline_data.mime_type) == ({"output": "Note"}, "image/png")
    assert added == user({"text": "Notice"})


def test_a_call_that_becomes_first_gets_the_placeholder():
    assert api.rewrite(model(SIGNED, CALL), {0: Edit(drop=True)}) == [model(CALL | {"thoughtSignature": UNSIGNED})]
    assert api.rewrite(model(SIGNED, CALL), {1: Edit(drop=True)}) == [model(SIGNED)]


def test_empty_text_is_not_left_alone_in_a_content():
    assert api.rewrite(model(CALL, {"text": "", "thoughtSignature": "c2ln"}), {0: Edit(drop=True)}) == []


def test_model_turns_that_a_cut_brings_together_become_one():
    ask, done = user({"text": "Go"}), {"text": "Done", "thoughtSignature": "c2ln"}
    cut = {0: ask, 1: model(done), 5: model(SIGNED), 6: user(RESULT)}
    assert api.arrange(cut) == [ask, model(done, SIGNED), user(RESULT)]


def test_a_summary_calls_no_tools():
    body = api.summary(tools=[], generation_config={"top_k": 3, "response_mime_type": "application/json"})
    assert body["generationConfig"] == {"topK": 3, "maxOutputTokens": 500}
    assert body["toolConfig"] == {"functionCallingConfig": {"mode": "NONE"}}


def test_a_stream_may_be_one_array():
    chunks = [
        {"candidates": [{"content": model({"text": "Hm", "thought": True}, {"text": "Hi"})}]},
        {"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2, "thoughtsTokenCount": 3}},
    ]
    reply = api.dialect.read_reply([chunks])
    assert (reply.text, reply.usage, reply.complete) == ("Hi", Usage(9, output=5, thinking=3), False)

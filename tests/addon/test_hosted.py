"""The hosted forms of the four APIs, through real mitmdump."""

import json

from aperture_ctx.addon import bodies
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.settings import write_settings
from aperture_ctx.tui.link import ask
from kit import Response, filler
from kit.upstream import post

VERTEX = "/v1/projects/p/locations/l/publishers"
ROUNDS = 12


def messages(task, outputs):
    history = [{"role": "user", "content": task}]
    for n, output in enumerate(outputs):
        history += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"t{n}", "name": "look", "input": {"n": n}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"t{n}", "content": output}]},
        ]
    return {"messages": history}


def chat(task, outputs):
    history = [{"role": "user", "content": task}]
    for n, output in enumerate(outputs):
        call = {"id": "call_0", "type": "function", "function": {"name": "look", "arguments": f"[{n}]"}}
        history += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_0", "content": output},
        ]
    return {"messages": history}


def responses(task, outputs):
    history = [{"role": "user", "content": task}]
    for n, output in enumerate(outputs):
        history += [
            {"type": "function_call", "call_id": f"c{n}", "name": "look", "arguments": f"[{n}]"},
            {"type": "function_call_output", "call_id": f"c{n}", "output": output},
        ]
    return {"input": history}


def gemini(task, outputs):
    history = [{"role": "user", "parts": [{"text": task}]}]
    for n, output in enumerate(outputs):
        history += [
            {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {"n": n}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": output}}}]},
        ]
    return {"contents": history}


def code_assist(task, outputs):
    return {"request": gemini(task, outputs)}


HOSTS = [
    (messages, f"{VERTEX}/anthropic/models/claude-opus-5-6@20261201:streamRawPredict", {"anthropic_version": "v"}, ""),
    (messages, "/model/us.anthropic.claude-sonnet-5-6-v1%3A0/invoke", {"anthropic_version": "bedrock"}, ""),
    (messages, "/api/v1/messages", {"model": "anthropic/claude-opus-5.6"}, "gzip"),
    (chat, "/api/v1/chat/completions", {"model": "openai/gpt-6.1-sol:nitro"}, ""),
    (chat, "/openai/deployments/gpt-6.1-sol/chat/completions?api-version=1", {}, ""),
    (responses, "/backend-api/codex/responses", {"model": "gpt-6.2-sol", "store": False}, "zstd"),
    (gemini, f"{VERTEX}/google/models/gemini-4-argon:generateContent", {}, ""),
    (code_assist, "/v1internal:streamGenerateContent?alt=sse", {"model": "gemini-4-neon", "project": "p"}, ""),
]


def test_each_host_has_its_model_known_and_its_requests_cut(reverse, upstream, aperture_home):
    upstream.answer = lambda handler: handler.reply(Response.plain({}))
    write_settings(aperture_home / "config.toml", {"ceiling": 4000})
    outputs = [filler(f"output {n}", 40)[0] for n in range(ROUNDS)]
    for build, path, fields, encoding in HOSTS:
        for rounds in range(ROUNDS + 1):
            body = fields | build(f"Work at {path}", outputs[:rounds])
            sent = json.dumps(body).encode()
            packed = bodies.COMPRESSORS[encoding](sent) if encoding else sent
            assert post(reverse.port, path, packed, {"content-encoding": encoding or "identity"}).status == 200
        forwarded = bodies.inflate(upstream.requests[-1].body, encoding, len(sent))[0]
        assert b"[Aperture archived" in forwarded, path
        assert len(forwarded) < len(sent) * 0.75
        assert json.loads(forwarded).keys() == body.keys()
        assert json.loads(forwarded).items() >= fields.items()

    write_settings(aperture_home / "config.toml", {"ceiling": 0})
    conversations = ask(commands.GetOverview()).conversations
    assert [conversation.budget.guessed for conversation in conversations] == [False] * len(HOSTS)

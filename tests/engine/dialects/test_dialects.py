"""What holds for every dialect, on the simulated clients' traffic and against the strict provider."""

import json
import random
from dataclasses import replace

import pytest

from aperture_ctx.engine.dialects import DIALECTS, find
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Image, Refusal
from aperture_ctx.engine.words import Kind, Role
from kit import CLIENTS, PIXEL, edit, read, shell

direct = pytest.mark.parametrize("world", ["direct"], indirect=True)
every_client = pytest.mark.parametrize("name", CLIENTS)
every_dialect = pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
VERTEX = "/v1/projects/p/locations/r/publishers"


class Recorded:
    """A client's last request after two turns, as its dialect reads it."""

    def __init__(self, world, name):
        client = world.client(name)
        client.turn("Fix the login", read("a.py", image=PIXEL), [shell("make", failed=True), edit("a.py")])
        client.remind()
        client.turn("Go on", read("b.py"), read("c.py"))
        client.turn("And now?")
        self.provider, self.request = world.provider, client.last_request
        self.dialect, _ = find(self.request.path)
        self.fields, raws = self.dialect.split(self.request.body)
        self.messages = [self.dialect.parse(bytes(raw)) for raw in raws]

    def view(self, choose):
        """The messages with `choose(part)` applied, and without thinking, as after any cut."""
        pieces = []
        for index, message in enumerate(self.messages):
            edits = {
                at: Edit(drop=True) if part.kind is Kind.THINKING else choose(part) or Edit(detach=True)
                for at, part in enumerate(message.parts)
            }
            pieces += self.dialect.pieces(message, edits, index)
        return [piece.raw for piece in self.dialect.arrange(pieces)]

    def send(self, body):
        self.provider.handle(replace(self.request, body=body))
        assert self.provider.refusals == []
        return self.provider.last


@pytest.mark.parametrize(
    ("path", "name", "endpoint"),
    [
        ("/v1/messages?beta=true", "anthropic", "GENERATE"),
        ("/anthropic/v1/messages/count_tokens", "anthropic", "COUNT"),
        (f"{VERTEX}/anthropic/models/claude-opus-5-6:streamRawPredict", "anthropic", "GENERATE"),
        (f"{VERTEX}/anthropic/models/count-tokens:rawPredict", "anthropic", "COUNT"),
        ("/model/us.anthropic.claude-opus-5-6-v1%3A0/invoke-with-response-stream", "anthropic", "GENERATE"),
        ("/model/anthropic.claude-opus-5-6/count-tokens", "anthropic", "COUNT"),
        ("/backend-api/codex/responses", "responses", "GENERATE"),
        ("/v1/responses/input_tokens", "responses", "COUNT"),
        ("/openai/v1/responses/compact", "responses", "COMPACT"),
        ("/openai/deployments/mine/chat/completions?api-version=1", "chat", "GENERATE"),
        ("/chat/completions", "chat", "GENERATE"),
        ("/v1beta/models/gemini-4-argon:streamGenerateContent?alt=sse", "gemini", "GENERATE"),
        (f"{VERTEX}/google/models/gemini-4-argon:generateContent", "gemini", "GENERATE"),
        ("/v1internal:countTokens", "gemini", "COUNT"),
    ],
)
def test_a_path_names_its_api(path, name, endpoint):
    assert find(path) == (DIALECTS[name], Endpoint[endpoint])


@pytest.mark.parametrize(
    "path",
    [
        *("/", "/v1/models", "/v1/messages/batches", "/v1/threads/t/messages", "/v1/responses/r/cancel"),
        *("/model/amazon.titan/invoke", "/v1internal:loadCodeAssist", "/x?next=/v1/messages"),
    ],
)
def test_other_paths_are_no_api(path):
    assert find(path) is None


@direct
@every_client
def test_no_edit_changes_nothing(world, name):
    seen = Recorded(world, name)
    raws = [raw for message in seen.messages for raw in seen.dialect.rewrite(message, {0: Edit()})]
    assert raws == [message.raw for message in seen.messages]
    pieces = [piece for at, message in enumerate(seen.messages) for piece in seen.dialect.pieces(message, {}, at)]
    assert seen.dialect.arrange(pieces) == pieces
    assert json.dumps(json.loads(seen.dialect.join(seen.fields, raws))) == json.dumps(seen.request.json)


@direct
@every_client
def test_parts_do_not_depend_on_the_order_of_keys(world, name):
    seen = Recorded(world, name)
    for message in seen.messages:
        reordered = json.loads(message.raw, object_pairs_hook=lambda pairs: dict(reversed(pairs)))
        assert seen.dialect.parse(json.dumps(reordered).encode()).parts == message.parts


@direct
@every_client
def test_random_cuts_are_accepted(world, name):
    seen, chance = Recorded(world, name), random.Random(0)
    note = Content("A note", (Image("image/png", PIXEL),))
    calls = [part.call_id for message in seen.messages for part in message.parts if part.kind is Kind.CALL]
    last_reply = [part for message in seen.messages for part in message.parts if part.kind is Kind.REPLY][-1]
    for _ in range(40):
        gone = {call for call in calls if chance.random() < 0.5}

        def choose(part, gone=gone):
            if part.call_id in gone:
                return Edit(drop=True)
            if part.kind is Kind.RESULT:
                return chance.choice([None, Edit(content=note), Edit(after=(note,))])
            if part is last_reply:
                return Edit(drop=True, after=(Content("In its place"),))
            return chance.choice([None, Edit(drop=True)]) if part.kind is Kind.REPLY else None

        view = seen.view(choose)
        assert seen.send(seen.dialect.join(seen.fields, view)).view.has("In its place")
        kept = {part.call_id for raw in view for part in seen.dialect.parse(raw).parts if part.kind is Kind.CALL}
        assert kept == set(calls) - gone


@direct
@every_client
def test_a_summary_request_reads_the_cache(world, name):
    seen = Recorded(world, name)
    before = seen.provider.last.usage
    raws = [message.raw for message in seen.messages]
    raws += [seen.dialect.say(Role.ASSISTANT, Content("Nothing.")), seen.dialect.say(Role.USER, Content("Sum up."))]
    exchange = seen.send(seen.dialect.summary_body(seen.fields, raws, 4321))
    assert b":4321" in exchange.request.body
    assert exchange.usage.cached >= before.cached


@direct
@every_client
@pytest.mark.parametrize("stream", [True, False])
def test_replies_are_read(world, name, stream):
    client = world.client(name, stream=stream)
    client.turn("Fix the login", read("a.py", lines=900), read("b.py"))
    for exchange in world.provider.exchanges:
        reply = find(exchange.request.path)[0].read_reply(exchange.response.events)
        assert (reply.text, reply.calls_tools) == (exchange.turn.text, bool(exchange.turn.calls))
        assert reply.complete
        assert not reply.error
        usage = reply.usage
        assert (usage.input, usage.cached, usage.output) == (
            exchange.usage.input,
            exchange.usage.cached,
            exchange.usage.output,
        )
    if stream:
        assert not find(exchange.request.path)[0].read_reply(exchange.response.events[:1]).calls_tools


def damaged(value, chance):
    if chance.random() < 0.08:
        return chance.choice([None, 7, "x", [], {}, [None], {"type": []}, True])
    if isinstance(value, dict):
        return {key: damaged(inner, chance) for key, inner in value.items()}
    return [damaged(inner, chance) for inner in value] if isinstance(value, list) else value


@direct
@every_client
def test_damage_raises_only_what_the_contract_allows(world, name):
    seen, chance = Recorded(world, name), random.Random(1)
    for _ in range(30):
        for exchange in world.provider.exchanges:
            assert isinstance(seen.dialect.read_reply(damaged(e, chance) for e in exchange.response.events).text, str)
        for original in seen.messages:
            try:
                message = seen.dialect.parse(json.dumps(damaged(json.loads(original.raw), chance)).encode())
            except (ValueError, TypeError, LookupError, AttributeError):
                continue
            assert all(isinstance(part.text + part.call_id + part.tool + part.identity, str) for part in message.parts)
            for change in Edit(drop=True), Edit(content=Content("x")), Edit(marker={"type": "ephemeral"}):
                assert all(isinstance(json.loads(raw), dict) for raw in seen.dialect.rewrite(message, {0: change}))


@every_dialect
def test_half_a_surrogate_pair_is_read(dialect):
    raw = dialect.say(Role.USER, Content("TEXT")).replace(b"TEXT", rb"\ud83d\ude00 \\ud83d \ud83d!")
    _, raws = dialect.split(b'{"%s":[%s]}' % (dialect.array_key.encode(), raw))
    assert dialect.parse(bytes(raws[0])).parts[0].text == "😀 \\ud83d \ufffd!"


@every_dialect
@pytest.mark.parametrize("image", [Image("image/png", PIXEL), Image("application/pdf", "JVBERi0=")])
def test_what_is_said_is_read_back(dialect, image):
    message = dialect.parse(dialect.say(Role.USER, Content("Look", (image,))))
    assert [(part.kind, part.text, part.images) for part in message.parts] == [
        (Kind.USER, "Look", ()),
        (Kind.IMAGE, "", (image,)),
    ]


@every_dialect
def test_an_error_is_reported(dialect):
    reply = dialect.read_reply([{"type": "error", "error": {"message": "Overloaded"}}])
    assert (reply.error, reply.complete, reply.usage) == ("Overloaded", False, None)


@every_dialect
@pytest.mark.parametrize(
    ("status", "body", "refusal"),
    [
        (400, "prompt is too long: 9 tokens", Refusal.TOO_LONG),
        (400, '{"code": "context_length_exceeded"}', Refusal.TOO_LONG),
        (413, "", Refusal.TOO_LONG),
        (400, "The block is bound to a different conversation", Refusal.BOUND_THINKING),
        (400, "block_binding: Extra inputs are not permitted", Refusal.NO_DROP_BLOCK),
        (400, '{"message": "invalid beta flag"}', Refusal.NO_DROP_BLOCK),
        (400, "No tool output found for function call", Refusal.OTHER),
        (400, "API key not valid", None),
        (429, "prompt is too long", None),
        (404, "No such model", None),
    ],
)
def test_refusals_are_told_apart(dialect, status, body, refusal):
    assert dialect.refusal(status, body) is refusal

"""Odd requests, in a conversation whose ledger has entries, and those that `scripts/fuzz.py` found."""

import json
import re
from dataclasses import replace

import pytest
from conformance.stories import two_tasks

from aperture_ctx.engine.dialects import DIALECTS
from aperture_ctx.engine.dialects.base import Piece
from aperture_ctx.engine.parts import Content
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.request import MOST_BLOCKS
from aperture_ctx.engine.words import Role
from kit import Response
from kit.upstream import EVENTS, post, question

COUNT = re.compile(rb'(?:(?<=_tokens": )|(?<=TokenCount": ))\d+')
ODD_MESSAGES = [
    b'{"role":"narrator","content":"Meanwhile"}',
    b'{"role":"assistant","content":7,"parts":7}',
    b'{"role":"user","content":[{"type":"new","n":1e999}]}',
    b'{"role":"user","content":[{"type":"new","n":' + b'{"a":' * 700 + b"1" + b"}" * 700 + b"}]}",
    b"null",
]


@pytest.mark.parametrize("odd", ODD_MESSAGES, ids=lambda odd: odd[:48].decode())
def test_a_message_that_cannot_be_read_passes_and_the_ledger_holds(agent, odd):
    world, (old, _), forwarded = agent.world, two_tasks(agent), []
    agent.archive(*old)
    agent.turn("Go on")
    request, body = agent.last_request, agent.last_request.json
    (body.get("messages") or body.get("input") or body["contents"]).extend(["ODD", *agent._user("And on")])
    world.provider.handle = lambda request: forwarded.append(request.body) or Response.stream(EVENTS)
    for _ in range(2):
        world.proxy.send(replace(request, body=json.dumps(body).encode().replace(b'"ODD"', odd)))
        world.restart()
        assert agent.rows
    assert forwarded[0] == forwarded[1]
    assert odd in forwarded[0] and b"And on" in forwarded[0]
    assert not any(call.needle.encode() in forwarded[0] for call in old)


@pytest.mark.parametrize("odd", ODD_MESSAGES, ids=lambda odd: odd[:48].decode())
@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_one_that_cannot_be_read_may_stand_next_to_a_note_or_a_gap(dialect, odd):
    note, reply = dialect.say(Role.USER, Content("[Aperture note]")), dialect.say(Role.ASSISTANT, Content("Done."))
    for raws in ([note, odd], [reply, odd, reply]):
        pieces = [Piece(dialect.read(raw).role, raw, 2 * index) for index, raw in enumerate(raws)]
        assert len(dialect.arrange(pieces)) == len(raws)


def test_too_many_messages_or_blocks_are_refused(reverse, upstream):
    many = MOST_BLOCKS + 1
    for body in (question(messages=[0] * many), question([{"type": "text", "text": "a"}] * many)):
        answer = post(reverse.port, "/v1/messages", body)
        assert (answer.status, b"limit of 250,000" in answer.body) == (413, True)
    assert upstream.requests == []


def test_usage_that_makes_no_sense_spoils_nothing(agent):
    world, (old, _) = agent.world, two_tasks(agent)
    handle = world.provider.handle
    for figure in (b"-5", b"1" + b"0" * 30, b"9223372036854775807"):

        def lying(request, figure=figure):
            response = handle(request)
            response.chunks = [COUNT.sub(figure, chunk) for chunk in response.chunks]
            return response

        world.provider.handle = lying
        agent.turn("Go on")
    world.provider.handle = handle
    agent.turn("And on")
    assert all(agent.sees(call) for call in old)
    assert agent.status.used == agent.exchanges[-1].usage.input
    assert all(row.tokens >= 0 for row in agent.rows)
    assert agent.status.account.requests and not world.ask(commands.GetOverview()).problems

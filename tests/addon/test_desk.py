"""The order of calls to the engine, and what a failure inside it does to a request."""

import asyncio
import json
import threading
from unittest.mock import Mock

import pytest
from mitmproxy import http
from mitmproxy.test import tflow

from aperture_ctx.addon.desk import Desk
from aperture_ctx.addon.relay import Relay, Visit
from aperture_ctx.addon.routes import NO_RUN
from aperture_ctx.addon.traffic import Traffic
from aperture_ctx.engine import dialects
from aperture_ctx.engine.errors import LedgerUnavailableError
from aperture_ctx.engine.exchange import Outgoing
from aperture_ctx.engine.protocol.records import ExchangeInfo
from aperture_ctx.engine.words import Purpose

API = dialects.find("/v1/messages")


class Panic(BaseException):
    pass


def outgoing(incoming, body=None, headers=None):
    info = ExchangeInfo(id=incoming.id, at=0, host="h", path="/", purpose=Purpose.MAIN)
    return Outgoing(info, body, headers or {})


@pytest.fixture
def hub():
    answers = {"is_heavy.return_value": False, "settle.return_value": False, "prepare.side_effect": outgoing}
    return Mock(**answers)


@pytest.fixture
async def relay(hub):
    traffic = Traffic()
    desk = Desk(hub, traffic)
    yield Relay(desk, traffic, Mock())
    desk.close()


async def send(relay, body=b"{}", headers=None):
    flow = tflow.tflow()
    flow.request.content = body
    visit = Visit(flow, "h", NO_RUN, "/aperture/token/v1/messages", API, headers or {}, {})
    await relay.send(visit, API)
    return visit


async def reply(relay, visit, status):
    visit.flow.response = response = http.Response.make(status, b"{}")
    relay.tap(visit, response)
    await relay.receive(visit, response)
    return visit.flow.response


async def test_a_reply_is_read_after_it_has_gone_and_before_the_next_request(relay, hub):
    await reply(relay, await send(relay), 200)
    hub.replied.assert_not_called()
    await send(relay)
    assert [name for name, *_ in hub.method_calls] == ["is_heavy", "prepare", "replied", "is_heavy", "prepare"]


async def test_deferred_work_runs_until_none_is_left(relay, hub):
    hub.settle.side_effect = [True, True, False]
    await reply(relay, await send(relay), 200)
    while hub.settle.call_count < 3:
        await asyncio.sleep(0.001)
    hub.replied.assert_called_once()


async def test_a_heavy_request_leaves_the_loop_free_and_the_next_waits_its_turn(relay, hub):
    release = threading.Event()
    hub.is_heavy.side_effect = [True, False]
    hub.prepare.side_effect = lambda incoming: release.wait(30) and outgoing(incoming)
    both = asyncio.gather(send(relay), send(relay))
    while not hub.prepare.called:
        await asyncio.sleep(0.001)
    assert hub.is_heavy.call_count == 1
    release.set()
    assert all(visit.exchange for visit in await both)


async def test_a_changed_request_gets_its_length_and_headers(relay, hub):
    hub.prepare.side_effect = lambda incoming: outgoing(incoming, b"[1, 2]", {"Header": "new"})
    request = (await send(relay)).flow.request
    assert (request.raw_content, dict(request.headers)) == (b"[1, 2]", {"content-length": "6", "header": "new"})


@pytest.mark.parametrize(
    ("prepare", "words"),
    [
        (LedgerUnavailableError("The database is locked."), "The database is locked."),
        (Panic("in Rust"), "in Rust"),
        (lambda incoming: outgoing(incoming, b"changed", {"bad": "\u2603"}), "UnicodeEncodeError"),
    ],
)
async def test_a_failure_forwards_nothing(relay, hub, prepare, words):
    hub.prepare.side_effect = prepare
    flow = (await send(relay)).flow
    assert (flow.response.status_code, flow.request.raw_content) == (503, b"{}")
    assert words in json.loads(flow.response.content)["error"]["message"]


async def test_a_request_is_resent_once(relay, hub):
    hub.refused.return_value = True
    first = await reply(relay, await send(relay), 400)
    assert (first.status_code, first.headers["location"]) == (307, "/aperture/token/v1/messages")
    assert (await reply(relay, await send(relay), 400)).status_code == 400


async def test_a_client_that_shows_redirects_is_asked_to_retry(relay, hub):
    hub.refused.return_value = True
    visit = await send(relay, headers={"originator": "codex_exec", "chatgpt-account-id": "1"})
    visit.flow.client_conn.tls = True
    answer = await reply(relay, visit, 400)
    assert (answer.status_code, answer.headers["x-should-retry"]) == (503, "true")

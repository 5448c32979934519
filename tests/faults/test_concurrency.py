import copy
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from conformance.stories import finish_task, seen

from aperture_ctx.engine.protocol import commands
from kit import AGENTS, Provider, Request, Response, wait_for
from kit.server import Handler

CROWD = 50


class Lanes:
    """A provider for each conversation, so that each can script its model."""

    def __init__(self):
        self.providers = {}

    def handle(self, request):
        return self.providers[request.headers["lane"]].handle(request)


class Lane:
    """One conversation's way through the shared proxy."""

    def __init__(self, proxy, name):
        self.proxy, self.name, self.ask = proxy, name, proxy.ask

    def send(self, request):
        return self.proxy.send(Request(request.path, request.headers | {"lane": self.name}, request.body))

    def last_conversation(self):
        return None


def test_fifty_conversations_at_once_keep_to_themselves(live_world):
    """Their call ids are the same, as each provider counts from one."""
    lanes = live_world.proxy.server.provider = Lanes()

    def converse(number):
        world, name = copy.copy(live_world), f"topic{number:02}"
        world.provider = lanes.providers[name] = Provider()
        world.proxy = Lane(live_world.proxy, name)
        client = world.client(list(AGENTS)[number % len(AGENTS)])
        tasks = [finish_task(client, f"{name}_{part}", 3) for part in "abc"]
        (mine,) = [info.id for info in world.ask(commands.GetOverview()).conversations if name in info.title]
        world.proxy.last_conversation, client.conversation = lambda: mine, mine
        gone = tasks.pop(number // len(AGENTS) % 2)
        client.archive(*gone)
        before = client.turn("Go on")
        assert seen(client, gone + tasks[0] + tasks[1]) == tasks[0] + tasks[1]
        assert client.turn("And on").extends(before)
        assert client.search(gone[0].needle)
        assert before.text.count("topic") == before.text.count(name)

    with ThreadPoolExecutor(CROWD) as pool:
        list(pool.map(converse, range(CROWD)))
    overview = live_world.ask(commands.GetOverview())
    assert (len(overview.conversations), overview.problems) == (CROWD, [])
    assert "Traceback" not in live_world.proxy.mitmdump.output


class Pausing(Handler):
    def _send(self, response):
        def chunks():
            yield response.chunks[0]
            self.server.halfway.set()
            assert self.server.go_on.wait(60)
            yield from response.chunks[1:]

        super()._send(Response(response.status, chunks(), response.headers))


def during_a_reply(world, send, action):
    """Returns what `send` does."""
    server = world.proxy.server
    server.RequestHandlerClass, server.halfway, server.go_on = Pausing, threading.Event(), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(send)
        try:
            assert server.halfway.wait(60)
            action()
        finally:
            server.RequestHandlerClass = Handler
            server.go_on.set()
        return reply.result()


def test_a_commit_while_a_reply_streams_takes_effect_after_it(live_world, cut):
    def commit():
        assert cut.status.replying
        cut.archive(*cut.kept)

    cut.say("Think aloud")
    during_a_reply(live_world, cut.answer, commit)
    assert seen(cut, cut.kept) == cut.kept
    cut.turn("Next")
    assert seen(cut, cut.gone + cut.kept) == []


def test_forgetting_while_a_reply_streams_leaves_the_reply_and_nothing_else(live_world, cut):
    request = cut.last_request
    reply = during_a_reply(live_world, lambda: live_world.proxy.send(request), lambda: cut.ask(commands.Forget))
    assert reply.body == live_world.provider.last.response.body
    assert live_world.ask(commands.GetOverview()).conversations == []
    assert live_world.ask(commands.ListExchanges(everything=True)) == []


def test_a_client_that_stops_reading_holds_up_no_other(live_world, cut):
    request = cut.last_request
    live_world.provider.model.will("word " * 400_000)
    with closing(live_world.proxy.connect()) as stalled:
        count = len(live_world.provider.exchanges)
        stalled.request("POST", request.path, json.dumps(request.json), request.headers)
        wait_for(lambda: len(live_world.provider.exchanges) > count)
        other = live_world.client("codex")
        other.turn("Hello")
        assert other.view.has("Hello")

"""Ways from a simulated client to the provider. Each has `send`, `ask`, `last_conversation`, `restart` and `close`."""

import http.client
import json
import ssl
from contextlib import ExitStack, closing
from dataclasses import replace

import msgspec

from aperture_ctx.addon.clients import CLIENTS, recognise
from aperture_ctx.engine import dialects
from aperture_ctx.engine.control import Control
from aperture_ctx.engine.errors import LedgerUnavailableError
from aperture_ctx.engine.exchange import Incoming
from aperture_ctx.engine.hub import Hub
from aperture_ctx.engine.protocol.commands import ListExchanges
from aperture_ctx.engine.settings import LiveSettings
from aperture_ctx.tui.link import ask
from kit.mitmdump import Mitmdump
from kit.server import Server, write_certificate
from kit.wire import Response

SECRET_HEADERS = ("authorization", "x-api-key", "x-goog-api-key")


class Direct:
    """No proxy at all: for testing the kit, and for comparisons."""

    def __init__(self, world):
        self.send = world.provider.handle

    def last_conversation(self):
        return None

    def close(self):
        pass


class InProcess:
    """Does with the engine what the addon does, on the world's clock."""

    settles = True  # False leaves deferred work undone, as when the next request comes at once
    checkpoint = ""  # for `Incoming.checkpoint`
    own_key = False  # True lets the engine ask for summaries, which `write_summaries` then sends

    def __init__(self, world):
        self.world = world
        self.infos = []  # the engine's record of each request
        self._start()

    def _start(self):
        self.hub = Hub(self.world.home, LiveSettings(self.world.home / "config.toml"), CLIENTS)
        self.control = Control(self.hub)

    def send(self, request):
        dialect, endpoint = dialects.find(request.path)
        headers = {name: value for name, value in request.headers.items() if name not in SECRET_HEADERS}
        incoming = Incoming(
            id=self.world.new_id(),
            at=self.world.clock.now,
            dialect=dialect,
            endpoint=endpoint,
            profile=recognise(headers),
            host=request.host,
            path=request.path,
            headers=headers,
            body=request.body,
            checkpoint=self.checkpoint,
            own_key=self.own_key,
            way=request,
        )
        try:
            outgoing = self.hub.prepare(incoming)
        except LedgerUnavailableError as error:
            return Response.plain({"error": {"message": str(error)}}, 503)
        self.infos.append(outgoing.info)
        if outgoing.waits_for:
            self.write_summaries()
            self.hub.release(outgoing)
        forwarded = replace(request, headers=request.headers | outgoing.headers, body=outgoing.body or request.body)
        response = self.world.provider.handle(forwarded)
        resend = 400 <= response.status < 500 and self.hub.refused(outgoing, response.status, response.body.decode())
        reply = dialect.read_reply(response.events) if response.status == 200 else None
        self.hub.replied(outgoing, response.status, reply, 1.0)
        while self.settles and self.hub.settle():
            pass
        return Response(307, []) if resend else response

    def write_summaries(self):
        """Send the requests that the engine has ready. Returns their jobs."""
        jobs = self.hub.summariser.take_ready()
        for job in jobs:
            incoming, question = job.errand.follows.incoming, job.errand.question
            request = replace(incoming.way, headers=incoming.way.headers | question.headers, body=question.body)
            response = self.world.provider.handle(request)
            events = response.events if response.status == 200 else [json.loads(response.body)]
            self.hub.summariser.finish(job, response.status, incoming.dialect.read_reply(events), 1.0)
        return jobs

    def ask(self, command):
        """The result goes through JSON, as it would on the socket."""
        result = self.control.handle(command, self.world.clock.now)
        return msgspec.json.decode(msgspec.json.encode(result), type=command.returns)

    def last_conversation(self):
        return self.infos[-1].conversation

    def restart(self):
        self.close()
        self._start()

    def crash(self):
        """A restart in which deferred work is lost."""
        self.hub.world.database.close()
        self._start()

    def close(self):
        self.hub.close()


class Reverse:
    """Real mitmdump in reverse mode, and the provider on a port. `url` is the base URL for a client."""

    def __init__(self, world):
        with ExitStack() as stack:
            self.server, self.mitmdump = self._start(world, stack)
            self._stack = stack.pop_all()

    def _start(self, world, stack):
        server = stack.enter_context(Server(world.provider))
        return server, stack.enter_context(Mitmdump(world.home, "--mode", f"reverse:{server.url}"))

    @property
    def url(self):
        return self.mitmdump.url

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.mitmdump.port, timeout=60)

    def send(self, request):
        with closing(self.connect()) as connection:
            connection.request("POST", request.path, request.body, request.headers)
            reply = connection.getresponse()
            return Response(reply.status, [reply.read()], {name.lower(): value for name, value in reply.getheaders()})

    def ask(self, command):
        return ask(command)

    def last_conversation(self):
        return ask(ListExchanges(everything=True))[-1].conversation

    def restart(self):
        """With `kill -9`."""
        self.mitmdump.restart()

    def close(self):
        self._stack.close()


class Intercept(Reverse):
    """Real mitmdump as a regular proxy that decrypts TLS. The provider is a gateway named in the settings."""

    def _start(self, world, stack):
        certificate = write_certificate(world.home / "provider.pem", ["localhost"])
        server = stack.enter_context(Server(world.provider, certificate=certificate))
        world.configure(hosts=[f"localhost:{server.port}"])
        trust = f"ssl_verify_upstream_trusted_ca={certificate}"
        return server, stack.enter_context(Mitmdump(world.home, "--set", trust))

    @property
    def url(self):
        return self.server.url

    def connect(self):
        context = ssl.create_default_context(cafile=self.mitmdump.ca_file)
        connection = http.client.HTTPSConnection("127.0.0.1", self.mitmdump.port, timeout=60, context=context)
        connection.set_tunnel("localhost", self.server.port)
        return connection


TRANSPORTS = {"direct": Direct, "in-process": InProcess, "reverse": Reverse, "intercept": Intercept}

"""The mitmproxy addon."""

import logging

from mitmproxy import addonmanager, connection, ctx, http
from mitmproxy.proxy import layer, server_hooks

from aperture_ctx.addon import answers, listening, output, server
from aperture_ctx.addon.arrivals import Arrivals
from aperture_ctx.addon.frames import Frames
from aperture_ctx.addon.relay import Relay, Visit
from aperture_ctx.addon.service import Service
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import socket_file

logger = logging.getLogger(__name__)


class Aperture:
    """Installs `Hooks` beside mitmproxy's own addons, ahead of every script.

    mitmproxy drops a script's addons when its file changes, breaks or is deleted, and goes on serving without them.
    Raw histories would then go out, so nothing that matters lives in the script.
    """

    def load(self, loader: addonmanager.Loader) -> None:
        if ctx.master.addons.get(Hooks.name):
            return
        try:
            Hooks(Service()).install()
        except ApertureError as error:
            logger.error(error)  # mitmproxy exits at an error during its start


class Hooks:
    name = "aperture-hooks"

    def __init__(self, service: Service) -> None:
        self._service = service
        self._socket_file = socket_file()
        self._listener = server.bind(self._socket_file)
        self._decryption = listening.Decryption()
        self._arrivals = Arrivals(service.routes, service.settings)
        self._relay = Relay(service.desk, service.traffic, service.courier)
        self._visits: dict[str, Visit] = {}
        self._websockets: dict[str, Frames] = {}

    def install(self) -> None:
        addons = ctx.master.addons
        addons.chain.insert(addons.chain.index(addons.get("scriptloader")), addons.register(self))
        listening.set_defaults()
        answers.replace_error_pages()
        output.outlast_a_full_disk()

    async def running(self) -> None:
        await listening.rebind()
        self._server = await server.serve(self._service, self._listener)
        info = self._service.info()
        print("Aperture is running. Open the dashboard with `aperture`, and connect a client:")
        print(*(f"  {line}" for line in info.connect), *info.problems, sep="\n", flush=True)

    def done(self) -> None:
        self._socket_file.unlink(missing_ok=True)
        self._service.close()

    def client_connected(self, client: connection.Client) -> None:
        listening.refuse_strangers(client)
        self._decryption.follow(self._service.settings.current().hosts)

    def client_disconnected(self, client: connection.Client) -> None:
        self._arrivals.forget(client)

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._arrivals.note_run(flow)

    def next_layer(self, choice: layer.NextLayer) -> None:
        self._service.onward.lead_tunnel(choice)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        self._service.onward.log_in(flow)

    def server_connect_error(self, data: server_hooks.ServerConnectionHookData) -> None:
        # mitmproxy would answer every later request on an HTTP/2 connection with this error, and never try again.
        data.server.error = None

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        visit = self._arrivals.admit(flow)
        self._service.onward.lead_request(flow)
        if not visit:
            flow.request.stream = not flow.response
            return
        self._visits[flow.id] = visit
        if not visit.api:
            self._relay.let_pass(visit, "Not a request to a model.")
        elif flow.request.data.method == b"POST":
            self._service.desk.expect_request()
        elif not self._relay.demand_full_history(visit, None):
            self._relay.let_pass(visit, "Opens a WebSocket.")

    async def request(self, flow: http.HTTPFlow) -> None:
        if (visit := self._visits.get(flow.id)) and visit.api and not visit.passing:
            await self._relay.send(visit, visit.api)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if visit := self._visits.get(flow.id):
            self._relay.tap(visit, flow.response)
        else:
            flow.response.stream = True

    async def response(self, flow: http.HTTPFlow) -> None:
        assert flow.response
        if visit := self._visits.pop(flow.id, None):
            if flow.websocket and visit.api:
                self._websockets[flow.id] = Frames(self._service.desk, visit, visit.api)
            await self._relay.receive(visit, flow.response)

    def error(self, flow: http.HTTPFlow) -> None:
        if visit := self._visits.pop(flow.id, None):
            self._relay.fail(visit, flow.error.msg if flow.error else "")

    async def websocket_message(self, flow: http.HTTPFlow) -> None:
        assert flow.websocket
        del flow.websocket.messages[:-1]  # mitmproxy keeps them all for the life of the flow
        if frames := self._websockets.get(flow.id):
            await frames.hear(flow.websocket.messages[-1])

    def websocket_end(self, flow: http.HTTPFlow) -> None:
        if frames := self._websockets.pop(flow.id, None):
            frames.close()

"""What a running proxy owns, and its answers to the socket's commands."""

import os
import time
from importlib.metadata import version
from typing import Any

import msgspec

from aperture_ctx.addon import listening, runtime
from aperture_ctx.addon.clients import CLIENTS, connect_lines
from aperture_ctx.addon.courier import Courier
from aperture_ctx.addon.desk import Desk
from aperture_ctx.addon.lock import take_state
from aperture_ctx.addon.onward import Onward
from aperture_ctx.addon.routes import Routes
from aperture_ctx.addon.traffic import Traffic
from aperture_ctx.engine.control import Control
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.hub import Hub
from aperture_ctx.engine.locations import config_file, state_dir
from aperture_ctx.engine.protocol import commands, records
from aperture_ctx.engine.settings import LiveSettings

NO_ROUTES = "The running proxy has no regular-mode port, so it cannot serve a client. Add `--mode regular` to it."


class Service:
    def __init__(self) -> None:
        folder = state_dir()
        self._lock = take_state(folder)
        runtime.tune()
        self.settings = LiveSettings(config_file())
        self.routes = Routes(folder / "routes.json")
        self.onward = Onward()
        self.traffic = Traffic()
        self.desk = Desk(Hub(folder, self.settings, CLIENTS), self.traffic)
        self.desk.hub.warm_up()
        self.control = Control(self.desk.hub)
        self.courier = Courier(self.desk, self.traffic, self.control)

    def close(self) -> None:
        self.desk.close()
        self._lock.close()

    def problems(self) -> list[str]:
        self.settings.current()
        own = (self.settings.problem, *self.desk.problems, *self.routes.problems, *self.onward.problems)
        return list(dict.fromkeys(filter(None, (*self.desk.hub.problems, *own))))

    def info(self) -> records.ProxyInfo:
        port, ca_file = listening.forward_port(), listening.ca_file()
        return records.ProxyInfo(
            version=version("aperture-context"),
            pid=os.getpid(),
            port=port,
            ca_file=ca_file,
            connect=(connect_lines(port, ca_file) if port else []) + listening.reverse_lines(),
            problems=self.problems(),
        )

    async def answer(self, command: commands.Command[Any]) -> Any:
        """A value of `command.returns`."""
        match command:
            case commands.GetProxy():
                return self.info()
            case commands.GetOverview():
                overview = await self._ask_engine(command)
                problems = list(dict.fromkeys((*overview.problems, *self.problems())))
                return msgspec.structs.replace(overview, problems=problems)
            case commands.OpenRoute():
                return await self._open_route(command)
            case commands.ListExchanges(everything=True):
                return self.traffic.infos()
            case commands.GetExchange():
                return self.traffic.detail(command.id)
            case commands.Compact():
                return await self.courier.compact(command)
            case commands.Forget():
                return await self._forget(command)
        return await self._ask_engine(command)

    async def _ask_engine[Result](self, command: commands.Command[Result]) -> Result:
        result: Result = await self.desk.call(lambda: self.control.handle(command, time.time()))
        return result

    async def _open_route(self, command: commands.OpenRoute) -> records.Route:
        if not (port := listening.forward_port()):
            raise ApertureError(NO_ROUTES)
        checkpoint = command.checkpoint and await self.desk.call(
            lambda: self.control.check_fork(command.checkpoint, command.apis, command.folder)
        )
        return self.routes.open(command.upstreams, port, command.folder, checkpoint)

    async def _forget(self, command: commands.Forget) -> records.Outcome:
        outcome = await self._ask_engine(command)
        remaining = (await self._ask_engine(commands.GetOverview())).conversations
        self.traffic.keep_only({info.id for info in remaining})
        return outcome

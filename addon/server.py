"""The control socket: `engine.protocol`, one JSON value to a line, for this user alone."""

import asyncio
import logging
import socket
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.addon.bodies import MEGABYTE
from aperture_ctx.addon.clients.base import decoded
from aperture_ctx.addon.feed import Feed
from aperture_ctx.addon.service import Service
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import make_private
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.events import Told

LINE_LIMIT = 16 * MEGABYTE
GATHERING = 0.015  # seconds for which changes are gathered into one event
REST = 3  # times as long as the last events took, so that a reader cannot keep the engine from traffic

logger = logging.getLogger(__name__)


class Numbered(msgspec.Struct):
    id: int = 0


def bind(path: Path) -> socket.socket:
    """Only the holder of the state's lock may call this, so whatever is at `path` is stale."""
    listener = socket.socket(socket.AF_UNIX)
    try:
        make_private(path.parent)
        path.unlink(missing_ok=True)
        listener.bind(str(path))
        path.chmod(0o600)
    except OSError as error:
        listener.close()
        raise ApertureError(f"The control socket {path} cannot be opened: {error}") from error
    return listener


async def serve(service: Service, listener: socket.socket) -> asyncio.Server:
    return await asyncio.start_unix_server(
        lambda reader, writer: Session(service, reader, writer).run(), sock=listener, limit=LINE_LIMIT
    )


class Session:
    """One connection. Its commands are answered in order, but for `Compact`, which may take minutes."""

    def __init__(self, service: Service, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._service = service
        self._reader = reader
        self._writer = writer
        self._feed = Feed(service)
        self._speaking = asyncio.Lock()  # a change must not overtake the snapshot that it changes
        self._compactions: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        pushing = asyncio.create_task(self._push())
        try:
            with suppress(OSError):
                await self._listen()
            await asyncio.gather(*self._compactions)
            await self._speaking.acquire()  # a call to the engine must not be cancelled half way
        except asyncio.CancelledError:
            pass  # the proxy is stopping, and asyncio would log this
        finally:
            pushing.cancel()
            self._feed.close()
            self._writer.close()

    async def _listen(self) -> None:
        while True:
            try:
                line = await self._reader.readline()
            except ValueError:
                self._write(Told(0, error=f"A command may be at most {LINE_LIMIT // MEGABYTE} MB long."))
                return
            if not line:
                return
            async with self._speaking:
                await self._hear(line)
            await self._writer.drain()

    async def _hear(self, line: bytes) -> None:
        try:
            ask = msgspec.json.decode(line, type=commands.Ask)
        except (ValueError, RecursionError) as error:
            number = (decoded(line, Numbered) or Numbered()).id
            self._write(Told(number, error=f"The proxy cannot read this command: {error}"))
            return
        if isinstance(ask.command, commands.Compact):
            self._compactions.add(task := asyncio.create_task(self._reply(ask)))
            task.add_done_callback(self._compactions.discard)
        else:
            await self._reply(ask)

    async def _reply(self, ask: commands.Ask) -> None:
        self._write(await self._answer(ask))

    async def _answer(self, ask: commands.Ask) -> Told:
        try:
            return Told(ask.id, msgspec.Raw(msgspec.json.encode(await self._result(ask.command))))
        except ApertureError as error:
            return Told(ask.id, error=str(error))
        except Exception as error:
            logger.error("A command failed", exc_info=error)
            return Told(ask.id, error=f"The proxy failed at {type(ask.command).__name__}: {error!r}")

    async def _result(self, command: commands.AnyCommand) -> Any:
        match command:
            case commands.Subscribe():
                return await self._feed.subscribe()
            case commands.Watch():
                return await self._feed.watch(command.target)
        return await self._service.answer(command)

    async def _push(self) -> None:
        with suppress(OSError):
            while True:
                await self._feed.wait()
                await asyncio.sleep(GATHERING)
                async with self._speaking:
                    began = time.process_time()
                    try:
                        for event in await self._feed.take():
                            self._write(event)
                    except Exception as error:
                        logger.error("Changes could not be sent to a dashboard", exc_info=error)
                    took = time.process_time() - began
                await self._writer.drain()
                await asyncio.sleep(min(took * REST, 1))

    def _write(self, event: msgspec.Struct) -> None:
        if not self._writer.is_closing():
            self._writer.write(msgspec.json.encode(event) + b"\n")

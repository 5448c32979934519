"""The dashboard's end of the control socket."""

import asyncio
from collections.abc import Callable
from itertools import count
from typing import Any

import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol.commands import Command, Subscribe
from aperture_ctx.engine.protocol.events import Event, Told
from aperture_ctx.tui.link import NO_PROXY, NoProxyError, encode_ask, result_of

LONGEST_LINE = 2**30
RETRY_SECONDS = 0.5


class Lost(msgspec.Struct):
    """There is no connection. `reason` is empty if that is only because no proxy runs."""

    reason: str = ""


class Connection:
    """Hands `receive` every event and every result in the order sent, so that no change overtakes its snapshot."""

    def __init__(self, receive: Callable[[object], None]) -> None:
        self._receive = receive
        self._writer: asyncio.StreamWriter | None = None
        self._numbers = count(1)
        self._waiting: dict[int, tuple[Command[Any], asyncio.Future[Any] | None]] = {}
        self._decoder: msgspec.json.Decoder[Event] = msgspec.json.Decoder(Event)

    async def keep_open(self) -> None:
        while True:
            reason = ""
            try:
                await self._listen()
            except (FileNotFoundError, ConnectionError):
                pass
            except OSError as error:
                reason = f"The proxy's socket {socket_file()} cannot be reached: {error}"
            except msgspec.DecodeError as error:
                reason = f"The proxy speaks another version of Aperture. Restart it. ({error})"
            self._receive(Lost(reason))
            await asyncio.sleep(RETRY_SECONDS)

    async def ask[Result](self, command: Command[Result]) -> Result:
        if self._writer is None:
            raise NoProxyError(NO_PROXY)
        answer: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self.send(command, answer)
        return await answer

    def send(self, command: Command[Any], answer: asyncio.Future[Any] | None = None) -> None:
        """Without `answer`, only `receive` gets the result or the error."""
        if not self._writer:
            return
        number = next(self._numbers)
        try:
            self._writer.write(encode_ask(number, command))
        except ApertureError as error:
            self._deliver(error, answer)
        else:
            self._waiting[number] = command, answer

    async def _listen(self) -> None:
        reader, writer = await asyncio.open_unix_connection(socket_file(), limit=LONGEST_LINE)
        self._writer = writer
        try:
            self.send(Subscribe())
            while (line := await reader.readline()).endswith(b"\n"):
                event = self._decoder.decode(line)
                if isinstance(event, Told):
                    self._settle(event)
                else:
                    self._receive(event)
        finally:
            self._writer = None
            writer.close()
            for _, answer in self._waiting.values():
                if answer and not answer.done():
                    answer.set_exception(NoProxyError("The proxy stopped before it answered."))
            self._waiting.clear()

    def _settle(self, told: Told) -> None:
        if told.id not in self._waiting:
            raise msgspec.DecodeError(told.error)
        command, answer = self._waiting[told.id]
        outcome = ApertureError(told.error) if told.error else result_of(command, told)
        del self._waiting[told.id]
        self._deliver(outcome, answer)

    def _deliver(self, outcome: object, answer: asyncio.Future[Any] | None) -> None:
        if answer is None:
            self._receive(outcome)
        elif answer.done():
            return
        elif isinstance(outcome, ApertureError):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)

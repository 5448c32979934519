"""One command to the proxy, and its answer."""

import socket

import msgspec

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.locations import socket_file
from aperture_ctx.engine.protocol.commands import Command
from aperture_ctx.engine.protocol.events import Told

NO_PROXY = "No proxy is running. Start a client with `aperture run claude`, or the proxy alone with `aperture proxy`."


class NoProxyError(ApertureError):
    pass


class SilentProxyError(ApertureError):
    """A proxy may be running, but no answer that can be read came from it."""


def encode_ask[Result](number: int, command: Command[Result]) -> bytes:
    try:
        return msgspec.json.encode({"id": number, "command": command}) + b"\n"
    except UnicodeError as error:
        raise ApertureError(f"An argument is not valid UTF-8 text: {error}") from error


def result_of[Result](command: Command[Result], told: Told) -> Result:
    if told.error:
        raise ApertureError(told.error)
    try:
        result: Result = msgspec.json.decode(told.result, type=command.returns)
    except msgspec.ValidationError as error:
        raise SilentProxyError(f"The running proxy is of another version ({error}). Restart it.") from error
    return result


def ask[Result](command: Command[Result], timeout: float | None = 60) -> Result:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(timeout)
        try:
            connection.connect(str(socket_file()))
        except (FileNotFoundError, ConnectionError) as error:
            raise NoProxyError(NO_PROXY) from error
        except OSError as error:
            raise SilentProxyError(f"The proxy's socket {socket_file()} cannot be reached: {error}") from error
        try:
            connection.sendall(encode_ask(1, command))
            line = connection.makefile("rb").readline()
        except ConnectionError:
            line = b""
        except OSError as error:
            raise SilentProxyError(f"The proxy did not answer: {error}. See `aperture doctor`.") from error
    if not line.endswith(b"\n"):
        raise NoProxyError("The proxy stopped before it answered.")
    return result_of(command, msgspec.json.decode(line, type=Told))

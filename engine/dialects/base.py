"""What the engine needs from an API. A dialect holds no state."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from aperture_ctx.engine.dialects.failures import refusal_of
from aperture_ctx.engine.parts import Content, Edit, Endpoint, Fields, Message, Params, Part, Refusal, Reply
from aperture_ctx.engine.words import Kind, Role

decode_fields = msgspec.json.Decoder(dict[str, Raw]).decode
decode_array = msgspec.json.Decoder(list[Raw]).decode

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
UNREADABLE = Part(Kind.OTHER, "A message that Aperture cannot read, and passes on as it came.", fixed=True)
SURROGATES = re.compile(rb"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


def decode_body(body: bytes) -> Fields:
    """JavaScript clients that cut text inside an emoji send half a surrogate pair, which is read as U+FFFD."""
    try:
        return decode_fields(body)
    except msgspec.DecodeError:
        return decode_fields(SURROGATES.sub(lambda match: match[1] or rb"\ufffd", body))


class Piece(msgspec.Struct, gc=False):
    """One message of a view."""

    role: Role
    raw: bytes
    index: int  # of the history's message that it comes from


class Voice(msgspec.Struct):
    role: str = ""


class Dialect(ABC):
    """Methods that read a request raise one of `MALFORMED` at a malformed one."""

    name: str
    array_key: str
    max_markers = 0  # cache markers that Aperture may bring a request up to
    drops_thinking_unasked = False  # the provider withholds invalid thinking where others refuse the request

    @abstractmethod
    def endpoint(self, path: str) -> Endpoint | None:
        """What a POST to this path, without its query, asks for, if it is this API's."""

    def split(self, body: bytes) -> tuple[Fields, list[Raw]]:
        """The top-level fields, and the messages, both undecoded."""
        fields = decode_body(body)
        return fields, decode_array(fields[self.array_key])

    def join(self, fields: Fields, messages: Sequence[bytes]) -> bytes:
        return msgspec.json.encode({**fields, self.array_key: [Raw(message) for message in messages]})

    @abstractmethod
    def params(self, path: str, fields: Fields) -> Params:
        """Runs on every request, so large fields are parsed through a cache."""

    @abstractmethod
    def parse(self, raw: bytes) -> Message: ...

    def read(self, raw: bytes) -> Message:
        """Like `parse`, but never raises: one odd message must not keep the ledger from all the others."""
        try:
            return self.parse(raw)
        except MALFORMED:
            with suppress(*MALFORMED):
                if msgspec.json.decode(raw, type=Voice).role in ("assistant", "model"):
                    return Message(raw, Role.ASSISTANT, (UNREADABLE,))
            return Message(raw, Role.USER, (UNREADABLE,))

    @abstractmethod
    def rewrite(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        """The message with edits, by index of part, applied: none if nothing is left, more if added text needs one."""

    def edit(self, message: Message, edits: Mapping[int, Edit]) -> list[bytes]:
        """Like `rewrite`, for a message that came from `read`."""
        return [message.raw] if message.parts[0] is UNREADABLE else self.rewrite(message, edits)

    def pieces(self, message: Message, edits: Mapping[int, Edit], index: int) -> list[Piece]:
        """The same, ready for `arrange`. Added text may stand before the message, after it or in its place."""
        mixed = message.role is not Role.USER and any(edit.after for edit in edits.values())
        raws = self.edit(message, edits)
        return [Piece(self.read(raw).role if mixed else message.role, raw, index) for raw in raws]

    @abstractmethod
    def say(self, role: Role, content: Content) -> bytes:
        """A new message."""

    def arrange(self, pieces: list[Piece]) -> list[Piece]:
        """Mend the order where a gap in `index` broke a rule of the API. With no gaps, nothing changes."""
        return pieces

    def takes_text(self, messages: Sequence[Message]) -> bool:
        """Whether text may be added to the last user message now."""
        return True

    def marker_seconds(self, marker: Any) -> int:
        """The cache lifetime that a marker asks for."""
        return 0

    def ask_to_drop_thinking(self, fields: Fields, headers: Mapping[str, str]) -> tuple[Fields, dict[str, str]]:
        """The fields, and the headers to set, that have the provider drop invalid thinking."""
        return fields, {}

    @abstractmethod
    def summary_body(self, fields: Fields, messages: Sequence[bytes], max_tokens: int) -> bytes:
        """A request for these messages that reads the cache of the one that `fields` came from."""

    @abstractmethod
    def read_reply(self, events: Iterable[Any]) -> Reply:
        """From a stream's decoded events, or from one plain body. Never raises, whatever they hold."""

    def refusal(self, status: int, body: str) -> Refusal | None:
        """None unless the provider refused the request for what it holds."""
        return refusal_of(status, body)

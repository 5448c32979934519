"""A request and its reply in terms that no API owns. Dialects translate to and from these."""

from enum import Enum, auto
from typing import Any

from msgspec import Raw, Struct

from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind, Role

type Fields = dict[str, Raw]


class Image(Struct, frozen=True):
    media_type: str  # a PDF counts as an image
    data: str = ""  # base64
    url: str = ""


class Content(Struct, frozen=True, omit_defaults=True):
    text: str
    images: tuple[Image, ...] = ()


class Part(Struct, frozen=True, gc=False):
    """One block of a message, as the client sent it."""

    kind: Kind  # text is USER, REPLY or INSTRUCTION by its role; a client's profile may know better
    text: str = ""  # all that is readable, verbatim. For a call, its arguments with their strings unescaped
    identity: str = ""  # what tells it from others, where the text does not: a signature, an item's id
    call_id: str = ""
    tool: str = ""  # with its namespace, as in mcp__aperture__context_status
    arguments: dict[str, Any] | None = None  # free-form input is under "input"
    failed: bool = False
    images: tuple[Image, ...] = ()
    marker: Any = None  # the cache marker on it, as JSON
    fixed: bool = False  # the API needs it exactly as it is


class Message(Struct, frozen=True, gc=False):
    """One element of the request's array."""

    raw: bytes
    role: Role
    parts: tuple[Part, ...]


class Edit(Struct, frozen=True):
    """What becomes of one part in the view."""

    drop: bool = False
    content: Content | None = None  # in place of a result's output or of a text
    after: tuple[Content, ...] = ()  # user text to follow it, even if it is dropped
    detach: bool = False  # the thinking that it followed is gone
    marker: Any = None  # a cache marker to put on it
    unmark: bool = False


class Endpoint(Enum):
    GENERATE = auto()
    COUNT = auto()
    COMPACT = auto()


class Params(Struct, frozen=True, kw_only=True):
    """All that matters in a request besides its messages."""

    model: str
    head: tuple[Part, ...] = ()  # tools, then system prompt; without an attribution line
    markers: int = 0  # cache markers outside the messages
    cache_seconds: int = 0  # the cache's lifetime, unless a marker in the messages says; 0 if nothing is cached
    held_by_server: str = ""  # why the messages are not the whole history, if so
    continues: str = ""  # the id of the reply that such a request follows
    frozen: bool = False  # must match an earlier request, so no new edit may start here
    can_drop_thinking: bool = False  # the provider can be left to drop thinking that a cut made invalid
    streams_by_path: bool = False  # its path asks for a streamed reply


class Reply(Struct, kw_only=True):
    id: str = ""
    usage: Usage | None = None
    text: str = ""
    calls_tools: bool = False
    complete: bool = False  # ended by the model: not by an error, a length limit or a broken stream
    dropped_thinking: int = 0  # blocks that the provider withheld because their prefix changed
    error: str = ""


class Refusal(Enum):
    """Why a provider turned a request down."""

    TOO_LONG = auto()
    BOUND_THINKING = auto()
    NO_DROP_BLOCK = auto()
    OTHER = auto()

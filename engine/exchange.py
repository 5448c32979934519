"""One request on its way through the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.parts import Endpoint
from aperture_ctx.engine.profile import Profile
from aperture_ctx.engine.protocol.records import ExchangeInfo


@dataclass(slots=True, kw_only=True)
class Incoming:
    id: str
    at: float  # the flow's timestamp_start
    dialect: Dialect
    endpoint: Endpoint
    profile: Profile
    host: str
    path: str  # with secrets masked
    headers: Mapping[str, str]  # lower-case names; no secrets
    body: bytes  # decompressed
    untouchable: str = ""  # why it must go out as it came, if so
    own_key: bool = False  # sent with an API key, so Aperture may ask for a summary itself
    way: Any = None  # the addon's means to send that request; the engine only hands it back
    run: str = ""  # these three come from the route, if it took one
    folder: str = ""
    checkpoint: str = ""


@dataclass(slots=True)
class Outgoing:
    info: ExchangeInfo
    body: bytes | None = None  # None: forward byte for byte
    headers: dict[str, str] = field(default_factory=dict)  # to set
    sent: Any = None  # the engine's own record, for when the reply comes
    waits_for: Any = None  # a summary's job: the request would not fit, so hold it and then call `Hub.release`

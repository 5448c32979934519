"""A simulated provider's bookkeeping: how large a prompt is, and how much of it comes from the cache.

It has no clock. Its cache holds what the last few requests marked, and it drops thinking whose prefix has changed.
"""

from collections import deque
from typing import NamedTuple

from aperture_ctx.engine import tokens
from aperture_ctx.engine.dialects.base import Dialect
from aperture_ctx.engine.images import image_tokens
from aperture_ctx.engine.meter import TEXT_FRAMING, UNSEEN_THINKING
from aperture_ctx.engine.models import UNLISTED, model_from, plain_name
from aperture_ctx.engine.parts import Part
from aperture_ctx.engine.protocol.records import Usage
from aperture_ctx.engine.words import Kind, Role

CACHED_REQUESTS = 4
LOOK_BACK = 20  # positions before a marker at which a cache entry is found; a run of one kind is one position


class Item(NamedTuple):
    """A part of a prompt. Its key leaves out its cache marker."""

    key: int
    kind: Kind
    role: Role
    marked: bool


class Prefix(NamedTuple):
    fingerprint: int
    tokens: float
    position: int
    marked: bool


class Provider:
    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self.sizes: dict[int, float] = {}  # by key: counted at first sight, and a replay knows better
        self.unseen = 0.0  # tokens at the start of every prompt that its body does not show
        self._messages: dict[bytes, list[Item]] = {}
        self._bound_to: dict[int, int] = {}  # the prefix that each piece of thinking first came with
        self._cache: deque[set[int]] = deque(maxlen=CACHED_REQUESTS)

    def items(self, message: bytes, model: str) -> list[Item]:
        if message not in self._messages:
            parsed = self.dialect.parse(message)
            self._messages[message] = [self._item(part, parsed.role, model) for part in parsed.parts]
        return self._messages[message]

    def _item(self, part: Part, role: Role, model: str) -> Item:
        key = hash((part.kind, part.text, part.identity, part.call_id, part.images))
        if key not in self.sizes:
            self.sizes[key] = _count(part, model)
        return Item(key, part.kind, role, part.marker is not None)

    def read(self, body: bytes) -> Usage:
        """The usage of a request, without any output."""
        fields, messages = self.dialect.split(body)
        params = self.dialect.params("", fields)
        items = [self._item(part, Role.SYSTEM, params.model) for part in params.head]
        for message in messages:
            items += self.items(bytes(message), params.model)
        prefixes = self._prefixes(items, params.model)
        opening = next((at for at, item in enumerate(items) if item.role is not Role.SYSTEM), 0)
        markers = [*(prefix for prefix in prefixes if prefix.marked), prefixes[opening], prefixes[-1]]
        entries = set().union(*self._cache)
        found = (
            prefix.tokens
            for prefix in prefixes
            if prefix.fingerprint in entries
            and any(0 <= marker.position - prefix.position <= LOOK_BACK for marker in markers)
        )
        total, cached = round(prefixes[-1].tokens), round(max(found, default=0))
        self._cache.append({marker.fingerprint for marker in markers})
        return Usage(input=total, cached=cached, written=total - cached)

    def _prefixes(self, items: list[Item], model: str) -> list[Prefix]:
        """The empty prefix, and then one for each item that the model gets to see."""
        binds = model_from(plain_name(model), UNLISTED).binds_thinking
        fingerprint, without_thinking, size, position, last_kind = hash(model), 0, self.unseen, 0, Kind.OTHER
        prefixes = [Prefix(fingerprint, size, position, False)]
        for key, kind, _, marked in items:
            if kind is not Kind.THINKING:
                without_thinking = hash((without_thinking, key))
            elif binds and self._bound_to.setdefault(key, without_thinking) != without_thinking:
                continue
            fingerprint, size = hash((fingerprint, key)), size + self.sizes[key]
            position, last_kind = position + (kind is not last_kind), kind
            prefixes.append(Prefix(fingerprint, size, position, marked))
        return prefixes


def _count(part: Part, model: str) -> float:
    habits = model_from(plain_name(model), UNLISTED)
    if part.kind is Kind.THINKING and not part.text:
        return UNSEEN_THINKING
    framing = habits.call_framing if part.kind in (Kind.CALL, Kind.RESULT) else TEXT_FRAMING
    return tokens.count(part.text) * habits.per_o200k + framing + sum(image_tokens(each, model) for each in part.images)

"""The scripted model."""

from collections import deque
from dataclasses import dataclass, field


@dataclass
class ToolCall:
    """A call as the API carries it."""

    name: str
    arguments: dict | str  # a string is free-form input, as for Codex's `exec`
    namespace: str = ""
    id: str = ""  # the provider makes one up if it is empty


@dataclass
class Turn:
    """One reply of the model. The provider fills in its number and signature."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    thinking: int = 120  # hidden tokens; 0 for no thinking
    number: int = 0
    signature: str = ""
    compaction: bool = False  # answered with an opaque compaction item


class Script:
    """Replies in the order given, then "Done." A reply is a `Turn`, a text, or a function from an exchange to one."""

    def __init__(self, *replies):
        self.replies = deque(replies)

    def will(self, *replies):
        self.replies.extend(replies)

    def __call__(self, exchange):
        reply = self.replies.popleft() if self.replies else "Done."
        return reply(exchange) if callable(reply) else reply

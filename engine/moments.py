"""A point in a conversation to which the model's view can return. These types are a stored format."""

from msgspec import Struct

from aperture_ctx.engine.history import History
from aperture_ctx.engine.words import Kind, Role


class Moment(Struct, frozen=True, kw_only=True):
    name: str
    at: float
    last: int  # the client's last block then
    replied: bool  # the model had answered it in words, and that reply belongs to the moment
    plan: str  # the id of the plan in force, if any
    tokens: int
    automatic: bool = False
    shown: tuple[int, ...] = ()  # the blocks in view; an automatic one works them out from the history

    def end_in(self, history: History) -> int | None:
        """The index of the first message after it, if this history passes through it."""
        if self.last not in history.place:
            return None
        messages, index = history.messages, history.index_at(history.place[self.last])
        while index < len(messages) and messages[index].role is not Role.ASSISTANT:
            index += 1
        end = index
        while self.replied and end < len(messages) and messages[end].role is Role.ASSISTANT:
            end += 1
        calls = any(part.kind is Kind.CALL for message in messages[index:end] for part in message.parts)
        return index if calls else end

"""What the engine needs to know about a client. These defaults suit any program; `addon/clients` refines them."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from aperture_ctx.engine.parts import Fields, Message, Params, Part
from aperture_ctx.engine.words import Kind, Purpose, Role


class Origin(Struct, frozen=True):
    purpose: Purpose = Purpose.MAIN  # MAIN, SIDE or COMPACTION
    session: str = ""  # with the agent or thread id; "" if the client sends none. A side request names its parent's
    parent: str = ""  # the session that spawned this one as a subagent
    subagent: bool = False


class Keep(StrEnum):
    """Why a call and its result must stay."""

    USER_WORDS = "holds the user's words"
    INSTRUCTION = "holds the client's instructions"
    SKILL = "a loaded skill"
    TOOL_REFERENCE = "declares tools"
    PLAN = "the current plan"  # only the latest stays
    TODO = "the current to-do list"  # only the latest stays


class Profile:
    name = "generic"
    title = "the client"

    def origin(self, headers: Mapping[str, str], fields: Fields, params: Params, messages: Sequence[Message]) -> Origin:
        """Runs on every request: look at the ends of `messages` only. Header names are in lower case."""
        return Origin()

    def kind(self, part: Part, role: Role) -> Kind:
        """Sorts text outside the assistant's voice into USER, INSTRUCTION and REMINDER. In doubt, it stays."""
        return part.kind

    def keeps(self, calls: Sequence[tuple[Part, Part]]) -> Mapping[int, Keep]:
        """Which of a history's (call, result) pairs must stay, by index."""
        return {}

    def window(self, model: str, headers: Mapping[str, str]) -> int | None:
        """The reported usage at which the client compacts."""
        return None

    def folder(self, text: str) -> str:
        """The working directory, if this system or instruction text states it."""
        return ""

    def is_summary(self, text: str) -> bool:
        """Whether this text opens a history that the client has compacted."""
        return False

    def is_unchanged_stub(self, text: str) -> bool:
        """Whether this result only points at an earlier read of the same file."""
        return False

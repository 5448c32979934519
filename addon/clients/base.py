"""What the proxy and the launcher need to know about a client, beyond what the engine does."""

import re
from collections.abc import Mapping, Sequence

import msgspec

from aperture_ctx.addon.clients.wiring import Change, Launch, Site
from aperture_ctx.engine.parts import Message, Part
from aperture_ctx.engine.profile import Keep, Profile
from aperture_ctx.engine.words import Kind, Role

LOOK_BACK = 24  # messages; a side question may use tools for a few rounds
LATEST_ONLY = (Keep.PLAN, Keep.TODO)


class Client(Profile):
    apis: tuple[str, ...] = ()  # the dialects that it speaks; none stands for any
    resume_latest: tuple[str, ...] = ()  # the arguments that reopen its latest conversation
    resume_session = ""  # the one that reopens the session named after it
    ca_variable = "NODE_EXTRA_CA_CERTS"
    flags: tuple[str, ...] = ()  # without which its requests may not meet the proxy
    kept_tools: Mapping[str, Keep] = {}
    folder_pattern: re.Pattern[str] | None = None

    def sent(self, headers: Mapping[str, str]) -> bool:
        """Whether a request with these headers is this client's."""
        raise NotImplementedError

    def demand_full_history(self, headers: Mapping[str, str], body: bytes | None) -> tuple[int, bytes] | None:
        """The answer that makes the client stop leaving its history on the server. No body: a WebSocket upgrade."""
        return None

    def resend_status(self, headers: Mapping[str, str], intercepted: bool) -> int:
        """The status at which the client sends the same request again without troubling its user."""
        return 307

    def reason_to_keep(self, call: Part, result: Part) -> Keep | None:
        return None if result.failed else self.kept_tools.get(call.tool)

    def keeps(self, calls: Sequence[tuple[Part, Part]]) -> dict[int, Keep]:
        kept: dict[int, Keep] = {}
        latest: dict[Keep, int] = {}
        for index, (call, result) in enumerate(calls):
            if reason := self.reason_to_keep(call, result):
                if reason in LATEST_ONLY:
                    latest[reason] = index
                else:
                    kept[index] = reason
        return kept | {index: reason for reason, index in latest.items()}

    def folder(self, text: str) -> str:
        stated = self.folder_pattern and self.folder_pattern.search(text)
        return stated[1].strip() if stated else ""

    def resume_args(self, session: str) -> tuple[str, ...]:
        """By name where possible: the latest conversation may be another terminal's."""
        return (self.resume_session, session) if self.resume_session and session else self.resume_latest

    def launch(self, site: Site, args: list[str]) -> Launch:
        """What leads one run through the proxy, without a change to the user's files."""
        raise NotImplementedError

    def setup(self, site: Site) -> list[Change]:
        """What leads every run through the proxy."""
        return []


def latest_texts(messages: Sequence[Message]) -> list[str]:
    """The texts of the latest user message that has any, if it is near the end."""
    for message in reversed(messages[-LOOK_BACK:]):
        if message.role is Role.USER and (texts := [part.text for part in message.parts if part.kind is Kind.USER]):
            return texts
    return []


def decoded[Shape](data: bytes | str | msgspec.Raw | None, shape: type[Shape]) -> Shape | None:
    """JSON that a client may or may not send, and may send in another shape tomorrow."""
    try:
        return msgspec.json.decode(data, type=shape) if data else None
    except (ValueError, RecursionError):
        return None

"""What can be asked of the proxy."""

from typing import Any, ClassVar

from msgspec import Struct

from aperture_ctx.engine.protocol import records
from aperture_ctx.engine.settings import Settings
from aperture_ctx.engine.words import Actor


class Target(Struct, frozen=True, omit_defaults=True):
    """Which conversation: the first of these that is set. Only `folder` falls back on the latest of all."""

    id: str = ""  # or the start of one
    session: str = ""  # the client's own id for it
    run: str = ""  # the latest of one `aperture run`
    folder: str = ""


class Command[Result](Struct, tag=True, kw_only=True):
    returns: ClassVar[Any] = records.Outcome


class Aimed[Result](Command[Result], kw_only=True):
    target: Target = Target()


class GetProxy(Command[records.ProxyInfo]):
    returns = records.ProxyInfo


class Subscribe(Command[records.Overview]):
    """From now on, send `OverviewChanged` and `ExchangeChanged`."""

    returns = records.Overview


class Watch(Aimed[records.Context]):
    """From now on, send `ContextChanged` for this conversation in place of the one watched before."""

    returns = records.Context


class OpenRoute(Command[records.Route]):
    """Base URLs that lead through the proxy to these upstreams. They outlive a restart."""

    returns = records.Route
    upstreams: list[str]
    client: str
    folder: str = ""
    checkpoint: str = ""  # the run's conversation starts from this
    apis: list[str] = []  # those that the client speaks, to check against the checkpoint


class GetOverview(Command[records.Overview]):
    returns = records.Overview


class ChangeSettings(Command[Settings]):
    returns = Settings
    changes: dict[str, Any]


class GetStatus(Aimed[records.ConversationInfo]):
    returns = records.ConversationInfo


class GetContext(Aimed[records.Context]):
    returns = records.Context


class Show(Aimed[records.Blocks]):
    returns = records.Blocks
    ids: list[str]


class Search(Aimed[records.Hits]):
    returns = records.Hits
    query: str
    limit: int = 20


class Propose(Aimed[records.Outcome]):
    """Price these actions, and then forget them, add them to the user's staged plan, or commit them alone."""

    actions: records.Actions
    then: str = "preview"  # "preview", "stage" or "commit"


class Unstage(Aimed[records.Outcome]):
    ids: list[str]


class Commit(Aimed[records.Outcome]):
    staged_by: Actor = Actor.USER


class Discard(Aimed[records.Outcome]):
    staged_by: Actor = Actor.USER


class Undo(Aimed[records.Outcome]):
    pass


class Pause(Aimed[records.Outcome]):
    paused: bool = True


class Compact(Aimed[records.Outcome]):
    """Answered when the summary is written, or has failed."""

    focus: str = ""


class EditSummary(Aimed[records.Outcome]):
    at: str  # any block that the summary stands for
    text: str


class MakeCheckpoint(Aimed[records.Outcome]):
    name: str


class ListCheckpoints(Aimed[records.Checkpoints]):
    returns = records.Checkpoints


class CompareCheckpoints(Aimed[records.Comparison]):
    returns = records.Comparison
    first: str
    second: str = ""  # the view as it is now


class DeleteCheckpoint(Aimed[records.Outcome]):
    name: str


class GoBack(Aimed[records.Outcome]):
    name: str


class ListExchanges(Aimed[list[records.ExchangeInfo]]):
    """Oldest first."""

    returns = list[records.ExchangeInfo]
    everything: bool = False  # recent requests of every conversation, and of none


class GetExchange(Command[records.ExchangeDetail]):
    returns = records.ExchangeDetail
    id: str


class Forget(Aimed[records.Outcome]):
    everything: bool = False


type AnyCommand = (
    GetProxy
    | Subscribe
    | Watch
    | OpenRoute
    | GetOverview
    | ChangeSettings
    | GetStatus
    | GetContext
    | Show
    | Search
    | Propose
    | Unstage
    | Commit
    | Discard
    | Undo
    | Pause
    | Compact
    | EditSummary
    | MakeCheckpoint
    | ListCheckpoints
    | CompareCheckpoints
    | DeleteCheckpoint
    | GoBack
    | ListExchanges
    | GetExchange
    | Forget
)


class Ask(Struct):
    id: int
    command: AnyCommand

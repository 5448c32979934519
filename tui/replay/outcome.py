"""Runs a replay through the engine, with no proxy, and adds up what happened."""

import gc
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field

from aperture_ctx.addon.clients import CLIENTS, recognise
from aperture_ctx.engine.baseline import SUMMARY_TOKENS
from aperture_ctx.engine.exchange import Incoming
from aperture_ctx.engine.hub import Hub
from aperture_ctx.engine.locations import config_file
from aperture_ctx.engine.models import Model
from aperture_ctx.engine.parts import Endpoint
from aperture_ctx.engine.planning.summaries import NO_KEY
from aperture_ctx.engine.protocol.records import Budget, Usage
from aperture_ctx.engine.settings import LiveSettings
from aperture_ctx.tui.replay.player import Player
from aperture_ctx.tui.replay.session import Session

NO_SUMMARY = "Cuts alone could not always make room. Live, the model would have written a summary; a log holds none."


class Side(Struct):
    """The session with Aperture, or without. Requests are numbered from 1."""

    cost: float = 0.0
    input_tokens: int = 0
    cached_tokens: int = 0
    compactions: list[int] = []  # the request that follows each of the client's
    context: list[int] = []  # tokens, by request

    def add(self, usage: Usage, compacted: bool, model: Model, cache_seconds: int) -> None:
        if compacted:  # no log holds the usage of the summary itself
            self.cost += model.bill(Usage(self.context[-1], self.context[-1], 0, SUMMARY_TOKENS), cache_seconds)
            self.compactions.append(len(self.context) + 1)
        self.cost += model.bill(usage, cache_seconds)
        self.input_tokens += usage.input
        self.cached_tokens += usage.cached
        self.context.append(usage.input)


class Cut(Struct):
    request: int
    at: float
    before: int
    after: int
    reason: str


class Outcome(Struct, kw_only=True):
    client: str
    models: list[str]
    requests: int
    seconds: float
    budget: Budget | None = None
    without: Side = field(default_factory=Side)
    with_aperture: Side = field(default_factory=Side)
    saved: float = 0.0
    cuts: list[Cut] = []
    unreadable_lines: int
    requests_without_usage: int
    unpriced_requests: int = 0
    compactions_for_length: int = 0  # of those with Aperture: made only to keep the replay quick
    troubles: list[str] = []


def replay(session: Session, home: Path, advance: Callable[[int], None]) -> Outcome:
    """Only inside `scratch_home`. `advance` is told of each request."""
    steps, client, player = session.steps, session.client, Player(session)
    outcome = Outcome(
        client=session.title,
        models=list(dict.fromkeys(step.model for step in steps)),
        requests=len(steps),
        seconds=steps[-1].at - steps[0].at,
        unreadable_lines=session.unreadable,
        requests_without_usage=sum(not step.usage for step in steps),
    )
    gc.freeze()  # else each full collection walks the whole log
    with closing(Hub(home, LiveSettings(config_file()), CLIENTS)) as hub:

        def send(body: bytes, at: float) -> None:
            number, headers = len(outcome.without.context) + 1, client.headers()
            outgoing = hub.prepare(
                Incoming(
                    id=str(number),
                    at=at,
                    dialect=client.dialect,
                    endpoint=Endpoint.GENERATE,
                    profile=recognise(headers),
                    host="replay",
                    path=client.path,
                    headers=headers,
                    body=body,
                )
            )
            hub.replied(outgoing, 200, client.dialect.read_reply([player.answer(outgoing.body or body)]), 0)
            hub.flush()
            if outgoing.info.cut:
                plan = next(hub.roster.latest_first()).arrangement.cuts[-1]
                outcome.cuts.append(Cut(number, at, plan.price.before, plan.price.after, plan.reason))

        for played in player.play(send):
            conversation = next(hub.roster.latest_first())
            model, record = conversation.model, conversation.record
            outcome.without.add(played.without, bool(played.step.restart), model, record.cache_seconds)
            outcome.with_aperture.add(played.with_aperture, played.compacted, model, record.cache_seconds)
            outcome.unpriced_requests += not model.listing.rates
            outcome.budget = conversation.budget
            trouble = NO_SUMMARY if NO_KEY in record.trouble else record.trouble
            outcome.troubles = list(dict.fromkeys(filter(None, (*outcome.troubles, trouble, *hub.problems))))
            advance(1)
    outcome.compactions_for_length = player.compactions_for_length
    outcome.saved = outcome.without.cost - outcome.with_aperture.cost
    return outcome

"""The design's rules 1 to 8 as checks on what the client sent (`raw`) and what the model saw (`view`)."""

from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile

from aperture_ctx.engine.protocol.commands import Show
from kit import View
from kit.apis import APIS

TOOL_OUTPUT = " = load_"  # in every line of the kit's filler


def in_place(call, view):
    """A note does not count, though it may quote all of a short output."""
    return any(
        part.id == call.id and not part.text.startswith("[Aperture") for part in view.of("result").holding(call.output)
    )


@dataclass
class Account:
    """What must be true of one conversation, kept apart from the engine's own records."""

    autopilot: bool
    touched: bool  # Aperture has been asked to do something
    waiting: bool = False  # a commit may take until the next user turn to reach the view
    recalled: bool = False  # the user has asked for a copy, which may be quoted as their text
    rounds: list = field(default_factory=list)  # lists of calls
    words: list = field(default_factory=list)  # the user's
    hidden: dict = field(default_factory=dict)  # call -> whether it must be out of view, where that is known
    pinned: set = field(default_factory=set)
    spoken_in: set = field(default_factory=set)  # calls of rounds whose results hold the user's words
    last: tuple | None = None  # the raw view and the view of the last request

    def copy(self, **changes):
        return replace(self, **{name: copy(value) for name, value in vars(self).items()} | changes)

    def expect(self, calls, hidden):
        for call in calls:
            self.hidden[call] = hidden
            if hidden and not call.needle:  # too small to be worth a note, so it may stay
                del self.hidden[call]

    def let_any_leave(self):
        self.hidden = {call: hidden for call, hidden in self.hidden.items() if hidden or call in self.pinned}

    def leaked_into(self, view):
        return [call for call, hidden in self.hidden.items() if hidden and in_place(call, view)]


def check_request(client, account, opens_turn):
    exchange, request = client.exchanges[-1], client.last_request
    api = APIS[exchange.api]
    raw, view = View(api.read(api.unwrap(request.json))), exchange.view
    cut = client.world.proxy.infos[-1].cut

    assert account.touched or exchange.request.body == request.body, "rule 1: changed with an empty ledger"
    check_growth(account, raw, view, cut)
    if cut and account.autopilot:
        account.let_any_leave()
    if opens_turn or not account.waiting:
        check_ledger(account, view)
    if exchange.api == "messages":
        check_thinking(exchange, request, raw)
    check_authority(account, raw, view)
    assert all(view.has(words) for words in account.words), f"rule 8: the user's words left\n{view!r}"
    assert all(view.has(part.text) for part in raw.holding("Indent with four")), "rule 8: instructions left"
    account.last = raw, view


def check_growth(account, raw, view, cut):
    assert view.extends([*takewhile(lambda part: part.role == "system", raw)]), "rule 2: the head was changed"
    assert account.waiting or account.autopilot or not cut, "rule 2: a cut that nobody asked for"
    if account.last and raw.extends(account.last[0]) and not cut:
        assert view.extends(account.last[1]), f"rule 2: the view shifted between cuts\n{account.last[1]!r}\n{view!r}"


def check_ledger(account, view):
    now = {call: not in_place(call, view) for calls in account.rounds for call in calls}
    wrong = {call: hidden for call, hidden in account.hidden.items() if now[call] != hidden}
    assert not wrong, f"rules 3 and 4: these should be hidden (True) or in view (False): {wrong}\n{view!r}"
    account.hidden, account.waiting = now, False


def check_thinking(exchange, request, raw):
    """The provider has checked the signatures and their chain already."""
    assert exchange.body["system"] == request.json["system"], "rule 5: the attribution line changed"
    replies = [message["content"] for message in request.json["messages"] if message["role"] == "assistant"]
    if replies and (replies[-1][0]["type"], replies[-1][-1]["type"]) == ("thinking", "tool_use"):
        assert raw.of("thinking")[-1] in exchange.sent, "rule 5: an open round lost its thinking"


def check_authority(account, raw, view):
    original = set(raw)
    added = View(part for part in view.without("result") if part not in original)
    assert all(part.role != "assistant" for part in added), f"rule 7: the assistant's voice was changed\n{added!r}"
    assert account.recalled or not added.has(TOOL_OUTPUT), f"rule 7: tool output left its result\n{added!r}"


def check_nothing_is_lost(client, account):
    for call in (call for call, hidden in account.hidden.items() if hidden and call.needle):
        ids = [hit.id for hit in client.search(call.needle)]
        assert ids, f"rule 6: {call} cannot be found"
        texts = [block.text for block in client.ask(Show, ids=ids).blocks]
        assert any(call.output in text for text in texts), f"rule 6: {call} does not come back verbatim"

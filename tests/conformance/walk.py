"""A random walk through one conversation that checks the design's rules 1 to 8 at every request.

The walker knows nothing of the engine. It compares what the client sent (`raw`) with what the provider got, and keeps
its own account of which calls should be hidden.
"""

import copy

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import Show
from kit import PIXEL, View, context, edit, read, shell
from kit.apis import APIS
from kit.clients.messages import ClaudeCode


def head(view):
    return view.of("tools", "system")


class Walker:
    def __init__(self, client, random, autopilot):
        self.client, self.random, self.autopilot = client, random, autopilot
        self.rounds = []  # lists of calls, as the history has them
        self.words = []
        self.hidden = {}  # call -> whether it must be out of view, where that is known
        self.protected = set()  # calls that the user will not archive: pinned, promoted or holding their words
        self.touched = autopilot  # Aperture has been asked to do something
        self.waiting = False  # a commit may not have reached the view yet
        self.recalled = False  # the user has asked for a copy, which may be quoted as user text
        self.last = None  # the raw view and the real view of the last request
        self.turns = []  # the walker as it was at the first request of each turn

    def copy(self, client=None):
        twin = copy.copy(self)
        for name in ("rounds", "words", "hidden", "protected", "turns"):
            setattr(twin, name, copy.copy(getattr(self, name)))
        twin.client = client or self.client
        return twin

    def chance(self, share):
        return self.random.random() < share

    def name(self):
        return f"n{self.random.getrandbits(32):08x}"

    # The conversation

    def turn(self):
        before = self.copy()
        self.words.append(f"Please do {self.name()}")
        self.client.say(self.words[-1], image=PIXEL * self.chance(0.05))
        rounds = [self.some_calls() for _ in range(self.random.randrange(5))]
        for index, calls in enumerate([*rounds, []]):
            if self.chance(0.15):
                self.client.remind()
            self.request(calls, settles=index == 0)
            if index == 0:
                # What took effect here is anchored before this turn, so a rewind to it does not shed it.
                before.hidden, before.protected = self.hidden.copy(), self.protected.copy()
                before.touched, before.recalled, before.waiting = self.touched, self.recalled, False
                before.last = None if before.last is None or self.was_cut else before.last
                self.turns.append(before)
            if calls:
                self.after_round(calls)

    def some_calls(self):
        if self.rounds and self.client.context_tools and self.chance(0.12):
            return [self.context_call()]
        makers = [
            lambda: read(f"src/{self.name()}.py", self.random.choice([20, 80, 200]), image=PIXEL * self.chance(0.05)),
            lambda: shell(f"pytest -k {self.name()}", lines=40, failed=self.chance(0.3)),
            lambda: edit(f"src/{self.name()}.py"),
        ]
        return [self.random.choices(makers, [4, 2, 1])[0]() for _ in range(self.random.choice([1, 1, 1, 2, 3]))]

    def context_call(self):
        start = self.random.randint(1, len(self.client.rows))
        span = [f"b{start}-b{start + self.random.randrange(40)}"]
        return self.random.choice(
            [context("status"), context("search", query="load_queue"), context("plan", archive=span, commit=True)]
        )

    def after_round(self, calls):
        if calls[0].action.startswith("context_"):
            self.touched = True
            if calls[0].action == "context_plan":
                self.waiting = True
                self.hidden = {call: gone for call, gone in self.hidden.items() if gone or call in self.protected}
            return
        if self.chance(0.08):
            self.words.append(f"Mind {self.name()}")
            inside = isinstance(self.client, ClaudeCode) and not calls[0].image and self.chance(0.5)
            self.client.interject(self.words[-1], **{"inside_result": True} if inside else {})
            self.protected.update(calls if inside else ())
        if self.chance(0.1):
            self.act()
        self.rounds.append(calls)

    def request(self, calls, settles):
        text = "Next step." if not calls or self.chance(0.4) else ""
        self.was_cut = False
        if retried := self.chance(0.15):
            self.client.lose_reply()
            self.check(settles)
        if self.chance(0.1):
            self.client.world.restart()
        self.client.step(*calls, text=text, thinking=self.random.choice([0, 60, 400]))
        self.check(settles)
        if retried:
            first, second = (exchange.request.body for exchange in self.client.exchanges[-2:])
            assert first == second, "rule 2: the same history gave other bytes"

    def rewind(self):
        if self.turns and not self.waiting:
            depth = self.random.randint(1, min(3, len(self.turns)))
            if depth < len(self.turns):
                self.client.rewind(depth)
                vars(self).update(vars(self.turns[-depth].copy(self.client)))
                self.last = None

    def side_request(self):
        view = self.random.choice([self.client.title, self.client.aside])() if self.client.has_session else View()
        if not self.waiting:
            leaked = [call for call, gone in self.hidden.items() if gone and self.in_place(call, view)]
            assert not leaked, "rule 4: a side request missed the ledger"

    def compact(self):
        if self.client.has_session and not self.waiting:
            self.client.compact()
            self.rounds, self.words, self.turns, self.hidden, self.last = [], [], [], {}, None

    # The user's actions

    def act(self):
        free = [calls for calls in self.rounds if not self.protected.intersection(calls)]
        if free:
            start = self.random.randrange(len(free))
            chosen = [call for calls in free[start : start + self.random.randint(1, 5)] for call in calls]
            actions = [self.archive, self.archive_result, self.compress, self.restore, self.promote, self.pin]
            self.random.choices([*actions, self.recall, self.undo], [8, 2, 2, 3, 1, 1, 1, 1])[0](chosen)
            self.touched = self.waiting = True

    def expect(self, calls, gone):
        """A result too small to be worth a note may stay."""
        for call in calls:
            if call.needle or not gone:
                self.hidden[call] = gone
            else:
                self.hidden.pop(call, None)

    def round_of(self, call):
        return next(calls for calls in self.rounds if call in calls)

    def archive(self, calls):
        self.client.archive(*calls)
        self.expect(calls, True)

    def archive_result(self, calls):
        self.client.commit(archive=[self.client.row(calls[0]).id])
        self.expect(calls[:1], True)

    def compress(self, calls):
        self.client.compress(*calls, summary=f"Summary {self.name()}")
        self.expect(calls, True)

    def restore(self, calls):
        self.client.restore(*calls)
        self.expect(calls, False)

    def promote(self, calls):
        self.protect("promote", self.round_of(calls[0]))

    def pin(self, calls):
        self.protect("pin", self.round_of(calls[0]))

    def protect(self, action, calls):
        if not self.waiting and all(self.hidden.get(call) is False for call in calls):
            self.client.commit(**{action: self.client.rounds(*calls)})
            self.protected.update(calls)

    def recall(self, calls):
        self.client.commit(recall=[self.client.row(calls[0]).id])
        self.recalled = True
        self.hidden.pop(calls[0], None)

    def undo(self, _):
        try:
            self.client.undo()
        except ApertureError as error:
            assert "undo" in str(error).lower()
        self.hidden, self.protected = {}, {call for call in self.protected if self.holds_words(call)}

    def holds_words(self, call):
        raw = self.last[0].of("result") if self.last else View()
        return any(raw.holding(other.output).has("Mind n") for other in self.round_of(call)) if self.last else True

    # The rules

    def in_place(self, call, view):
        return any(part.id == call.id and call.output in part.text for part in view.of("result"))

    def check(self, settles):
        client = self.client
        exchange, request = client.exchanges[-1], client.last_request
        api = APIS[exchange.api]
        raw, view = View(api.read(api.unwrap(request.json))), exchange.view
        cut = client.world.proxy.infos[-1].cut
        self.was_cut |= cut

        assert self.touched or exchange.request.body == request.body, "rule 1: changed with an empty ledger"
        assert head(view) == head(raw), "rule 2: the system prompt or the tools changed"
        assert self.waiting or self.autopilot or not cut, "rule 2: a cut that nobody asked for"
        if self.last and raw.extends(self.last[0]) and not cut:
            assert view.extends(self.last[1]), f"rule 2: the view shifted between cuts\n{self.last[1]!r}\n{view!r}"
        self.check_ledger(view, settles, cut)
        self.check_thinking(exchange, raw)
        self.check_authority(view, raw)
        assert all(view.has(words) for words in self.words), f"rule 8: the user's words left\n{view!r}"
        assert all(view.has(part.text) for part in raw.holding("Indent with four")), "rule 8: instructions left"
        self.last = raw, view

    def check_ledger(self, view, settles, cut):
        if self.waiting and not settles:
            return
        self.waiting = False
        now = {call: not self.in_place(call, view) for calls in self.rounds for call in calls}
        wrong = {call: gone for call, gone in self.hidden.items() if now.get(call, gone) != gone}
        if self.autopilot and cut:
            wrong = {call: gone for call, gone in wrong.items() if gone or call in self.protected}
        assert not wrong, f"rules 3 and 4: these should be hidden (True) or in view (False): {wrong}\n{view!r}"
        self.hidden = now

    def check_thinking(self, exchange, raw):
        """The provider has checked signatures and the chain already."""
        if exchange.api == "messages":
            assert exchange.body["system"] == self.client.last_request.json["system"], "rule 5: attribution changed"
            last_reply = next(
                (m for m in reversed(self.client.last_request.json["messages"]) if m["role"] == "assistant"), None
            )
            if (
                last_reply
                and last_reply["content"][-1]["type"] == "tool_use"
                and "signature" in last_reply["content"][0]
            ):
                assert raw.of("thinking")[-1] in exchange.sent, "rule 5: an open round lost its thinking"

    def check_authority(self, view, raw):
        original = set(raw)
        foreign = [part for part in view if part.role == "assistant" and part not in original]
        assert not foreign, f"rule 7: the assistant's voice was changed: {foreign}"
        outside = View(part for part in view.without("result") if part not in original)
        assert self.recalled or not outside.has(" = load_"), f"rule 7: tool output left its result: {outside!r}"

    def check_nothing_is_lost(self):
        for call in (call for call, gone in self.hidden.items() if gone and call.needle):
            ids = [hit.id for hit in self.client.search(call.needle)]
            assert ids, f"rule 6: {call} cannot be found"
            texts = [block.text for block in self.client.ask(Show, ids=ids).blocks]
            assert any(call.output in text for text in texts), f"rule 6: {call} does not come back verbatim"

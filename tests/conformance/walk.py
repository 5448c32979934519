"""A random walk through one conversation, with the design's rules checked at every request."""

from conformance.rules import Account, check_nothing_is_lost, check_request

from aperture_ctx.engine.errors import ApertureError
from kit import PIXEL, context, edit, read, shell
from kit.clients.messages import ClaudeCode


class Walker:
    def __init__(self, client, random, account):
        self.client, self.random, self.account = client, random, account
        self.before_turns = []  # the account that a rewind to each turn returns to

    def chance(self, share):
        return self.random.random() < share

    def name(self):
        return f"n{self.random.getrandbits(32):08x}"

    # The client and the model

    def turn(self):
        account = self.account
        account.words.append(f"Please do {self.name()}")
        self.client.say(account.words[-1], image=PIXEL * self.chance(0.05))
        for index in reversed(range(rounds := self.random.randint(1, 5))):
            calls, opens_turn = self.some_calls() if index else [], index == rounds - 1
            self.request(calls, opens_turn)
            if opens_turn:  # what took effect just now is anchored before this turn, and outlives a rewind to it
                self.before_turns.append(account.copy(words=account.words[:-1], last=None))
            if calls:
                self.after_round(calls)

    def some_calls(self):
        if self.account.rounds and self.client.context_tools and self.chance(0.12):
            start = self.random.randint(1, 4 * len(self.account.rounds))
            plan = context("plan", archive=[f"b{start}-b{start + self.random.randrange(40)}"], commit=True)
            return [self.random.choice([context("status"), context("search", query="load_queue"), plan, plan])]
        return [self.some_call() for _ in range(self.random.choice([1, 1, 1, 2, 3]))]

    def some_call(self):
        if self.chance(0.6):
            return read(f"src/{self.name()}.py", self.random.choice([20, 80, 200]), image=PIXEL * self.chance(0.05))
        if self.chance(0.6):
            return shell(f"pytest -k {self.name()}", lines=40, failed=self.chance(0.3))
        return edit(f"src/{self.name()}.py")

    def request(self, calls, opens_turn):
        client = self.client
        if self.chance(0.15):
            client.remind()
        if retried := self.chance(0.15):
            client.lose_reply()
            check_request(client, self.account, opens_turn)
        if self.chance(0.1):
            self.random.choice([client.world.restart, client.world.proxy.crash])()
        text = "Next step." if not calls or self.chance(0.4) else ""
        client.step(*calls, text=text, thinking=self.random.choice([0, 60, 400]))
        check_request(client, self.account, opens_turn)
        if retried:
            first, second = (exchange.request.body for exchange in client.exchanges[-2:])
            assert first == second, "rule 2: the same history gave other bytes"

    def after_round(self, calls):
        account = self.account
        if calls[0].action.startswith("context_"):
            account.touched = True
            if calls[0].action == "context_plan":
                account.waiting = True
                account.let_any_leave()
            return
        if self.chance(0.08):
            account.words.append(f"Mind {self.name()}")
            if isinstance(self.client, ClaudeCode) and not calls[0].image and self.chance(0.5):
                self.client.interject(account.words[-1], inside_result=True)
                account.spoken_in.update(calls)
            else:
                self.client.interject(account.words[-1])
        if self.chance(0.1):
            self.act()
        account.rounds.append(calls)

    def rewind(self):
        depth = self.random.randint(1, 3)
        if depth < len(self.before_turns) and not self.account.waiting:
            self.client.rewind(depth)
            self.account = self.before_turns[-depth]
            del self.before_turns[-depth:]

    def ask_aside(self):
        if self.client.has_session and not self.account.waiting:
            leaked = self.account.leaked_into(self.random.choice([self.client.title, self.client.aside])())
            assert not leaked, f"rule 4: a side request missed the ledger: {leaked}"

    def compact(self):
        if self.client.has_session and not self.account.waiting:
            self.client.compact()
            self.account = self.account.copy(rounds=[], words=[], hidden={}, last=None)
            self.before_turns = []

    def branch(self):
        """A walker of a fork or of a forked subagent."""
        client = self.client.subagent(forked=True) if self.chance(0.5) else self.client.fork()
        return Walker(client, self.random, self.account.copy())

    def finish(self):
        self.turn()  # text that a crash kept from the store is stored at the conversation's next request
        check_nothing_is_lost(self.client, self.account)

    # The user

    def act(self):
        account = self.account
        if free := [calls for calls in account.rounds if not (account.pinned | account.spoken_in) & set(calls)]:
            start = self.random.randrange(len(free))
            rounds = free[start : start + self.random.randint(1, 5)]
            actions = {self.archive: 8, self.restore: 3, self.archive_result: 2, self.compress: 2, self.pin: 3}
            actions |= {self.recall: 1, self.undo: 1, self.anything: 5}
            self.random.choices([*actions], [*actions.values()])[0]([call for calls in rounds for call in calls])
            account.touched = account.waiting = True

    def archive(self, calls):
        self.client.archive(*calls)
        self.account.expect(calls, hidden=True)

    def archive_result(self, calls):
        self.client.commit(archive=[self.client.row(calls[0]).id])
        self.account.expect(calls[:1], hidden=True)

    def compress(self, calls):
        try:
            self.client.compress(*calls, summary=f"Summary {self.name()}")
            self.account.expect(calls, hidden=True)
        except ApertureError as error:
            assert "saves nothing" in str(error)

    def restore(self, calls):
        self.client.restore(*calls)
        self.account.expect(calls, hidden=False)

    def pin(self, calls):
        """Or promote, which pins too."""
        account = self.account
        first = next(round_ for round_ in account.rounds if calls[0] in round_)
        if not account.waiting and all(account.hidden.get(call) is False for call in first):
            self.client.commit(**{self.random.choice(["pin", "promote"]): self.client.rounds(*first)})
            account.pinned.update(first)

    def recall(self, calls):
        self.client.commit(recall=[self.client.row(calls[0]).id])
        self.account.recalled = True

    def anything(self, _):
        """Actions on ranges that ignore the bounds of rounds. What they hide is not predicted; the other rules hold."""
        actions = {}
        for action in self.random.sample(["archive", "restore", "promote", "pin", "unpin"], self.random.randint(1, 2)):
            start = int(self.random.choice(self.client.rows[:-1]).id[1:])
            actions[action] = [f"b{start}-b{start + self.random.randint(1, 12)}"]
        self.client.commit(**actions)
        self.account.hidden, self.account.pinned = {}, set()

    def undo(self, _):
        try:
            self.client.undo()
        except ApertureError as error:
            assert "undo" in str(error).lower()
        self.account.hidden, self.account.pinned = {}, set()


def newcomer(world, name, random, autopilot):
    options = {"stream": random.random() < 0.7, "reuse_ids": random.random() < 0.25}
    client = world.client(name, context_tools=random.random() < 0.8, **options)
    return Walker(client, random, Account(autopilot=autopilot, touched=autopilot))


def wander(world, name, random, autopilot, turns=14):
    """Several conversations of one client, interleaved."""
    world.proxy.settles = random.random() < 0.7
    walkers = [newcomer(world, name, random, autopilot)]
    for _ in range(turns):
        walker = random.choices(walkers, [4, *[1] * (len(walkers) - 1)])[0]
        walker.turn()
        events = {"act": 12, "rewind": 3, "aside": 2, "resume": 1, "compact": 1, "branch": 2, "newcomer": 1}
        match random.choices(list(events), list(events.values()))[0]:
            case "act":
                for _ in range(random.choice([1, 1, 2])):
                    walker.act()
            case "rewind":
                walker.rewind()
                walker.turn()
            case "aside":
                walker.ask_aside()
            case "resume":
                walker.client.resume()
            case "compact":
                walker.compact()
            case "branch" if walker.client.has_session and not walker.account.waiting:
                walkers.append(walker.branch())
                walkers[-1].turn()
            case "newcomer":
                walkers.append(newcomer(world, name, random, autopilot))
                walkers[-1].turn()
    for walker in walkers:
        walker.finish()

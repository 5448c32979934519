"""A conversation as the proxy would report it: three requests, a cut with a note, a pin, and a subagent."""

from msgspec.structs import replace

from aperture_ctx.engine.protocol import records as r
from aperture_ctx.engine.words import Actor, Kind, Purpose, State, Zone

NOW = 1_800_000_000.0
BUDGET = r.Budget(200_000, "the window that Claude Code compacts at", 80_000, 120_000, 160_000)
PRICE = r.Price(before=121_400, after=74_300, rewritten=52_000, thinking_lost=1200, break_even=12.4, dollars=0.31)
NOTE = """[Aperture archived b6-b11 (3 rounds, 47k tokens). This index replaces the output of the call above.
Changed  web/Cart.tsx: 1 edit (b10)
Exact text: context_recall(ids=["b7"]).]"""
SOURCE = '''     1\tfrom decimal import Decimal
     2\t
     3\tdef total(order, rate=Decimal("0.2")):
     4\t    """The price with tax."""
     5\t    return sum(line.price for line in order.lines) * (1 + rate)  # rounds later'''
EDIT = """file_path: api/orders.py
new_string: net = sum(line.price for line in order.lines)
return round(net * (1 + rate), 2)
old_string: return sum(line.price for line in order.lines) * (1 + rate)"""
REPLY = """## Rounding is fixed

The total is now rounded **once**, in `total()`. See [the rules](https://example.com/vat).

- tax is added first
- then it is rounded

```python
assert total(order) == Decimal("12.00")
```

| test | result |
| --- | --- |
| orders | 14 passed |"""

ARCHIVED = {"state": State.ARCHIVED, "cut": 1}
WORDS = {"stays": "the user's words"}
STORY = [
    (Kind.TOOLS, "24 tools", 14_200, {"stays": "the tool list"}),
    (Kind.SYSTEM, "System prompt", 3100, {"stays": "the system prompt"}),
    (Kind.USER, "Add a cart drawer to the shop front", 42, WORDS),
    (Kind.INSTRUCTION, "CLAUDE.md", 1250, {"stays": "the client's instructions"}),
    (Kind.THINKING, "Thinking", 380, {"state": State.DROPPED, "cut": 1}),
    (Kind.CALL, "Read web/Cart.tsx", 31, ARCHIVED),
    (Kind.RESULT, "Read web/Cart.tsx", 28_400, ARCHIVED),
    (Kind.CALL, "Grep useCart", 28, ARCHIVED),
    (Kind.RESULT, "Grep useCart", 17_900, ARCHIVED),
    (Kind.CALL, "Edit web/Cart.tsx", 690, ARCHIVED),
    (Kind.RESULT, "Edit web/Cart.tsx", 44, ARCHIVED),
    (Kind.REPLY, "The drawer slides in from the right.", 96, {}),
    (Kind.USER, "Now the back end: where are orders stored?", 18, WORDS),
    (Kind.CALL, "Read db/schema.sql", 30, {"state": State.PINNED}),
    (Kind.RESULT, "Read db/schema.sql", 6400, {"state": State.PINNED, "heat": 2}),
    (Kind.CALL, "Read api/orders.py", 30, {}),
    (Kind.RESULT, "Read api/orders.py", 31_800, {"stale": "the file was changed by b23", "heat": 1}),
    (Kind.REPLY, "Orders live in the orders table.", 210, {"heat": 1}),
    (Kind.USER, "Totals are off by a cent, fix the rounding", 16, WORDS),
    (Kind.REMINDER, "Reminder: the to-do list is empty", 120, {}),
    (Kind.CALL, "pytest -k orders", 35, {"heat": 2}),
    (Kind.RESULT, "pytest -k orders: failed", 21_300, {"stale": "the failure was fixed by b26", "heat": 2}),
    (Kind.CALL, "Edit api/orders.py", 140, {"heat": 3}),
    (Kind.RESULT, "Edit api/orders.py", 40, {"heat": 3}),
    (Kind.CALL, "pytest -k orders", 35, {"heat": 3}),
    (Kind.RESULT, "pytest -k orders", 9800, {"heat": 3}),
    (Kind.REPLY, "Rounding is fixed", 180, {"heat": 3}),
]
TEXTS = {"b17": SOURCE, "b23": EDIT, "b27": REPLY, "b22": "FAILED test_orders.py::test_total - off by 0.01"}


def rows():
    made, turn = [], ""
    for number, (kind, label, tokens, more) in enumerate(STORY, 1):
        turn = f"b{number}" if kind is Kind.USER else turn
        zone = Zone.PRIMACY if number <= 4 else Zone.RECENCY if number >= 23 else Zone.MIDDLE
        made.append(replace(r.BlockRow(f"b{number}", kind, zone, State.LIVE, tokens, label, turn), **more))
    return made


def info(id="c1", **changes):
    usual = r.ConversationInfo(
        id=id,
        title="Add a cart drawer to the shop front",
        folder="/repo/shop",
        client="claude",
        model="claude-opus-4-5",
        updated=NOW - 20,
        used=89_100,
        measured=True,
        budget=BUDGET,
        archived=47_100,
        cuts=1,
        last_cut="the autopilot freed 47k at a new request",
        cache_expires=NOW + 280,
        account=r.Account(14, 1_100_000, 990_000, 9000, spent=1.84, saved=0.42),
    )
    return replace(usual, **changes)


def context():
    note = r.NoteInfo("b9", ["b6-b11"], NOTE, 60)
    reason = "over the medium mark, and the task has turned to the back end"
    cut = r.CutInfo(number=1, after="b18", at=NOW - 300, by=Actor.AUTOPILOT, reason=reason, price=PRICE, notes=[note])
    return r.Context(info(), rows(), [cut], [])


def others():
    helper = info("c2", title="Find every use of useCart", parent="c1", relation="subagent", updated=NOW - 900)
    past = info("c3", title="Write the release notes", folder="/repo/blog", updated=NOW - 3 * 86400, used=171_000)
    return [r.Context(each, rows()[:4], [], []) for each in (helper, past)]


def exchanges():
    sizes = [18_600, 47_400, 65_300, 66_100, 72_600, 104_400, 121_400, 74_300, 78_800, 79_100, 89_100]
    return [
        r.ExchangeInfo(
            id=f"x{number}",
            conversation="c1",
            at=NOW - 1000 + 90 * number,
            host="api.anthropic.com",
            path="/v1/messages",
            model="claude-opus-4-5",
            purpose=Purpose.MAIN,
            status=200,
            seconds=2.5 + number,
            usage=r.Usage(size, cached := 18_000 if number == 7 else ([0, *sizes])[number], size - cached, 420),
            sent_bytes=4 * size + 188_400 * (number >= 7),
            forwarded_bytes=4 * size,
            whole=size + 47_100 * (number >= 7),
            cut=number == 7,
            miss="cut 1" if number == 7 else "",
        )
        for number, size in enumerate(sizes)
    ]


def checkpoints():
    return [
        r.CheckpointInfo("before-cut-1", "c1", NOW - 300, "b18", 121_400, True, "anthropic"),
        r.CheckpointInfo("drawer done", "c1", NOW - 600, "b12", 66_100, False, "anthropic"),
    ]

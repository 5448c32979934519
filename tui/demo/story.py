"""The demo's plot. It goes by what the proxy reports, as the user may archive, undo, pause or forget at any time."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import batched, count, product

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.commands import GetContext, Search, Target
from aperture_ctx.engine.protocol.records import BlockRow, Context
from aperture_ctx.engine.words import Actor, Kind
from aperture_ctx.tui.demo import back_end, front_end
from aperture_ctx.tui.demo.agent import Agent, Over
from aperture_ctx.tui.demo.files import text_of
from aperture_ctx.tui.demo.tools import bash, context, read, write
from aperture_ctx.tui.link import ask
from aperture_ctx.tui.simulation.scratch import scratch_home
from aperture_ctx.tui.simulation.stage import open_stage

SETTINGS = {"ceiling": 60_000}  # small, so that it fills in half a minute
BANNER = "DEMO: a simulated agent and provider, through the real proxy. Try the keys."
CONTRACT = "docs/api-contract.md"
FULL_ENOUGH = 0.66  # of the budget: amber, and short of the autopilot's hard threshold
SLOWER = 3  # once the story is told
DECLINES = '''"""The payment provider's decline codes, and whether the customer may try the same card again."""

MAY_RETRY = {
    "D51_FUNDS": True,
    "D54_EXPIRED": False,
    "D82_CHECK_DIGITS": True,
    "D59_SUSPECTED": False,
    "D1A_STEP_UP": True,
    "D91_ISSUER_DOWN": True,
}
'''


@contextmanager
def on_stage(pace: float) -> Iterator[Agent]:
    agent = Agent(pace)
    with scratch_home(SETTINGS), open_stage(agent.answer) as agent.stage:
        yield agent


def tell(agent: Agent) -> None:
    """Until the user leaves."""
    with suppress(Over):
        fill_with_front_end(agent)
        clear_for_back_end(agent)
        fill_with_back_end(agent)
        recall_declines(agent)
        agent.pace *= SLOWER
        do_chores(agent)


def fill_with_front_end(agent: Agent) -> None:
    names = list(front_end.COMPONENTS)
    agent.hear("The checkout's tests are red. Start with the cart and contact steps.")
    agent.use(read(CONTRACT, text_of("contract.md")), front_end.listing(), saying="First the contract and the layout.")
    for name in names[:2]:
        front_end.mend(agent, name)
    agent.finish("CartReview now shows its total through formatMoney, and ContactDetails cannot be sent twice.")

    agent.hear("Now address and delivery. Also see what the payment sandbox says to its test cards.")
    for name in names[2:4]:
        front_end.mend(agent, name)
    agent.use(bash("./scripts/probe-sandbox --all-cards", text_of("declines.txt")))
    agent.finish("AddressForm and DeliveryOptions announce their errors. The sandbox has six ways to refuse a card.")

    agent.hear("Finish the other steps. Then turn to the back end, and make the orders API follow the contract.")
    for name in names[4:]:
        front_end.mend(agent, name)
        if (now := _context(agent)) and now.info.used > FULL_ENOUGH * now.info.budget.tokens:
            break


def clear_for_back_end(agent: Agent) -> None:
    agent.use(bash("npx vitest run", " Test Files  13 passed (13)\n      Tests  127 passed (127)"))
    agent.use(context("status"), saying="The front end is green, and the back end needs little of it.")
    rows = _rows(agent)
    contract = [row.id for row in rows if row.kind is Kind.CALL and CONTRACT in row.label]
    rounds = [row.id for row in rows if row.kind is Kind.CALL and front_end.FOLDER in row.label]
    if contract and len(rounds) > 1:
        plan = context("plan", archive=[f"{rounds[1]}-{rows[-1].id}"], promote=contract[:1], commit=True)
        agent.use(plan, saying="I will archive the components, and keep the contract at the top.")
    finding = back_end.mend(agent, "order")
    agent.finish(f"The checkout's tests all pass. {finding} That is mended too.")


def fill_with_back_end(agent: Agent) -> None:
    """The model tidies no more, so the autopilot has to."""
    names = list(back_end.RESOURCES)[1:]
    for visit, (*others, last) in product(range(2), batched(names, 3)):
        agent.hear(f"Do the same for {'s, '.join(others)}s and {last}s.")
        findings = [back_end.mend(agent, name, visit) for name in (*others, last)]
        agent.finish(f"{' '.join(findings)} All mended, and their tests pass.")
        if (now := _context(agent)) and any(cut.by is Actor.AUTOPILOT for cut in now.cuts):
            return


def recall_declines(agent: Agent) -> None:
    agent.hear("Turn each refusal that we saw earlier into a 402, and say whether the customer may retry.")
    agent.use(context("search", query="decline_code"), saying="That output is far back. I will search for it.")
    with suppress(ApertureError):
        hits = ask(Search(target=Target(session=agent.client.session), query="D59_SUSPECTED")).hits
        if hits:
            agent.use(context("recall", ids=[min((hit.id for hit in hits), key=lambda id: int(id[1:]))]))
    agent.use(write("api/fernery/declines.py", DECLINES), saying="Those are the six codes, verbatim.")
    agent.use(bash("pytest -q api/tests/test_declines.py", "6 passed in 0.31s"))
    agent.finish("All six decline codes answer 402. D54_EXPIRED and D59_SUSPECTED forbid a retry.")


def do_chores(agent: Agent) -> None:
    for visit in count(2):
        for name in back_end.RESOURCES:
            agent.hear(f"CI found another fault in {name}s. Have a look.")
            agent.finish(f"{back_end.mend(agent, name, visit)} Mended.")


def _context(agent: Agent) -> Context | None:
    with suppress(ApertureError):  # the user has had it forgotten
        return ask(GetContext(target=Target(session=agent.client.session)))
    return None


def _rows(agent: Agent) -> list[BlockRow]:
    now = _context(agent)
    return now.rows if now else []

import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol import commands
from aperture_ctx.engine.protocol.records import Actions, Compress
from kit import Call, context, edit, reads, shell
from kit.writer import chat, prose

GOOD = (
    "The user said never to touch the billing tables. Changed login.py and session.py to use retry_limit."
    " `make check` still fails: test_expiry raises TimeoutError."
)


@pytest.fixture
def agent(world):
    agent = world.client("claude")
    agent.turn(
        "Fix the login. Never touch the billing tables.",
        *reads("login", 6),
        edit("src/login.py"),
        edit("src/session.py"),
        Call("edit", {"path": "src/absent.py", "old": "a", "new": "b"}, "No such file.", failed=True),
        shell("make lint", failed=True),
        shell("make lint"),
        Call("shell", {"command": "make check"}, "running\nFAILED test_expiry: TimeoutError", failed=True),
        answer="It now obeys retry_limit.",
    )
    agent.turn("Raise retry_limit", answer="Raised.")
    agent.turn("Thanks")
    return agent


def first_turn(agent):
    """With the user's request, which leaves only if it is named."""
    request = agent.row("Fix the login").id
    return [request, f"{request}-{agent.row('It now obeys').id}"]


def propose(agent, summary, then="preview", ids=None):
    actions = Actions(compress=[Compress(ids or first_turn(agent), summary)])
    return agent.ask(commands.Propose, actions=actions, then=then).plan


def test_a_good_summary_keeps_every_fact_and_gets_no_additions(agent):
    plan = propose(agent, GOOD)
    assert (plan.quality.kept, plan.quality.missing, plan.quality.added) == (1, [], 0)
    assert 0 < plan.quality.ratio < 0.02
    assert plan.actions.compress[0].summary == GOOD


def test_each_kind_of_fact_is_missed(agent):
    assert propose(agent, "Did some work.").quality.missing == [
        '"Never touch the billing tables."',
        "src/login.py",
        "src/session.py",
        "make check | FAILED test_expiry: TimeoutError",
        "retry_limit",
    ]
    assert propose(agent, GOOD.replace("session.py", "another file")).quality.kept == pytest.approx(0.8)


def test_the_words_of_a_rule_do_not_keep_it(agent):
    assert "Never touch" in propose(agent, "Touched the billing tables.").quality.missing[0]


def test_preview_stage_and_commit_agree_and_add_the_facts_once(agent):
    previewed, staged = propose(agent, "Did some work."), propose(agent, "Did some work.", "stage")
    (shown,) = agent.ask(commands.GetContext).plans
    committed = agent.ask(commands.Commit).plan
    assert previewed.quality == staged.quality == shown.quality == committed.quality
    assert (committed.quality.kept, committed.quality.added) == (0, 5)
    agent.turn("Go on")
    (note,) = agent.view.holding("Did some work.")
    assert note.kind == "result"
    assert note.text.count("FAILED test_expiry") == note.text.count("src/session.py") == 1
    assert agent.view.holding("FAILED test_expiry") == [note]


def test_the_model_sees_its_score(agent):
    agent.say("Tidy up")
    answer = agent.use(context("plan", compress=[{"ids": first_turn(agent), "summary": "Edited login.py."}]))
    assert "25%" in answer
    assert "session.py" in answer


def test_a_summary_that_saves_nothing_is_rejected(agent):
    with pytest.raises(ApertureError, match=r"saves nothing: .* takes \d+k tokens, and it replaces \d+k"):
        propose(agent, prose("Rambling", 20_000), "stage")
    assert agent.ask(commands.GetContext).plans == []


def test_the_model_cannot_nest_a_summary_into_a_longer_one(agent):
    propose(agent, GOOD, "commit")
    agent.turn("Go on")
    agent.say("Tidy up")
    longer = [{"ids": first_turn(agent), "summary": f"{GOOD} {prose('More', 300)}"}]
    assert "saves nothing" in agent.use(context("plan", compress=longer, commit=True))


def test_a_compress_that_swallows_a_summary_carries_it_over(world):
    client = world.client("chat-sdk")
    chat(client, 6)
    first, second, fourth = (client.row(f"Answer {number}:").id for number in (1, 2, 4))
    propose(client, "The ferry leaves at 7. Marta has the key.", "commit", [f"{first}-{second}"])
    chat(client, 1)
    plan = propose(client, "At 7 the ferry is leaving. Bikes go free.", "commit", [f"{first}-{fourth}"])
    assert plan.quality.missing == ["Marta has the key."]
    chat(client, 1)
    assert "Marta has the key." in client.view.holding("Bikes go free.")[0].text


def test_an_edit_is_scored_and_taken_as_it_is(agent):
    propose(agent, "Did some work.", "commit")
    agent.turn("Go on")
    plan = agent.ask(commands.EditSummary, at=agent.row("It now obeys").id, text=" Only login.py matters.\n").plan
    assert plan.quality.kept == pytest.approx(0.2)
    agent.turn("And on")
    assert agent.view.has("Only login.py matters.")
    assert not any(map(agent.view.has, ("Did some work.", "billing tables", "session.py")))
    agent.undo()
    agent.turn("Back")
    assert agent.view.has("Did some work.")


def test_an_edit_needs_a_summary_and_a_text(agent):
    at = agent.row("It now obeys").id
    with pytest.raises(ApertureError, match=f"No summary stands for {at}"):
        agent.ask(commands.EditSummary, at=at, text="Anything")
    propose(agent, GOOD, "commit")
    with pytest.raises(ApertureError, match="empty"):
        agent.ask(commands.EditSummary, at=at, text=" ")


def test_work_that_the_user_went_back_from_stays_out_of_a_summary(agent):
    agent.ask(commands.MakeCheckpoint, name="before")
    agent.turn("Try another way", *reads("other", 2), edit("src/abandoned.py"))
    agent.ask(commands.GoBack, name="before")
    agent.turn("Start again")
    agent.turn("Go on")
    propose(agent, GOOD, "commit", [f"b1-{agent.row('Start again').id}"])
    agent.turn("And on")
    assert not agent.view.has("abandoned.py")

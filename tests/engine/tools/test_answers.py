import json

import pytest
from conformance.stories import seen, tokens, two_tasks, untouched

from aperture_ctx.engine.tools.answers import retract_plans
from aperture_ctx.engine.tools.declarations import ACKNOWLEDGEMENT
from kit import Call, Refused, ToolCall, context, read, reads

PRINTED = json.dumps({"content": [{"type": "text", "text": ACKNOWLEDGEMENT}]}, separators=(",", ":"))
PLAN = "tools.mcp__aperture__context_plan({archive: ['b1-',], commit: true /* now */,})"


def script(source, *printed):
    return Call("exec", {"input": source}, "\n".join(printed))


@pytest.fixture
def codex(world):
    """Sends a script as it is written here."""
    codex = world.client("codex")
    usual = codex._tool_call
    codex._tool_call = lambda call: ToolCall("exec", call.arguments["input"]) if call.action == "exec" else usual(call)
    return codex


def test_whatever_else_the_result_holds_stays(claude):
    words = "<system-reminder>\nThe user sent a new message while you were working:\nStop\n</system-reminder>"
    claude.say("How full?")
    answer = claude.use(Call("context_status", {}, f"{ACKNOWLEDGEMENT}\n\n{words}"))
    assert answer.startswith("Context: ")
    assert answer.endswith(f"\n\n{words}")
    assert "not connected" not in answer


@pytest.mark.parametrize(
    "call",
    [
        Call("mcp__other__context_plan", {"archive": ["b1-"], "commit": True}, ACKNOWLEDGEMENT),
        Call("context_plan", {"archive": ["b1-"], "commit": True}, f"the user said: {ACKNOWLEDGEMENT}", failed=True),
        Call("context_plan", {"archive": ["b1-"], "commit": True}, f"The user rejected permission: {ACKNOWLEDGEMENT}"),
        Call("shell", {"command": f"echo {PLAN}"}, ACKNOWLEDGEMENT),
    ],
)
def test_only_a_real_acknowledged_call_runs(claude, call):
    two_tasks(claude)
    claude.turn("Tidy up", call)
    assert untouched(claude)


@pytest.mark.parametrize(
    "call",
    [
        script(f'text("{PLAN}") // {PLAN}', PRINTED),
        script(f"text(await {PLAN})", '{"content":[{"type":"text","text":"no"}],"isError":true}', ACKNOWLEDGEMENT),
    ],
)
def test_a_script_that_only_mentions_a_call_or_was_refused_does_nothing(codex, call):
    two_tasks(codex)
    codex.turn("Tidy up", call)
    assert untouched(codex)


def test_observe_mode_adds_nothing(world, claude, ask):
    world.configure(mode="observe")
    two_tasks(claude)
    assert "not connected" in ask("plan", archive=["b1-"], commit=True)
    assert untouched(claude)


def test_a_retry_does_not_run_a_call_again(claude):
    two_tasks(claude)
    claude.say("Tidy up")
    claude.step(context("plan", archive=["b1-"], commit=True))
    assert claude.lose_reply() == claude.answer()
    assert claude.status.cuts == 1


def test_a_script_runs_its_calls_and_keeps_its_other_output(codex):
    old, _ = two_tasks(codex)
    search = f'tools.mcp__aperture__context_search({{"query": `{old[1].needle}`}})'
    codex.say("Tidy up")
    answer = codex.use(script(f"text(await {search}); text(6 * 7); text(await {PLAN})", PRINTED, "42", PRINTED))
    assert answer.index(old[1].needle) < answer.index("\n42\n") < answer.index("\nCommitted")
    assert seen(codex, old) == []


@pytest.mark.parametrize(
    ("source", "printed", "complaint"),
    [
        (f"for (const n of [1, 2]) text(await {PLAN})", 2, "outside any loop"),
        (f"text(await (flag ? {PLAN} : tools.mcp__aperture__context_status()))", 1, "outside any loop"),
        ("text(await tools.mcp__aperture__context_plan({archive: all, commit: true}))", 1, "no variables"),
        ("text(await tools.mcp__aperture__context_plan({archive: [`b${n}-`], commit: true}))", 1, "no variables"),
    ],
)
def test_a_script_that_cannot_be_read_for_certain_does_nothing(codex, source, printed, complaint):
    old, _ = two_tasks(codex)
    codex.say("Tidy up")
    answer = codex.use(script(source, *[PRINTED] * printed))
    assert complaint in answer
    assert "not connected" not in answer
    assert seen(codex, old) == old


def test_parallel_answers_share_the_room(world, claude):
    world.configure(ceiling=40_000, mode="suggest")
    files = reads("big", 3, lines=450)
    claude.turn("Read them", *files)
    calls = [context("recall", ids=[claude.row(file).id]) for file in files] + [context("status")]
    claude.turn("Again", calls)
    assert 36_000 < tokens(claude) < 40_000
    assert all("nearly full" in claude.answer_to(call) for call in calls[:3])
    assert "Archived: nothing" in claude.answer_to(calls[3])


def test_a_full_context_can_still_be_cleared(world, claude, ask):
    world.configure(ceiling=10_000, mode="suggest")
    claude.turn("Read them", *reads("big", 6), big := read("last.py", lines=400))
    assert "frees" in ask("status")
    assert big.needle not in ask("recall", ids=[claude.row(big).id])


def test_an_answer_about_a_withdrawn_plan_can_be_taken_back(world, claude):
    two_tasks(claude)
    claude.say("Tidy up")
    claude.step(call := Call("context_plan", {"archive": ["b1-"], "commit": True}, f"{ACKNOWLEDGEMENT}\nMore"))
    world.provider.fail_next(529, "Overloaded")
    with pytest.raises(Refused):
        claude.answer()
    conversation = world.proxy.hub.roster.get(claude.conversation)
    with conversation.change():
        retract_plans(conversation)
    claude.answer()
    assert claude.answer_to(call) == "Nothing was done: the provider refused this cut. Carry on without it.\nMore"


def test_a_recall_that_passes_the_hard_threshold_is_still_read_whole(world, claude, ask):
    world.configure(ceiling=40_000, soft=77, medium=78)
    claude.turn("Read them", big := read("big.py", lines=450), *reads("more", 11))
    block = claude.row(big).id
    assert claude.status.cuts == 0
    assert big.output in ask("recall", ids=[block])
    assert claude.status.cuts == 1

import json
import re

from conformance.stories import finish_task, tokens

from aperture_ctx.engine.tokens import count
from kit import context, read, reads


def test_the_first_request_has_a_status(ask):
    answer = ask("status")
    assert '"Go on" (current)' in answer
    assert "No ready plan" in answer


def test_the_heaviest_finished_work_comes_first(claude, ask):
    for name, rounds in (("small", 2), ("large", 8), ("recent", 18)):
        finish_task(claude, name, rounds)
    rows = re.findall(r'^b[\db-]+ "(.+?)"', ask("status"), re.MULTILINE)
    assert (rows[0], rows[-1], len(rows)) == ("Work on large", "Go on", 4)


def test_the_ready_plan_can_be_sent_as_it_is_and_costs_what_it_says(claude):
    finish_task(claude, "login", 45)
    finish_task(claude, "docs", 16)
    claude.say("A new task")
    claude.step(status := context("status"))
    claude.step(context("search", query="nothing"))
    ready = re.search(r"archive=(\[.+?\]), commit=true\)\. Context \d+k -> ([\d.]+)k", claude.answer_to(status))
    claude.use(context("plan", archive=json.loads(ready[1]), commit=True))
    assert abs(tokens(claude) - float(ready[2]) * 1000) < 2000


def test_it_stays_short_at_any_size(world, claude, ask):
    world.configure(mode="suggest")
    for task in range(60):
        claude.turn(f"{task} 長い依頼の文章です。" * 20, reads(f"{'deep_name_' * 8}{task}", 3, lines=12))
    claude.commit(pin=[f"b{number}" for number in range(10, 500, 30)], archive=["b100-b200"])
    overview, detail = ask("status"), ask("status", ids=["b1-"])
    assert count(overview) < 1500
    assert "other requests" in overview
    assert "(current)" in overview
    assert overview.endswith('context_status(ids=["bN-bM"]).')
    assert count(detail) < 1500
    assert detail.endswith("narrower range.")


def test_a_range_in_detail(claude, ask):
    first, other, again, last = read("a.py"), read("b.py"), read("a.py", version=2), read("c.py")
    claude.turn("Look", first, other, again, last)
    claude.commit(archive=[claude.row(other).id], pin=[claude.row(last).id])
    rows = ask("status", ids=claude.rounds(first, other, again, last)).splitlines()
    assert [row.partition(" ")[2].partition(" |")[0] for row in rows] == [f"Read {name}.py" for name in "abac"]
    assert rows[0].endswith(f"outdated: read again in {claude.row(again).id}")
    assert "archived" in rows[1]
    assert rows[3].endswith("pinned")

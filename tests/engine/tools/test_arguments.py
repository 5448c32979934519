import pytest

from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.engine.protocol.records import Compress
from aperture_ctx.engine.tools.arguments import Arguments


def plan(**given):
    return Arguments("context_plan", given)


@pytest.mark.parametrize(
    "given",
    [
        ["b3", "b7-b9"],
        "b3 b7-b9",
        "b3, b7 - b9",
        ["b3", "b7 to b9"],
        '["b3", "b7-b9"]',
        "['b3','b7-b9']",
        ["b3,b7-b9"],
    ],
)
def test_ids_in_any_usual_form(given):
    assert plan(archive=given).ids("archive") == ["b3", "b7-b9"]


def test_numbers_are_ids():
    assert plan(archive=7).ids("archive") == ["7"]
    assert Arguments("context_recall", {"id": [7, 8]}).ids("ids") == ["7", "8"]


@pytest.mark.parametrize(("given", "meant"), [(True, True), ("true", True), (1, True), ("False", False), (None, False)])
def test_flags(given, meant):
    assert plan(commit=given).flag("commit") is meant


@pytest.mark.parametrize(
    "given",
    [
        [{"ids": ["b3"], "summary": "Done."}],
        {"ids": "b3", "summary": "Done."},
        '[{"ids": ["b3"], "summary": "Done."}]',
        ['{"ids": ["b3"], "summary": "Done."}', {"ids": [], "summary": ""}],
    ],
)
def test_summaries(given):
    assert plan(compress=given).summaries("compress") == [Compress(["b3"], "Done.")]


def test_what_clients_add_and_what_is_left_blank_is_ignored():
    arguments = plan(wait_for_previous=True, archive=["b3"], restore=None, pin="", compress=[], note="")
    assert (arguments.ids("restore"), arguments.ids("pin"), arguments.summaries("compress")) == ([], [], [])


def test_all_arguments_in_one_string():
    assert plan(input='{"archive": ["b3"]}').ids("archive") == ["b3"]
    assert plan(input="").ids("archive") == []


@pytest.mark.parametrize(
    ("read", "complaint"),
    [
        (lambda: plan(remove=["b3"]), "no argument 'remove'. It takes archive, compress"),
        (lambda: plan(input='{"archive": ['), "not a valid JSON object"),
        (lambda: plan(archive=[{"from": 3}]).ids("archive"), r'archive=\["b3", "b7-b20"\]'),
        (lambda: plan(archive=True).ids("archive"), "list of ids"),
        (lambda: plan(commit="later").flag("commit"), "true or false"),
        (lambda: plan(compress=["b3-b9"]).summaries("compress"), "use archive"),
        (lambda: plan(compress=[{"summary": "Done."}]).summaries("compress"), '"ids"'),
        (lambda: Arguments("context_search", {"query": {"a": 1}}).text("query"), "takes a string"),
    ],
)
def test_anything_else_is_told_what_to_send(read, complaint):
    with pytest.raises(ApertureError, match=complaint):
        read()

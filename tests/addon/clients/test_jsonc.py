import json
import random

import pytest

from aperture_ctx.addon.clients import jsonc

TEXTS = [
    "{}",
    '{"a":"https://x"}',
    '{\n\t"a": [1, 2]\n}\n',
    '// top\n{\n    "a": "http://x/*y*/,}", // why\n    "b": {"c": null}, /* "d": 1, */\n}\n',
    '{\n  "a": 1 // why\n  // "b": 2\n}',
    "{\n  // nothing yet\n}",
]


def test_comments_and_trailing_commas_are_not_looked_for_in_strings():
    assert jsonc.loads(TEXTS[3]) == {"a": "http://x/*y*/,}", "b": {"c": None}}


def test_an_error_names_its_line():
    with pytest.raises(ValueError, match="line 3"):
        jsonc.loads('/* a\nb */ {\n"a" 1}')


@pytest.mark.parametrize("text", TEXTS)
def test_remove_reverses_put(text):
    value = {"é": ["x", True]}
    added = jsonc.put(text, ("new",), value)
    assert jsonc.loads(added) == jsonc.loads(text) | {"new": value}
    assert jsonc.remove(added, ("new",)) == text


def test_a_comment_stays_on_its_line_and_the_indent_is_followed():
    assert jsonc.put('{\n\t"a": 1 // why\n}', ("b",), [2]) == '{\n\t"a": 1, // why\n\t"b": [\n\t\t2\n\t]\n}'


def test_removing_does_not_comment_out_what_follows():
    assert jsonc.loads(jsonc.remove('{"a": 1, // why\n"b": 2, "c": 3}', ("b",))) == {"a": 1, "c": 3}


@pytest.mark.parametrize("seed", range(30))
def test_strict_json_stays_strict_through_any_edits(seed):
    chance, values = random.Random(seed), {"list": [0]}
    text = json.dumps(values, indent=chance.choice([None, 2, "\t"]))
    for number in range(20):
        key = chance.choice("abc")
        if key in values and chance.random() < 0.6:
            text = jsonc.remove(text, (key,))
            del values[key]
        else:
            values[key] = chance.choice([number, "//", {"k": [number]}, []])
            text = jsonc.put(jsonc.put(text, (key,), values[key]), ("list", len(values["list"])), number)
            values["list"].append(number)
        assert json.loads(text) == values

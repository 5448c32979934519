from kit import Call, read


def test_a_line_that_many_blocks_hold_is_given_once(claude, ask):
    files = [Call("read", {"path": "a.py"}, f"top\n{number}\tdef load_settings():") for number in (7, 9)]
    claude.turn("Look", *files)
    first, second = (claude.row(file).id for file in files)
    assert ask("search", query="load_settings").splitlines()[:2] == [
        f"{second} line 2: 9\tdef load_settings():",
        f"    (Read a.py; in view; also in {first})",
    ]


def test_with_no_exact_match_it_says_so_and_loosens(claude, ask):
    claude.turn("Look", file := read("a.py"))
    answer = ask("search", query=f'"{file.needle}()" definition')
    assert answer.startswith("No block holds exactly that.")
    assert f"\n{claude.row(file).id} line 42: " in answer
    assert ask("search", query="quux !!").startswith("No match")
    assert ask("search", query="?!?").startswith("No match")

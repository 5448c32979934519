import pytest

from aperture_ctx.engine.calls import Effect
from aperture_ctx.engine.calls.shell import describe_command

COMMANDS = {
    Effect.READ: ["cat a", "nl -ba a | sed -n '1,9p'", "head -n 5 a; echo ---; tail -3 b", "bash -lc 'cat a'"],
    Effect.LOOK: [
        *(
            "rg -n 'a > b; rm c' src 2>/dev/null | head",
            "cat a | grep x",
            "cat *.py",
            "git -C x log -3",
            "git branch -a",
        ),
        *("git stash list", "gh pr view 3", "find . -name '*.py' | xargs wc -l", "curl -fsS localhost", "ls # > a"),
        *("for f in a b; do wc $f; done", "grep '$(rm a)' b", "diff <(ls a) <(ls b)", ""),
        *("gh api x --jq .content | base64 -d", "gh pr create --help", "mkdir --version"),
    ],
    Effect.CHECK: [
        *("pytest -k auth 2>&1 | tail", "CI=1 timeout 60 uv run python -m pytest", "npm run test:unit", "make"),
        *("mise exec -- go vet ./...", ".venv/bin/ruff format --check", "cat a && cargo clippy", "gofmt -l ."),
    ],
    Effect.CHANGE: ["echo a >> b", "sed -i '' s/a/b/ f", "ruff check --fix", "gofmt -w a.go && go test", "ls &> out"],
    Effect.ACT: [
        *("git commit -m x", "git branch -D a", "git tag v1", "git stash", "find . -delete", "ls | xargs rm", "./run"),
        *('echo "$(deploy)"', "X=`deploy`", "gh api x -f a=b", "curl -sX POST x", "npm install", "make deploy"),
        *("python - <<E\nprint(1)\nE", "cat 'open", "awk '{print > \"a\"}' b", "cat a & kill 1", "go run test"),
        *("./deploy prod --help", "base64 -o out a"),
    ],
}


@pytest.mark.parametrize(("command", "effect"), [(c, effect) for effect, cs in COMMANDS.items() for c in cs])
def test_a_command_has_its_strongest_effect(command, effect):
    assert describe_command(command).effect is effect


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("cd /repo && pytest -k auth 2>&1", "pytest -k auth"),
        ("sed -n '1,80p' src/app.py", "Read src/app.py:1-80"),
        ("cat src/a.py src/b.py", "Read a.py, b.py"),
        ("ls /home/me/work/repo/src/app", "ls …/repo/src/app"),
        (f"git add {'file ' * 30}&& git commit -m Fix && git status", "git commit -m Fix"),
        ('git commit -m "$(cat <<\'EOF\'\nSay "a > b" in `docs`\nEOF\n)"', 'git commit -m "Say "a > b" in `docs`"'),
        ("echo \x1b[2J", "echo [2J"),
    ],
)
def test_labels(command, label):
    assert describe_command(command).label == label


def test_paths_follow_the_folder():
    call = describe_command("cd src && cat 'a b.py' ../c.py", "/repo")
    assert (call.reads, call.whole, call.command) == (("/repo/src/a b.py", "/repo/c.py"), True, "cat 'a b.py' ../c.py")


@pytest.mark.parametrize("command", ["cat a | head", "sed -n 1,80p a", "tail -n 3 a", "cat a | sed -n 2p"])
def test_part_of_a_file_is_not_the_whole(command):
    call = describe_command(command)
    assert (call.reads, call.whole) == (("a",), False)


def test_a_heredoc_is_text_and_not_commands():
    call = describe_command("cat > a.py <<'EOF'\nrm it's > b\nEOF\ncat c >> d")
    assert (call.effect, call.changes, call.creates, call.reads) == (Effect.CHANGE, ("a.py", "d"), ("a.py",), ())

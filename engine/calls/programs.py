"""What one program does, judged by its name and arguments. Whatever is not known to be harmless acts."""

import re
from collections.abc import Callable, Container
from itertools import pairwise

from aperture_ctx.engine.calls.call import Call, Effect


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


LOOKS, CHECKS, ACTS = Call(Effect.LOOK), Call(Effect.CHECK), Call(Effect.ACT)

# Shell syntax, and commands that neither show nor change anything of note.
NEUTRAL = _set(
    "echo printf true false : cd pushd popd export unset set sleep wait exit for done fi esac } [ [[ test read"
)
KEYWORDS = _set("if then else elif while until do ! {")
WRAPPERS = _set("time env nice nohup command timeout gtimeout xargs npx bunx uvx stdbuf")
RUNNERS = {
    *((tool, "run") for tool in ("uv", "poetry", "pipenv", "pdm", "hatch")),
    *((tool, "exec") for tool in ("mise", "bundle", "pnpm", "npm", "yarn")),
}
WRAPPER_OPTION = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?|\{\}", re.DOTALL)
ASSIGNMENT = re.compile(r"\w+=")

PRINTERS = _set("cat nl bat less more")
LOOKERS = _set(
    "grep egrep fgrep rg ag ack ls tree wc pwd which whereis type file stat du df diff cmp comm uniq cut tr column jq "
    "basename dirname realpath readlink date whoami id uname hostname printenv ps pgrep lsof uptime nproc free xxd od "
    "hexdump strings shasum sha256sum md5 md5sum seq paste tac rev fold man"
)
LOOKERS_UNLESS = {
    "find": _set("-delete -exec -execdir -ok -okdir -fprint -fprintf -fls"),
    "fd": _set("-x -X --exec --exec-batch"),
    "sort": _set("-o --output"),
    "base64": _set("-o --output"),
    "yq": _set("-i --inplace"),
}
CHECKERS = _set(
    "pytest py.test unittest tox nox mypy pyright flake8 pylint py_compile compileall tsc tsgo jest vitest mocha "
    "golangci-lint staticcheck govulncheck shellcheck actionlint markdownlint rspec rubocop phpunit ctest gcc g++ "
    "eslint clang javac rustc ninja runtests.py"
)
FORMATTERS_THAT_WRITE = _set("black isort rustfmt")
FORMATTERS_THAT_PRINT = _set("gofmt gofumpt goimports prettier clang-format shfmt")
TASK_RUNNERS = _set(
    "npm pnpm yarn bun deno make just task mise go cargo mix dotnet mvn gradle gradlew swift zig rake ruff biome turbo "
    "nx playwright bazel"
)
OPTIONS_WITH_VALUES = _set("-C -c -R --repo --prefix --filter -F --workspace -w --cwd --dir --git-dir --work-tree")
CHECK_TASK = re.compile(r"(tests?|lint|build|check|type-?check|vet|clippy|compile|verify|bench|credo|tsc)([:_-].*)?")
FORMAT_TASK = re.compile(r"(fmt|format|fix|.*:fix)([:_-].*)?")
WRITE_OPTIONS = _set("--fix --write")
CHECK_OPTIONS = _set("--check --check-only --diff --check-formatted --dry-run")

LOOKING_SUBCOMMANDS = {
    "git": _set(
        "status log diff show blame grep ls-files ls-tree ls-remote rev-parse rev-list describe shortlog cat-file "
        "merge-base name-rev for-each-ref show-ref check-ignore diff-tree range-diff cherry count-objects"
    ),
    "go": _set("list doc version"),
    "npm": _set("ls list view outdated why"),
    "pip": _set("list show freeze"),
    "cargo": _set("tree metadata"),
    "docker": _set("ps images logs inspect"),
    "kubectl": _set("get describe logs"),
}
GIT_LISTS = _set("branch tag remote reflog")  # when given no name
GIT_LISTING_WORDS = _set("--list -l --get --get-all --contains --merged --no-merged --points-at")
GIT_ALTERING_OPTIONS = _set("-d -D -m -M -u --delete --unset-upstream --set-upstream-to --edit-description")
GH_LOOKS = _set("view list diff checks status watch")
GH_SENDS = re.compile(r"-[XFf]|--(method|field|raw-field|input)")
CURL_SENDS_OR_SAVES = re.compile(r"-[A-Za-z]{0,8}[XdFToOK]|--(request|data|form|json|upload|output|remote-name|config)")
IN_PLACE = re.compile(r"-[a-zA-Z0-9]{0,4}i|--in-place")
SED_RANGE = re.compile(r"(\d+(,(\d+|\$|\+\d+))?p;? ?)+")
SED_WRITES = re.compile(r"(^|[;/\d$}]) ?[gI]*[we]( |$)")
AWK_ACTS = re.compile(r"system ?\(|print[^;{}]{0,200}[>|]|inplace")


def unwrapped(words: list[str]) -> list[str]:
    """The program that really runs: without keywords, variables and programs that only start another."""
    at = 0
    while at < len(words):
        word, following = words[at].rpartition("/")[2], words[at + 1] if at + 1 < len(words) else ""
        if word in KEYWORDS or ASSIGNMENT.match(words[at]):
            at += 1
        elif (word, following) in RUNNERS or (word.startswith("python") and following == "-m"):
            at = _past_options(words, at + 2)
        elif word in WRAPPERS and following not in ("", "-v"):
            at = _past_options(words, at + 1)
        else:
            return [word, *words[at + 1 :]]
    return []


def _past_options(words: list[str], at: int) -> int:
    while at < len(words) and WRAPPER_OPTION.fullmatch(words[at]):
        at += 1
    return at


def effect_of(name: str, arguments: list[str]) -> Call:
    # After other words, a script may ignore `--help`.
    if arguments in (["--version"], ["--help"]) or (name in ("git", "gh") and arguments[-1:] == ["--help"]):
        return LOOKS
    if name in PRINTERS:
        return _reading(_operands(arguments), whole=True)
    if name in LOOKERS:
        return LOOKS
    if name in LOOKERS_UNLESS:
        return LOOKS if LOOKERS_UNLESS[name].isdisjoint(arguments) else ACTS
    if name in SPECIAL:
        return SPECIAL[name](arguments)
    operands = _operands(arguments, OPTIONS_WITH_VALUES if name in TASK_RUNNERS else ())
    if operands and operands[0] in LOOKING_SUBCOMMANDS.get(name, ()):
        return LOOKS
    return _development_tool(name, arguments, operands)


def _development_tool(name: str, arguments: list[str], operands: list[str]) -> Call:
    formats = name in FORMATTERS_THAT_WRITE or (
        name in FORMATTERS_THAT_PRINT and not {"-w", "-i"}.isdisjoint(arguments)
    )
    checks = name in CHECKERS or name in FORMATTERS_THAT_PRINT
    if name in TASK_RUNNERS:
        if operands[:1] == ["run"] and name not in ("go", "cargo"):
            operands = operands[1:]
        task, *operands = operands or [""]
        formats = bool(FORMAT_TASK.fullmatch(task))
        checks = bool(CHECK_TASK.fullmatch(task)) or task in CHECKERS or (name, task) == ("make", "")
    elif name.startswith("python") and operands:
        checks = operands[0].rpartition("/")[2] in CHECKERS or operands[:2] == ["manage.py", "test"]
    elif name == "node":
        checks = "--test" in arguments or "--check" in arguments
    if not (formats or checks):
        return ACTS
    if CHECK_OPTIONS.isdisjoint(arguments) and (formats or not WRITE_OPTIONS.isdisjoint(arguments)):
        return _changing([path for path in operands if "." in path.rpartition("/")[2].strip(".")])
    return CHECKS


def _operands(arguments: list[str], with_values: Container[str] = ()) -> list[str]:
    pairs = pairwise(["", *arguments])
    return [word for before, word in pairs if word and word[0] != "-" and before not in with_values]


def _reading(paths: list[str], *, whole: bool = False) -> Call:
    return Call(Effect.READ, reads=tuple(paths), whole=whole) if paths else LOOKS


def _changing(paths: list[str], *, creates: bool = False) -> Call:
    return Call(Effect.CHANGE, changes=tuple(paths), creates=tuple(paths) if creates else ())


def _script_and_files(arguments: list[str]) -> tuple[str, list[str]]:
    scripts = [word for before, word in pairwise(arguments) if before == "-e"]
    operands = _operands(arguments, ("-e",))
    return (";".join(scripts), operands) if scripts else ("".join(operands[:1]), operands[1:])


def _sed(arguments: list[str]) -> Call:
    script, files = _script_and_files(arguments)
    if any(map(IN_PLACE.match, arguments)):
        return _changing(files)
    if SED_RANGE.fullmatch(script[:200]):
        return _reading(files, whole=script == "1,$p")
    return ACTS if SED_WRITES.search(script[:2000]) or "-f" in arguments else LOOKS


def _perl(arguments: list[str]) -> Call:
    return _changing(_script_and_files(arguments)[1]) if any(map(IN_PLACE.match, arguments)) else ACTS


def _git(arguments: list[str]) -> Call:
    subcommand, *rest = _operands(arguments, OPTIONS_WITH_VALUES) or ["status"]
    if subcommand in LOOKING_SUBCOMMANDS["git"]:
        return LOOKS
    if subcommand in (*GIT_LISTS, "stash", "worktree", "config") and GIT_ALTERING_OPTIONS.isdisjoint(arguments):
        shows = subcommand not in ("branch", "tag") and rest[:1] in (["list"], ["show"], ["get-url"])
        if shows or (subcommand in GIT_LISTS and not rest) or not GIT_LISTING_WORDS.isdisjoint(arguments):
            return LOOKS
    if subcommand in ("restore", "rm", "mv") or (subcommand == "checkout" and "--" in arguments):
        return Call(Effect.ACT, changes=tuple(arguments[arguments.index("--") + 1 :] if "--" in arguments else rest))
    return ACTS


def _gh(arguments: list[str]) -> Call:
    group, action, *_ = [*_operands(arguments, OPTIONS_WITH_VALUES), "", ""]
    if group == "api":
        return ACTS if any(map(GH_SENDS.match, arguments)) else LOOKS
    return LOOKS if group == "search" or action in GH_LOOKS else ACTS


def _end_of_files(arguments: list[str]) -> Call:
    return _reading(_operands(arguments, ("-n", "-c")))


SPECIAL: dict[str, Callable[[list[str]], Call]] = {
    "head": _end_of_files,
    "tail": _end_of_files,
    "sed": _sed,
    "perl": _perl,
    "git": _git,
    "gh": _gh,
    "awk": lambda arguments: ACTS if any(AWK_ACTS.search(word[:2000]) for word in arguments) else LOOKS,
    "curl": lambda arguments: ACTS if any(map(CURL_SENDS_OR_SAVES.match, arguments)) else LOOKS,
    "tee": lambda arguments: _changing(_operands(arguments), creates="-a" not in arguments),
    "touch": lambda arguments: _changing(_operands(arguments)),
    "mkdir": lambda arguments: _changing([]),
    "cp": lambda arguments: _changing(_operands(arguments)[-1:]),
    "mv": lambda arguments: _changing(_operands(arguments)),
    "rm": lambda arguments: Call(Effect.ACT, changes=tuple(_operands(arguments))),
    "command": lambda arguments: LOOKS,  # only `command -v` and a bare `env` are left by `unwrapped`
    "env": lambda arguments: LOOKS,
}

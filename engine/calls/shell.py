"""What a whole shell command does, and what a patch does."""

import re

from msgspec.structs import replace

from aperture_ctx.engine.calls import programs, syntax
from aperture_ctx.engine.calls.call import Call, Effect, combined, files_label, located, one_line

DEEPEST = 3  # shells and substitutions inside one another
SHELLS = ("sh", "bash", "zsh")
SHELL_SCRIPT_OPTION = re.compile(r"-[a-z]*c")
LEADING_CD = re.compile(r"""(?:\s*+cd [ \t]*+(?:"[^"]*+"|'[^']*+'|[^\s;&|]++)[ \t]*+(?:&&|;|\n))*+\s*+""")
NOISE = re.compile(r""" 2>&1| 2> ?/dev/null|\\\n|\$\(cat <<-?['"]?\w{1,20}['"]?\n|\n[A-Z]{1,20}\n\)""")
PREPARATIONS = ("git add ", "mkdir ")
LINE_RANGE = re.compile(r"""sed -n ['"]?(\d{1,9}),(\d{1,9})p['"]?(?:\s|$)""")
NOT_A_FILE = re.compile(r"^/dev/|[$*?`{]")
PATCH_FILE = re.compile(r"\n\*\*\* (Add File|Update File|Delete File|Move to): ([^\n]++)")
PATCH_VERBS = {"Add File": "Write", "Delete File": "Delete"}


def describe_command(command: str, folder: str = "") -> Call:
    steps = _steps(command, folder, DEEPEST)
    command = LEADING_CD.sub("", command, count=1).rstrip()
    call = combined(steps, "", command)
    if call.effect is Effect.READ and call.reads:
        ranges = LINE_RANGE.findall(command[:1000])
        lines = "-".join(ranges[0]) if len(ranges) == len(steps) == 1 else ""
        paths = [path.removeprefix(f"{folder}/") if folder else path for path in call.reads]
        return replace(call, label=files_label("Read", [f"{paths[0]}:{lines}"] if lines and not paths[1:] else paths))
    label = _tidied(command)
    if "\n" in command or label.endswith("…"):
        label = _tidied(_gist(steps, call.effect)) or label
    return replace(call, label=label or "(empty command)")


def _gist(steps: list[Call], effect: Effect) -> str:
    """The steps that matter in a command too long to show: in `git add ... && git commit ...`, the commit."""
    labels = [step.label for step in steps if step.label and (step.effect is effect or effect is Effect.LOOK)]
    return "; ".join(dict.fromkeys([label for label in labels if not label.startswith(PREPARATIONS)] or labels))


def _tidied(command: str) -> str:
    return one_line(NOISE.sub("", command[:1000]))


def describe_patch(patch: str, folder: str = "") -> Call:
    entries = [(action, path.strip()) for action, path in PATCH_FILE.findall(patch)]
    actions = {action for action, _ in entries}
    verb = PATCH_VERBS.get(actions.pop(), "Edit") if len(actions) == 1 else "Edit"
    paths = list(dict.fromkeys(path for _, path in entries))
    return Call(
        Effect.CHANGE,
        files_label(verb, paths) if paths else "Apply a patch",
        changes=located(paths, folder),
        creates=located((path for action, path in entries if action == "Add File"), folder),
    )


def _steps(command: str, folder: str, depth: int) -> list[Call]:
    """What each stage does. A filter is no step: it only narrows or changes what the stage before it shows."""
    if depth == 0:
        return [programs.ACTS]
    simples, understood = syntax.parse(command)
    steps: list[Call] = []
    for simple in simples:
        for inner in simple.substitutions:
            steps += [step for step in _steps(inner, folder, depth - 1) if step.effect.value > Effect.LOOK.value]
        name, *arguments = programs.unwrapped(simple.words) or [":"]
        if name == "cd" and arguments:
            folder = "".join(located(arguments[-1:], folder))
        if name in SHELLS and len(arguments) > 1 and SHELL_SCRIPT_OPTION.fullmatch(arguments[0]):
            steps += _steps(arguments[1], folder, depth - 1)
        elif name == "apply_patch":
            steps.append(describe_patch(simple.heredoc or "".join(arguments), folder))
        elif name not in programs.NEUTRAL:
            step = _placed(programs.effect_of(name, arguments), simple, folder)
            if simple.piped and steps and steps[-1].effect is Effect.READ and not step.reads:
                steps[-1] = _filtered(steps[-1], name, arguments)
            if not (simple.piped and steps and step.effect is Effect.LOOK):
                steps.append(step)
        if written := [path for path in (*simple.overwrites, *simple.appends) if not path.startswith("/dev/")]:
            if steps and steps[-1].effect is Effect.READ and name not in programs.NEUTRAL:
                steps.pop()  # what it read went into the file, not to the model
            writing = Call(Effect.CHANGE, changes=tuple(written), creates=tuple(simple.overwrites))
            steps.append(_placed(writing, simple, folder))
    return steps if understood else [*steps, programs.ACTS]


def _filtered(read: Call, name: str, arguments: list[str]) -> Call:
    if name in programs.PRINTERS:
        return read
    narrows = name in ("head", "tail") or (name == "sed" and "-n" in arguments)
    return replace(read, whole=False) if narrows else Call(Effect.LOOK, read.label)


def _placed(step: Call, simple: syntax.Simple, folder: str) -> Call:
    """With a label, its paths made absolute, and without those that only the shell could work out."""
    label = f"{simple.text}{simple.heredoc[: syntax.OPENING]}".rstrip()
    if not (step.reads or step.changes):
        return Call(step.effect, label)
    reads, changes, creates = (
        tuple(path for path in located(paths, folder) if not NOT_A_FILE.search(path))
        for paths in (step.reads, step.changes, step.creates)
    )
    effect = Effect.LOOK if step.effect is Effect.READ and len(reads) < len(step.reads) else step.effect
    return Call(effect, label, reads=reads, changes=changes, creates=creates, whole=step.whole)

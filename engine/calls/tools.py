"""The clients' tools, by name. Case and underscores do not count, so one entry serves several clients."""

import re
import shlex
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from aperture_ctx.engine.calls.call import Call, Effect, combined, files_label, located, one_line
from aperture_ctx.engine.calls.scripts import tool_calls
from aperture_ctx.engine.calls.shell import describe_command, describe_patch
from aperture_ctx.engine.parts import Part

type Arguments = Mapping[str, Any]

CONTEXT_TOOL = re.compile(r"(?:(?:.*[_.:/-])?aperture[_.:/-]{1,2})?(context_(?:status|search|recall|plan))")
PATH_KEYS = ("file_path", "filePath", "path", "absolute_path", "notebook_path")
RANGE_KEYS = ("offset", "limit", "start_line", "end_line", "view_range", "pages")
SUBJECT_KEYS = (
    *("description", "subject", "summary", "title", "skill", "pattern", "query", "url", "name", "task_name"),
    *(*PATH_KEYS, "dir_path", "question", "prompt", "message", "objective", "command", "ids"),
    *("taskId", "task_id", "cell_id", "input"),
)
NAMES_BY_EFFECT = {
    Effect.LOOK: "grep glob ls list find listdirectory listdir grepsearch grepfiles searchfilecontent readmanyfiles "
    "webfetch websearch googlewebsearch codesearch lsp toolsearch skill activateskill bashoutput wait "
    "listmcpresources listmcpresourcestool listmcpresourcetemplates readmcpresource readmcpresourcetool",
    Effect.PLAN: "todowrite todoread writetodos updateplan taskcreate taskupdate tasklist taskget enterplanmode "
    "exitplanmode planenter planexit askuserquestion askuser question requestuserinput",
    Effect.AGENT: "agent task taskoutput workflow sendmessage spawnagent waitagent sendinput closeagent resumeagent "
    "listagents followuptask interruptagent invokeagent delegatetoagent codebaseinvestigator",
}
EFFECTS = {name: effect for effect, names in NAMES_BY_EFFECT.items() for name in names.split()}


def describe(call: Part) -> Call:
    """Never raises: a call that makes no sense is one that acts."""
    return _describe(call.tool[:200], call.arguments or {})


def _describe(tool: str, arguments: Arguments) -> Call:
    if ours := CONTEXT_TOOL.fullmatch(tool):
        return Call(Effect.CONTEXT, _label(ours[1], arguments), context_tool=ours[1])
    # Codex groups its own tools in namespaces. An MCP server's tool may do anything, whatever its name.
    name = tool if tool.startswith("mcp_") else tool.rpartition("__")[2]
    key = name.lower().replace("_", "")
    if key in READERS and (call := READERS[key](arguments)):
        return call
    return Call(EFFECTS.get(key, Effect.ACT), _label(name.removeprefix("mcp__").replace("__", " "), arguments))


def _text(arguments: Arguments, *keys: str) -> str:
    """The first of these arguments that has something to show."""
    for key in keys:
        value = arguments.get(key)
        if isinstance(value, list):
            value = " ".join(item for item in value[:20] if isinstance(item, str))
        if value and isinstance(value, str | int):
            return str(value)
    return ""


def _label(name: str, arguments: Arguments) -> str:
    subject = _text(arguments, *SUBJECT_KEYS)[:1000]
    if isinstance(questions := arguments.get("questions"), list) and questions and isinstance(questions[0], dict):
        subject = _text(questions[0], "question")
    elif "pattern" in arguments and (place := _text(arguments, "path", "dir_path", "glob", "include")):
        subject = f"{_text(arguments, 'pattern')[:50]} in {place}"
    elif "taskId" in arguments:
        subject = f"{_text(arguments, 'taskId')} {_text(arguments, 'status', 'subject')}"
    return one_line(f"{name} {subject or _text(arguments, 'plan')}") or "(unnamed tool)"


def _number(arguments: Arguments, *keys: str) -> int:
    text = _text(arguments, *keys)
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def _read(arguments: Arguments) -> Call | None:
    if not (paths := located([_text(arguments, *PATH_KEYS)])):
        return None
    start, count = _number(arguments, "offset", "start_line") or 1, _number(arguments, "limit")
    end = start + count - 1 if count else _number(arguments, "end_line")
    lines = f":{start}-{end or ''}" if end or start > 1 else ""
    whole = not any(arguments.get(key) for key in RANGE_KEYS)
    return Call(Effect.READ, files_label("Read", [paths[0] + lines]), reads=paths, whole=whole)


def _edit(arguments: Arguments) -> Call:
    paths = located([_text(arguments, *PATH_KEYS)])
    return Call(Effect.CHANGE, files_label("Edit", paths), changes=paths)


def _write(arguments: Arguments) -> Call:
    paths = located([_text(arguments, *PATH_KEYS)])
    return Call(Effect.CHANGE, files_label("Write", paths), changes=paths, creates=paths)


def _editor(arguments: Arguments) -> Call | None:
    """Anthropic's text editor, which takes its action as an argument."""
    action = arguments.get("command")
    return _read(arguments) if action == "view" else _write(arguments) if action == "create" else _edit(arguments)


def _patch(arguments: Arguments) -> Call:
    if "path" in arguments:
        return _write(arguments) if arguments.get("type") == "create_file" else _edit(arguments)
    return describe_patch(_text(arguments, "input", "patchText", "patch"))


def _shell(arguments: Arguments) -> Call | None:
    command = arguments.get("command") or arguments.get("cmd") or arguments.get("commands") or arguments.get("input")
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        if "commands" in arguments:
            command = "\n".join(command)
        else:
            command = command[2] if len(command) == 3 and command[1] in ("-c", "-lc") else shlex.join(command)
    if not isinstance(command, str):
        return None
    folder = _text(arguments, "workdir", "cwd", "dir_path", "directory", "working_directory")
    return describe_command(command, "".join(located([folder])))


def _stdin(arguments: Arguments) -> Call:
    process, typed = _text(arguments, "session_id"), _text(arguments, "chars")
    if typed:
        return Call(Effect.ACT, one_line(f"Send {typed[:100]!r} to process {process}"))
    return Call(Effect.LOOK, one_line(f"Wait for process {process}"))


def _script(arguments: Arguments) -> Call | None:
    if not (script := _text(arguments, "input", "code")):
        return _shell(arguments)
    calls = [_describe(tool, inner) for tool, inner in tool_calls(script) if tool != "exec"]
    if not calls:
        return None
    call = combined(calls, "", "\n".join(call.command for call in calls if call.command))
    if call.effect is Effect.READ and len(call.reads) > 1:
        return replace(call, label=files_label("Read", call.reads))
    return replace(call, label=one_line("; ".join(dict.fromkeys(call.label for call in calls))))


READERS: dict[str, Callable[[Arguments], Call | None]] = {
    **dict.fromkeys(("read", "readfile", "view", "viewimage", "notebookread"), _read),
    **dict.fromkeys(("edit", "multiedit", "replace", "editfile", "notebookedit"), _edit),
    **dict.fromkeys(("write", "writefile", "createfile"), _write),
    **dict.fromkeys(("strreplaceeditor", "strreplacebasededittool"), _editor),
    **dict.fromkeys(("applypatch", "patch"), _patch),
    **dict.fromkeys(("bash", "shell", "localshell", "shellcommand", "execcommand", "runshellcommand"), _shell),
    "writestdin": _stdin,
    "exec": _script,
}

"""What a tool printed and how it ended, from under each client's wrapping."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from aperture_ctx.engine.calls.call import Call, Effect
from aperture_ctx.engine.parts import Part

EDGE = 2000  # characters at each end of a result that are searched for how it ended

CODEX_HEADER = re.compile(
    r"(?:Command: .{0,20000}?\n(?=Chunk ID))?"
    r"(?P<lines>(?:(?:Chunk ID|Wall time|Exit code|Process (?:exited|running)|Script [a-z]++|Original token count"
    r"|Total output lines)\b[^\n]*+\n){1,8}+)Output:\n*+",
    re.DOTALL,
)
UNTRUSTED = re.compile(r"\s*+<untrusted_context[^>\n]{0,200}>\n?")
GEMINI_FOOTER = re.compile(r"\n(?:Exit Code|Signal|Background PIDs|Process Group PGID): [^\n]*\Z")
JSON_LINE = re.compile(r'^\{"(?:chunk_id|wall_time_seconds|exit_code|output|content)":[^\n]*+', re.MULTILINE)
OPENING_EXIT = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,9})\b")
CLOSING_EXIT = re.compile(r"(?:Command exited with code|Exit Code:) (-?\d{1,9})\s*(?:\n.*){0,3}\Z")
HEADER_EXIT = re.compile(r"(?:Exit code:|exited with code) (-?\d{1,9})")
BACKGROUND = re.compile(r"Command (?:running in|(?:was |is )?[^\n]{0,60}moved to(?: the)?) background")
OPENING_FAILURE = re.compile(
    r"<tool_use_error>|apply_patch verification failed|\w+ failed: |user cancelled MCP|The user rejected permission"
    r"|aborted( by user|$)"
)
FAILED_CHECK = re.compile(
    r"^(?:--- FAIL|\s?FAIL\b|FAILED\b|error(?:\[E\d+\])?: |npm (?:ERR!|error)|make: \*\*\*|Found [1-9]\d* errors?"
    r"|[=\s]{0,80}(?:Tests:?\s+)?[1-9]\d{0,6} (?:failed|failing)\b|\d{1,7} tests?, [1-9]\d{0,6} failures?)"
    r"|: error TS\d",
    re.MULTILINE,
)


class Outcome(Struct, frozen=True):
    failed: bool = False
    exit_code: int | None = None
    running: bool = False  # it goes on, and a later call collects the rest


class _Printed(Struct):
    text: str
    exit_code: int | None = None
    running: bool = False
    failed: bool = False


def body(text: str) -> str:
    """What the tool itself printed."""
    return _unwrap(text).text


def outcome(call: Call, result: Part) -> Outcome:
    printed = _unwrap(result.text)
    text, code = printed.text, printed.exit_code
    if call.command and code is None and (match := OPENING_EXIT.match(text) or CLOSING_EXIT.search(text[-200:])):
        code = int(match[1])
    running = printed.running or bool(call.command and BACKGROUND.match(text))
    found_nothing = call.effect is Effect.LOOK and bool(call.command) and code == 1 and not text.strip()
    failed = result.failed or printed.failed or (bool(code) and not found_nothing)
    if code is None and call.effect is not Effect.READ:
        failed |= bool(OPENING_FAILURE.match(text[:200]))
    if call.effect is Effect.CHECK and not failed:
        # In `pytest | tail`, the exit code is that of `tail`.
        hides_code = code is None or any(joint in call.command for joint in "|;\n")
        failed = hides_code and bool(FAILED_CHECK.search(text[:EDGE]) or FAILED_CHECK.search(text[-EDGE:]))
    return Outcome(failed, code, running)


def _unwrap(text: str) -> _Printed:
    if opening := UNTRUSTED.match(text):
        inner, closing, rest = text[opening.end() :].rpartition("</untrusted_context>")
        text = inner.removesuffix("\n") + rest if closing else rest
    if header := CODEX_HEADER.match(text):
        return _codex(header["lines"], text[header.end() :])
    if text.startswith('{"output":'):
        return _record(text) or _Printed(text)
    return _gemini_shell(text) if text.startswith("Output: ") else _Printed(text)


def _codex(header: str, output: str) -> _Printed:
    code = HEADER_EXIT.search(header)
    printed = _Printed(output, int(code[1]) if code else None, " running" in header, "Script failed" in header)

    def unescape(line: re.Match[str]) -> str:
        if not (record := _record(line[0])):
            return line[0]
        if not printed.exit_code and record.exit_code is not None:
            printed.exit_code = record.exit_code
        printed.running |= record.running
        printed.failed |= record.failed
        return record.text

    if header.startswith("Script"):
        printed.text = JSON_LINE.sub(unescape, output)
    return printed


def _record(text: str) -> _Printed | None:
    """A command's or an MCP tool's result, as Codex writes it in JSON."""
    try:
        record: dict[str, Any] = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None
    match record:
        case {"output": str(output), "metadata": {"exit_code": int(code)}} | {
            "output": str(output),
            "exit_code": int(code),
        }:
            return _Printed(output, code)
        case {"output": str(output), "wall_time_seconds": _}:
            return _Printed(output, running="session_id" in record)
        case {"content": list(blocks)} if all(isinstance(block, dict) and "type" in block for block in blocks):
            texts = (str(block["text"]) for block in blocks if "text" in block)
            return _Printed("\n".join(texts), failed=record.get("isError") is True)
    return None


def _gemini_shell(text: str) -> _Printed:
    printed = _Printed(text)
    for _ in range(4):
        if not (line := GEMINI_FOOTER.search(printed.text, max(0, len(printed.text) - 200))):
            break
        printed.text = printed.text[: line.start()]
        if code := CLOSING_EXIT.search(line[0]):
            printed.exit_code = int(code[1])
    if len(printed.text) < len(text):
        printed.text = printed.text.removeprefix("Output: ")
    return printed

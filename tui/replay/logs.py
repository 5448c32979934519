"""Opens a session log, and finds out whose it is."""

from pathlib import Path

from aperture_ctx.engine.dialects.base import decode_body
from aperture_ctx.engine.dialects.wire import Json, field
from aperture_ctx.engine.errors import ApertureError
from aperture_ctx.tui.replay import claude_log, codex_log
from aperture_ctx.tui.replay.session import Session

READERS = (claude_log, codex_log)
KEYS = {key for reader in READERS for key in reader.KEYS}  # the rest of a record, often most of it, is not decoded
PATIENCE = 1000  # lines, within which a log shows what it is
WHERE = "Claude Code keeps its logs in ~/.claude/projects/, and Codex in ~/.codex/sessions/."


def read_session(path: Path) -> Session:
    records: list[Json] = []
    unreadable, reader = 0, None
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for number, line in enumerate(filter(str.strip, lines)):
                if not reader and number > PATIENCE:
                    break
                try:
                    fields = decode_body(line.encode())
                    records.append({key: field(fields, key) for key in KEYS & fields.keys()})
                except (ValueError, RecursionError):
                    unreadable += 1
                else:
                    reader = reader or next((each for each in READERS if each.wrote(records[-1])), None)
    except OSError as error:
        raise ApertureError(f"{path} cannot be read: {error.strerror}.") from error
    if not reader:
        found = "none of its records is a message" if records else "none of its lines is a JSON object in UTF-8"
        raise ApertureError(f"{path} is not a session log of Claude Code or Codex: {found}. {WHERE}")
    session: Session = reader.read(records)
    if not session.steps:
        raise ApertureError(f"{path} is a {session.title} log, but it holds no reply of a model to replay.")
    session.unreadable += unreadable
    return session

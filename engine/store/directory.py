"""Questions and chores that span conversations."""

from collections.abc import Sequence
from itertools import batched

from msgspec.json import Decoder

from aperture_ctx.engine.protocol.records import ConversationInfo
from aperture_ctx.engine.store.database import Database

INFO = Decoder(ConversationInfo)
LATEST_FIRST = "ORDER BY updated DESC, rowid DESC"
IN_RECORD = "json_extract(CAST(record AS TEXT), '$.{}')"  # `->>` needs a newer SQLite than Ubuntu 22.04 has
FIELDS = {"run": IN_RECORD.format("run"), "folder": IN_RECORD.format("folder"), "session": "session"}
IS_SUBAGENT = f"{IN_RECORD.format('relation')} IS 'subagent'"


def infos(database: Database) -> list[ConversationInfo]:
    return database.decoded(INFO, f"SELECT info FROM conversations WHERE info IS NOT NULL {LATEST_FIRST}")


def with_session(database: Database, client: str, session: str) -> str | None:
    query = f"SELECT id FROM conversations WHERE session = ? AND client = ? {LATEST_FIRST}"
    rows = database.rows(query, session, client)
    return rows[0][0] if rows else None


def latest(database: Database, field: str = "", value: str = "", now: float = 0.0) -> str | None:
    """Of all, or of those whose run, folder or session is `value`.

    Subagents come last, and so does whatever is dated after `now`, as the clock has been set back since.
    """
    condition, values = (f"WHERE {FIELDS[field]} = ?", [value]) if field else ("", [])
    order = f"{IS_SUBAGENT}, updated > ?, updated DESC, rowid DESC"
    rows = database.rows(f"SELECT id FROM conversations {condition} ORDER BY {order} LIMIT 1", *values, now)
    return rows[0][0] if rows else None


def starting_with(database: Database, prefix: str) -> list[str]:
    return [found for (found,) in database.rows("SELECT id FROM conversations WHERE instr(id, ?) = 1", prefix)]


def seeded_without_session(database: Database, most: int) -> list[str]:
    query = "SELECT id FROM conversations JOIN seeds ON id = conversation WHERE session = '' ORDER BY -updated LIMIT ?"
    return [found for (found,) in database.rows(query, most)]


def idle_since(database: Database, time: float) -> list[str]:
    """Those whose text has not expired yet."""
    return [found for (found,) in database.rows("SELECT id FROM conversations WHERE updated < ? AND NOT expired", time)]


def with_subagents(database: Database, conversation: str) -> list[str]:
    query = f"""
        WITH RECURSIVE family(member) AS (
            SELECT ? UNION SELECT id FROM conversations, family
            WHERE {IN_RECORD.format("parent")} = member AND {IS_SUBAGENT}
        ) SELECT member FROM family"""
    return [member for (member,) in database.rows(query, conversation)]


def knowing_furthest(database: Database, spine: Sequence[bytes]) -> list[str]:
    """The conversations that know the latest of these keys that any knows, the oldest first."""
    for keys in batched(reversed(spine), 200):
        query = (
            "SELECT key, id FROM blocks JOIN conversations ON id = conversation"
            f" WHERE key IN ({', '.join('?' * len(keys))}) ORDER BY conversations.rowid"
        )
        if rows := database.rows(query, *keys):
            furthest = min((key for key, _ in rows), key=keys.index)
            return [conversation for key, conversation in rows if key == furthest]
    return []


def forget(database: Database, conversations: Sequence[str]) -> None:
    """Freed pages are overwritten, and the index keeps no trace. `empty_log` must follow."""
    with database.writing(durable=True) as connection:
        connection.executemany("DELETE FROM conversations WHERE id = ?", ((found,) for found in conversations))
        connection.execute("INSERT INTO text_index (text_index) VALUES ('optimize')")


def empty_log(database: Database) -> bool:
    """The write-ahead log holds old copies of pages. False if another program is still reading them."""
    return not database.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]

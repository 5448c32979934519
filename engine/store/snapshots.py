"""Named checkpoints with a copy of their history, and the copies that forks start from."""

import zlib
from collections.abc import Sequence

import msgspec
from msgspec.json import Decoder, encode

from aperture_ctx.engine.moments import Moment
from aperture_ctx.engine.store.database import Database

MOMENT = Decoder(Moment)


def _pack(messages: Sequence[bytes]) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(messages), 1)


def _unpack(database: Database, query: str, *values: str) -> list[bytes]:
    with database.reading() as connection:
        row = connection.execute(query, values).fetchone()
        return msgspec.msgpack.decode(zlib.decompress(row[0]), type=list[bytes]) if row else []


def moments(database: Database, conversation: str) -> list[Moment]:
    return database.decoded(MOMENT, "SELECT moment FROM checkpoints WHERE conversation = ?", conversation)


def holders(database: Database, name: str) -> list[str]:
    """The conversations that have a checkpoint of this name, the latest made first."""
    rows = database.rows("SELECT conversation FROM checkpoints WHERE name = ? ORDER BY rowid DESC", name)
    return [conversation for (conversation,) in rows]


def messages(database: Database, conversation: str, name: str) -> list[bytes]:
    return _unpack(database, "SELECT messages FROM checkpoints WHERE conversation = ? AND name = ?", conversation, name)


def save(database: Database, conversation: str, moment: Moment, raws: Sequence[bytes]) -> None:
    with database.writing(durable=True) as connection:
        row = conversation, moment.name, encode(moment), _pack(raws)
        connection.execute("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", row)


def delete(database: Database, conversation: str, name: str) -> None:
    with database.writing(durable=True) as connection:
        connection.execute("DELETE FROM checkpoints WHERE conversation = ? AND name = ?", (conversation, name))


def seed(database: Database, conversation: str) -> list[bytes]:
    return _unpack(database, "SELECT messages FROM seeds WHERE conversation = ?", conversation)


def save_seed(database: Database, conversation: str, raws: Sequence[bytes]) -> None:
    with database.writing() as connection:
        connection.execute("INSERT OR IGNORE INTO seeds VALUES (?, ?)", (conversation, _pack(raws)))

"""One conversation's rows in the database."""

from collections.abc import Iterable, Sequence
from itertools import batched

import msgspec
from msgspec.json import Decoder, encode

from aperture_ctx.engine.blocks import Block
from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.ledger import Entry
from aperture_ctx.engine.parts import Content, Image, Part
from aperture_ctx.engine.protocol.records import ConversationInfo, ExchangeInfo
from aperture_ctx.engine.record import Record
from aperture_ctx.engine.store.database import DAMAGE, Database

RECORD, BLOCK, HEAD, EXCHANGE = Decoder(Record), Decoder(Block), Decoder(tuple[Part, ...]), Decoder(ExchangeInfo)
ENTRY: Decoder[Entry] = Decoder(Entry)


class Shelf:
    def __init__(self, database: Database, conversation: str) -> None:
        self.database, self.id = database, conversation
        self.forgotten = False  # a request still in flight must not bring it back

    def _read[Value](self, decoder: Decoder[Value], query: str) -> list[Value]:
        rows = self.database.rows(query, self.id)
        try:
            return [decoder.decode(data) for (data,) in rows]
        except (*DAMAGE, TypeError) as error:
            raise StoreError(
                f"Conversation {self.id} is damaged in {self.database.path} ({error})."
                f" After `aperture forget {self.id}` it goes on from the client's own history."
            ) from error

    def record(self) -> Record | None:
        return next(iter(self._read(RECORD, "SELECT record FROM conversations WHERE id = ?")), None)

    def blocks(self) -> list[Block]:
        return self._read(BLOCK, "SELECT block FROM blocks WHERE conversation = ? ORDER BY number")

    def entries(self) -> list[Entry]:
        return self._read(ENTRY, "SELECT entry FROM ledger WHERE conversation = ? ORDER BY position")

    def head(self) -> tuple[Part, ...]:
        return next(iter(self._read(HEAD, "SELECT parts FROM heads WHERE conversation = ?")), ())

    def messages(self) -> list[bytes]:
        rows = self.database.rows("SELECT raw FROM messages WHERE conversation = ? ORDER BY position", self.id)
        return [raw for (raw,) in rows]

    def exchanges(self) -> list[ExchangeInfo]:
        return self._read(EXCHANGE, "SELECT info FROM exchanges WHERE conversation = ? ORDER BY rowid")

    def numbers_with_text(self) -> set[int]:
        return {number for (number,) in self.database.rows("SELECT number FROM texts WHERE conversation = ?", self.id)}

    def text_base(self) -> int:
        """A text's row id is this plus its number, so that a search can keep to one conversation's rows."""
        own = "SELECT id - number FROM texts WHERE conversation = ? LIMIT 1"
        unused = "SELECT (coalesce(max(id), 0) | 0xFFFFFFFF) + 1 FROM texts"
        return int(self.database.rows(f"SELECT coalesce(({own}), ({unused}))", self.id)[0][0])

    def content(self, number: int) -> Content | None:
        query = "SELECT text, images FROM texts WHERE conversation = ? AND number = ?"
        with self.database.reading() as connection:
            row = connection.execute(query, (self.id, number)).fetchone()
            return Content(row[0], msgspec.json.decode(row[1], type=tuple[Image, ...])) if row else None

    def save(self, record: Record, blocks: Iterable[Block], entries: Sequence[Entry], first_position: int) -> None:
        if self.forgotten:
            raise StoreError("This conversation has been forgotten.")
        with self.database.writing() as connection:
            connection.execute(
                "INSERT INTO conversations (id, client, session, updated, record) VALUES (?, ?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET expired = expired AND updated = excluded.updated,"
                " updated = excluded.updated, record = excluded.record",
                (self.id, record.client, record.session, record.updated, encode(record)),
            )
            connection.executemany(
                "INSERT INTO blocks VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET block = excluded.block",
                ((self.id, block.number, block.key, encode(block)) for block in blocks),
            )
            connection.executemany(
                "INSERT INTO ledger VALUES (?, ?, ?)",
                ((self.id, position, encode(entry)) for position, entry in enumerate(entries, first_position)),
            )

    def save_info(self, info: ConversationInfo) -> None:
        with self.database.writing() as connection:
            connection.execute("UPDATE conversations SET info = ? WHERE id = ?", (encode(info), self.id))

    def save_head(self, parts: tuple[Part, ...]) -> None:
        with self.database.writing() as connection:
            connection.execute("INSERT OR REPLACE INTO heads VALUES (?, ?)", (self.id, encode(parts)))

    def save_messages(self, first_position: int, raws: Sequence[bytes], total: int) -> None:
        """Wherever the process is killed, what is stored is the start of one history and no blend of two."""
        with self.database.writing() as connection:
            changed = connection.executemany(
                "INSERT INTO messages VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET raw = excluded.raw"
                " WHERE raw != excluded.raw",
                ((self.id, position, raw) for position, raw in enumerate(raws, first_position)),
            ).rowcount
            end = first_position + len(raws) if changed > 0 else total
            connection.execute("DELETE FROM messages WHERE conversation = ? AND position >= ?", (self.id, end))

    def save_contents(self, contents: Iterable[tuple[int, Content]]) -> None:
        with self.database.writing() as connection:
            base = self.text_base()
            rows = ((base + n, self.id, n, content.text, encode(content.images)) for n, content in contents)
            for batch in batched(rows, 1000):
                connection.executemany("DELETE FROM texts WHERE id = ?", (row[:1] for row in batch))
                # In one statement, as the index writes a new segment for each.
                places = ", ".join(["(?, ?, ?, ?, ?)"] * len(batch))
                connection.execute(f"INSERT INTO texts VALUES {places}", [value for row in batch for value in row])

    def expire(self, numbers: Iterable[int]) -> None:
        """Delete the copy of the history, and the text of these blocks."""
        with self.database.writing() as connection:
            rows = ((self.id, number) for number in numbers)
            connection.executemany("DELETE FROM texts WHERE conversation = ? AND number = ?", rows)
            connection.execute("DELETE FROM messages WHERE conversation = ?", (self.id,))
            connection.execute("DELETE FROM heads WHERE conversation = ?", (self.id,))
            connection.execute("UPDATE conversations SET expired = 1 WHERE id = ?", (self.id,))

    def save_exchanges(self, exchanges: Iterable[ExchangeInfo]) -> None:
        with self.database.writing() as connection:
            connection.executemany("INSERT INTO exchanges VALUES (?, ?)", ((self.id, encode(e)) for e in exchanges))

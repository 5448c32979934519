"""The SQLite file. Every failure becomes a StoreError, and the next use tries again."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.locations import make_private
from aperture_ctx.engine.store.migrations import MIGRATIONS

LOCK_WAIT_SECONDS = 0.05  # the proxy is the only writer, and every stream waits while it does


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            make_private(self.path.parent)
            if not self.path.exists():  # closing any handle on an open database would drop its locks
                self.path.touch(mode=0o600)
            connection = sqlite3.connect(
                self.path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._migrate(connection)
            except BaseException:
                connection.close()
                raise
            self._connection = connection
        return self._connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise StoreError(
                f"{self.path} has format {version}, and this Aperture reads up to {len(MIGRATIONS)}. Upgrade Aperture."
            )
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            connection.executescript(f"BEGIN; {step} PRAGMA user_version = {number}; COMMIT;")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._connect()
        except (sqlite3.Error, OSError, msgspec.DecodeError, zlib.error) as error:
            raise StoreError(f"The database {self.path} cannot be used: {error}") from error

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction; a nested one joins it. Any survives a killed process, and a durable one a power cut."""
        with self.reading() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def rows(self, query: str, *values: Any) -> Sequence[Any]:
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def decoded[Value](self, decoder: msgspec.json.Decoder[Value], query: str, *values: Any) -> list[Value]:
        """For a query of one column that holds JSON."""
        with self.reading() as connection:
            return [decoder.decode(data) for (data,) in connection.execute(query, values)]

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

"""The SQLite file. Every failure becomes a StoreError, and the next use tries again."""

import errno
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from aperture_ctx.engine.errors import StoreError
from aperture_ctx.engine.locations import make_private
from aperture_ctx.engine.store.migrations import MIGRATIONS

LOCK_WAIT_SECONDS = 0.05  # the proxy is the only writer, and every stream waits while it does
DAMAGE = (msgspec.DecodeError, UnicodeDecodeError, zlib.error)  # as seen in what a row holds
START_ANEW = "Stop the proxy and put a backup in its place, or start anew with `aperture forget --all`."


def _trouble(error: Exception) -> str:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        return "is locked by another program. Close that program."
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR) or getattr(error, "errno", 0) == errno.ENOSPC:
        return f"is on a disk that is full or failing ({error}). Free some space there."
    if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM) or isinstance(error, OSError):
        return f"cannot be opened for writing ({error}). Check that it and its folder are yours and writable."
    return f"is damaged ({error}). {START_ANEW}"


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.notice = ""
        self._connection: sqlite3.Connection | None = None
        self._file: int | None = None  # the inodes that the connection was opened on
        self._folder: int | None = None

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
            self._connection, self._file, self._folder = connection, _inode(self.path), _inode(self.path.parent)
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
        except (sqlite3.Error, OSError, *DAMAGE) as error:
            raise StoreError(f"The database {self.path} {_trouble(error)}") from error

    @contextmanager
    def writing(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction; a nested one joins it. Any survives a killed process, and a durable one a power cut."""
        with self.reading() as connection:
            if connection.in_transaction:
                yield connection
                return
            if _inode(self.path) != self._file:
                connection = self._write_again(connection)
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def _write_again(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """SQLite would go on writing to a file that has no name, and all would be lost when the proxy stops."""
        if self.path.exists() or _inode(self.path.parent) != self._folder:
            raise StoreError(f"The database {self.path} was replaced, or its folder deleted. Restart the proxy.")
        draft = self.path.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as copy:
            connection.backup(copy)
        self._remove("-wal", "-shm")
        draft.replace(self.path)
        self.notice = f"{self.path} was deleted while in use, and is back. `aperture forget --all` deletes it for good."
        return self._connect()

    def _remove(self, *endings: str) -> None:
        self.close()
        for ending in endings:
            Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def erase(self) -> None:
        """Works however damaged the file is, and on a full disk."""
        try:
            self._remove("", "-wal", "-shm")
            self.path.with_suffix(".new").unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"The database {self.path} cannot be deleted: {error}") from error
        self.notice = ""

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

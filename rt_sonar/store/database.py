"""Opens a log, checks that it is one, upgrades it, and looks after its write-ahead log (WAL)."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from rt_sonar.errors import InputError, SonarError
from rt_sonar.formats.opening import resolved

APPLICATION_ID = int.from_bytes(b"RTSN")
# Step n takes a log from version n - 1 to version n. A new log takes them all.
STEPS = [files(__package__).joinpath(name).read_text("utf-8") for name in ("1.sql", "2.sql")]
SNAPSHOT = "mode=ro&immutable=1"  # This needs no files beside the log, but SQLite then sees no changes.
UNWRITABLE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
WAL_BYTES = 8_000_000  # A longer WAL is copied into the log, and then cut back to this length.
STARTING_S = 1.0  # A run that starts has made the files beside its log within this time.
ADVICE = {
    sqlite3.SQLITE_BUSY: "end the transaction that another program has open on it",
    sqlite3.SQLITE_FULL: "free some disk space",
    sqlite3.SQLITE_IOERR: "check the disk, which may be full",
    sqlite3.SQLITE_CANTOPEN: "check that its folder exists and that you may write there",
    sqlite3.SQLITE_READONLY: "copy it, with any -wal file beside it, to a folder where you may write",
    sqlite3.SQLITE_CORRUPT: "the sqlite3 program's .recover command saves what is left",
    sqlite3.SQLITE_NOTADB: "name an rt-sonar log, or a new file to write to",
}


def connect(path: Path, *, create: bool = False, wait_s: float = 10.0) -> sqlite3.Connection:
    """Opens a log and upgrades it to today's version. Any other file is refused before anything is written.

    Whoever writes much must call `checkpoint` after committing.
    """
    if not create and not path.is_file():
        raise InputError(f"{path}: there is no such log; a run makes one when given --db")
    return _checked(path, "mode=rwc" if create else "mode=rw", create, wait_s)


class ReadingConnection:
    """Queries a log, and sees its newest rows, even without the right to write in its folder.

    SQLite reads through two files beside the log, which are there only while it is in use. If they are absent
    and cannot be made, this reads the log as a snapshot, and opens it again once a run has touched it.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._wal = path, wal_of(path)
        self._snapshot: tuple[int, int] | None = None
        self._connection = self._open()

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        while True:
            try:
                rows = self._connection.execute(query, values).fetchall()
                if not self._outdated():
                    return rows
            except sqlite3.DatabaseError:
                if not self._outdated():  # A snapshot that changes while it is read looks corrupt.
                    raise
            self._connection.close()
            self._connection = self._open()

    def close(self) -> None:
        self._connection.close()

    def _open(self) -> sqlite3.Connection:
        deadline_s, connection = time.monotonic() + STARTING_S, None
        while not connection:
            try:
                connection, self._snapshot = connect(self._path), None
            except sqlite3.OperationalError as error:
                if cause(error) not in UNWRITABLE or time.monotonic() > deadline_s:
                    raise
                if self._wal.exists():
                    time.sleep(0.02)
                else:
                    self._snapshot = self._stamp()
                    connection = _checked(self._path, SNAPSHOT, create=False, wait_s=0)
        connection.execute("PRAGMA query_only = ON")
        return connection

    def _outdated(self) -> bool:
        return self._snapshot is not None and (self._wal.exists() or self._stamp() != self._snapshot)

    def _stamp(self) -> tuple[int, int]:
        facts = self._path.stat()
        return facts.st_mtime_ns, facts.st_size


def wal_of(path: Path) -> Path:
    return Path(f"{resolved(path)}-wal")


def checkpoint(connection: sqlite3.Connection, path: Path) -> None:
    """Copies a long WAL into the log. If the log is locked or the disk is full, a later call does it.

    Before 3.51.3, SQLite can lose commits if one connection commits just as another starts a checkpoint: its
    "WAL-reset bug". So no connection checkpoints by itself, and this holds the write lock while a second
    connection does it.
    """
    with suppress(OSError, sqlite3.OperationalError):
        if wal_of(path).stat().st_size > WAL_BYTES:
            with transaction(connection), closing(_opened(path, "mode=rw", wait_s=0)) as copier:
                copier.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _opened(path: Path, mode: str, wait_s: float) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    connection = sqlite3.connect(uri, timeout=wait_s, isolation_level=None, check_same_thread=False, uri=True)
    connection.execute("PRAGMA fullfsync = ON")  # Without it, macOS does not really sync.
    connection.execute("PRAGMA wal_autocheckpoint = 0")
    return connection


def _checked(path: Path, mode: str, create: bool, wait_s: float) -> sqlite3.Connection:
    connection = _opened(path, mode, wait_s)
    try:
        version = _version(connection, path, create)
        connection.execute("PRAGMA synchronous = FULL")  # A commit outlasts a power cut.
        connection.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        if create:
            connection.execute("PRAGMA page_size = 8192")  # Seven windows fill a page with little left over.
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA secure_delete = FAST")
        if version < len(STEPS):
            connection = _temporary_copy(connection) if mode == SNAPSHOT else connection
            with transaction(connection):
                # The version is read again now that no one else can change it.
                for step in STEPS[_version(connection, path, create) :]:
                    for statement in _statements(step):
                        connection.execute(statement)
                connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                connection.execute(f"PRAGMA user_version = {len(STEPS)}")
    except BaseException:
        connection.close()
        raise
    return connection


def _temporary_copy(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Swaps a log that cannot be written for a copy that can be upgraded. SQLite deletes it on closing."""
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
    with closing(connection):
        connection.backup(copy)
    return copy


def _statements(script: str) -> Iterator[str]:
    """Splits a script, since `executescript` would commit the transaction that it must run in."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            yield statement
            statement = ""
    yield statement


def _version(connection: sqlite3.Connection, path: Path, may_be_empty: bool) -> int:
    owner, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != APPLICATION_ID and (owner or version or tables or not may_be_empty):
        raise InputError(f"{path}: this database is not an rt-sonar log; name another file")
    if version > len(STEPS):
        raise InputError(
            f"{path}: a newer rt-sonar wrote this log (version {version}; this one knows {len(STEPS)}); "
            "upgrade rt-sonar"
        )
    return int(version)


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Holds the write lock, and stores all or nothing."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def cause(error: sqlite3.Error) -> int:
    """Returns SQLite's primary result code."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def explain(path: Path, error: sqlite3.Error) -> str:
    advice = ADVICE.get(cause(error))
    return f"{path}: {error}; {advice}" if advice else f"{path}: {error}"


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into ones for users."""
    try:
        yield
    except sqlite3.Error as error:
        raise SonarError(explain(path, error)) from error

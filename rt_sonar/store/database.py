"""Opening a log: making sure that it is one, and bringing it up to this release's version."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from rt_sonar.errors import InputError, SonarError

APPLICATION_ID = int.from_bytes(b"RTSN")
# Step n takes a log from version n - 1 to version n. A new log takes them all.
STEPS = [files(__package__).joinpath(name).read_text("utf-8") for name in ("1.sql", "2.sql")]
READ_ONLY = "mode=ro&immutable=1"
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
    """A connection to a log of today's version. Any other file is refused before anything is written."""
    if not create and not path.is_file():
        raise InputError(f"{path}: there is no such log; a run makes one when given --db")
    try:
        return _checked(path, "mode=rwc" if create else "mode=rw", create, wait_s)
    except sqlite3.OperationalError as error:
        # Even reading needs to make files beside the log. If that is impossible, nobody can be writing to it.
        read_only = cause(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
        if create or not read_only or Path(f"{path.resolve()}-wal").exists():
            raise
        return _checked(path, READ_ONLY, create, wait_s)


def _checked(path: Path, mode: str, create: bool, wait_s: float) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?{mode}"
    connection = sqlite3.connect(uri, timeout=wait_s, isolation_level=None, check_same_thread=False, uri=True)
    try:
        version = _version(connection, path, create)
        connection.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
        connection.execute("PRAGMA fullfsync = ON")  # on macOS too
        if create:
            connection.execute("PRAGMA page_size = 8192")  # seven windows fill a page with little left over
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA journal_size_limit = 16000000")
            connection.execute("PRAGMA secure_delete = FAST")
        if version < len(STEPS):
            connection = _temporary_copy(connection) if mode == READ_ONLY else connection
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
    """SQLite's primary result code."""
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

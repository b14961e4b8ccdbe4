"""Tells which sources of a log are analyses of one recording, and which of them is current."""

import hashlib
import os
import sqlite3
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from msgspec.structs import asdict

from rt_sonar.events.internal import File
from rt_sonar.events.messages import Closed, Opened
from rt_sonar.formats.opening import name_of, resolved
from rt_sonar.store.columns import COLUMNS
from rt_sonar.store.same_sound import take_reviews

PIECE_BYTES = 4096
SAME_FILE = (
    "path = :path AND size = :size_bytes AND mtime_ns = :modified_ns AND +digest IS :digest "
    "AND fingerprint = :fingerprint"
)
# Of the runs `ours` and `theirs`. One that chose no channels analysed them all.
_SHARE_A_CHANNEL = """
    NOT (json_array_length(ours.settings, '$.channel') AND json_array_length(theirs.settings, '$.channel'))
    OR EXISTS (
        SELECT 1 FROM json_each(ours.settings, '$.channel') AS a, json_each(theirs.settings, '$.channel') AS b
        WHERE a.value = b.value
    )"""


class _Earlier(NamedTuple):
    """The current analysis of a recording that is in the log."""

    recording: int
    path: str
    size_bytes: int
    modified_ns: int
    digest: str | None
    utc: str | None


def file_values(file: File) -> dict[str, Any]:
    """The values for `SAME_FILE`, but for the fingerprint."""
    return asdict(file) | {"digest": _digest(file.path, file.size_bytes)}


def begin_analysis(
    connection: sqlite3.Connection,
    run: str,
    number: int,
    name: str,
    opened: Opened | None,
    fingerprint: str | None,
) -> int:
    """Adds a source and returns its id.

    An unfinished attempt at the same analysis gives up its row and results. The source is current at once,
    unless the log holds its recording to the end already.
    """
    values: dict[str, Any] = {"run": run, "number": number, "name": name, "fingerprint": fingerprint}
    values |= dict.fromkeys(("id", "recording", "digest"))
    if opened and opened.path:
        file = File(opened.path, opened.size_bytes or 0, opened.modified_ns or 0)
        values |= file_values(file)
        attempt = f"SELECT max(id), recording FROM sources WHERE {SAME_FILE} AND NOT finished AND run != :run"
        values["id"], recording = connection.execute(attempt, values).fetchone()
        values["recording"] = recording or _recording_of(connection, file, opened.utc, values)
    for table in (*COLUMNS, "reviews", "stray_counts") if values["id"] else ():
        connection.execute(f"DELETE FROM {table} WHERE source_id = :id", values)
    source_id = connection.execute(
        "REPLACE INTO sources (id, run, number, name, fingerprint, recording, digest, is_current) "
        "VALUES (:id, :run, :number, :name, :fingerprint, :recording, :digest, 0)",
        values,
    ).lastrowid
    assert source_id is not None
    connection.execute("UPDATE sources SET recording = coalesce(recording, id) WHERE id = ?", [source_id])
    _make_current(connection, source_id, unless="other.frames IS NOT NULL")
    return source_id


def end_analysis(connection: sqlite3.Connection, source_id: int, closed: Closed, finished: bool) -> None:
    """Stores a source's end, and gives its trains the recording's reviews.

    It becomes current, unless it failed before it got as far as the current analysis.
    """
    connection.execute(
        "UPDATE sources SET frames = ?, duration_s = ?, error = ?, finished = ? WHERE id = ?",
        (closed.frames, closed.duration_s, closed.error, finished, source_id),
    )
    _make_current(connection, source_id, unless="own.error IS NOT NULL AND own.frames < other.frames")
    take_reviews(connection, source_id)


def _make_current(connection: sqlite3.Connection, source_id: int, unless: str) -> None:
    """Makes the source `own` current in place of the `other` analyses of its recording that share a channel.

    It leaves them so if `unless`, an SQL condition, holds for any.
    """
    rivals = connection.execute(
        f"SELECT other.id, {unless} FROM sources AS own JOIN sources AS other USING (recording) "
        "JOIN runs AS ours ON ours.id = own.run JOIN runs AS theirs ON theirs.id = other.run "
        f"WHERE own.id = ? AND other.id != own.id AND other.is_current AND ({_SHARE_A_CHANNEL})",
        [source_id],
    ).fetchall()
    if not any(stays for _, stays in rivals):
        flags = [(True, source_id), *((False, other_id) for other_id, _ in rivals)]
        connection.executemany("UPDATE sources SET is_current = ? WHERE id = ?", flags)


def _recording_of(
    connection: sqlite3.Connection, file: File, utc: str | None, values: dict[str, Any]
) -> int | None:
    """Finds the file's recording: one that had the same path and content, or else one that it was renamed,
    moved or copied from.

    Two names that both exist and give different times are two recordings, whatever they hold.
    """

    def analyses(condition: str, **more: str) -> list[_Earlier]:
        columns = "recording, path, size, mtime_ns, digest, utc"
        query = (
            f"SELECT {columns} FROM sources WHERE +is_current AND ({condition}) ORDER BY utc IS NOT :utc, id"
        )
        return list(map(_Earlier._make, connection.execute(query, values | more | {"utc": utc})))

    # Version 1 stored the path that a link leads to, and no digest.
    target = name_of(resolved(Path(file.path)))
    for earlier in analyses("path = :path OR path = :target AND digest IS NULL", target=target):
        if _is_continued_by(earlier, file, utc):
            return earlier.recording
    alike = "digest = :digest OR digest IS NULL AND mtime_ns = :modified_ns"
    for earlier in analyses(f"({alike}) AND +run != :run AND size = :size_bytes"):
        copied = PurePath(earlier.path).name == PurePath(file.path).name and earlier.utc == utc
        if (copied and earlier.digest) or not os.path.lexists(earlier.path):
            return earlier.recording
    return None


def _is_continued_by(earlier: _Earlier, file: File, utc: str | None) -> bool:
    """Whether the file still starts with what was analysed at its path. It may have grown since."""
    if earlier.digest:
        return earlier.digest == _digest(file.path, earlier.size_bytes)
    if earlier.size_bytes == file.size_bytes:
        return earlier.modified_ns == file.modified_ns
    return earlier.size_bytes < file.size_bytes and earlier.utc == utc


def _digest(path: str, size_bytes: int) -> str | None:
    """Hashes three pieces of a file's first `size_bytes`, away from the header, which changes as it grows.

    It is None if the file cannot be read here, or if the pieces are silence, which any recording may hold.
    """
    pieces, quarter = b"", size_bytes // 4
    try:
        with Path(path).open("rb") as file:
            for start in (quarter, 2 * quarter, 3 * quarter):
                file.seek(start)
                pieces += file.read(min(quarter, PIECE_BYTES))
    except OSError:
        return None
    return hashlib.sha256(pieces).hexdigest()[:32] if len(set(pieces)) > 2 else None

"""Keeping a log within its disk budget."""

import logging
import sqlite3

from rt_sonar.store.columns import same_train

STEP_ROWS = 200
ECHO_BYTES = 150
ROW_BYTES = 1000  # what a window takes besides its samples
RECENT_SHARE = 0.1  # of the budget is kept for the newest windows, and as much for the newest strays
_UNREVIEWED = f"NOT EXISTS (SELECT 1 FROM reviews WHERE {same_train('reviews', 'windows')})"

logger = logging.getLogger(__name__)


class Budget:
    """Drops the oldest rows of the least valuable kind, until the log is within its budget.

    The order is: strays, windows, other echoes and ratios, the newest windows, and the windows of reviewed
    trains. SQLite reuses the room, so the file stops growing.
    """

    def __init__(self, megabytes: float) -> None:
        self._bytes = megabytes * 1e6
        self._passed_id = 0  # any window up to here that is left is a reviewed one
        self._warned = False

    def enforce(self, connection: sqlite3.Connection, rows: int) -> None:
        """Drops what is over the budget, but stops after about `rows` rows."""
        for _ in range(0, rows, STEP_ROWS):
            if _used_bytes(connection) <= self._bytes:
                return
            if not (
                _drop_strays(connection, sparing=int(RECENT_SHARE * self._bytes / ECHO_BYTES))
                or self._drop_unreviewed(connection, sparing=self._recent_windows(connection))
                or _drop_echoes(connection)
                or self._drop_unreviewed(connection, sparing=0)
                or _drop_any_windows(connection)
            ):
                if not self._warned:
                    logger.warning(
                        "decisions alone fill the log's budget, so it keeps no echoes: raise --db-budget"
                    )
                self._warned = True
                return

    def rolled_back(self) -> None:
        """Takes note that a commit failed, so that what it dropped is there again."""
        self._passed_id = 0

    def _recent_windows(self, connection: sqlite3.Connection) -> int:
        newest = connection.execute("SELECT length(samples) FROM windows ORDER BY id DESC LIMIT 1").fetchone()
        return int(RECENT_SHARE * self._bytes / (newest[0] + ROW_BYTES)) if newest else 0

    def _drop_unreviewed(self, connection: sqlite3.Connection, sparing: int) -> bool:
        (last_id,) = connection.execute(
            "SELECT max(id) FROM (SELECT id FROM windows WHERE id > ? "
            f"AND id <= (SELECT max(id) FROM windows) - ? AND {_UNREVIEWED} ORDER BY id LIMIT {STEP_ROWS})",
            (self._passed_id, sparing),
        ).fetchone()
        if last_id is None:
            return False
        drop = f"DELETE FROM windows WHERE id > ? AND id <= ? AND {_UNREVIEWED}"
        connection.execute(drop, (self._passed_id, last_id))
        self._passed_id = last_id
        return True


def _used_bytes(connection: sqlite3.Connection) -> int:
    pages, free, size = (
        connection.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * size)


def _drop_strays(connection: sqlite3.Connection, sparing: int) -> bool:
    """Drops the oldest strays, but none among the newest source's last `sparing` messages."""
    oldest = connection.execute(
        "SELECT source_id, position FROM echoes INDEXED BY strays WHERE train IS NULL "
        "AND (source_id, position) < (SELECT id, messages - ? FROM sources ORDER BY id DESC LIMIT 1) "
        f"ORDER BY source_id, position LIMIT {STEP_ROWS}",
        (sparing,),
    ).fetchall()
    return _drop_through(connection, oldest, ["echoes INDEXED BY strays WHERE train IS NULL AND"])


def _drop_echoes(connection: sqlite3.Connection) -> bool:
    oldest = connection.execute(
        "SELECT source_id, position FROM echoes UNION ALL SELECT source_id, position FROM confidences "
        f"ORDER BY source_id, position LIMIT {STEP_ROWS}"
    ).fetchall()
    return _drop_through(connection, oldest, ["echoes WHERE", "confidences WHERE"])


def _drop_through(
    connection: sqlite3.Connection, oldest: list[tuple[int, int]], selections: list[str]
) -> bool:
    """Deletes the selected rows of each source, up to the last of its positions in `oldest`."""
    for source_id, position in dict(oldest).items():
        connection.execute("UPDATE sources SET thinned = 1 WHERE id = ?", (source_id,))
        for rows in selections:
            connection.execute(f"DELETE FROM {rows} source_id = ? AND position <= ?", (source_id, position))
    return bool(oldest)


def _drop_any_windows(connection: sqlite3.Connection) -> bool:
    oldest = f"SELECT id FROM windows ORDER BY id LIMIT {STEP_ROWS}"
    return connection.execute(f"DELETE FROM windows WHERE id IN ({oldest})").rowcount > 0

"""Storing a run: when to commit, and what to do when that fails."""

import hashlib
import json
import logging
import sqlite3
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rt_sonar.errors import SonarError
from rt_sonar.events.messages import Closed, Decision, End, Message, Train, iso_utc
from rt_sonar.formats.overwriting import Content, content_of
from rt_sonar.processes import deferring_signals
from rt_sonar.settings import Settings
from rt_sonar.store.backlog import Backlog
from rt_sonar.store.budget import Budget
from rt_sonar.store.columns import as_json
from rt_sonar.store.database import cause, checkpoint, connect, explain, transaction, wal_of

COMMIT_EVERY_S = 1.0
COMMIT_ROWS = 1000  # so many rows are committed without waiting; a backlog drains in pieces of this size
LOCK_WAIT_S = 0.02  # long enough for an operator's correction to be committed
LAST_WAIT_S = 2.0
LONG_WAL_BYTES = 200e6  # It is emptied at about 8 MB, unless a reader holds it back.
EVERYTHING = sys.maxsize
PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)

logger = logging.getLogger(__name__)


class LogWriter:
    """Stores a run's results. Call `store` before publishing them, and with none when idle.

    A run that is live or published never waits for the log: what cannot be stored stays in a backlog. Any
    other run waits for a lock, and fails on a full disk. Files whose analyses have `fingerprints`, by name,
    are marked as finished, for `LogReader.finished`.
    """

    def __init__(
        self, path: Path, run: str, settings: Settings, fingerprints: Mapping[str, str] = {}
    ) -> None:
        self._path, self._run = path, run
        self._streaming = settings.live or settings.network.publish is not None
        # Unlike msgspec, json escapes a file name that is not valid Unicode.
        self._run_row: tuple[str | None, ...] | None = (
            *(run, iso_utc(time.time())),
            json.dumps(settings.as_flat_dict()),
        )
        self._model_file = Path(settings.analysis.model)
        self._end: End | None = None
        self._backlog = Backlog(run, fingerprints, settings.live)
        self._budget = Budget(settings.storage.db_budget)
        self._connection: sqlite3.Connection | None = None
        self._failure: sqlite3.Error | None = None
        self._tried_s = 0.0
        self._shed: Counter[str] = Counter()
        self._wal, self._wal_was_long = wal_of(path), False
        try:
            self._flush(EVERYTHING)
            if self._failure and cause(self._failure) not in PASSING:
                raise SonarError(explain(path, self._failure))
        except BaseException:
            self._disconnect()
            raise

    def store(self, messages: Sequence[Message]) -> list[Message]:
        """The same messages, with each decision saying whether it is durably stored."""
        self._backlog.add(messages)
        kinds = set(map(type, messages))
        if End in kinds:
            self._end = next(message for message in messages if isinstance(message, End))
        if self._due(urgent=not kinds.isdisjoint((Decision, Closed, End))):
            self._flush(COMMIT_ROWS + len(messages) if self._streaming else EVERYTHING)
        if self._failure and (shed := self._backlog.shed()):
            for table in shed.keys() - self._shed.keys():
                logger.warning("%s: the backlog is full, so its oldest %s are dropped", self._path, table)
            self._shed += shed
        if kinds.isdisjoint((Decision, Train)):
            return list(messages)
        stored = not self._backlog.decisions
        return [_marked(message, stored) for message in messages]

    def close(self) -> None:
        """Makes a last try. Raises SonarError if anything was not stored."""
        try:
            if self._waiting:
                self._commit(EVERYTHING, LAST_WAIT_S)
        except sqlite3.Error as error:
            self._shed["decisions"] += self._backlog.decisions
            self._shed["other rows"] += len(self._backlog) - self._backlog.decisions
            raise SonarError(f"{explain(self._path, error)} (not stored: {self._losses})") from error
        finally:
            self._disconnect()
        if self._shed:
            raise SonarError(f"{self._path} was locked or full for too long (not stored: {self._losses})")

    @property
    def _waiting(self) -> bool:
        return bool(self._backlog or self._run_row or self._end)

    @property
    def _losses(self) -> str:
        return ", ".join(f"{count:,} {table}" for table, count in self._shed.items())

    def _due(self, urgent: bool) -> bool:
        if time.monotonic() - self._tried_s >= COMMIT_EVERY_S:
            return self._waiting
        if self._failure:  # finding a lock is quick, but finding a full disk takes a whole write
            return urgent and cause(self._failure) == sqlite3.SQLITE_BUSY
        return urgent or len(self._backlog) >= COMMIT_ROWS

    def _flush(self, most: int) -> None:
        while True:
            earlier, self._tried_s = self._failure, time.monotonic()
            wait_s = (0.0 if earlier else LOCK_WAIT_S) if self._streaming else COMMIT_EVERY_S
            try:
                self._commit(most, wait_s)
            except sqlite3.Error as error:
                self._failure = error
                if not self._streaming and cause(error) != sqlite3.SQLITE_BUSY:
                    raise SonarError(explain(self._path, error)) from error
                if not earlier and (self._connection or cause(error) in PASSING):
                    meanwhile = "results wait in memory" if self._streaming else "the run waits"
                    logger.warning("%s (until then, %s)", explain(self._path, error), meanwhile)
                if self._streaming:
                    return
                time.sleep(LOCK_WAIT_S)
            else:
                self._failure = None
                if earlier:
                    losses = f" (not stored: {self._losses})" if self._shed else ""
                    logger.warning("%s: storing has resumed%s", self._path, losses)
                return

    def _commit(self, most: int, wait_s: float) -> None:
        """Stores up to `most` rows of each table."""
        connection = self._connection = self._connection or connect(self._path, create=True, wait_s=wait_s)
        connection.execute(f"PRAGMA busy_timeout = {wait_s * 1000:.0f}")
        end = self._end if self._backlog.fits(most) else None
        # Rows that were committed but not forgotten would be stored again on closing.
        with deferring_signals():
            self._write(connection, most, end)
            self._backlog.forget(most)
            self._run_row = None
            if end:
                self._end = None
        checkpoint(connection, self._path)
        self._watch_wal()

    def _write(self, connection: sqlite3.Connection, most: int, end: End | None) -> None:
        with transaction(connection):
            if self._run_row:
                connection.execute(
                    "INSERT OR IGNORE INTO runs (id, started_utc, settings) VALUES (?, ?, ?)", self._run_row
                )
                self._keep_model(connection)
            self._backlog.write(connection, most)
            if end:
                connection.execute(
                    "UPDATE runs SET ended_utc = ?, totals = ? WHERE id = ?",
                    (iso_utc(time.time()), as_json(end), self._run),
                )
            if self._failure and cause(self._failure) != sqlite3.SQLITE_BUSY:
                self._budget.rolled_back()
            # A stream trims a log that is far over its budget bit by bit, but faster than it adds to it.
            added = min(most, len(self._backlog))
            self._budget.enforce(connection, COMMIT_ROWS + 4 * added if self._streaming else EVERYTHING)

    def _keep_model(self, connection: sqlite3.Connection) -> None:
        if content_of(self._model_file) == Content.MODEL:
            content = self._model_file.read_bytes()
            digest = hashlib.sha256(content).hexdigest()
            connection.execute("INSERT OR IGNORE INTO models VALUES (?, ?)", (digest, content))
            connection.execute("UPDATE runs SET model_digest = ? WHERE id = ?", (digest, self._run))

    def _watch_wal(self) -> None:
        with suppress(OSError):
            was_long, self._wal_was_long = self._wal_was_long, self._wal.stat().st_size > LONG_WAL_BYTES
            if self._wal_was_long and self._streaming and not was_long:
                logger.warning(
                    "%s grows past the budget: end the read that another program has open", self._wal
                )

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


def _marked(message: Message, stored: bool) -> Message:
    """The message with its decision, if it is or has one, saying whether it is stored."""
    if isinstance(message, Train) and message.decision:
        return replace(message, decision=replace(message.decision, stored=stored))
    return replace(message, stored=stored) if isinstance(message, Decision) else message

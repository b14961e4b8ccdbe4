"""Messages as rows that wait for a commit, and the statements that store them."""

import sqlite3
import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice
from operator import itemgetter

from rt_sonar.errors import SonarError
from rt_sonar.events.messages import (
    Background,
    Closed,
    Confidence,
    Decision,
    Echo,
    Gap,
    Message,
    Opened,
    Status,
    Train,
    TrainKey,
    iso_utc,
)
from rt_sonar.store.columns import COLUMNS, OPENED, VALUES, Row, as_json, opened_values
from rt_sonar.store.kept_windows import KeptWindows
from rt_sonar.store.recordings import begin_analysis, end_analysis

# The rows of each table that may wait while storing fails: the bulky ones go first.
LIMITS = {
    "windows": 5_000,
    "confidences": 10_000,
    "echoes": 20_000,
    "statuses": 10_000,
    "backgrounds": 10_000,
    "gaps": 100_000,
    "trains": 100_000,
    "decisions": 100_000,
}
STATUS_EVERY_S = 60.0
MINUTE = len("2024-06-01T14:05")
_COUNT_STRAYS = (
    "INSERT INTO stray_counts VALUES (?, ?, ?, ?) "
    "ON CONFLICT (source_id, minute, channel) DO UPDATE SET strays = strays + excluded.strays"
)


@dataclass(slots=True)
class _OpenTrain:
    first_position: int
    filed_utc: str | None = None
    windows: KeptWindows = field(default_factory=KeptWindows)


@dataclass(eq=False)
class _Source:
    name: str
    number: int
    opened: Opened | None = None
    complete: bool = True  # No row of it has been shed.
    id: int | None = None
    messages: int = 0
    trains: dict[TrainKey, _OpenTrain] = field(default_factory=dict)
    strays: Counter[tuple[str, int]] = field(default_factory=Counter)  # not stored yet, by minute and channel
    status_due_s: float = 0.0
    closed: Closed | None = None


class Backlog:
    """Holds rows until they are stored: `add` messages, `write` some in a transaction, then `forget` them."""

    def __init__(self, run: str, fingerprints: Mapping[str, str], live: bool) -> None:
        self._run, self._fingerprints, self._live = run, fingerprints, live
        self._rows: dict[str, deque[tuple[_Source, Row]]] = {table: deque() for table in LIMITS}
        self._open: dict[str, _Source] = {}
        self._sources: list[_Source] = []  # those whose end is not stored yet
        self._new_ids: dict[_Source, int] = {}
        self._sources_seen = 0

    def __len__(self) -> int:
        return sum(map(len, self._rows.values())) + len(self._sources) - len(self._open)

    @property
    def decisions(self) -> int:
        return len(self._rows["decisions"])

    def add(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if isinstance(message, Echo) and message.train is None:
                self._add_stray(self._source(message.source), message)
            elif isinstance(message, Echo | Confidence | Decision | Train):
                self._add_to_train(self._source(message.source), message)
            else:
                self._add_other(message)

    def _add_other(self, message: Message) -> None:
        if isinstance(message, Gap):
            filed_utc = message.utc or iso_utc(time.time())
            self._add(self._source(message.source), "gaps", (*VALUES["gaps"](message), filed_utc))
        elif isinstance(message, Status) and self._live:
            source = self._source(message.source)
            if message.time_s >= source.status_due_s:
                source.status_due_s = message.time_s + STATUS_EVERY_S
                time_s, utc, channels, *counts = VALUES["statuses"](message)
                self._add(source, "statuses", (time_s, utc, as_json(channels), *counts))
        elif isinstance(message, Background):
            values = (*VALUES["backgrounds"](message)[:-1], as_json(message.noise_dbfs))
            self._add(self._source(message.source), "backgrounds", values)
        elif isinstance(message, Opened):
            self._source(message.source).opened = message
        elif isinstance(message, Closed):
            self._source(message.source).closed = message
            del self._open[message.source]

    def _source(self, name: str) -> _Source:
        if name not in self._open:
            self._open[name] = _Source(name, self._sources_seen)
            self._sources.append(self._open[name])
            self._sources_seen += 1
        return self._open[name]

    def _add(self, source: _Source, table: str, values: Row) -> None:
        self._rows[table].append((source, (source.messages, *values)))
        source.messages += 1

    def _add_stray(self, source: _Source, echo: Echo) -> None:
        self._add(source, "echoes", VALUES["echoes"](echo))
        if echo.utc and echo.channel:
            source.strays[echo.utc[:MINUTE], echo.channel] += 1

    def _add_to_train(self, source: _Source, message: Echo | Confidence | Decision | Train) -> None:
        key = message.key
        train = source.trains.get(key) or source.trains.setdefault(key, _OpenTrain(source.messages))
        if isinstance(message, Echo):
            if message.window and train.windows.add(window := _window_row(source.messages, message)):
                self._rows["windows"].append((source, window))
            self._add(source, "echoes", VALUES["echoes"](message))
        elif isinstance(message, Confidence):
            self._add(source, "confidences", (*VALUES["confidences"](message)[:-1], as_json(message.ratios)))
        else:
            table = "decisions" if isinstance(message, Decision) else "trains"
            train.filed_utc = train.filed_utc or message.utc or iso_utc(time.time())
            self._add(source, table, (*VALUES[table](message), train.first_position, train.filed_utc))
            if isinstance(message, Train):
                self._rows["windows"] += ((source, row) for row in source.trains.pop(key).windows.later)

    def shed(self) -> Counter[str]:
        """Drops each table's oldest rows beyond its limit, and counts them."""
        counts: Counter[str] = Counter()
        for table, rows in self._rows.items():
            while len(rows) > LIMITS[table]:
                rows.popleft()[0].complete = False
                counts[table] += 1
        return counts

    def fits(self, most: int) -> bool:
        """Whether writing `most` rows a table writes everything."""
        return all(len(rows) <= most for rows in self._rows.values())

    def write(self, connection: sqlite3.Connection, most: int) -> None:
        """Writes the oldest `most` rows of each table, and the sources' ends if no row is left."""
        self._new_ids = {source: source.id or self._claim(connection, source) for source in self._sources}
        for source, source_id in self._new_ids.items():
            still_ours = "UPDATE sources SET messages = ? WHERE id = ? AND run = ?"
            if not connection.execute(still_ours, (source.messages, source_id, self._run)).rowcount:
                raise SonarError(f"{source.name}: another run has begun storing it; use one run a log")
            if source.opened:
                describe = f"UPDATE sources SET {' = ?, '.join(OPENED.values())} = ? WHERE id = ?"
                connection.execute(describe, (*opened_values(source.opened), source_id))
            connection.executemany(_COUNT_STRAYS, [(source_id, *key, n) for key, n in source.strays.items()])
        for table, rows in self._rows.items():
            columns, marks = ", ".join(COLUMNS[table]), ", ?" * len(COLUMNS[table])
            for source, pairs in groupby(islice(rows, most), itemgetter(0)):
                values = f"{self._new_ids[source]}, ?{marks}"
                insert = f"INSERT INTO {table} (source_id, position, {columns}) VALUES ({values})"
                connection.executemany(insert, map(itemgetter(1), pairs))
        for source in self._sources if self.fits(most) else ():
            if closed := source.closed:
                finished = source.name in self._fingerprints and source.complete and not closed.error
                end_analysis(connection, self._new_ids[source], closed, finished)

    def _claim(self, connection: sqlite3.Connection, source: _Source) -> int:
        return begin_analysis(
            connection,
            self._run,
            source.number,
            source.name,
            source.opened,
            self._fingerprints.get(source.name),
        )

    def forget(self, most: int) -> None:
        """Drops the rows that `write` wrote, once they are committed."""
        for source, source_id in self._new_ids.items():
            source.id = source_id
            source.strays.clear()
        if self.fits(most):
            self._sources = list(self._open.values())
        for rows in self._rows.values():
            for _ in range(min(most, len(rows))):
                rows.popleft()


def _window_row(position: int, echo: Echo) -> Row:
    window = echo.window_rate_hz or None, echo.window, echo.response or None, echo.response_hz or None
    return position, echo.channel, echo.train, *window

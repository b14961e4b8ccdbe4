"""The watch's logbook: what the monitor raised, when it was acknowledged, and the operator's notes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from rt_sonar.events.messages import Decision
from rt_sonar.events.wire import VERSION
from rt_sonar.store.columns import columns_of, stored_decision
from rt_sonar.store.database import connect, explained, transaction
from rt_sonar.store.reader import LogReader

PAGE = 1000
DECISIONS_PAGE = 10_000

Kind = Literal["alert", "clipping", "missed", "state", "choice", "note", "bookmark"]
Topic = tuple[str | None, Kind, str | None]


class LogbookEntry(Struct, frozen=True):
    """A row of the table `logbook`.

    The `subject` of an alert is its label, of clipping its channel, and of a state its name. That of a choice
    is a label whose alerts were turned "on" or "off", as `text` says. What happens again before it is
    acknowledged is counted in the same entry. `last_utc` and the fields after it describe the latest time.
    A station's one bookmark says that the watch has seen `count` decisions of the run named in `text`.
    """

    id: str
    utc: str
    kind: Kind
    station: str | None = None
    subject: str | None = None
    text: str | None = None
    acknowledged_utc: str | None = None
    count: int = 1
    last_utc: str | None = None
    source: str | None = None
    channel: int | None = None
    train: int | None = None
    time_s: float | None = None
    input_utc: str | None = None

    @property
    def topic(self) -> Topic:
        """A later entry on the same topic takes this one's place. A station has one state at a time."""
        return self.station, self.kind, None if self.kind == "state" else self.subject


COLUMNS = LogbookEntry.__struct_fields__
_NAMES = ", ".join(COLUMNS)
_STORE = (
    f"INSERT INTO logbook ({_NAMES}) VALUES ({', '.join('?' * len(COLUMNS))}) ON CONFLICT (id) DO UPDATE SET "
    + ", ".join(f"{name} = excluded.{name}" for name in COLUMNS[1:])
)
_LATER_RUNS = """
    SELECT later.id FROM runs JOIN runs AS later ON later.started_utc >= runs.started_utc
        AND json_extract(later.settings, '$.publish') IS json_extract(runs.settings, '$.publish')
    WHERE runs.id = ? ORDER BY later.started_utc"""
_DECISIONS = f"""
    SELECT name, {columns_of("decisions")} FROM sources CROSS JOIN decisions AS m ON source_id = sources.id
    WHERE run = ? ORDER BY number, sources.id, position LIMIT {DECISIONS_PAGE} OFFSET ?"""


def store_entries(path: Path, entries: Iterable[LogbookEntry], *, create: bool = False) -> None:
    """Adds entries, or updates those whose `id` is there already."""
    with explained(path), closing(connect(path, create=create, wait_s=1)) as connection:
        # A station waits only 20 ms for the write lock, so it is not held during a sync. The station's next
        # commit syncs these rows too, and without a station, closing does.
        connection.execute("PRAGMA synchronous = NORMAL")
        with transaction(connection):
            connection.executemany(_STORE, map(astuple, entries))


def latest_entries(path: Path, newest: int) -> list[LogbookEntry]:
    """The latest entry on each topic and the `newest` of all, oldest first."""
    with LogReader(path) as log:
        rows = log.rows(
            f"SELECT {_NAMES} FROM logbook WHERE rowid > (SELECT max(rowid) FROM logbook) - ? "
            "OR rowid IN (SELECT max(rowid) FROM logbook GROUP BY station, kind, subject) ORDER BY rowid",
            [newest],
        )
    return [LogbookEntry(*row) for row in rows]


def all_entries(path: Path) -> Iterator[LogbookEntry]:
    """Every entry, oldest first."""
    with LogReader(path) as log:
        query, last = f"SELECT rowid, {_NAMES} FROM logbook WHERE rowid > ? ORDER BY rowid LIMIT {PAGE}", 0
        while rows := log.rows(query, [last]):
            last = rows[-1][0]
            yield from (LogbookEntry(*row[1:]) for row in rows)


def unseen_decisions(path: Path, since_run: str, seen: Mapping[str, int]) -> list[Decision]:
    """The next page of a station's decisions, with the `run` and `seq` under which they were published.

    The station's runs are `since_run` and those that later published on the same endpoint. `seen` says how
    many decisions of each to skip.
    """
    with LogReader(path) as log:
        for (run,) in log.rows(_LATER_RUNS, [since_run]):
            first = seen.get(run, 0)
            if rows := log.rows(_DECISIONS, [run, first]):
                decisions = (stored_decision(*row, run=run) for row in rows)
                return [replace(decision, v=VERSION, seq=n) for n, decision in enumerate(decisions, first)]
    return []

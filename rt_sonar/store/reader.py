"""Reading a log back as the messages that went into it."""

import heapq
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from rt_sonar.errors import UsageError
from rt_sonar.events.internal import File
from rt_sonar.events.messages import UNKNOWN, Closed, Decision, End, Message, Opened, iso_utc, unix_s_of
from rt_sonar.store.columns import (
    BUILD,
    FIELDS,
    OPENED,
    Row,
    as_json,
    columns_of,
    same_train,
    select,
    stored_decision,
    stored_opened,
)
from rt_sonar.store.database import ReadingConnection, explained
from rt_sonar.store.recordings import SAME_FILE, file_values

PAGE = 2000  # positions read at once. Short reads keep a stalled export from making the WAL file grow.
DETAILS = ("echoes", "confidences")
_ENDED = "m.echoes IS NOT NULL"  # The other rows of `trains` stand in for messages that have not come.
EVERY_MESSAGE = dict.fromkeys(FIELDS, "1") | {"trains": _ENDED}
_IN_SPAN = "filed_utc >= :since AND filed_utc < :until"
_REPLACED = "SELECT 1 FROM sources WHERE run = ? AND NOT is_current LIMIT 1"
_LENGTH_S = (
    "coalesce(min(duration_s, 1.0 * frames / rate_hz), duration_s, "  # A recorder's pauses have no frames.
    "(SELECT max(end_s) FROM trains WHERE source_id = sources.id), 0)"
)
_DESCRIBED = ", ".join(OPENED.values())
_SOURCE = f"id, name, messages, thinned, coalesce(frames, 0), duration_s, error, {_LENGTH_S}, {_DESCRIBED}"

logger = logging.getLogger(__name__)


class Run(Struct, frozen=True):
    """One run in a log. `ended_utc` is None while it goes on, and if it was killed.

    Of its `sources`, those that are `current` have not been replaced by a later analysis.
    """

    id: str
    started_utc: str
    ended_utc: str | None
    sources: int
    current: int
    first_source: str | None
    decisions: int


class StoredSource(Struct, frozen=True):
    """A row of `sources`. `length_s` is its duration or, without one, the end of its last train."""

    id: int
    name: str
    messages: int
    thinned: bool
    frames: int
    duration_s: float | None
    error: str | None
    length_s: float
    described: Row  # the columns in OPENED

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(*row[: -len(OPENED)], row[-len(OPENED) :])  # type: ignore[call-arg]

    def opened(self, offset_s: float = 0.0) -> Opened:
        return stored_opened(self.name, offset_s, self.described)

    def overlaps(self, span: Mapping[str, str]) -> bool:
        utc = self.opened().utc
        if utc is None or self.duration_s is None:
            return False
        return utc < span["until"] and (iso_utc(unix_s_of(utc) + self.duration_s) or "") > span["since"]


def span_of(since: float | None, until: float | None) -> dict[str, str]:
    """Unix seconds as bounds on `filed_utc`. An open end sorts before, or after, every time."""
    return {"since": iso_utc(since) or "", "until": iso_utc(until) or "~"}


class LogReader:
    """Reads a log, also while a run is writing it, and on read-only media."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._warned = False
        with explained(path):
            self._connection = ReadingConnection(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Row]:
        with explained(self.path):
            return self._connection.rows(query, values)

    def runs(self) -> list[Run]:
        """The log's runs, oldest first."""
        rows = self.rows("""
            SELECT id, started_utc, ended_utc,
                (SELECT count(*) FROM sources WHERE run = runs.id),
                (SELECT count(*) FROM sources WHERE run = runs.id AND is_current),
                (SELECT name FROM sources WHERE run = runs.id ORDER BY number),
                (SELECT count(*) FROM sources JOIN decisions ON source_id = sources.id WHERE run = runs.id)
            FROM runs ORDER BY started_utc""")
        return [Run(*row) for row in rows]

    def chosen_runs(self, columns: str, run: str | None) -> list[Row]:
        """These columns of one run, which must exist, or else of every run, oldest first."""
        rows = self.rows(f"SELECT {columns} FROM runs WHERE id = coalesce(?, id) ORDER BY started_utc", [run])
        if run is not None and not rows:
            raise UsageError(f"{self.path} has no run {run!r}: list them with rt-sonar export --runs")
        return rows

    def finished(self, file: File | None, fingerprint: str) -> StoredSource | None:
        """Finds the source that holds this very file whole, if this analysis of it is still the latest."""
        query = f"SELECT {_SOURCE} FROM sources WHERE {SAME_FILE} AND finished AND is_current"
        found = file and self.rows(query, file_values(file) | {"fingerprint": fingerprint})
        return StoredSource.of(found[-1]) if found else None

    def messages_of(self, source: StoredSource, name: str) -> Iterator[list[Message]]:
        """All of a source's messages, under the name `name`."""
        return self._replay(
            msgspec.structs.replace(source, name=name), 0, range(source.messages), EVERY_MESSAGE, {}
        )

    def messages(
        self,
        run: str | None = None,
        since: float | None = None,
        until: float | None = None,
        labels: Collection[str] = (),
        outcomes: Collection[str] = (),
        *,
        details: bool = True,
    ) -> Iterator[list[Message]]:
        """The messages of each recording's latest analysis, or all those of one `run`, in their first order.

        Echoes and ratios are left out without `details`. The filters choose whole trains: `since` and `until`
        are Unix seconds, and `labels` are final labels or, with `outcomes`, the model's own. Each source ends
        with a Closed, which has no duration if the run did not get that far. End comes only for a run that is
        given whole.
        """
        runs = self.chosen_runs("id, totals", run)
        timed = since is not None or until is not None
        span = span_of(since, until)
        values = span | {"labels": as_json(list(labels)), "outcomes": as_json(list(outcomes))}
        filtered = timed or labels or outcomes
        conditions = _conditions(bool(labels), bool(outcomes)) if filtered else EVERY_MESSAGE
        conditions = {table: sql for table, sql in conditions.items() if details or table not in DETAILS}
        stretches = self._stretches(span) if timed else {}
        offset_s = 0.0
        for run_id, totals in runs:
            for source in self.sources(run_id, only_current=run is None):
                if not timed or source.id in stretches or source.overlaps(span):
                    positions = stretches.get(source.id, range(0 if timed else source.messages))
                    yield from self._replay(source, offset_s, positions, conditions, values)
                offset_s += source.length_s
            if totals and not filtered and (run or not self.rows(_REPLACED, [run_id])):
                yield [msgspec.json.decode(totals, type=End)]

    def messages_in(self, source: StoredSource, tables: Collection[str]) -> Iterator[Message]:
        """A source's messages in some of the tables, in their first order."""

        def numbered(table: str) -> Iterator[tuple[int, Message]]:
            query = f"{select(table)} WHERE source_id = ? AND position > ? ORDER BY position LIMIT {PAGE}"
            last = -1
            while rows := self.rows(query, (source.id, last)):
                last = rows[-1][0]
                yield from ((row[0], BUILD[table](source.name, *row[1:])) for row in rows)

        return map(itemgetter(1), heapq.merge(*map(numbered, tables), key=itemgetter(0)))

    def sources(self, run: str, only_current: bool) -> Iterator[StoredSource]:
        """A run's sources, in order."""
        following = (
            f"SELECT number, {_SOURCE} FROM sources WHERE run = ? AND (number, id) > (?, ?) "
            "AND is_current >= ? ORDER BY number, id LIMIT 1"
        )
        last = (-1, 0)
        while found := self.rows(following, (run, *last, only_current)):
            last = found[0][:2]
            yield StoredSource.of(found[0][1:])

    def _stretches(self, span: Mapping[str, str]) -> dict[int, range]:
        """For each source with anything in the span, the positions to look through."""
        rows = self.rows(
            f"""SELECT source_id, min(first_position), max(position) FROM (
                SELECT source_id, first_position, position FROM decisions WHERE {_IN_SPAN}
                UNION ALL SELECT source_id, first_position, position FROM trains WHERE {_IN_SPAN}
                UNION ALL SELECT source_id, position, position FROM gaps WHERE {_IN_SPAN}
            ) GROUP BY source_id""",
            span,
        )
        return {source_id: range(first, last + 1) for source_id, first, last in rows}

    def _replay(
        self,
        source: StoredSource,
        offset_s: float,
        positions: range,
        conditions: Mapping[str, str],
        values: Mapping[str, str],
    ) -> Iterator[list[Message]]:
        if source.thinned and positions and "echoes" in conditions and not self._warned:
            self._warned = True
            logger.warning(
                "%s: its budget has dropped old echoes and ratios, as of %s", self.path, source.name
            )
        if (opened := source.opened(offset_s)).kind:
            yield [opened]
        for first in positions[::PAGE]:
            page = {"source": source.id, "first": first, "stop": min(first + PAGE, positions.stop), **values}
            found: list[tuple[int, Message]] = []
            for table, condition in conditions.items():
                where = (
                    f"m.source_id = :source AND m.position >= :first AND m.position < :stop AND {condition}"
                )
                build = BUILD[table]
                rows = self.rows(f"{select(table)} WHERE {where}", page)
                found += [(row[0], build(source.name, *row[1:])) for row in rows]
            if found:
                yield [message for _, message in sorted(found, key=itemgetter(0))]
        yield [Closed(source.name, source.frames, source.duration_s, source.error)]

    def decisions_since(self, unix_s: float, after_id: int = 0) -> dict[int, Decision]:
        """The next page of decisions from a time on, by id and in the order stored, each with its `run`."""
        first = "SELECT min(id) FROM decisions INDEXED BY decisions_by_time WHERE filed_utc >= :since"
        rows = self.rows(
            f"SELECT m.id, run, name, {columns_of('decisions')} FROM decisions AS m "
            "CROSS JOIN sources ON sources.id = source_id "
            f"WHERE m.id >= ({':after + 1' if after_id else first}) AND +filed_utc >= :since "
            f"ORDER BY m.id LIMIT {PAGE}",
            {"since": iso_utc(unix_s), "after": after_id},
        )
        return {found: stored_decision(*columns, run=run) for found, run, *columns in rows}

    def already_returned(self, decision: Decision, unix_s: float, last_id: int) -> bool:
        """Whether a published decision is among those that `decisions_since` gives up to `last_id`."""
        found = self.rows(
            "SELECT 1 FROM sources CROSS JOIN decisions AS d INDEXED BY decisions_by_train "
            "ON source_id = sources.id WHERE run = ? AND name = ? AND channel IS ? AND train = ? "
            "AND filed_utc >= ? AND d.id <= ? ORDER BY number DESC LIMIT 1",
            (str(decision.run), decision.source, decision.channel, decision.train, iso_utc(unix_s), last_id),
        )
        return bool(found)


def _conditions(by_label: bool, by_outcome: bool) -> dict[str, str]:
    """For each table, the SQL that picks the messages `m` of the trains that pass the filters."""
    chosen = ["+filed_utc >= :since AND +filed_utc < :until"]
    if by_label:
        label = f"coalesce(label, '{UNKNOWN}')" if by_outcome else "final_label"
        chosen.append(f"{label} IN (SELECT value FROM json_each(:labels))")
    if by_outcome:
        chosen.append("outcome IN (SELECT value FROM json_each(:outcomes))")
    picked = f"EXISTS (SELECT 1 FROM all_trains AS t WHERE {same_train('t', 'm')} AND {' AND '.join(chosen)})"
    conditions = dict.fromkeys((*DETAILS, "decisions"), picked) | {"trains": f"{picked} AND {_ENDED}"}
    return conditions if by_label or by_outcome else conditions | {"gaps": _IN_SPAN}

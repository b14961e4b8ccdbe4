"""Lists and counts the trains of each recording's latest analysis, as the monitor does."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, get_args

from msgspec import Struct
from msgspec.structs import replace

from rt_sonar.errors import InputError
from rt_sonar.events.messages import Outcome, Train
from rt_sonar.store.columns import BUILD, Row, as_json, columns_of, same_train
from rt_sonar.store.reader import LogReader
from rt_sonar.store.search import Scan, Search, Verdict, scan_for
from rt_sonar.store.train_keys import IS_TRAIN, TRAINS, TrainId, find_train, key_of

_CURRENT = "decisions INDEXED BY current_decisions_by_verdict WHERE is_current"
_DECISION = f"LEFT JOIN decisions AS d INDEXED BY decisions_by_train ON {same_train('d', 't')}"
_ENTRY = f"""t.source_id, run, t.filed_utc, d.id, c.utc,
    name, {columns_of("trains", "t")}, r.label, {columns_of("decisions", "d")}"""
_OF_TRAINS = f"""
    FROM json_each(?) AS wanted CROSS JOIN {TRAINS}
        ON t.source_id = json_extract(value, '$[0]') AND t.channel IS json_extract(value, '$[1]')
        AND t.train = json_extract(value, '$[2]')
    CROSS JOIN sources ON sources.id = t.source_id {_DECISION}
    LEFT JOIN reviews AS r ON {same_train("r", "t")} LEFT JOIN corrections AS c ON c.id = r.correction
    ORDER BY wanted.key"""


class Entry(Struct, frozen=True):
    """A stored train, with its decision and its reviewer's label, if it has them.

    `filed_utc` is the time of its decision, or else of its start, or else when it was stored.
    """

    key: str
    id: TrainId
    filed_utc: str
    train: Train
    decision_id: int | None
    reviewed_utc: str | None


class Counts(Struct, frozen=True):
    """How many trains a search finds; and, whatever it asks of reviews, how many there are and are left."""

    matching: int
    total: int
    left: int


class TrainHistory(LogReader):
    def find(self, key: str) -> TrainId:
        """The train of an entry's key. Raises InputError if this log has no such train."""
        return find_train(self.rows, key)

    def entries(self, trains: Sequence[TrainId]) -> list[Entry]:
        entries = []
        for source_id, run, filed_utc, decision_id, reviewed_utc, *values in self._select(_ENTRY, trains):
            train: Any = BUILD["trains"](*values)
            own = TrainId(source_id, train.channel, train.train)
            entries.append(Entry(key_of(own, run), own, filed_utc, train, decision_id, reviewed_utc))
        return entries

    def page(self, search: Search, limit: int, after: str | None = None) -> list[Entry]:
        """The first trains that follow the one with the key `after`, or the very first if that is gone."""
        return self.entries(self._following(search, limit, after, backwards=False))

    def pages(self, search: Search, size: int, columns: str) -> Iterator[list[Row]]:
        """Some columns of all the trains `t`, their decisions `d`, reviews `r` and corrections `c`."""
        after = None
        while trains := self._following(search, size, after, backwards=False):
            after = "".join(entry.key for entry in self.entries(trains[-1:]))
            yield self._select(columns, trains)
            self.find(after)  # If a run has just redone its file, this fails, where paging would start over.

    def before(self, search: Search, limit: int, first: str) -> str | None:
        """The `after` that gives the page before the train `first`: "" for the first page, None for none."""
        earlier = self._following(search, limit + 1, first, backwards=True)
        return None if not earlier else "".join(entry.key for entry in self.entries(earlier[limit:]))

    def counts(self, search: Search) -> Counts:
        every = replace(search, review=None, reviewed_label=None)
        total, done = self._count(every), self._count(replace(every, review="done"))
        known = {None: total, "done": done, "left": total - done}
        matching = None if search.reviewed_label else known.get(search.review)
        return Counts(self._count(search) if matching is None else matching, total, total - done)

    def models(self) -> list[str]:
        """The models that made the current decisions, in alphabetical order."""
        return list(self._distinct("model", _CURRENT))

    def labels(self, run: str | None = None) -> list[str]:
        """The labels of the current decisions, or of one run's, in alphabetical order."""
        if run is None:
            return sorted({label for _, label, _ in self._verdicts() if label})
        of_run = "source_id IN (SELECT id FROM sources WHERE run = :run)"
        return list(
            self._distinct("label", f"decisions INDEXED BY decisions_by_verdict WHERE {of_run}", run=run)
        )

    def _select(self, columns: str, trains: Sequence[TrainId]) -> list[Row]:
        return self.rows(f"SELECT {columns} {_OF_TRAINS}", [as_json(trains)])

    def _distinct(self, column: str, rows: str, **values: str) -> Iterator[str]:
        """Hops through an index from each value to the next, where DISTINCT would read all of it."""
        following, last = f"SELECT min({column}) FROM {rows} AND {column} > :last", ""
        while last := self.rows(following, values | {"last": last})[0][0]:
            yield last

    def _verdicts(self) -> list[Verdict]:
        return [
            (model, label, outcome)
            for model in self.models()
            for label in [*self._distinct("label", f"{_CURRENT} AND model = :model", model=model), None]
            for outcome in get_args(Outcome)
        ]

    def _count(self, search: Search) -> int:
        scan = scan_for(search, self._verdicts())
        return sum(self.rows(scan.sql("count(*)"), values)[0][0] for values in scan.values)

    def _following(self, search: Search, limit: int, key: str | None, backwards: bool) -> list[TrainId]:
        scan, falling = scan_for(search, self._verdicts()), (search.order == "newest") != backwards
        place = {f"place{n}": value for n, value in enumerate(self._place(scan, key))}
        columns = ", ".join(scan.order)
        beyond = f"({columns}) {'<' if falling else '>'} ({', '.join(f':{name}' for name in place)})"
        query = scan.sql(
            f"{columns}, {scan.alias}.source_id, {scan.alias}.channel, {scan.alias}.train",
            beyond if place else "1",
        )
        query += f" ORDER BY {', '.join(column + ' DESC' * falling for column in scan.order)} LIMIT {limit}"
        rows = [row for values in scan.values for row in self.rows(query, values | place)]
        return [TrainId(*row[-3:]) for row in sorted(rows, key=lambda row: row[:-3], reverse=falling)[:limit]]

    def _place(self, scan: Scan, key: str | None) -> Row:
        """Where a train lies in a scan's order. It is empty if the train has no place there."""
        with suppress(InputError):
            query = f"SELECT {', '.join(scan.order)} FROM {TRAINS} {_DECISION} WHERE {IS_TRAIN.format('t')}"
            place = self.rows(query, self.find(key or ""))[0]
            return () if None in place else place
        return ()

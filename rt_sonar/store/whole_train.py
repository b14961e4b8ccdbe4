"""Reads all that the log holds of one train, as far as the budget has left it."""

from typing import Any, NamedTuple

from rt_sonar.events.messages import Confidence, Echo
from rt_sonar.store.columns import BUILD, select
from rt_sonar.store.reader import LogReader
from rt_sonar.store.train_keys import IS_TRAIN, TRAINS, TrainId

MOST_ECHOES = 20_000  # Of a longer stretch, every second or third one is read, and so on.
NEAR = 3000  # messages before and after a train, among which its neighbours are looked for
_TRAIN = f"{TRAINS} WHERE {IS_TRAIN.format('t')}"


class EchoPoint(NamedTuple):
    """An echo, as a point in the charts over time."""

    train: int | None
    time_s: float | None
    peak_dbfs: float | None
    peak_db_re_1upa: float | None
    interval_s: float | None
    bearing_deg: float | None
    range_m: float | None


class WholeTrain:
    """One train of an open log. Its messages come without their source's name."""

    def __init__(self, log: LogReader, train: TrainId) -> None:
        self._log, self._train = log, train
        self._first, self._last = log.rows(f"SELECT first_position, position FROM {_TRAIN}", train)[0]

    def criterion(self) -> float | None:
        query = "SELECT criterion FROM sources WHERE id = ?"
        criterion: float | None = self._log.rows(query, [self._train.source_id])[0][0]
        return criterion

    def ratios(self) -> list[Confidence]:
        return self._messages("confidences", "1")

    def heard(self, most_bytes: int) -> list[Echo]:
        """The echoes that have windows. If those would pass `most_bytes`, some spread evenly among them."""
        sizes = self._log.rows(
            f"SELECT position, length(samples) FROM windows AS m WHERE {self._own} ORDER BY position",
            self._train,
        )
        step = 1 + sum(size for _, size in sizes) // most_bytes
        return self._messages("echoes", f"m.position IN ({', '.join(str(at) for at, _ in sizes[::step])})")

    def marks(self) -> list[EchoPoint]:
        """Its echoes in order, among those of other trains and the strays that are near it on its channel."""
        first, last = self._first - NEAR, self._last + NEAR
        rows = self._log.rows(
            f"SELECT {', '.join(EchoPoint._fields)} FROM echoes WHERE source_id = ? AND channel IS ? "
            "AND position BETWEEN ? AND ? AND position % ? = 0 ORDER BY position",
            (*self._train[:2], first, last, 1 + (last - first) // MOST_ECHOES),
        )
        return list(map(EchoPoint._make, rows))

    @property
    def _own(self) -> str:
        return f"{IS_TRAIN.format('m')} AND m.position BETWEEN {self._first} AND {self._last}"

    def _messages(self, table: str, condition: str) -> list[Any]:
        query = f"{select(table)} WHERE {self._own} AND {condition} ORDER BY m.position"
        return [BUILD[table]("", *row[1:]) for row in self._log.rows(query, self._train)]

"""The ledger: numbers the trains, cuts those that last too long, and lists what is released and when."""

from array import array
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

import numpy as np

from rt_sonar.events.internal import STRAY
from rt_sonar.tracking.track import Track


class EndedTrain(NamedTuple):
    """A train that has ended. It comes after the first `row` rows of its `Released`, at the sample `at`.

    `interval` is the median of its intervals in samples, or NaN if it has one echo.
    """

    row: int
    at: int
    train: int
    first_sample: int
    last_sample: int
    echoes: int
    interval: float


class Released(NamedTuple):
    """The pulses whose fate is settled, as columns of int64, and the trains that have ended.

    `pulse` counts the pulses that were pushed, from 0. Trains are numbered from 0, and a stray has STRAY for
    its train and position. `interval` is the samples since the train's last echo, and 0 for its first and for
    a stray. `at` is the sample at which the row was released; it never falls, from row to row or from push to
    push.
    """

    pulse: np.ndarray
    train: np.ndarray
    position: np.ndarray
    interval: np.ndarray
    at: np.ndarray
    ends: tuple[EndedTrain, ...]


_VALUES = 5  # in a row, as in `Released`
_NONE = np.empty(0, np.int64)
_NOTHING = Released(_NONE, _NONE, _NONE, _NONE, _NONE, ())


@dataclass(slots=True)
class _Train:
    number: int
    first_sample: int
    last_sample: int
    intervals: list[int] = field(default_factory=list)


class Ledger:
    """Takes entries in the order in which they happen. `limit` is a train's greatest length in samples."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._open: dict[Track, _Train] = {}
        self._numbered = 0
        self._rows = array("q")
        self._ends: list[EndedTrain] = []

    def echo(self, track: Track, pulse: int, sample: int, now: int) -> None:
        train = self._open.get(track)
        if train and sample - train.first_sample <= self._limit:
            interval, train.last_sample = sample - train.last_sample, sample
            train.intervals.append(interval)
            self._rows.fromlist([pulse, train.number, len(train.intervals), interval, now])
            return
        if train:
            self.end(track, now)
        self._open[track] = _Train(self._numbered, sample, sample)
        self._rows.fromlist([pulse, self._numbered, 0, 0, now])
        self._numbered += 1

    def run(self, track: Track, pulse: int, samples: np.ndarray) -> None:
        """Does what `echo` does, but faster, for the pulses from `pulse` on. They have not waited."""
        while len(samples):
            self.echo(track, pulse, int(samples[0]), int(samples[0]))
            train = self._open[track]
            count = int(samples.searchsorted(train.first_sample + self._limit, "right"))
            later, rows = np.arange(1, count), np.empty((count - 1, _VALUES), np.int64)
            intervals = samples[1:count] - samples[: count - 1]
            rows[:, 0], rows[:, 1], rows[:, 2] = pulse + later, train.number, len(train.intervals) + later
            rows[:, 3], rows[:, 4] = intervals, samples[1:count]
            self._rows.frombytes(rows.tobytes())
            train.intervals += intervals.tolist()
            train.last_sample = int(samples[count - 1])
            pulse, samples = pulse + count, samples[count:]

    def stray(self, pulse: int, now: int) -> None:
        self._rows.fromlist([pulse, STRAY, STRAY, 0, now])

    def end(self, track: Track, now: int) -> None:
        train = self._open.pop(track)
        interval = float(median(train.intervals)) if train.intervals else np.nan
        facts = train.number, train.first_sample, train.last_sample, len(train.intervals) + 1, interval
        self._ends.append(EndedTrain(len(self._rows) // _VALUES, now, *facts))

    def release(self, strays: np.ndarray, strays_at: np.ndarray) -> Released:
        """The entries since the last call, merged with these strays, which come last at any one sample."""
        if not (self._rows or self._ends or len(strays)):
            return _NOTHING
        columns, ends = np.array(self._rows, np.int64).reshape(-1, _VALUES).T, self._ends
        self._rows, self._ends = array("q"), []
        if len(strays):
            lapsed = np.empty((_VALUES, len(strays)), np.int64)
            lapsed[0], lapsed[1:3], lapsed[3], lapsed[4] = strays, STRAY, 0, strays_at
            columns = np.concatenate([columns, lapsed], axis=1)
            columns = columns[:, columns[4].argsort(kind="stable")]
            ends = [end._replace(row=end.row + int(strays_at.searchsorted(end.at))) for end in ends]
        pulse, train, position, interval, at = np.ascontiguousarray(columns)
        return Released(pulse, train, position, interval, at, tuple(ends))

"""Spans of time as arrays, and the minutes, hours and days of the clock that they lie in.

Times are whole microseconds since 1970 in UTC, so that a span that ends on the minute does not touch the
next one. Minutes count from 1970 too.
"""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import NamedTuple, Self

import numpy as np

from rt_sonar.errors import InputError

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR_MIN, DAY_MIN = 60, 1440
MOST_YEARS = 20
_EPOCH = datetime.fromtimestamp(0, UTC)


class Spans(NamedTuple):
    """Spans of time, each of which runs from its start up to, but not at, its end."""

    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def joining(cls, starts: np.ndarray, ends: np.ndarray, gap: int = 0) -> Self:
        """Joins the spans that overlap or are at most `gap` apart, and drops those that are empty."""
        order = np.flatnonzero(starts < ends)
        order = order[np.argsort(starts[order], kind="stable")]
        starts, ends = starts[order], np.maximum.accumulate(ends[order])
        begins = np.ones(len(starts), bool)
        begins[1:] = starts[1:] - ends[:-1] > gap
        return cls(starts[begins], ends[np.roll(begins, -1)])

    def minutes(self) -> np.ndarray:
        """The minutes that hold any part of a span, in order."""
        firsts, stops = Spans.joining(self.starts // MINUTE, -(-self.ends // MINUTE))
        lengths = stops - firsts
        if lengths.sum() > MOST_YEARS * 366 * DAY_MIN:
            raise InputError(f"a report covers at most {MOST_YEARS} years of sound: give --since and --until")
        minutes: np.ndarray = np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)
        return minutes

    def covered_before(self, times: np.ndarray) -> np.ndarray:
        """How much of the spans lies before each time."""
        covered: np.ndarray = _time_since(self.starts, times) - _time_since(self.ends, times)
        return covered

    def hold(self, times: np.ndarray) -> np.ndarray:
        """Whether each time lies in a span."""
        inside: np.ndarray = self.covered_before(times + 1) > self.covered_before(times)
        return inside


def _time_since(edges: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each time, the sum of how long ago each earlier edge was. It may wrap; differences stay exact."""
    edges = np.sort(edges)
    passed = edges.searchsorted(times)
    sums: np.ndarray = passed * times - np.append(0, np.cumsum(edges))[passed]
    return sums


def local_minutes(minutes: np.ndarray, zone: tzinfo) -> np.ndarray:
    """What the zone's clock shows at each minute. Clocks change only on a quarter of an hour."""
    quarters, quarter_of = np.unique(minutes // 15, return_inverse=True)
    offsets = [
        (_EPOCH + timedelta(minutes=15 * quarter)).astimezone(zone).utcoffset()
        for quarter in quarters.tolist()
    ]
    local: np.ndarray = minutes + np.array(offsets, "timedelta64[m]").astype(np.int64)[quarter_of]
    return local


def microseconds(utc: object) -> np.ndarray:
    """The times that these ISO 8601 texts spell. They are in UTC, with or without the final Z."""
    return np.array(utc, "S26").astype("datetime64[us]").astype(np.int64)

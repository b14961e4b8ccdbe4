"""The recent pulses and what has become of each, for the parts that go one pulse at a time."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np

from rt_sonar.tracking.chains import PREDECESSORS
from rt_sonar.tracking.even_runs import LONG_AGO
from rt_sonar.tracking.hypothesiser import MEMORY_GAPS, UNSEEN_WEIGHT, Hypotheses
from rt_sonar.tracking.likeness import REACH

HOLD_GAPS = 3.9  # train gaps for which a pulse may wait: the promised four, less room for a live block
MOST_HELD = 256  # later pulses for which it may wait
QUIET_STRAYS = 3  # the water is quiet if no more strays than this came in the last MEMORY_GAPS train gaps

_KEPT = MOST_HELD + REACH
_NO_PULSES = np.empty(0, np.int64)


class History:
    """Pulses are named by their running index, from 0. Times are in samples, and rates are for each sample.

    A pulse is *unexplained* until a train takes it or it is found to be a bounce. An unexplained pulse is
    *held* for a while, during which a train may still take it; then it is released as a stray. `newest` is
    the pulse being judged, and `now` the sample at which that, or an expiry, happens.
    """

    def __init__(self, gap: int, start: int, ranged: bool) -> None:
        self.ranged = ranged
        self.gap, self.start, self.hold = gap, start, int(HOLD_GAPS * gap)
        self.memory = MEMORY_GAPS * gap
        self.newest, self.now = -1, start
        self.first_held = 0  # every pulse before this one has been released
        # These four start at pulse `_first`. The imaginary pulses before 0 count as explained.
        self._first = -_KEPT
        self._samples = [LONG_AGO] * _KEPT
        self._levels_db = [0.0] * _KEPT
        self._rate_scale = [0.0] * _KEPT
        self._unexplained = np.zeros(_KEPT, np.float32)
        # These rows of the hypotheses start at pulse `_first_row`.
        self._first_row = 0
        self._likeness = self._weights = np.empty((0, REACH), np.float32)
        self._predecessors = np.empty((0, PREDECESSORS), np.intp)
        self._promise = np.empty((0, PREDECESSORS, PREDECESSORS))
        # Memory views of `_unexplained` and `_likeness`, which give single values far faster than numpy does.
        self._marks: Any = self._unexplained.data
        self._flat_likeness: Any = self._marks

    def extend(self, samples: np.ndarray, levels_db: np.ndarray, hypotheses: Hypotheses) -> None:
        """Adds the pulses that follow `newest`, and forgets those that nothing can need any more."""
        forgotten = self.first_held - REACH - self._first
        self._first += forgotten
        self._samples = self._samples[forgotten:] + samples.tolist()
        self._levels_db = self._levels_db[forgotten:] + levels_db.tolist()
        self._rate_scale = self._rate_scale[forgotten:] + hypotheses.rate_scale.tolist()
        self._unexplained = np.concatenate([self._unexplained[forgotten:], np.ones(len(samples), np.float32)])
        forgotten, self._first_row = self.first_held - self._first_row, self.first_held
        self._likeness = np.concatenate([self._likeness[forgotten:], hypotheses.likeness])
        self._weights = np.concatenate([self._weights[forgotten:], hypotheses.weights])
        self._predecessors = np.concatenate([self._predecessors[forgotten:], hypotheses.predecessors])
        self._promise = np.concatenate([self._promise[forgotten:], hypotheses.promise])
        self._marks, self._flat_likeness = self._unexplained.data, self._likeness.ravel().data

    def sample(self, pulse: int) -> int:
        return self._samples[pulse - self._first]

    def interval(self, earlier: int, later: int) -> int:
        return self._samples[later - self._first] - self._samples[earlier - self._first]

    def intervals(self, chain: list[int]) -> list[int]:
        """The samples from each pulse of a chain to the next."""
        return [self.interval(*link) for link in pairwise(chain)]

    def level_db(self, pulse: int) -> float:
        return self._levels_db[pulse - self._first]

    def first_from(self, sample: float, before: int) -> int:
        """The first pulse at or after `sample`, among the `REACH` before pulse `before`; else `before`."""
        row = before - self._first
        return self._first + bisect_left(self._samples, sample, row - REACH, row)

    def likeness(self, pulse: int, earlier: int) -> float:
        """How alike a held pulse, or the newest, is to an earlier one; 0 if they are too many apart."""
        back = pulse - earlier
        alike: float = (
            self._flat_likeness[(pulse - self._first_row + 1) * REACH - back] if back <= REACH else 0
        )
        return alike

    def links(self, chain: list[int]) -> list[float]:
        """The likeness of each pulse of a chain to the one before."""
        return [self.likeness(later, pulse) for pulse, later in pairwise(chain)]

    def summed_likeness(self, pulse: int, earlier: Iterable[int]) -> float:
        """The sum of `likeness` over several earlier pulses."""
        row, band, total = (pulse - self._first_row + 1) * REACH - pulse, self._flat_likeness, 0.0
        for other in earlier:
            if pulse - other <= REACH:
                total += band[row + other]
        return total

    def lookalike_rate(self, pulse: int) -> float:
        """The rate of unexplained pulses that look like a held pulse, or the newest."""
        row = pulse - self._first
        weight = float(self._weights[pulse - self._first_row].dot(self._unexplained[row - REACH : row]))
        return (weight + UNSEEN_WEIGHT) * self._rate_scale[row]

    def weight(self, pulse: int, earlier: int) -> float:
        """What one earlier pulse, if it is unexplained, adds to that rate."""
        weight = float(self._weights[pulse - self._first_row, earlier - pulse])
        return weight * self._rate_scale[pulse - self._first]

    def unexplained_since(self, sample: float) -> int:
        """How many of the last `REACH` pulses are unexplained, and lie at or after `sample`."""
        first = self.first_from(sample, self.newest + 1)
        return int(np.count_nonzero(self._unexplained[first - self._first : self.newest + 1 - self._first]))

    def strays_outpace(self, rate: float) -> bool:
        """Whether most of the last `REACH` pulses are unexplained, and came faster than this rate."""
        most = 3 * REACH // 4
        return self.unexplained_since(self.now - most / rate) >= most

    def strays_crowded(self, count: int, span: float) -> bool:
        """Whether any `count` unexplained pulses, among the last `REACH`, lie within `span` samples."""
        rows = slice(self.newest + 1 - REACH - self._first, self.newest + 1 - self._first)
        samples = np.array(self._samples[rows])[self._unexplained[rows] > 0]
        return bool((samples[count - 1 :] - samples[: 1 - count] <= span).any())

    def is_quiet(self) -> bool:
        """Whether strays are so rare that looks can be ignored. An echo's range never can be."""
        return not self.ranged and self.unexplained_since(self.now - self.memory) <= QUIET_STRAYS

    def predecessors(self, pulse: int) -> list[int]:
        backs: list[int] = self._predecessors[pulse - self._first_row].tolist()
        return backs

    def promise(self, pulse: int, link: int) -> list[float]:
        promises: list[float] = self._promise[pulse - self._first_row, link].tolist()
        return promises

    def is_held(self, pulse: int) -> bool:
        row = pulse - self._first
        return (
            pulse >= self.first_held
            and self._marks[row] > 0
            and pulse > self.newest - MOST_HELD
            and self._samples[row] + self.hold >= self.now
        )

    def held(self, first: int, stop: int) -> list[int]:
        """The held pulses from `first` up to `stop`."""
        marks, offset = self._marks, self._first
        first = max(first, self.first_held, self.newest - MOST_HELD + 1)
        if first < stop:
            first = offset + bisect_left(self._samples, self.now - self.hold, first - offset, stop - offset)
        return [pulse for pulse in range(first, stop) if marks[pulse - offset]]

    def explain(self, pulse: int) -> None:
        self._marks[pulse - self._first] = 0.0

    def explain_up_to(self, pulses: range) -> None:
        """Explains a run of pulses, and makes the last of them the newest."""
        self._unexplained[pulses.start - self._first : pulses.stop - self._first] = 0
        self.newest, self.now = pulses[-1], self.sample(pulses[-1])

    @contextmanager
    def supposing_explained(self, held: list[int]) -> Iterator[None]:
        for pulse in held:
            self.explain(pulse)
        yield
        for pulse in held:
            self._marks[pulse - self._first] = 1.0

    def lapse(self, settled: int) -> tuple[np.ndarray, np.ndarray]:
        """The strays whose wait ran out before the sample `settled`, and the sample at which each did."""
        first = self.first_held - self._first
        queued = len(self._samples) - first
        if not queued or (queued <= MOST_HELD and self._samples[first] + self.hold >= settled):
            return _NO_PULSES, _NO_PULSES
        waiting = np.array(self._samples[first:], np.int64)
        deadlines = waiting + self.hold
        np.minimum(deadlines[:-MOST_HELD], waiting[MOST_HELD:], out=deadlines[:-MOST_HELD])
        count = int(deadlines.searchsorted(settled))
        rows = self._unexplained[first : first + count].nonzero()[0]
        self.first_held += count
        return rows + (self.first_held - count), deadlines[rows]

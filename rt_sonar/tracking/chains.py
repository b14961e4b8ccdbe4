"""Scores short chains of pulses for a whole batch at once, so that few need a closer look.

A *link* joins a pulse to one of its predecessors, and a *chain* is a run of links. A chain's score is a rough
likelihood ratio, of "one source" to "strays". As in the Viterbi algorithm, each link extends the best chain
that ends at its predecessor. Chains are cut to `DEPTH` links, so that each depth is one pass over the batch.
"""

from functools import cache

import numpy as np

from rt_sonar.tracking.likeness import REACH
from rt_sonar.tracking.rhythm import Rhythm

PREDECESSORS = 3
DEPTH = 5
# A new source's pace is taken to be uniform below a short interval, and uniform in its logarithm above.
SHORT_GAPS = 0.05  # that interval, as a share of the train gap
SHORT_AT_MOST_S = 0.1  # so that a very long train gap does not make every fast train seem unlikely
FIRST_INTERVAL = 0.1  # the density of the pace's logarithm
STRAY_SHARE = 0.6  # the share of look-alikes taken for strays, since the trains are not known here
RIVAL = 0.025  # the pulses of a similar source for each of a chain's own, which penalise an uneven chain

_STEPS = 256


@cache
def _rhythm_table() -> np.ndarray:
    """The density of an interval's logarithm, tabulated by `interval / (interval + the one before)`."""
    intervals = 2 * np.arange(_STEPS + 1) + 1
    return np.array([Rhythm.first(2 * _STEPS + 2 - own).density(own) * own for own in intervals.tolist()])


def short_interval(rate_hz: int, gap: int) -> float:
    """The interval, in samples, below which every pace is about as likely for a new source."""
    return min(SHORT_GAPS * gap, SHORT_AT_MOST_S * rate_hz)


def first_density(interval: np.ndarray | int, short: float) -> np.ndarray | float:
    """The chance, for each sample, that a new source's first interval is this one."""
    return FIRST_INTERVAL / (interval + short)


class Chains:
    """Keeps the links and scores of the last `REACH` pulses, so that chains run on from batch to batch."""

    def __init__(self, gap: int, short: float) -> None:
        self._gap, self._short, self._rhythm = gap, short, _rhythm_table()
        self._intervals = np.ones((PREDECESSORS, REACH))
        self._scores = np.zeros((DEPTH - 1, PREDECESSORS, REACH))

    def push(
        self, alike: np.ndarray, ages: np.ndarray, rates: np.ndarray, unlinked: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each link's predecessor, as pulses back; its best chain's score; and its promise.

        The first two are links × pulses. The promise is earlier links × links × pulses. It is the score of
        extending each of the predecessor's own links, divided by that of starting a new chain with this link.
        """
        count = len(alike)
        back, likeness, intervals = self._links(alike, ages)
        likeness *= ~unlinked
        parents = np.arange(REACH, REACH + count) - back
        all_intervals = np.concatenate([self._intervals, intervals], axis=1)
        shares = intervals / (intervals + all_intervals[:, parents])
        gains = likeness / (STRAY_SHARE * rates * intervals + RIVAL * likeness)
        afresh = first_density(intervals, self._short) * intervals
        rhythms = self._rhythm[(shares * _STEPS).astype(np.intp)]

        scores = np.empty((DEPTH - 1, PREDECESSORS, REACH + count))
        scores[..., :REACH] = self._scores
        best = afresh * gains
        for depth in scores:
            depth[:, REACH:] = best
            onward = depth.take(parents, axis=1) * rhythms
            best = np.maximum(onward.max(axis=0), afresh) * gains
        self._intervals, self._scores = all_intervals[:, -REACH:], scores[..., -REACH:]
        return back * (likeness > 0), best, onward / afresh

    def skip(self, count: int) -> None:
        """Passes over pulses that have no links."""
        self._intervals = np.roll(self._intervals, -count, axis=-1)
        self._scores = np.roll(self._scores, -count, axis=-1)
        self._scores[..., -count:] = 0

    def _links(self, alike: np.ndarray, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The most similar recent pulses, as links × pulses: how far back, how alike and how old each is."""
        merit = ages + self._short
        np.divide(alike, merit, out=merit)
        merit *= ages <= self._gap
        starts, places = np.arange(0, merit.size, REACH), np.empty((PREDECESSORS, len(merit)), np.intp)
        found = np.empty(places.shape, np.float32)
        for place, own in zip(places, found, strict=True):
            np.add(starts, merit.argmax(axis=1), out=place)
            merit.take(place, out=own)
            merit.put(place, 0)
        likeness = alike.take(places) * (found > 0)
        return starts + REACH - places, likeness, np.maximum(ages.take(places), 1, dtype=np.float64)

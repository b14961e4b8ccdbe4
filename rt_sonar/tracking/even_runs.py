"""Finds long runs of even intervals, as in a buzz. Their pulses are one source's, whatever they look like."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

EVEN_RATIO = 1.3  # the most by which an even interval differs from the one before, either way
# This many even intervals in a row must be one source's, because two that click in turn soon drift apart.
LONG_RUN = 32
LONG_RUN_IN_A_BUZZ = 6
BUZZ_GAPS = 0.015  # of the train gap: the longest interval in a buzz
WORTH_A_PART = 64  # pulses in a long run

LONG_AGO = -(1 << 52)  # the sample of the imaginary pulses that fill the memory at the start


class Evenness(NamedTuple):
    """For some `rows` of a batch: whether each pulse repeats the last interval, and whether many have."""

    rows: slice
    even: np.ndarray
    in_long_run: np.ndarray


class EvenRuns:
    """Follows the intervals from batch to batch. `gap` is the train gap in samples."""

    def __init__(self, gap: int) -> None:
        self._gap, self._latest, self._run = gap, np.full(2, LONG_AGO), 0

    def push(self, samples: np.ndarray) -> list[Evenness]:
        """Divides a batch into parts, so that the bulk of each very long run is a part of its own."""
        samples = np.concatenate([self._latest, samples])
        intervals = samples[1:] - samples[:-1]
        own, before = intervals[1:], intervals[:-1]
        even = (own < EVEN_RATIO * before) & (before < EVEN_RATIO * own) & (own <= self._gap)
        rows = np.arange(len(even))
        runs = rows - np.maximum.accumulate(np.where(even, -1 - self._run, rows))
        self._latest, self._run = samples[-2:], int(runs[-1])
        in_long_run = runs >= np.where(own < BUZZ_GAPS * self._gap, LONG_RUN_IN_A_BUZZ, LONG_RUN)
        parts = (slice(*part) for part in pairwise(_edges(in_long_run)))
        return [Evenness(part, even[part], in_long_run[part]) for part in parts]


def _edges(in_long_run: np.ndarray) -> list[int]:
    """Where the parts meet. A run's first pulses stay in the part before, where they may begin its track."""
    edges = {0, len(in_long_run)}
    if np.count_nonzero(in_long_run) >= WORTH_A_PART:
        changes = np.flatnonzero(np.diff(in_long_run, prepend=False, append=False))
        for first, stop in changes.reshape(-1, 2).tolist():
            if stop - first >= WORTH_A_PART:
                edges |= {first and first + LONG_RUN_IN_A_BUZZ, stop}
    return sorted(edges)

"""Groups one source's echoes into trains."""

import math
from dataclasses import dataclass

import numpy as np

from rt_sonar.events.messages import Train, iso_utc
from rt_sonar.stages.segmenter.plan import SegmenterPlan

SLOT_S = 0.02  # a channel has one number for each: less than a segmenter lives before it numbers a train


@dataclass(slots=True)
class _Open:
    number: int
    first: int
    unix_s: float | None
    last: int
    echoes: int = 0


class Trains:
    """A channel's train ends after a pause, or when it has lasted too long. Numbers run on across channels.

    `start` is the first sample heard. If it is not 0, an earlier segmenter may have numbered trains, so the
    count starts above any that it can have reached.
    """

    def __init__(self, plan: SegmenterPlan, start: int, numbered: int) -> None:
        self._plan = plan
        self._pause = plan.settings.train_gap * plan.rate_hz
        self._longest = plan.settings.train_limit * plan.rate_hz
        slot = min(self._pause / 2, self._longest / 2, SLOT_S * plan.rate_hz)
        at_most = math.ceil(start / slot) * len(plan.channels)
        self.numbered = numbered + at_most
        self._open: dict[int, _Open] = {}
        self._soonest_end = math.inf  # never later than the truth, and put right when it passes
        self.origin_unix_s: float | None = None

    def add(self, samples: list[int], channels: list[int]) -> tuple[np.ndarray, list[tuple[int, Train]]]:
        """Takes echoes in time order. Returns their train numbers, positions in those trains and samples
        since the echo before, as 3 × echoes; and the trains that ended, each with the echoes before that."""
        rows: list[int] = []
        ends: list[tuple[int, Train]] = []
        for sample, channel in zip(samples, channels, strict=True):
            if sample > self._soonest_end:
                ends += [(len(rows) // 3, train) for train in self.ended_by(sample)]
            train = self._open.get(channel) or self._begin(sample, channel)
            rows += train.number, train.echoes, sample - train.last
            train.last = sample
            train.echoes += 1
        return np.array(rows, np.int64).reshape(-1, 3).T, ends

    def ended_by(self, sample: float) -> list[Train]:
        """Ends the trains that no echo from `sample` on can join, in the order in which they ran out."""
        if sample <= self._soonest_end:
            return []
        ends = sorted((self._end(train), channel) for channel, train in self._open.items())
        self._soonest_end = min((end for end, _ in ends if end >= sample), default=math.inf)
        return [self._close(channel) for end, channel in ends if end < sample]

    def unix_s(self, sample: int) -> float | None:
        return None if self.origin_unix_s is None else self.origin_unix_s + sample / self._plan.rate_hz

    def _begin(self, sample: int, channel: int) -> _Open:
        train = self._open[channel] = _Open(self.numbered, sample, self.unix_s(sample), sample)
        self.numbered += 1
        self._soonest_end = min(self._soonest_end, self._end(train))
        return train

    def _end(self, train: _Open) -> float:
        return min(train.last + self._pause, train.first + self._longest)

    def _close(self, channel: int) -> Train:
        train, plan = self._open.pop(channel), self._plan
        times = (train.first / plan.rate_hz, train.last / plan.rate_hz, iso_utc(train.unix_s))
        return Train(plan.source.name, channel, train.number, *times, train.echoes, *plan.band_hz)

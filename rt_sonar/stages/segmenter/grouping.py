"""Groups one source's measured pulses into trains."""

import math
from dataclasses import dataclass

import numpy as np

from rt_sonar.dsp.pulses import Pulses, count
from rt_sonar.stages.segmenter.batches import Ended
from rt_sonar.stages.segmenter.plan import SegmenterPlan

NUMBERING_SLOT_S = 0.02  # a segmenter that restarts skips one train number a channel for each such time


@dataclass(slots=True)
class _Open:
    number: int
    first: int
    unix_s: float
    last: int
    echoes: int = 0


class PauseGrouper:
    """Ends a channel's train after a pause, or when it has lasted too long. Numbers run on across channels.

    It adds the columns `train`, `position` and `interval_s`. `start` is the first sample heard. If that is
    not 0, an earlier segmenter may have numbered trains, so the count starts above any that it can have used.
    """

    def __init__(self, plan: SegmenterPlan, start: int, numbered: int) -> None:
        self._rate_hz = plan.rate_hz
        self._pause = plan.analysis.train_gap * plan.rate_hz
        self._longest = plan.analysis.train_limit * plan.rate_hz
        slot = min(self._pause / 2, self._longest / 2, NUMBERING_SLOT_S * plan.rate_hz)
        self.numbered = numbered + math.ceil(start / slot) * len(plan.channels)
        self._open: dict[int, _Open] = {}
        self._soonest_end = math.inf  # no open train ends before this sample

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, list[Ended]]:
        rows: list[int] = []
        ended: list[Ended] = []
        columns = [pulses[name].tolist() for name in ("sample", "channel", "unix_s")] if pulses else []
        for sample, channel, unix_s in zip(*columns, strict=True):
            if sample > self._soonest_end:
                ended += self._ended_by(sample, len(rows) // 3)
            train = self._open.get(channel) or self._begin(sample, channel, unix_s)
            rows += train.number, train.echoes, sample - train.last
            train.last = sample
            train.echoes += 1
        if pulses:
            numbers, positions, intervals = np.array(rows, np.int64).reshape(-1, 3).T
            intervals_s = np.where(positions > 0, intervals / self._rate_hz, np.nan)
            pulses = pulses | {"train": numbers, "position": positions, "interval_s": intervals_s}
        return pulses, ended + (self._ended_by(settled, count(pulses)) if settled > self._soonest_end else [])

    def _ended_by(self, sample: int, row: int) -> list[Ended]:
        """Ends the trains that no echo from `sample` on can join, in the order in which they ran out."""
        ends = sorted((self._end(train), channel) for channel, train in self._open.items())
        self._soonest_end = min((end for end, _ in ends if end >= sample), default=math.inf)
        return [self._close(channel, row) for end, channel in ends if end < sample]

    def _begin(self, sample: int, channel: int, unix_s: float) -> _Open:
        train = self._open[channel] = _Open(self.numbered, sample, unix_s, sample)
        self.numbered += 1
        self._soonest_end = min(self._soonest_end, self._end(train))
        return train

    def _end(self, train: _Open) -> float:
        return min(train.last + self._pause, train.first + self._longest)

    def _close(self, channel: int, row: int) -> Ended:
        train = self._open.pop(channel)
        times_s = train.first / self._rate_hz, train.last / self._rate_hz, train.unix_s
        return Ended(row, channel, train.number, *times_s, train.echoes)

"""The segmenter's work on echoes that were cut and grouped earlier: it only measures them."""

import math
from itertools import pairwise
from statistics import median

import numpy as np

from rt_sonar.dsp.pulses import Pulses
from rt_sonar.events.internal import Clips, Echoes
from rt_sonar.events.messages import iso_utc
from rt_sonar.stages.segmenter.batches import Batches, Ended
from rt_sonar.stages.segmenter.measuring import Measuring
from rt_sonar.stages.segmenter.plan import SegmenterPlan


class ClipSegmenter:
    """Takes one source's clips, from `first` on.

    Envelopes, which have no plan, become responses as they are.
    """

    def __init__(self, plan: SegmenterPlan | None, first: Clips) -> None:
        self._plan, self.source = plan, first.source
        self._origin_unix_s = math.nan if first.origin_unix_s is None else first.origin_unix_s
        self._batches = Batches(first.source, plan, iso_utc(first.origin_unix_s), first.since)
        self._open: dict[tuple[int, int], list[float]] = {}  # the times of each train's echoes so far

    def takes(self, clips: Clips) -> bool:
        """Whether the clips go on with this source, rather than beginning another."""
        return clips.source == self.source and clips.since == self._batches.sent

    def push(self, clips: Clips) -> Echoes:
        position, ended = self._follow_trains(clips)
        pulses: Pulses = {"channel": clips.channel, "train": clips.train, "position": position}
        pulses |= {"time_s": clips.time_s, "unix_s": self._origin_unix_s + clips.time_s}
        if self._plan:
            pulses, _ = Measuring(self._plan).push(
                pulses | {"cut": self._plan.windowing.cuts_of(clips.rows)}, 0
            )
        else:
            pulses["response"] = clips.rows
        return self._batches.pack(pulses, ended, clips.until)

    def _follow_trains(self, clips: Clips) -> tuple[np.ndarray, list[Ended]]:
        """Each clip's position in its train, and the trains that end."""
        positions, ended = [], []
        columns = (clips.channel, clips.train, clips.time_s, clips.last)
        for channel, train, time_s, last in zip(*(column.tolist() for column in columns), strict=True):
            times_s = self._open.setdefault((channel, train), [])
            positions.append(len(times_s))
            times_s.append(time_s)
            if last:
                ended.append(self._ended(len(positions), channel, train))
        return np.array(positions, np.int64), ended

    def _ended(self, row: int, channel: int, train: int) -> Ended:
        times_s = sorted(self._open.pop((channel, train)))
        interval_s = median([later - time_s for time_s, later in pairwise(times_s)] or [math.nan])
        start_s, end_s = times_s[0], times_s[-1]
        return Ended(
            row, channel, train, start_s, end_s, self._origin_unix_s + start_s, len(times_s), interval_s
        )

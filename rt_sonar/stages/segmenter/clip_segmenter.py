"""The segmenter's work on echoes that were cut and grouped earlier, which it only measures, and on pings."""

import logging
import math
from operator import sub
from statistics import median

import numpy as np

from rt_sonar.events.internal import Clips, Echoes
from rt_sonar.events.messages import iso_utc
from rt_sonar.stages.segmenter.batches import Batches, Ended
from rt_sonar.stages.segmenter.measuring import Measuring
from rt_sonar.stages.segmenter.pings import advice_on_silent_pings, echoes_in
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
        self._silent: list[int] = []  # the rows of pings that gave no echo

    def takes(self, clips: Clips) -> bool:
        """Whether the clips go on with this source, rather than beginning another."""
        return clips.source == self.source and clips.since == self._batches.sent

    def push(self, clips: Clips) -> Echoes:
        plan, heard, times_s = self._plan, np.ones(len(clips.rows), bool), clips.time_s.copy()
        if plan and self.source.kind == "pings":
            heard, pulses = echoes_in(clips.rows, plan)
            times_s[heard] += pulses["sample"] / plan.rate_hz
            self._note_silent_pings(plan, clips, heard)
        else:
            pulses = {"cut": plan.windowing.cuts_of(clips.rows)} if plan else {"response": clips.rows}
        position, ended = self._follow_trains(clips, times_s, heard)
        pulses |= {"channel": clips.channel[heard], "train": clips.train[heard], "position": position}
        pulses |= {"time_s": times_s[heard], "unix_s": self._origin_unix_s + times_s[heard]}
        if plan:
            pulses, _ = Measuring(plan).push(pulses if heard.any() else {}, 0)
        return self._batches.pack(pulses, ended, clips.until)

    def _note_silent_pings(self, plan: SegmenterPlan, clips: Clips, heard: np.ndarray) -> None:
        """Warns, once the source is read, of all its pings that gave no echo."""
        self._silent += (clips.since + np.flatnonzero(~heard)).tolist()
        if self._silent and clips.until == self.source.frames:
            logging.getLogger(__name__).warning(
                "%s: %d of %d pings gave no echo, the first in row %d (from 0): %s",
                *(self.source.name, len(self._silent), clips.until, self._silent[0]),
                advice_on_silent_pings(plan),
            )

    def _follow_trains(
        self, clips: Clips, times_s: np.ndarray, heard: np.ndarray
    ) -> tuple[np.ndarray, list[Ended]]:
        """Each echo's position in its train, and the trains that end. Rows that are not `heard` hold none."""
        positions, ended = [], []
        columns = (clips.channel, clips.train, times_s, clips.last, heard)
        for channel, train, time_s, last, has_echo in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            if has_echo:
                own = self._open.setdefault((channel, train), [])
                positions.append(len(own))
                own.append(time_s)
            if last and (channel, train) in self._open:
                ended.append(self._ended(len(positions), channel, train))
        return np.array(positions, np.int64), ended

    def _ended(self, row: int, channel: int, train: int) -> Ended:
        times_s = sorted(self._open.pop((channel, train)))
        interval_s = median(map(sub, times_s[1:], times_s)) if len(times_s) > 1 else math.nan
        start_s, end_s = times_s[0], times_s[-1]
        return Ended(
            row, channel, train, start_s, end_s, self._origin_unix_s + start_s, len(times_s), interval_s
        )

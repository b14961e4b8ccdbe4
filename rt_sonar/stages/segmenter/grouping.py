"""The segmenter's last step: a tracker for each channel groups the measured pulses into trains."""

import math

import numpy as np

from rt_sonar.dsp.pulses import Pulses, joined, taken
from rt_sonar.events.internal import STRAY
from rt_sonar.stages.segmenter.batches import Ended
from rt_sonar.stages.segmenter.plan import SegmenterPlan
from rt_sonar.tracking.ledger import EndedTrain, Released
from rt_sonar.tracking.tracker import Tracker

NUMBERING_SLOT_S = 0.005  # no channel begins trains more often than this, on average


class Grouper:
    """Holds each pulse until its tracker releases it, and adds `train`, `position` and `interval_s`.

    Rows leave in the order in which they were released, and trains are numbered in that order across the
    channels. `start` is the first sample heard. If that is not 0, an earlier segmenter may have numbered
    trains, so the count starts above any that it can have used.
    """

    def __init__(self, plan: SegmenterPlan, start: int, numbered: int) -> None:
        self._plan, self._start, self._rate_hz = plan, start, plan.rate_hz
        self._channels = {channel: _Channel(plan, start) for channel in plan.channels}
        slot = min(plan.analysis.train_limit / 2, NUMBERING_SLOT_S) * plan.rate_hz
        self.numbered = numbered + math.ceil(start / slot) * len(plan.channels)
        # By channel and by the tracker's own number: each open train's number and the time of its start.
        self._open: dict[tuple[int, int], tuple[int, float]] = {}

    def swamped(self, crackling: list[int]) -> list[int]:
        """The channels on which strays now come too thickly for trains to be told from chance."""
        return [
            number for number, own in self._channels.items() if own.tracker.is_swamped(number in crackling)
        ]

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, list[Ended]]:
        if pulses and self._plan.source.kind == "clicks":  # A channel is not known of until it clicks.
            for number in set(pulses["channel"].tolist()) - self._channels.keys():
                self._channels[number] = _Channel(self._plan, self._start)
        parts, ends = [], []
        for number, channel in self._channels.items():
            own = taken(pulses, pulses["channel"] == number) if pulses and len(self._channels) > 1 else pulses
            rows, released = channel.push(own, settled)
            parts.append(rows)
            ends += [(end.at, number, end) for end in released.ends]
        if (rows := joined(parts)) and len(parts) > 1:
            rows = taken(rows, np.lexsort((rows["channel"], rows["released_at"])))
        if rows:
            rows["train"] = self._numbers(rows)
        return rows, [self._ended(channel, end, rows) for _, channel, end in sorted(ends)]

    def _numbers(self, rows: Pulses) -> np.ndarray:
        """Each row's public train number, in place of its tracker's."""
        channels, trains = rows["channel"], rows["train"]
        for row in np.flatnonzero(rows["position"] == 0).tolist():
            self._open[int(channels[row]), int(trains[row])] = self.numbered, float(rows["unix_s"][row])
            self.numbered += 1
        numbers = np.full(len(trains), STRAY)
        for (channel, train), (number, _) in self._open.items():
            numbers[(trains == train) & (channels == channel)] = number
        return numbers

    def _ended(self, channel: int, end: EndedTrain, rows: Pulses) -> Ended:
        """A tracker's ended train, with its public number and its place among all the channels' rows."""
        row = end.row
        if rows and len(self._channels) > 1:
            others, at = rows["channel"] != channel, rows["released_at"]
            sooner = (at < end.at) | (at == end.at) & (rows["channel"] < channel)
            row += int(np.count_nonzero(others & sooner))
        number, unix_s = self._open.pop((channel, end.train))
        span_s = end.first_sample / self._rate_hz, end.last_sample / self._rate_hz
        return Ended(row, channel, number, *span_s, unix_s, end.echoes, end.interval / self._rate_hz)


class _Channel:
    """One channel's tracker, and the rows of the pulses from the first that it still holds."""

    def __init__(self, plan: SegmenterPlan, start: int) -> None:
        self._rate_hz = plan.rate_hz
        self.tracker = Tracker(
            plan.rate_hz, plan.analysis.train_gap, plan.analysis.train_limit, start, ranged=bool(plan.gate)
        )
        self._rows: Pulses = {}
        self._first = 0  # the tracker's index of the first row

    def push(self, pulses: Pulses, settled: int) -> tuple[Pulses, Released]:
        if pulses:
            done, self._first = self.tracker.first_held - self._first, self.tracker.first_held
            kept = {name: column for name, column in pulses.items() if name != "shape"}
            self._rows = joined([taken(self._rows, slice(done, None)), kept])
            # Clicks that another detector stored have no signal-to-noise ratio.
            pulses = pulses | {"level_db": pulses.get("snr_db", pulses["peak_dbfs"])}
        released = self.tracker.push(pulses, settled)
        if not len(released.pulse):
            return {}, released
        return taken(self._rows, released.pulse - self._first) | {
            "train": released.train,
            "position": released.position,
            "interval_s": np.where(released.position > 0, released.interval / self._rate_hz, np.nan),
            "released_at": released.at,
        }, released

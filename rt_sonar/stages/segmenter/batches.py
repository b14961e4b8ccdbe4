"""Packs a source's grouped pulses into the batches that leave the segmenter."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import structs

from rt_sonar.dsp.pulses import Pulses
from rt_sonar.events.internal import Echoes, Source
from rt_sonar.events.messages import MEASURES, Opened, Train, iso_utc
from rt_sonar.stages.segmenter.plan import SegmenterPlan

_NONE = np.empty(0, np.int64)
_NO_PULSES = {
    "channel": _NONE,
    "train": _NONE,
    "position": _NONE,
    "time_s": np.empty(0),
    "unix_s": np.empty(0),
}


class Ended(NamedTuple):
    """A train that ended after `row` pulses of a batch. Times that are not known are NaN."""

    row: int
    channel: int
    train: int
    start_s: float
    end_s: float
    start_unix_s: float
    echoes: int
    interval_s: float


class Batches:
    """Gives one source's `Echoes`, each accounting for the source from where the one before stopped.

    Envelopes have no plan. `utc` is the time of the source's first sample.
    """

    def __init__(self, source: Source, plan: SegmenterPlan | None, utc: str | None, start: int) -> None:
        self._frames, self._window_rate_hz = source.frames, plan.front_end.rate_hz if plan else None
        self._opened = opened_of(source, plan, utc)
        self.sent = start

    def pack(self, pulses: Pulses, ended: list[Ended], until: int) -> Echoes:
        since, self.sent = self.sent, until
        return Echoes(
            self._opened,
            since,
            until,
            min(1, until / self._frames) if self._frames else None,
            **{name: pulses.get(name, empty) for name, empty in _NO_PULSES.items()},
            ends=[(end.row, self._train(end)) for end in ended],
            measures={name: pulses[name] for name in MEASURES if name in pulses},
            windows=pulses.get("window"),
            window_rate_hz=self._window_rate_hz,
            responses=pulses.get("response"),
            response_hz=b"",
            stored_at={},
        )

    def _train(self, end: Ended) -> Train:
        opened = self._opened
        times = _known(end.start_s), _known(end.end_s), iso_utc(_known(end.start_unix_s))
        channel = end.channel if opened.rate_hz else None
        band_hz = opened.low_hz, opened.high_hz
        return Train(opened.source, channel, end.train, *times, end.echoes, *band_hz, _known(end.interval_s))


def no_echoes(opened: Opened, sample: int) -> Echoes:
    """An empty batch, which opens a source at this sample."""
    return Echoes(opened, sample, sample, None, _NONE, _NONE, _NONE, np.empty(0), np.empty(0), [])


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value


def opened_of(source: Source, plan: SegmenterPlan | None, utc: str | None) -> Opened:
    facts = structs.asdict(source.file) if source.file else {}
    if plan:
        facts["low_hz"], facts["high_hz"] = map(float, plan.band_hz)
    if plan and source.kind != "clips":
        facts |= {"train_gap_s": plan.analysis.train_gap, "train_limit_s": plan.analysis.train_limit}
    return Opened(source.name, source.kind, source.rate_hz, source.channels, source.live, utc, **facts)

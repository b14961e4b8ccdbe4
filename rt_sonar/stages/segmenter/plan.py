"""How one source is segmented: its band, trigger and window, and the parts that are made from them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from rt_sonar.bearings.array_check import ArrayCheck
from rt_sonar.bearings.array_detector import ArrayDetector
from rt_sonar.bearings.beamformer import Beamformer
from rt_sonar.bearings.geometry import Geometry
from rt_sonar.dsp.detector import Detector
from rt_sonar.dsp.echo_finder import OVER_NOISE, EchoFinder
from rt_sonar.dsp.long_detector import Listening, LongDetector
from rt_sonar.dsp.noise import MEMORY, NoiseFloor
from rt_sonar.dsp.ranging import RECENT_S, OnPing, Ranging
from rt_sonar.dsp.trigger import Trigger
from rt_sonar.dsp.windows import Windowing
from rt_sonar.errors import InputError
from rt_sonar.events.internal import Margins, Source
from rt_sonar.model.front_end import Ear, FrontEnd
from rt_sonar.settings import Analysis
from rt_sonar.stages.segmenter.suiting import analysis_for, band_for, channels_for, front_end_for

HELD_GAPS = 5  # more train gaps than the tracker ever holds a pulse for
FALSE_ECHO_EVERY_S = 3600
FALSE_ECHO_EVERY_CLICKS = 200


@dataclass(frozen=True)
class SegmenterPlan:
    """`channels` are the ones to listen to, counted from 1, with the click channel among them.

    Rumble is removed up to an octave below `rumble_hz`. `on_ping` is told of an active sonar's pings.
    """

    source: Source
    analysis: Analysis
    front_end: FrontEnd
    channels: tuple[int, ...]
    band_hz: tuple[float, float]
    rumble_hz: float
    threshold_db: float | None
    trigger: Trigger
    windowing: Windowing
    on_ping: OnPing | None = None

    @classmethod
    def of(cls, source: Source, analysis: Analysis, ear: Ear | None) -> Self:
        """Plans for sound or clips. Raises InputError if the source cannot serve the settings and the ear."""
        try:
            return cls._resolved(source, analysis, ear)
        except InputError as error:
            raise InputError(f"{source.name}: {error}") from None

    @classmethod
    def _resolved(cls, source: Source, analysis: Analysis, ear: Ear | None) -> Self:
        rate_hz = source.rate_hz
        assert rate_hz
        band_hz, analysis = band_for(rate_hz, analysis, ear), analysis_for(source, analysis, ear)
        front_end = front_end_for(source, analysis, ear)
        # A band that is narrower than the model's must not change the features.
        rumble_hz = min(band_hz[0], ear.band_hz[0]) if ear else band_hz[0]
        return cls(
            source,
            analysis,
            front_end,
            channels_for(source, analysis),
            band_hz,
            rumble_hz,
            analysis.threshold or (ear.threshold_db if ear else None),
            front_end.trigger(rate_hz, band_hz),
            Windowing(rate_hz, front_end.rate_hz, front_end.onset, front_end.length),
        )

    @property
    def rate_hz(self) -> int:
        """The source's own sample rate."""
        return self.windowing.source_rate_hz

    @property
    def margins(self) -> Margins:
        """What a leg of files that adjoin must hear of its neighbours."""
        grid, analysis = self.trigger.epoch * self.trigger.frame, self.analysis
        settling = (MEMORY + 2) * grid + math.ceil(self.gate[1] if self.gate else 0) + self.windowing.cut[1]
        gap, limit = (
            math.ceil(span_s * self.rate_hz) for span_s in (analysis.train_gap, analysis.train_limit)
        )
        return Margins(grid, settling, limit + 2 * gap, limit + HELD_GAPS * gap + settling, HELD_GAPS * gap)

    @cached_property
    def gate(self) -> tuple[float, float] | None:
        """The samples after a ping between which its echo lies, if the range or the model says."""
        learnt_s = self.front_end.listening_s
        if not self.analysis.range:
            return learnt_s and (learnt_s[0] * self.rate_hz, learnt_s[1] * self.rate_hz)
        nearest, farthest = (metres / self.metres_a_sample for metres in self.analysis.range)
        return max(nearest, learnt_s[0] * self.rate_hz if learnt_s else 0), farthest

    @cached_property
    def echo_finder(self) -> EchoFinder:
        """What finds the echo in a ping's record."""
        long, (low_hz, high_hz) = self.front_end.is_long, self.band_hz
        reach = (self.trigger.reach + 1) * self.trigger.frame
        if long:
            reach = (self.front_end.length - self.front_end.onset) * self.rate_hz // self.front_end.rate_hz
        over_noise = 10 ** (self.threshold_db / 10) if self.threshold_db else OVER_NOISE
        return EchoFinder(self.trigger, (high_hz - low_hz) / self.rate_hz, reach, long, over_noise)

    def detector(
        self, start: int, full_scale: float, ranging: Ranging | Listening | None = None
    ) -> Detector | ArrayDetector | LongDetector:
        """A detector for unbroken sound from sample `start`, which follows the pings if it is `ranging`."""
        if self.front_end.is_long:
            rough = self._pulse_detector(start, full_scale, (0, 1))
            listening = ranging if isinstance(ranging, Listening) else None
            return LongDetector(rough, self.echo_finder, self.channels, self.windowing.cut, start, listening)
        detector = self._pulse_detector(start, full_scale, self.windowing.cut)
        if not (beamformer := self.beamformer()):
            return detector
        return ArrayDetector(detector, self.trigger, beamformer, self.channels, self.hydrophones, start)

    def _pulse_detector(self, start: int, full_scale: float, cut: tuple[int, int]) -> Detector:
        """By default the rate of false echoes sets the threshold."""
        chance = self.trigger.frame / self.rate_hz / FALSE_ECHO_EVERY_S
        for_clicks = for_echoes = self.trigger.threshold_db(chance)
        if self.analysis.range:
            nearest_m, farthest_m = self.analysis.range
            frames = max(1, (farthest_m - nearest_m) / self.metres_a_sample / self.trigger.frame)
            for_echoes = self.trigger.threshold_db(max(chance, 1 / FALSE_ECHO_EVERY_CLICKS / frames))
        hears_clicks = np.array(self.channels) == self.analysis.click_channel
        thresholds_db = np.where(hears_clicks, for_clicks, self.threshold_db or for_echoes)
        rounding = (max(self.source.resolution, 2**-32) * full_scale) ** 2 / 12
        noise = NoiseFloor(
            self.trigger, thresholds_db, self.threshold_db is None, rounding * self.trigger.noise_gain
        )
        return Detector(self.trigger, noise, self.channels, cut, start)

    @property
    def hydrophones(self) -> tuple[int, ...]:
        """The channels that hear echoes."""
        return tuple(channel for channel in self.channels if channel != self.analysis.click_channel)

    def beamformer(self) -> Beamformer | None:
        """What gives each pulse its direction, if the channels are an array."""
        if not self.analysis.hydrophones:
            return None
        geometry = Geometry(self.analysis.hydrophones, self.analysis.sound_speed, self.rate_hz)
        band = self.band_hz[0] / self.rate_hz, self.band_hz[1] / self.rate_hz
        return Beamformer(geometry, band, self.windowing.cut)

    def array_check(self) -> ArrayCheck | None:
        """The step that watches for faults of the array, if there is one."""
        beamformer = self.beamformer()
        return ArrayCheck(self.source.name, beamformer.geometry, self.hydrophones) if beamformer else None

    def ranging(self) -> Ranging | Listening | None:
        """What pairs clicks with echoes, for active sonar: a step, or how a long detector listens."""
        click_channel = self.analysis.click_channel
        if self.gate and self.front_end.is_long:
            recent, scale = RECENT_S * self.rate_hz + 2 * self.gate[1], self.metres_a_sample
            return Listening(self.gate, click_channel, recent, self.analysis.range and scale, self.on_ping)
        if not self.analysis.range:
            return None
        overlap = self.trigger.reach * self.trigger.frame
        return Ranging(
            self.analysis.range, self.metres_a_sample, self.rate_hz, click_channel, overlap, self.on_ping
        )

    @property
    def metres_a_sample(self) -> float:
        return self.analysis.sound_speed / 2 / self.rate_hz

"""Measures the noise behind the pulses, and notices dead channels, from a few samples of each second."""

import numpy as np

from rt_sonar.dsp.arrays import decibels
from rt_sonar.events.internal import Block, full_scale
from rt_sonar.events.messages import Background, iso_utc
from rt_sonar.stages.segmenter.empty_band import EmptyBandCheck
from rt_sonar.stages.segmenter.plan import SegmenterPlan

SPAN_S = 60
CLOCK_STEP_S = 1.0
PROBE = 512  # samples that are measured at the start of each second: short enough to fall between clicks


class _Second:
    """What has been heard of one second of a source. A channel is alive if its samples are not all alike."""

    def __init__(self, block: Block, start: int, number: int) -> None:
        self.number, self.start, self.until = number, start, start
        self.origin_s, self._scale = block.unix_s_at(0), full_scale(block.samples)
        self._first = block.samples[start - block.sample].copy()
        self.probe = np.empty((0, len(self._first)))
        self.alive, self._all_alive = np.zeros(len(self._first), bool), False

    def hear(self, samples: np.ndarray, until: int) -> None:
        self.until = until
        if len(self.probe) < PROBE:
            self.probe = np.concatenate([self.probe, samples[: PROBE - len(self.probe)] / self._scale])
        for part in (samples[:8], samples):  # Noise shows at once, so the rest is seldom looked at.
            if not self._all_alive:
                self.alive |= (part != self._first).any(axis=0)
                self._all_alive = bool(self.alive.all())

    def goes_on_from(self, last: "_Second") -> bool:
        """Whether it lies in the same minute, with the same channels alive and the clock running evenly."""
        return (
            self.number // SPAN_S == last.number // SPAN_S
            and self.alive.tobytes() == last.alive.tobytes()
            and abs((self.origin_s or 0) - (last.origin_s or 0)) <= CLOCK_STEP_S
        )


class BackgroundMeter:
    """Gives a `Background` for each minute of a source, and sooner if a channel dies or the clock steps."""

    def __init__(self, plan: SegmenterPlan, empty_band: EmptyBandCheck) -> None:
        self._plan, self._empty_band = plan, empty_band
        self._span: list[_Second] = []
        self._second: _Second | None = None

    def hear(self, block: Block) -> list[Background]:
        ended, start, rate_hz = [], block.sample, self._plan.rate_hz
        while start < block.until:
            number = start // rate_hz
            if not self._second or self._second.number != number:
                ended += self._end_second()
                self._second = _Second(block, start, number)
            until = min(block.until, (number + 1) * rate_hz)
            self._second.hear(block.samples[start - block.sample : until - block.sample], until)
            start = until
        return ended

    def finish(self) -> list[Background]:
        return self._end_second() + self._end_span()

    def _end_second(self) -> list[Background]:
        second, self._second = self._second, None
        if not second:
            return []
        if len(second.probe) < PROBE and self._span:  # So few samples cannot show that a channel is dead.
            second.alive = self._span[-1].alive
        ended = self._end_span() if self._span and not second.goes_on_from(self._span[-1]) else []
        self._span.append(second)
        return ended

    def _end_span(self) -> list[Background]:
        span, self._span, plan = self._span, [], self._plan
        probes = [second.probe for second in span if len(second.probe) == PROBE]
        if not probes:
            return []
        levels_db = decibels(_band_power(np.array(probes), plan.rate_hz, plan.band_hz)).round(1).tolist()
        noise_dbfs = {
            str(channel): level_db
            for channel, level_db, alive in zip(plan.channels, levels_db, span[0].alive, strict=True)
            if alive and channel != plan.analysis.click_channel and not self._empty_band.is_deaf
        }
        time_s, duration_s = span[0].start / plan.rate_hz, (span[-1].until - span[0].start) / plan.rate_hz
        utc = None if span[0].origin_s is None else iso_utc(span[0].origin_s + time_s)
        return [Background(plan.source.name, time_s, utc, duration_s, noise_dbfs)]


def _band_power(probes: np.ndarray, rate_hz: int, band_hz: tuple[float, float]) -> np.ndarray:
    """Each channel's mean square inside the band: the median over probes × samples × channels."""
    taper = np.hanning(PROBE)[:, None]
    spectra = abs(np.fft.rfft((probes - probes.mean(axis=1, keepdims=True)) * taper, axis=1)) ** 2
    low, high = np.array(band_hz) * PROBE / rate_hz
    bins = np.arange(PROBE // 2 + 1)
    inside = np.clip(np.minimum(bins + 0.5, high) - np.maximum(bins - 0.5, low), 0, 1)
    ranked = np.sort(inside @ spectra, axis=0)
    medians: np.ndarray = ranked[len(ranked) // 2] * 2 / (PROBE * np.sum(taper**2))
    return medians

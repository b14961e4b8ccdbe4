"""The status of a running source: levels, clipping, strays and losses."""

import math
from collections import Counter

import numpy as np

from rt_sonar.dsp.pulses import Pulses, count
from rt_sonar.events.internal import CLIPPING, STRAY, full_scale
from rt_sonar.events.messages import ChannelStatus, Gap, Status
from rt_sonar.stages.segmenter.plan import SegmenterPlan

AT_ONCE = 1 << 15  # frames measured at once; live blocks are too small to be worth a pass each


class Health:
    """Watches the samples go by, and gives a status every `period_s` of the source's time."""

    def __init__(self, plan: SegmenterPlan, period_s: float, start: int) -> None:
        self._plan = plan
        self._period = math.ceil(period_s * plan.rate_hz)
        self._due = start + self._period
        self._waiting: list[np.ndarray] = []
        self._waiting_frames = self._frames = 0
        self._peaks, self._squares, self._clipped, self._swings = self._sums = np.zeros(
            (4, len(plan.channels))
        )
        self._latest_strays: Counter[int] = Counter()  # by channel, since the last status
        self._echoes = self._strays = self._gaps = self._lost = 0

    def hear(self, samples: np.ndarray) -> None:
        self._waiting.append(samples)
        self._waiting_frames += len(samples)
        if self._waiting_frames >= AT_ONCE:
            self._measure()

    def count(self, pulses: Pulses) -> None:
        if pulses:
            strays = pulses["channel"][pulses["position"] == STRAY].tolist()
            self._latest_strays.update(strays)
            self._echoes += count(pulses)
            self._strays += len(strays)

    def lose(self, gap: Gap) -> None:
        self._gaps += 1
        self._lost += gap.lost_samples or 0

    def due(self, sample: int) -> bool:
        return sample >= self._due

    def has_unreported_clipping(self) -> bool:
        self._measure()
        return bool(self._clipped.any())

    def status(
        self,
        sample: int,
        utc: str | None,
        noise_powers: np.ndarray | None,
        swamped: list[int],
        deaf: list[int],
    ) -> Status:
        """`deaf` lists the channels that miss what the rest of their array hears."""
        self._measure()
        noises = noise_powers if noise_powers is not None else np.zeros_like(self._peaks)
        powers = self._squares / max(self._frames, 1)
        seconds = max(self._frames, 1) / self._plan.rate_hz
        array = self._plan.hydrophones if self._plan.analysis.hydrophones else ()
        channels = [
            ChannelStatus(
                channel,
                _db(peak**2),
                _db(power),
                _db(noise) if swing else None,
                int(clipped),
                not swing or channel in deaf,
                round(self._latest_strays.pop(channel, 0) / seconds, 1),
                channel in swamped,
                array[0] if channel in array[1:] else None,
            )
            for channel, peak, power, noise, clipped, swing in zip(
                self._plan.channels, self._peaks, powers, noises, self._clipped, self._swings, strict=True
            )
        ]
        self._sums[:], self._frames = 0, 0
        self._due = sample + self._period - (sample - self._due) % self._period
        time_s = sample / self._plan.rate_hz
        counts = self._echoes, self._gaps, self._lost
        return Status(self._plan.source.name, time_s, utc, channels, *counts, strays=self._strays)

    def _measure(self) -> None:
        if self._waiting_frames:
            samples = np.concatenate(self._waiting)
            channels = np.ascontiguousarray(samples.T, np.float32)
            self._swings += np.ptp(channels, axis=1)  # A converter that is stuck need not be stuck at zero.
            sizes = np.abs(channels) / np.float32(full_scale(samples))
            np.maximum(self._peaks, sizes.max(axis=1), out=self._peaks)
            self._squares += np.vecdot(sizes, sizes)
            if self._peaks.max() >= CLIPPING:
                self._clipped += np.count_nonzero(sizes >= CLIPPING, axis=1)
            self._frames += self._waiting_frames
        self._waiting, self._waiting_frames = [], 0


def _db(power: float) -> float | None:
    return round(10 * math.log10(power), 1) if power > 0 else None

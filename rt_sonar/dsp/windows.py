"""From the sound around a highlight to the window that a model sees: at its rate, and free of rumble."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from rt_sonar.events.internal import ONSET, WINDOW

RESAMPLER_MARGIN = 48  # samples that the resampler's filter needs either side, at the lower rate


@lru_cache(maxsize=16)
def _rumble_basis(count: int) -> np.ndarray:
    """Orthonormal slow shapes. A ramp and a parabola take up the slopes at the ends, which cosines lack."""
    t = (np.arange(WINDOW) + 0.5) / WINDOW
    basis: np.ndarray = np.linalg.qr(np.c_[t, t**2, np.cos(np.pi * np.outer(t, np.arange(count)))]).Q
    return np.ascontiguousarray(basis)


def without_rumble(windows: np.ndarray, rate_hz: int, low_hz: float) -> np.ndarray:
    """Echoes × 256 as float32, less all that lies an octave or more below a band that starts at `low_hz`.

    It is a projection: it needs nothing outside the window, and doing it twice changes nothing.
    """
    basis = _rumble_basis(math.ceil(low_hz / rate_hz * WINDOW))
    cleaned = windows.astype(np.float64)
    cleaned -= cleaned @ basis @ basis.T
    return cleaned.astype(np.float32)


@dataclass(frozen=True)
class Windowing:
    """Makes windows of `length` samples at `rate_hz`, with the first highlight at `onset`.

    Only the sound around echoes is resampled. That gives what resampling the whole stream would, at a
    fraction of the work and with no delay.
    """

    source_rate_hz: int
    rate_hz: int
    low_hz: float
    onset: int = ONSET
    length: int = WINDOW

    @classmethod
    @lru_cache(maxsize=16)
    def between(cls, source_rate_hz: int, rate_hz: int, low_hz: float) -> Self:
        """One for all the files of a rate, as its resampling matrix takes a while to make."""
        return cls(source_rate_hz, rate_hz, low_hz)

    @cached_property
    def cut(self) -> tuple[int, int]:
        """The source samples that a window needs before the first highlight, and in all."""
        if self.source_rate_hz == self.rate_hz:
            return self.onset, self.length
        ratio = self.source_rate_hz / self.rate_hz
        margin = RESAMPLER_MARGIN * max(1, ratio)
        return math.ceil(self.onset * ratio + margin), math.ceil(self.length * ratio + 2 * margin)

    def from_cuts(self, cuts: np.ndarray) -> np.ndarray:
        if self.source_rate_hz != self.rate_hz:
            # A cut that starts and ends at zero has no edges to ring.
            cuts = cuts - np.linspace(cuts[:, 0], cuts[:, -1], cuts.shape[1], axis=1, dtype=np.float64)
            cuts = cuts @ self._resampling if self.length == WINDOW else self._resample(cuts)
        if self.length == WINDOW:
            return without_rumble(cuts, self.rate_hz, self.low_hz)
        centred: np.ndarray = cuts - cuts.mean(axis=1, keepdims=True)
        return centred.astype(np.float32)

    def from_recorded(self, windows: np.ndarray) -> np.ndarray:
        """From windows that were cut earlier, at the source's rate."""
        lead, length = self.cut
        if lead == ONSET and length == WINDOW:
            return self.from_cuts(windows)
        mirrored = np.pad(windows, ((0, 0), (length, length)), "reflect", reflect_type="odd")
        return self.from_cuts(mirrored[:, length + ONSET - lead :][:, :length])

    def _resample(self, cuts: np.ndarray) -> np.ndarray:
        import soxr

        resampled: np.ndarray = soxr.resample(cuts.T, self.source_rate_hz, self.rate_hz).T
        start = round(self.cut[0] * self.rate_hz / self.source_rate_hz) - self.onset
        return resampled[:, start : start + self.length]

    @cached_property
    def _resampling(self) -> np.ndarray:
        """The resampler's answer to each sample of a short cut: one product then does a whole batch."""
        impulses = np.eye(self.cut[1], dtype=np.float32)
        few = [self._resample(impulses[start : start + 16]) for start in range(0, len(impulses), 16)]
        return np.vstack(few, dtype=np.float64)

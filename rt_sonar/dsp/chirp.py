"""The 1988 paper's front end: a linear chirp's return, reduced to a spectral envelope."""

import numpy as np
from msgspec import Struct

from rt_sonar.flow import ENVELOPE


class Chirp(Struct, frozen=True, dict=True, tag="chirp"):
    """A linear sweep from `start_hz` to `stop_hz`, and the windows in which its returns are cut."""

    rate_hz: int
    start_hz: float
    stop_hz: float
    duration_s: float

    @property
    def count(self) -> int:
        return ENVELOPE

    @property
    def band_hz(self) -> tuple[float, float]:
        return min(self.start_hz, self.stop_hz), max(self.start_hz, self.stop_hz)

    @property
    def onset(self) -> int:
        """Where in a window the first highlight's sweep starts."""
        return round(0.125 * self.duration_s * self.rate_hz)

    @property
    def window(self) -> int:
        """Samples in a window: the sweep, and room for the target's later highlights."""
        return round(1.5 * self.duration_s * self.rate_hz)

    def replica(self, rate_hz: int) -> np.ndarray:
        """The sweep as a complex signal of amplitude 1."""
        t = np.arange(round(self.duration_s * rate_hz)) / rate_hz
        slope = (self.stop_hz - self.start_hz) / self.duration_s
        sweep: np.ndarray = np.exp(2j * np.pi * (self.start_hz + slope / 2 * t) * t)
        return sweep

"""The cochlear front end: an echo's power spectrum through a bank of Gaussian filters."""

from functools import cached_property

import numpy as np
from msgspec import Struct

from rt_sonar.flow import WINDOW


class Cochlea(Struct, frozen=True, dict=True, tag="cochlea"):
    """`count` filters with centres evenly spaced in log frequency from `low_hz` to `high_hz`.

    A filter's σ is `sigma_hz` at `high_hz` and follows its centre to the power `sigma_exponent`; its
    height is (2σ in kHz) to the power `gain_exponent`. Only samples inside `gate` count, under a taper.
    """

    rate_hz: int
    count: int
    low_hz: float
    high_hz: float
    sigma_hz: float
    sigma_exponent: float = 1.0
    gain_exponent: float = 0.0
    bins: int = WINDOW // 2 + 1
    gate: tuple[int, int] | None = None

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.low_hz, self.high_hz

    @property
    def centres_hz(self) -> np.ndarray:
        return np.geomspace(self.low_hz, self.high_hz, self.count)

    @cached_property
    def bank(self) -> np.ndarray:
        """Weights as bins × filters."""
        centres_hz = self.centres_hz
        sigmas_hz = self.sigma_hz * (centres_hz / self.high_hz) ** self.sigma_exponent
        offsets_hz = np.arange(self.bins)[:, None] * self.rate_hz / WINDOW - centres_hz
        heights = (2 * sigmas_hz / 1000) ** self.gain_exponent
        weights: np.ndarray = heights * np.exp(-0.5 * (offsets_hz / sigmas_hz) ** 2)
        return np.where(weights > 1e-12, weights, 0)  # denormal numbers would slow every product

    @cached_property
    def taper(self) -> np.ndarray:
        if self.gate is None:
            return np.ones(WINDOW)
        start, stop = self.gate
        inside = np.minimum(np.arange(WINDOW) - start + 1, stop - np.arange(WINDOW))
        taper: np.ndarray = np.sin(np.pi / 2 * np.clip(inside / 12, 0, 1)) ** 2
        return taper

    def respond(self, windows: np.ndarray) -> np.ndarray:
        """Each filter's power, as echoes × filters, from windows as echoes × 256."""
        spectra = np.fft.rfft(windows * self.taper)[:, : self.bins]
        powers: np.ndarray = (spectra.real**2 + spectra.imag**2) @ self.bank
        return powers.astype(np.float32)

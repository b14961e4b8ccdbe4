"""The cochlear front end: an echo's power spectrum through a bank of Gaussian filters."""

import math
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, Struct

from rt_sonar.events.internal import WINDOW
from rt_sonar.settings import MAX_RATE_HZ

TAPER = 12  # samples over which the gate opens and shuts
BINS = WINDOW // 2 + 1

Exponent = Annotated[float, Meta(ge=0, le=2)]


class Cochlea(Struct, frozen=True, dict=True, tag="cochlea"):
    """`count` filters from `low_hz` to `high_hz`, evenly spaced in log frequency or, if `even`, in Hz.

    A filter's σ is `sigma_hz` at `high_hz` and follows its centre to the power `sigma_exponent`; its
    height is (2σ in kHz) to the power `gain_exponent`. Only samples inside `gate` count, under a taper.
    """

    rate_hz: Annotated[int, Meta(ge=1000, le=MAX_RATE_HZ)]
    count: Annotated[int, Meta(ge=1, le=512)]
    low_hz: float
    high_hz: float
    sigma_hz: Annotated[float, Meta(ge=0.01, le=MAX_RATE_HZ)]
    sigma_exponent: Exponent = 1.0
    gain_exponent: Exponent = 0.0
    bins: Annotated[int, Meta(ge=1, le=BINS)] = BINS
    gate: tuple[int, int] | None = None
    even: bool = False

    def __post_init__(self) -> None:
        start, stop = self.gate or (0, WINDOW)
        if not (1 <= self.low_hz <= self.high_hz <= self.rate_hz / 2 and 0 <= start < stop <= WINDOW):
            raise ValueError("the filters must lie below half the rate, and the gate inside the window")

    @classmethod
    def of_1993(cls, rate_hz: int = 500_000) -> Self:
        """The 30 filters of Roitblat and others (1993), in proportion at a rate other than their 500 kHz.

        The widths and heights are an inferred reading of the paper's equations 2 and 3.
        """
        high_khz, low_khz = (160 * math.exp(-0.1392 * number) for number in (1, 30))
        sigma_khz = 40 * 0.00201 * high_khz**1.093 * 500 / WINDOW
        khz = rate_hz / 500
        return cls(rate_hz, 30, low_khz * khz, high_khz * khz, sigma_khz * khz, 1.093, 0.139, bins=85)

    @classmethod
    def fine(cls, rate_hz: int, low_hz: float, high_hz: float, gate: tuple[int, int] | None = None) -> Self:
        """Filters about as narrow and as close as the spectrum's bins, which keeps its ripple."""
        bin_hz = rate_hz / WINDOW
        count = min(BINS, max(8, round(0.75 * high_hz / bin_hz * math.log(high_hz / low_hz))))
        return cls(rate_hz, count, low_hz, high_hz, 0.55 * bin_hz, sigma_exponent=0, gate=gate)

    @property
    def band_hz(self) -> tuple[float, float]:
        return self.low_hz, self.high_hz

    @property
    def centres_hz(self) -> np.ndarray:
        return (np.linspace if self.even else np.geomspace)(self.low_hz, self.high_hz, self.count)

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
        taper: np.ndarray = np.sin(np.pi / 2 * np.clip(inside / TAPER, 0, 1)) ** 2
        return taper

    @cached_property
    def _pruned(self) -> tuple[slice, np.ndarray, np.ndarray]:
        """The gate, the Fourier transform from its samples to the bins in use, and those bins' weights.

        So small a matrix is quicker than a whole FFT.
        """
        gate, used = slice(*self.gate or (0, WINDOW)), np.flatnonzero(self.bank.any(axis=1))
        phases = 2 * np.pi / WINDOW * np.outer(np.arange(WINDOW), used)
        transform = np.hstack([np.cos(phases), np.sin(phases)]) * self.taper[:, None]
        return gate, transform[gate], self.bank[used]

    def respond(self, windows: np.ndarray) -> np.ndarray:
        """Each filter's power, as echoes × filters, from windows as echoes × 256."""
        gate, transform, bank = self._pruned
        parts = windows[:, gate].astype(np.float64) @ transform
        parts *= parts
        powers: np.ndarray = (parts[:, : len(bank)] + parts[:, len(bank) :]) @ bank
        np.minimum(powers, np.finfo(np.float32).max, out=powers)
        return powers.astype(np.float32)

"""The cochlear front end: an echo's power spectrum through a bank of Gaussian filters."""

import math
from functools import cached_property
from typing import Annotated, Self

import numpy as np
from msgspec import Meta, structs

from rt_sonar.model.front_end import CLICK_LENGTH, ClickWindow
from rt_sonar.settings import MAX_RATE_HZ

TAPER = 12  # samples over which the gate opens and shuts

MAX_FILTERS = 512
WINDOW_1993 = ClickWindow(rate_hz=500_000)

Exponent = Annotated[float, Meta(ge=0, le=2)]


class Cochlea(ClickWindow, frozen=True, kw_only=True, dict=True, tag="cochlea"):
    """`count` filters from `low_hz` to `high_hz`, evenly spaced in log frequency or, if `even`, in Hz.

    A filter's σ is `sigma_hz` at `high_hz` and follows its centre to the power `sigma_exponent`; its
    height is (2σ in kHz) to the power `gain_exponent`. Only samples inside `gate` count, under a taper.
    """

    count: Annotated[int, Meta(ge=1, le=MAX_FILTERS)]
    low_hz: float
    high_hz: float
    sigma_hz: Annotated[float, Meta(ge=0.01, le=MAX_RATE_HZ)]
    sigma_exponent: Exponent = 1.0
    gain_exponent: Exponent = 0.0
    bins: Annotated[int, Meta(ge=1)] | None = None  # how many of the spectrum's bins count; by default all
    gate: tuple[int, int] | None = None
    even: bool = False

    def __post_init__(self) -> None:
        start, stop = self.gate or (0, self.length)
        if (
            not 1 <= self.low_hz <= self.high_hz <= self.rate_hz / 2
            or (self.bins or 0) > self.length // 2 + 1
        ):
            raise ValueError("the filters must lie below half the rate")
        if not (0 <= start < stop <= self.length and self.onset < self.length):
            raise ValueError("the gate and the onset must lie inside the window")

    @classmethod
    def of_1993(cls, window: ClickWindow = WINDOW_1993) -> Self:
        """The 30 filters of Roitblat and others (1993), in proportion at a rate other than their 500 kHz.

        The widths and heights are an inferred reading of the paper's equations 2 and 3.
        """
        high_khz, low_khz = (160 * math.exp(-0.1392 * number) for number in (1, 30))
        sigma_khz = 40 * 0.00201 * high_khz**1.093 * 500 / CLICK_LENGTH
        khz = window.rate_hz / 500
        return cls(
            **structs.asdict(window),
            count=30,
            low_hz=low_khz * khz,
            high_hz=high_khz * khz,
            sigma_hz=sigma_khz * khz,
            sigma_exponent=1.093,
            gain_exponent=0.139,
            bins=85 * window.length // CLICK_LENGTH,
        )

    @classmethod
    def fine(
        cls, window: ClickWindow, low_hz: float, high_hz: float, gate: tuple[int, int] | None = None
    ) -> Self:
        """Filters about as narrow and as close as the spectrum's bins, which keeps its ripple."""
        bin_hz = window.rate_hz / window.length
        count = max(8, round(0.75 * high_hz / bin_hz * math.log(high_hz / low_hz)))
        return cls(
            **structs.asdict(window),
            count=min(count, window.length // 2 + 1, MAX_FILTERS),
            low_hz=low_hz,
            high_hz=high_hz,
            sigma_hz=0.55 * bin_hz,
            sigma_exponent=0,
            gate=gate,
        )

    def describe(self) -> str:
        filters = f"{self.count} filters from {self.low_hz:.0f} to {self.high_hz:.0f} Hz"
        return f"{super().describe()}, through {filters}"

    @property
    def centres_hz(self) -> np.ndarray:
        return (np.linspace if self.even else np.geomspace)(self.low_hz, self.high_hz, self.count)

    @cached_property
    def bank(self) -> np.ndarray:
        """Weights as bins × filters."""
        centres_hz = self.centres_hz
        sigmas_hz = self.sigma_hz * (centres_hz / self.high_hz) ** self.sigma_exponent
        offsets_hz = (
            np.arange(self.bins or self.length // 2 + 1)[:, None] * self.rate_hz / self.length - centres_hz
        )
        heights = (2 * sigmas_hz / 1000) ** self.gain_exponent
        weights: np.ndarray = heights * np.exp(-0.5 * (offsets_hz / sigmas_hz) ** 2)
        return np.where(weights > 1e-12, weights, 0)  # denormal numbers would slow every product

    @cached_property
    def taper(self) -> np.ndarray:
        if self.gate is None:
            return np.ones(self.length)
        start, stop = self.gate
        inside = np.minimum(np.arange(self.length) - start + 1, stop - np.arange(self.length))
        taper: np.ndarray = np.sin(np.pi / 2 * np.clip(inside / TAPER, 0, 1)) ** 2
        return taper

    @cached_property
    def _pruned(self) -> tuple[slice, np.ndarray, np.ndarray]:
        """The gate, the Fourier transform from its samples to the bins in use, and those bins' weights.

        A product with this small matrix is quicker than a whole FFT.
        """
        gate, used = slice(*self.gate or (0, self.length)), np.flatnonzero(self.bank.any(axis=1))
        phases = 2 * np.pi / self.length * np.outer(np.arange(self.length), used)
        transform = np.hstack([np.cos(phases), np.sin(phases)]) * self.taper[:, None]
        return gate, transform[gate], self.bank[used]

    def respond(self, windows: np.ndarray) -> np.ndarray:
        """Each filter's power, as echoes × filters, from windows as echoes × samples."""
        gate, transform, bank = self._pruned
        parts = windows[:, gate].astype(np.float64) @ transform
        parts *= parts
        powers: np.ndarray = (parts[:, : len(bank)] + parts[:, len(bank) :]) @ bank
        np.minimum(powers, np.finfo(np.float32).max, out=powers)
        return powers.astype(np.float32)

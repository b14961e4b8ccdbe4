"""The 1988 paper's front end: a linear chirp's return, reduced to a spectral envelope."""

from functools import cached_property, lru_cache
from typing import ClassVar

import numpy as np

from rt_sonar.dsp.trigger import Trigger
from rt_sonar.errors import UsageError
from rt_sonar.events.internal import ENVELOPE
from rt_sonar.model.front_end import FrontEndBase
from rt_sonar.settings import Rate

MAX_SWEEP_SAMPLES = 350_000  # a window then has about 2¹⁹
TIME_BANDWIDTH = (10, 5000)
APERTURE = (-0.05, 0.35)  # in sweeps, from when the first highlight passes an aperture's frequency


class Chirp(FrontEndBase, frozen=True, dict=True, tag="chirp"):
    """A linear sweep from `start_hz` to `stop_hz`, and the windows in which its returns are cut."""

    takes_envelopes: ClassVar[bool] = True

    rate_hz: Rate
    start_hz: float
    stop_hz: float
    duration_s: float

    def __post_init__(self) -> None:
        (low_hz, high_hz), (least, most) = self.band_hz, TIME_BANDWIDTH
        if not 0 < low_hz <= high_hz < self.rate_hz / 2:
            raise UsageError(f"a chirp must lie between 0 and {self.rate_hz / 2:g} Hz, half the rate")
        if not 0 < self.duration_s * self.rate_hz <= MAX_SWEEP_SAMPLES:
            raise UsageError(
                f"a chirp cannot last {self.duration_s:g} s: give its length in seconds, "
                f"up to {MAX_SWEEP_SAMPLES / self.rate_hz:g} at {self.rate_hz} Hz"
            )
        if not least <= round(product := (high_hz - low_hz) * self.duration_s, 6) <= most:
            raise UsageError(
                f"the chirp's width in Hz times its length in seconds is {product:g}: "
                f"it must be from {least} to {most}"
            )

    @property
    def band_hz(self) -> tuple[float, float]:
        return min(self.start_hz, self.stop_hz), max(self.start_hz, self.stop_hz)

    @property
    def onset(self) -> int:
        """Where in a window the first highlight's sweep starts."""
        return round(0.125 * self.duration_s * self.rate_hz)

    @property
    def length(self) -> int:
        """Samples in a window: the sweep, and room for the target's later highlights."""
        return round(1.5 * self.duration_s * self.rate_hz)

    def replica(self, rate_hz: int) -> np.ndarray:
        """The sweep as a complex signal of amplitude 1."""
        t = np.arange(round(self.duration_s * rate_hz)) / rate_hz
        slope = (self.stop_hz - self.start_hz) / self.duration_s
        sweep: np.ndarray = np.exp(2j * np.pi * (self.start_hz + slope / 2 * t) * t)
        return sweep

    @property
    def centres_hz(self) -> np.ndarray:
        """The apertures' frequencies, lowest first."""
        return np.linspace(*self.band_hz, 2 * ENVELOPE + 1)[1::2]

    def trigger(self, rate_hz: int, band_hz: tuple[float, float]) -> Trigger:
        """The sweep's matched filter, which has its own band."""
        return _matched_filter(self, rate_hz)

    def clean(self, windows: np.ndarray, low_hz: float) -> np.ndarray:
        """Removes only the offset, since the apertures ignore all that lies outside the sweep."""
        centred: np.ndarray = windows - windows.mean(axis=1, keepdims=True)
        return centred.astype(np.float32)

    def describe(self) -> str:
        sweep = f"{self.duration_s:g} s sweep from {self.start_hz:g} to {self.stop_hz:g} Hz"
        return f"returns at {self.rate_hz} Hz of a {sweep}"

    def respond(self, windows: np.ndarray) -> np.ndarray:
        """Each return's energy in the 60 apertures, scaled to a peak of 1, from returns × `length`."""
        energies = np.array([self._energies(window) for window in windows]).reshape(-1, ENVELOPE) / self._bare
        envelopes: np.ndarray = energies / (energies.max(axis=1, keepdims=True) + 1e-300)
        return envelopes.astype(np.float32)

    def _energies(self, window: np.ndarray) -> np.ndarray:
        bins, filters, apertures = self._layout
        spectrogram = np.fft.ifft(np.fft.rfft(window.astype(np.float64))[bins] * filters)
        energies: np.ndarray = (apertures * (spectrogram.real**2 + spectrogram.imag**2)).sum(axis=1)
        return energies

    @cached_property
    def _bare(self) -> np.ndarray:
        """The sweep's own energies. Dividing by them leaves the target's."""
        sweep = self.replica(self.rate_hz).real
        return self._energies(np.pad(sweep, (self.onset, self.length - self.onset - len(sweep))))

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each row of the spectrogram: its bins, their Gaussian weights, and its aperture in time."""
        bin_hz, centres_hz = self.rate_hz / self.length, self.centres_hz[:, None]
        sigma_hz = max(0.6 * (centres_hz[1, 0] - centres_hz[0, 0]), 0.7 * bin_hz)
        reach = max(16, round(6 * sigma_hz / bin_hz))
        bins = np.rint(centres_hz / bin_hz).astype(int) + np.arange(-reach, reach)
        filters = np.exp(-0.5 * ((bins * bin_hz - centres_hz) / sigma_hz) ** 2)
        filters *= (bins > 0) & (bins <= self.length // 2)

        sweep = self.duration_s * self.rate_hz
        passing = self.onset + sweep * (centres_hz - self.start_hz) / (self.stop_hz - self.start_hz)
        blur = self.rate_hz / (2 * np.pi * sigma_hz)  # a narrow filter spreads each highlight in time
        opens, shuts = passing + APERTURE[0] * sweep - blur, passing + APERTURE[1] * sweep + blur
        samples = np.arange(2 * reach) * self.length / (2 * reach)
        return bins.clip(0, self.length // 2), filters, (samples - opens) % self.length <= shuts - opens


@lru_cache(maxsize=16)
def _matched_filter(chirp: Chirp, rate_hz: int) -> Trigger:
    return Trigger.matched(chirp.replica(rate_hz), abs(chirp.stop_hz - chirp.start_hz) / rate_hz)

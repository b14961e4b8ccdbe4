"""A train's mean spectrum, envelope and waveform, from the windows that the log kept."""

from collections.abc import Sequence

import numpy as np

from rt_sonar.events.messages import Echo, Train
from rt_sonar.monitor.traces import floats

SMOOTHING = 1 / 28  # of a window, over which the envelope is averaged: a few cycles of a click
FINER = 8  # Echoes are aligned to this fraction of a sample.
ABOVE_BAND = 1.25  # Spectra reach this far past the top of the band.
TINY = 1e-30


class Averages:
    """Takes at least one echo. Each counts alike however loud it is, so that no snap among them dominates.

    Most of a window is noise, which would make all faint trains look alike. So the spectrum and the envelope
    are taken behind a gate, which shuts wherever the mean envelope is under twice the noise.
    """

    def __init__(self, train: Train, echoes: Sequence[Echo]) -> None:
        self.rate_hz = echoes[0].window_rate_hz or 1
        self.top_hz = min(self.rate_hz / 2, ABOVE_BAND * (train.high_hz or self.rate_hz))
        windows = np.stack([floats(echo.window or b"") for echo in echoes])
        self.length = windows.shape[1]
        self._sizes = np.sqrt(np.mean(windows**2, axis=1) + TINY)
        self._windows = windows / self._sizes[:, None]
        reach = round(SMOOTHING * self.length / 2)
        totals = np.pad(np.mean(self._windows**2, axis=0), (reach + 1, reach)).cumsum()
        self._envelope = np.maximum(totals[2 * reach + 1 :] - totals[: self.length], TINY)
        noise = min(np.quantile(self._envelope, 0.25), self._envelope.max() / 10)
        self._gate = np.maximum(1 - 2 * noise / self._envelope, 0)

    def spectrum(self, top_hz: float, bands: int) -> np.ndarray:
        """The share of the power in each of so many equal bands from 0 to `top_hz`."""
        powers = np.mean(abs(np.fft.rfft(self._windows * self._gate)) ** 2, axis=0)
        return _shares(powers, np.linspace(0, top_hz, bands + 1) * self.length / self.rate_hz + 0.5)

    def envelope(self, parts: int) -> np.ndarray:
        """The share of the power in each of so many equal parts of the window."""
        return _shares(self._envelope * self._gate**2, np.linspace(0, self.length, parts + 1))

    def waveform(self) -> np.ndarray:
        """The mean of the echoes at their median level, once each is shifted to match the loudest.

        A cycle of a click is only four samples long, so unshifted echoes would cancel.
        """
        spectra = np.fft.rfft(self._windows)
        matches = np.fft.irfft(spectra * spectra[self._sizes.argmax()].conj(), FINER * self.length)
        lags = matches.argmax(axis=1) / FINER
        shifted = spectra * np.exp(2j * np.pi * np.outer(lags, np.fft.rfftfreq(self.length)))
        return np.fft.irfft(shifted.mean(axis=0) * np.median(self._sizes), self.length)


def _shares(powers: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Sums the powers between edges that need not be whole, as shares of all that lies between them."""
    sums = np.diff(np.interp(edges, np.arange(len(powers) + 1), np.append(0, powers.cumsum())))
    shares: np.ndarray = np.maximum(sums, 0) / max(sums.sum(), TINY)
    return shares

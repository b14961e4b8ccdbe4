"""Looks for a pulse on every hydrophone, by correlation with the one that heard it most clearly.

The correlation of a narrow-band click has a row of crests of nearly equal height, one for each cycle. So
this keeps several crests for each hydrophone, and leaves the choice among them to `direction`.
"""

import math
from typing import NamedTuple

import numpy as np

from rt_sonar.dsp.arrays import decibels, runs

CRESTS = 5
GATE_UNDER_PEAK = 0.02  # the pulse lasts while its power is within 17 dB of its peak,
GATE_OVER_NOISE = 6.0  # and this far over the noise
GATE_SKIRT = 1 / 24  # of the cut: the gate fades over so many samples
# A sound counts for less, however like the pulse it is, if its energy is under or over these shares of the
# pulse's. The reference hears its pulse most clearly, so a much louder sound is likely to be another.
FAINTER, LOUDER = 0.5, 4.0
CHANCE = 1e-3  # that noise alone passes for the pulse on a hydrophone
LEAST_LIKENESS = 0.4
RIVAL = 0.6  # of the highest crest: another pulse that correlates so well could be the right one


class Crests(NamedTuple):
    """Where a pulse may lie on each hydrophone, as pulses × hydrophones × `CRESTS`, the highest first.

    `delays` count samples after the reference hydrophone. A height is the normalised correlation, and a gain
    is the pulse's amplitude over the reference's, with each in units of its own noise.

    A hydrophone `heard` the pulse if its highest crest stands out from its noise. `likeness` is the
    correlation coefficient there, or 0 if the hydrophone is of no use for this pulse. `peak_db` is the
    reference's signal-to-noise ratio. A pulse is `crowded` if another could pass for it on any hydrophone.
    """

    delays: np.ndarray
    heights: np.ndarray
    gains: np.ndarray
    heard: np.ndarray
    likeness: np.ndarray
    peak_db: np.ndarray
    crowded: np.ndarray


class Correlator:
    """Works on spectra of `size` samples: a cut of `length`, with at least `reach` samples on each side.

    `band` is in cycles a sample. `reach` is also the longest delay that is looked for.
    """

    def __init__(self, band: tuple[float, float], length: int, reach: int) -> None:
        self.reach, self._length = reach, length
        self.size = _quick_size(length + 2 * self.reach)
        self._lags = np.arange(-reach, reach, dtype=np.float32)
        low, high = band
        cycles = np.fft.rfftfreq(self.size)
        outside = np.maximum(low - cycles, cycles - high) / (min(low, high - low) / 4)
        self._filter = (2 * self.size * np.cos(np.pi / 2 * np.clip(outside, 0, 1)) ** 2).astype(np.float32)
        # Delaying a product by `reach` puts its lags in order, from the most negative.
        self._in_order = (self.size * np.exp(-2j * np.pi * reach * cycles)).astype(np.complex64)
        self._width = high - low

    def _analytic(self, spectra: np.ndarray) -> np.ndarray:
        """The sound inside the band as a complex signal, whose magnitude is its envelope."""
        # numpy transforms several rows at once, three times as fast, only if it need not pad them itself.
        padded: np.ndarray = np.zeros((*spectra.shape[:-1], self.size), np.complex64)
        np.multiply(spectra, self._filter, out=padded[..., : len(self._filter)])
        return np.fft.ifft(padded, out=padded)

    def crests(self, spectra: np.ndarray, references: np.ndarray) -> Crests:
        """Takes pulses × hydrophones × bins, scaled so that the squared envelope of noise has a mean of 1."""
        rows, lags = np.arange(len(spectra)), len(self._lags)
        signals = self._analytic(spectra)
        powers = signals.real**2 + signals.imag**2
        gates, starts, stops = self._gates(powers[rows, references])
        templates = np.fft.fft(signals[rows, references] * gates, norm="forward")[:, : spectra.shape[2]]
        products = self._analytic(spectra * (templates.conj() * self._in_order)[:, None])[..., : lags + 1]
        sizes = np.abs(products)
        own = np.maximum(sizes[rows, references, self.reach], 1e-20)[:, None, None]

        # The energy under the gate at each lag, over the pulse's own
        sums = runs(np.cumsum(powers, axis=2, dtype=np.float64), lags)
        energies = (sums[rows, :, stops - self.reach] - sums[rows, :, starts - self.reach]).astype(np.float32)
        energies /= np.maximum(energies[rows, references, self.reach], 1e-20)[:, None, None]
        norms = np.sqrt(np.maximum(energies * np.maximum(energies / LOUDER, 1), FAINTER))

        # A crest is where the phase rises through zero.
        crossing = (products.imag[..., :-1] < 0) & (products.imag[..., 1:] >= 0)
        scores = (sizes[..., :-1] + sizes[..., 1:]) / norms * crossing
        rivals = scores > RIVAL * scores.max(axis=2, keepdims=True)
        # The lags from the first rival to the last.
        spreads = lags - rivals.argmax(axis=2) - rivals[..., ::-1].argmax(axis=2)
        highest, found = _highest(scores)
        at = rows[:, None, None], np.arange(spectra.shape[1])[:, None], highest
        before, after = products[at], products[..., 1:][at]
        share = np.angle(before) / np.minimum(np.angle(before) - np.angle(after), -1e-6) * found
        delays = self._lags[highest] + share
        gains = (abs(before) + share * (abs(after) - abs(before))) * found / own
        heights = gains / norms[at]
        delays[rows, references], gains[rows, references], heights[rows, references] = 0, 1, 1

        heard = (gains**2 * own)[..., 0] * self._width > math.log(lags * self._width / CHANCE)
        heard[rows, references] = True
        likeness = np.minimum(gains / np.sqrt(np.maximum(energies[at], 1e-20)), 1)[..., 0]
        likeness *= heard & (likeness > LEAST_LIKENESS)
        likeness[rows, references] = 1
        peak_db = decibels(2 * powers[rows, references].max(axis=1))
        mistakable = (spreads > (stops - starts)[:, None]) | (gains[..., 0] ** 2 > LOUDER)
        crowded = (mistakable & (likeness > 0)).any(axis=1)
        return Crests(delays, heights, gains, heard, likeness, peak_db, crowded)

    def _gates(self, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The gates that keep each pulse and shut out the noise around it, and where they open and shut."""
        cut = powers[:, self.reach : self.reach + self._length]
        peaks = cut.max(axis=1, keepdims=True)
        over = cut >= np.clip(GATE_OVER_NOISE, GATE_UNDER_PEAK * peaks, peaks / 2)
        first = self.reach + over.argmax(axis=1)
        last = self.reach + self._length - 1 - over[:, ::-1].argmax(axis=1)
        skirt, samples = GATE_SKIRT * self._length, np.arange(self.size)
        outside = np.maximum(first[:, None] - samples, samples - last[:, None]).astype(np.float32)
        gates = np.clip(1.5 - outside / skirt, 0, 1)
        starts = np.maximum(first - round(skirt), self.reach)
        return gates, starts, np.minimum(last + round(skirt), self.reach + self._length)


def _highest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of the `CRESTS` greatest values along the last axis, and whether each is over 0."""
    flat, places, found = values.reshape(-1, values.shape[-1]), [], []
    rows = np.arange(len(flat))
    for _ in range(CRESTS):
        places.append(best := flat.argmax(axis=1))
        found.append(flat[rows, best] > 0)
        flat[rows, best] = 0
    shape = *values.shape[:-1], CRESTS
    return np.transpose(places).reshape(shape), np.transpose(found).reshape(shape)


def _quick_size(least: int) -> int:
    """The first size from `least` that the FFT is quick at."""
    return min(odd << max(0, math.ceil(math.log2(least / odd))) for odd in (1, 3, 5))

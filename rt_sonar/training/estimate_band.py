"""What the training windows show of where the echoes lie, in frequency and in time, and of the noise."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.model.cochlea import TAPER, Cochlea
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.model.front_end import CLICK_ONSET as ONSET
from rt_sonar.model.front_end import ClickWindow
from rt_sonar.stages.segmenter.plan import USABLE
from rt_sonar.training.data.loading import DataSet

FRAME = 48
HOP = 4
ECHOES_A_LABEL = 1500
LOWEST = 1 / 64  # of the rate: a window holds only four such cycles
SLOW_BINS = 10  # removing the rumble takes more from these at a window's ends than in its middle
BAND_SHARES = (0.01, 0.99)  # of the echoes' energy, below each edge
GATE_SHARES = (0.02, 0.95)
SHORTEST_GATE = 96
EMPTY = 0.02  # of the strongest label's energy over the background


@dataclass(frozen=True)
class Survey:
    """`noise` is the background's power at evenly spaced frequencies from 0 to half the rate.

    `empty_labels` are those whose windows hold nothing but that background.
    """

    rate_hz: int
    band_hz: tuple[float, float]
    gate: tuple[int, int]
    noise: np.ndarray
    empty_labels: list[str]

    @property
    def cochlea(self) -> Cochlea:
        """The bank reaches past the band, to see the noise there and sounds that are not the targets."""
        low_hz, high_hz = self.band_hz
        top_hz = max(high_hz, min(1.1 * high_hz, USABLE * self.rate_hz))
        return Cochlea.fine(ClickWindow(rate_hz=self.rate_hz), 0.8 * low_hz, top_hz, self.gate)


def survey(data: DataSet, band_hz: tuple[float, float] | None = None) -> Survey:
    """Every label has the same say. A `band_hz` that is given is kept."""
    assert data.rate_hz
    labels, row_labels = sorted(set(data.labels)), np.repeat(data.labels, data.lengths)
    noises, excesses = [], []
    for label in labels:
        rows = np.flatnonzero(row_labels == label)
        rows = rows[:: -(-len(rows) // ECHOES_A_LABEL)]
        power = _mean_spectrogram(without_rumble(data.rows[rows], data.rate_hz, LOWEST * data.rate_hz))
        noise = np.minimum(power[0], power[-8:].mean(axis=0))
        noise[:SLOW_BINS] = np.median(power[:, :SLOW_BINS], axis=0)
        by_chance = noise * (0.1 + 5 / np.sqrt(len(rows)))
        noises.append(noise)
        excesses.append(np.where(power - noise > by_chance, power - noise, 0))
    excess = np.sum(excesses, axis=0)
    frequencies_hz = np.fft.rfftfreq(WINDOW, 1 / data.rate_hz)
    band_hz = band_hz or _band_hz(*_span(frequencies_hz, excess.sum(axis=0), BAND_SHARES), data.rate_hz)

    in_band = excess[:, (band_hz[0] <= frequencies_hz) & (frequencies_hz <= band_hz[1])].sum(axis=1)
    first, last = _span(FRAME / 2 + HOP * np.arange(len(excess)), in_band, GATE_SHARES)
    start = max(0, round(min(first, ONSET - 8)) - TAPER)
    stop = min(WINDOW, max(round(last) + 2 * TAPER, start + SHORTEST_GATE))
    strengths = np.sum(excesses, axis=(1, 2))
    empty = [label for label, own in zip(labels, strengths, strict=True) if own < EMPTY * strengths.max()]
    return Survey(data.rate_hz, band_hz, (start, stop), np.mean(noises, axis=0), empty)


def _mean_spectrogram(windows: np.ndarray) -> np.ndarray:
    """Frames × bins, over windows brought to one level."""
    scaled = windows / (abs(windows).max(axis=1, keepdims=True) + np.float32(1e-30))
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + np.float32(1e-30)
    frames = sliding_window_view(scaled, FRAME, axis=1)[:, ::HOP].swapaxes(0, 1)
    taper = np.hanning(FRAME).astype(np.float32)
    return np.array([(abs(np.fft.rfft(frame * taper, WINDOW)) ** 2).mean(axis=0) for frame in frames], float)


def _span(places: np.ndarray, energies: np.ndarray, shares: tuple[float, float]) -> tuple[float, float]:
    """The places below which those shares of the energy lie. Without energy, nearly all of them."""
    below = np.cumsum(energies + 1e-30)
    first, last = places[np.searchsorted(below, np.multiply(shares, below[-1]))]
    return float(first), float(last)


def _band_hz(low_hz: float, high_hz: float, rate_hz: int) -> tuple[float, float]:
    """At least an octave: a narrow band rings, and the segmenter then finds and places fewer echoes."""
    high_hz = min(max(high_hz, 4 * LOWEST * rate_hz), USABLE * rate_hz)
    low_hz = max(min(0.9 * low_hz, high_hz / 2), LOWEST * rate_hz)
    return float(f"{low_hz:.2g}"), min(float(f"{high_hz:.3g}"), USABLE * rate_hz)

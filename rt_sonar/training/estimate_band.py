"""Estimates from the training windows where the echoes lie, in frequency and in time, and their noise."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.errors import InputError
from rt_sonar.model.cochlea import TAPER, Cochlea
from rt_sonar.model.front_end import CLICK_LENGTH, CLICK_ONSET, MAX_LENGTH, ClickWindow
from rt_sonar.stages.segmenter.suiting import USABLE
from rt_sonar.training.data.data_set import DataSet

FRAME = 48
HOP = 4
ECHOES_A_LABEL = 1500
LOWEST = 1 / 64  # of the rate: 256 samples hold only four such cycles
SLOW_BINS = 10  # Removing rumble distorts these bins at a window's ends, so their noise is the median.
BAND_SHARES = (0.01, 0.99)  # of the echoes' energy, below each edge
GATE_SHARES = (0.02, 0.95)
SHORTEST_GATE = 96
FIRST_HIGHLIGHT = 0.15  # its least power, as a share of the strongest highlight's
EMPTY = 0.02  # of the strongest label's energy over the background


@dataclass(frozen=True)
class BandEstimate:
    """The echoes' band, and the `gate` of samples in their window in which they lie.

    `noise` is the background's power at evenly spaced frequencies from 0 to half the rate. `empty_labels` are
    those whose windows hold nothing else. Nothing above `top_hz` is of use.
    """

    window: ClickWindow
    band_hz: tuple[float, float]
    gate: tuple[int, int]
    noise: np.ndarray
    empty_labels: list[str]
    top_hz: float

    @property
    def cochlea(self) -> Cochlea:
        """The default filter bank. It reaches past the band, to hear the noise there and other sounds."""
        low_hz, high_hz = self.band_hz
        top_hz = max(high_hz, min(1.1 * high_hz, self.top_hz))
        return Cochlea.fine(self.window, 0.8 * low_hz, top_hz, self.gate)


def estimate_band(
    data: DataSet, band_hz: tuple[float, float] | None = None, lowest_rate_hz: int | None = None
) -> BandEstimate:
    """Estimates the band, unless it is given, and the rest. Every label counts equally.

    Some of the windows may have been resampled from a rate as low as `lowest_rate_hz`.
    """
    assert data.rate_hz
    top_hz = USABLE * (lowest_rate_hz or data.rate_hz)
    if (length := data.rows.shape[1]) > MAX_LENGTH:
        raise InputError(
            f"{data.sources[0]}: its windows are over {MAX_LENGTH} samples long: give their --chirp"
        )
    labels, row_labels = sorted(set(data.labels)), np.repeat(data.labels, data.lengths)
    noises, excesses, samples = [], [], []
    for label in labels:
        rows = np.flatnonzero(row_labels == label)
        rows = rows[:: -(-len(rows) // ECHOES_A_LABEL)]
        samples.append(_levelled(without_rumble(data.rows[rows], data.rate_hz, LOWEST * data.rate_hz)))
        power = _mean_spectrogram(samples[-1])
        noise = np.minimum(power[0], power[-8:].mean(axis=0))
        slow = slice(SLOW_BINS * length // CLICK_LENGTH)
        noise[slow] = np.median(power[:, slow], axis=0)
        by_chance = noise * (0.1 + 5 / np.sqrt(len(rows)))
        noises.append(noise)
        excesses.append(np.where(power - noise > by_chance, power - noise, 0))
    excess = np.sum(excesses, axis=0)
    frequencies_hz = np.fft.rfftfreq(length, 1 / data.rate_hz)
    band_hz = band_hz or _band_hz(
        *_span(frequencies_hz, excess.sum(axis=0), BAND_SHARES), data.rate_hz, top_hz
    )

    in_band = (band_hz[0] <= frequencies_hz) & (frequencies_hz <= band_hz[1])
    onset = CLICK_ONSET if length == CLICK_LENGTH else _onset(np.concatenate(samples), in_band)
    first, last = _span(FRAME / 2 + HOP * np.arange(len(excess)), excess[:, in_band].sum(axis=1), GATE_SHARES)
    start = max(0, round(min(first, onset - 8)) - TAPER)
    stop = min(length, max(round(last) + 2 * TAPER, start + SHORTEST_GATE))
    strengths = np.sum(excesses, axis=(1, 2))
    empty = [label for label, own in zip(labels, strengths, strict=True) if own < EMPTY * strengths.max()]
    window = ClickWindow(rate_hz=data.rate_hz, length=length, onset=onset)
    return BandEstimate(window, band_hz, (start, stop), np.mean(noises, axis=0), empty, top_hz)


def _levelled(windows: np.ndarray) -> np.ndarray:
    """The windows, each scaled to an energy of 1."""
    scaled: np.ndarray = windows / (abs(windows).max(axis=1, keepdims=True) + np.float32(1e-30))
    scaled /= np.linalg.norm(scaled, axis=1, keepdims=True) + np.float32(1e-30)
    return scaled


def _mean_spectrogram(windows: np.ndarray) -> np.ndarray:
    """The windows' mean power, as frames × bins."""
    frames = sliding_window_view(windows, FRAME, axis=1)[:, ::HOP].swapaxes(0, 1)
    taper, length = np.hanning(FRAME).astype(np.float32), windows.shape[1]
    return np.array([(abs(np.fft.rfft(frame * taper, length)) ** 2).mean(axis=0) for frame in frames], float)


def _onset(windows: np.ndarray, in_band: np.ndarray) -> int:
    """The sample of the first highlight: the first strong peak of the windows' mean envelope in the band."""
    power = (abs(np.fft.ifft(np.fft.rfft(windows) * in_band, windows.shape[1])) ** 2).mean(axis=0)
    excess = power - np.median(power)
    return int(((excess >= FIRST_HIGHLIGHT * excess.max()) & (excess >= np.roll(excess, -1))).argmax())


def _span(places: np.ndarray, energies: np.ndarray, shares: tuple[float, float]) -> tuple[float, float]:
    """The places below which those shares of the energy lie.

    Without any energy, it spans nearly all places.
    """
    below = np.cumsum(energies + 1e-30)
    first, last = places[np.searchsorted(below, np.multiply(shares, below[-1]))]
    return float(first), float(last)


def _band_hz(low_hz: float, high_hz: float, rate_hz: int, top_hz: float) -> tuple[float, float]:
    """Rounds a band and widens it to an octave, since a narrow filter rings and misplaces echoes."""
    high_hz = min(max(high_hz, 4 * LOWEST * rate_hz), top_hz)
    low_hz = max(min(0.9 * low_hz, high_hz / 2), LOWEST * rate_hz)
    return float(f"{low_hz:.2g}"), min(float(f"{high_hz:.3g}"), top_hz)

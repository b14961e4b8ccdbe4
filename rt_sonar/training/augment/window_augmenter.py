"""Augments echoes' windows, so that a network never meets the same train twice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rt_sonar.events.internal import batch_size
from rt_sonar.model.front_end import Ear
from rt_sonar.training.augment.draws import Augmented, each_echo, log_uniform, mixed, ripples
from rt_sonar.training.augment.synthetic_unknowns import unknown_windows
from rt_sonar.training.estimate_band import BandEstimate

COLOURS = 32
NOISE_SAMPLES = 1 << 16  # of each colour
NOISIER = 0.6  # the share of trains that get more noise
GENTLER_SNR_DB = (16, 32)  # used if one label is plain noise, which a drowned echo would look like
UNKNOWN_SNR_DB = (6, 45)
MISPLACED = 0.04  # the share of echoes in which noise, or a later highlight, is taken for the first
FARTHEST_MISPLACED = 64
OFFSET = 0.15  # the share of trains that are cut a little early or late, as by another detector
FARTHEST_OFFSET = 8
CLEARER = 0.2  # the share of trains whose weak filters are muted
TILT = 0.3  # rms, in nepers of power from the bank's middle to its ends
CLICK_ENERGY = 4.0  # of a click with a peak of 1
UNKNOWN_TILT = 2.0


class WindowAugmenter:
    """Makes echoes fainter or clearer, misplaces them, and varies their noise and frequency response."""

    def __init__(
        self, rng: np.random.Generator, ear: Ear, estimate: BandEstimate, added_snr_db: tuple[float, float]
    ) -> None:
        self._added_snr_db = GENTLER_SNR_DB if estimate.empty_labels else added_snr_db
        self._front_end, self._low_hz = ear.front_end, ear.band_hz[0]
        self._empty_labels = estimate.empty_labels
        self._band = ear.band_hz[0] / ear.front_end.rate_hz, ear.band_hz[1] / ear.front_end.rate_hz
        self._noises = sliding_window_view(
            _noises(rng, estimate.noise, self._band), ear.front_end.length, axis=1
        )

    def augmented(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> Augmented:
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
        snr_db = rng.uniform(self._added_snr_db[0], self._added_snr_db[1], len(lengths))
        snr_db[np.isin(labels, self._empty_labels)] = 0  # New noise, which cannot be learnt by heart.
        noise = 10 ** (-snr_db / 20) * (rng.random(len(lengths)) < NOISIER)
        return self._varied(rng, rows / (peaks + np.float32(1e-30)), lengths, noise)

    def unknowns(self, rng: np.random.Generator, lengths: np.ndarray) -> Augmented:
        noise = 10 ** (-log_uniform(rng, *UNKNOWN_SNR_DB, len(lengths)) / 20)
        windows = unknown_windows(rng, lengths, self._front_end, self._band)
        # A long sound is found by its energy, with its peak far lower than a click's need be.
        energies = np.square(windows[np.cumsum(lengths) - 1]).sum(axis=1)
        noise *= np.maximum(energies / CLICK_ENERGY, 1) ** rng.uniform(0, 0.7, len(lengths))
        responses, noisy = self._varied(rng, windows, lengths, noise)
        spreads = UNKNOWN_TILT * rng.random(len(lengths)) ** 2
        responses *= np.repeat(_gains(rng, spreads, responses.shape[1], orders=6), lengths, axis=0)
        return mixed(rng, Augmented(responses, noisy), lengths)

    def _varied(
        self, rng: np.random.Generator, windows: np.ndarray, lengths: np.ndarray, noise_rms: np.ndarray
    ) -> Augmented:
        """Moves the windows and adds noise to them, in place, and varies their responses."""
        trains, echoes, front_end, length = len(lengths), len(windows), self._front_end, windows.shape[1]
        offset = rng.integers(-FARTHEST_OFFSET, FARTHEST_OFFSET + 1, trains) * (rng.random(trains) < OFFSET)
        shifts = rng.integers(-2, 3, echoes) + np.repeat(offset, lengths)
        misplaced = rng.random(echoes) < MISPLACED
        shifts[misplaced] = rng.integers(-FARTHEST_MISPLACED, FARTHEST_MISPLACED + 1, misplaced.sum())
        colours, rms = np.repeat(rng.integers(COLOURS, size=trains), lengths), each_echo(noise_rms, lengths)
        offsets = rng.integers(self._noises.shape[1], size=echoes)
        responses = np.empty((echoes, len(front_end.centres_hz)), np.float32)
        for start in range(0, echoes, at_once := batch_size(length)):
            rows = slice(start, start + at_once)
            rolled = sliding_window_view(np.tile(windows[rows], 2), length, axis=1)
            noisy = rolled[np.arange(len(rolled)), shifts[rows] % length]
            noisy += rms[rows] * self._noises[colours[rows], offsets[rows]]
            windows[rows] = front_end.clean(noisy, self._low_hz)
            responses[rows] = front_end.respond(windows[rows])

        # Noise cannot be taken out of a window, but muting the weak filters looks much like it.
        muted = each_echo(log_uniform(rng, 0.01, 0.3, trains) * (rng.random(trains) < CLEARER), lengths)
        responses *= (responses / (responses + muted * responses.mean(axis=1, keepdims=True) + 1e-30)) ** 2
        gains = _gains(rng, np.full(trains, TILT), responses.shape[1], orders=2)
        responses *= np.repeat(gains, lengths, axis=0)
        return Augmented(responses, windows)


def _gains(rng: np.random.Generator, spreads: np.ndarray, bands: int, orders: int) -> np.ndarray:
    """Smooth changes of frequency response, as trains × bands."""
    sizes = rng.normal(0, spreads[:, None] / np.arange(1, orders + 1))
    gains: np.ndarray = np.exp(sizes @ ripples(orders, bands))
    return gains.astype(np.float32)


def _noises(rng: np.random.Generator, own: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    """Colours × samples, each as strong inside the band as white noise of rms 1.

    They are in turn the data's own background, white, sloping, and white over rumble.
    """
    frequencies = np.fft.rfftfreq(NOISE_SAMPLES)
    relative = np.maximum(frequencies / band[0], 0.25)
    inside = (band[0] <= frequencies) & (frequencies <= band[1])
    background = np.interp(frequencies, np.linspace(0, 0.5, len(own)), own) + 1e-3 * own.mean() + 1e-30
    noises = np.empty((COLOURS, NOISE_SAMPLES), np.float32)
    for colour, noise in enumerate(noises):
        sloping = relative ** rng.uniform(-2.5, 0.5)
        rumbling = 1 + (rng.uniform(0.6, 1.4) / relative) ** 4
        power = (background, np.ones_like(relative), sloping, rumbling)[colour % 4]
        white = np.fft.rfft(rng.standard_normal(NOISE_SAMPLES))
        noise[:] = np.fft.irfft(white * np.sqrt(power / power[inside].mean()))
    return noises

"""Training trains as they might have been heard another time, so that a network never meets one twice."""

from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rt_sonar.dsp.rumble import without_rumble
from rt_sonar.events.internal import BATCH
from rt_sonar.model.cochlea import Cochlea
from rt_sonar.model.front_end import CLICK_LENGTH as WINDOW
from rt_sonar.training.augment.synthetic_unknowns import each_echo, log_uniform, strange_envelopes, strange_windows
from rt_sonar.training.estimate_band import Survey

COLOURS = 32
NOISE_SAMPLES = 1 << 16  # of each colour
NOISIER = 0.6  # the share of trains that get more noise
ADDED_SNR_DB = (1, 26)
GENTLER_SNR_DB = (16, 32)  # beside a label for plain noise, which a drowned echo would look like
STRANGE_SNR_DB = (6, 45)
MISPLACED = 0.04  # the segmenter takes a bump of noise, or a later highlight, for the first
FARTHEST_MISPLACED = 64
CLEARER = 0.2
TILT = 0.3  # rms, in nepers of power from the bank's middle to its ends
CLICK_ENERGY = 4.0  # with a peak of 1
STRANGE_TILT = 2.0
MIXED = 0.6  # the share of strangers' trains in which unlike sounds follow each other
SPECKLE = 0.5  # nepers rms, at most, by which another target's bands differ
JITTER = 0.15  # of an envelope's rms amplitude


class Variations(Protocol):
    """Both give responses, train after train. `lengths` counts each train's echoes."""

    def own(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> np.ndarray: ...

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray: ...


class WindowVariations:
    """Echoes that are fainter or clearer, in noise of other colours, misplaced, or by another hydrophone."""

    def __init__(self, rng: np.random.Generator, survey: Survey, cochlea: Cochlea) -> None:
        self._cochlea, self._low_hz = cochlea, survey.band_hz[0]
        self._empty_labels = survey.empty_labels
        self._band = survey.band_hz[0] / survey.rate_hz, survey.band_hz[1] / survey.rate_hz
        self._noises = sliding_window_view(_noises(rng, survey.noise, self._band), WINDOW, axis=1)

    def own(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
        snr_db = rng.uniform(*GENTLER_SNR_DB if self._empty_labels else ADDED_SNR_DB, len(lengths))
        snr_db[np.isin(labels, self._empty_labels)] = 0  # or a network learns their very noise by heart
        noise = _rms(snr_db) * (rng.random(len(lengths)) < NOISIER)
        return self._heard(rng, rows / (peaks + np.float32(1e-30)), lengths, noise)

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        noise = _rms(log_uniform(rng, *STRANGE_SNR_DB, len(lengths)))
        windows = strange_windows(rng, lengths, self._band)
        # A long sound is found by its energy, with its peak far lower than a click's need be.
        energies = np.square(windows[np.cumsum(lengths) - 1]).sum(axis=1)
        noise *= np.maximum(energies / CLICK_ENERGY, 1) ** rng.uniform(0, 0.7, len(lengths))
        responses = self._heard(rng, windows, lengths, noise)
        spreads = STRANGE_TILT * rng.random(len(lengths)) ** 2
        responses *= np.repeat(_gains(rng, spreads, self._cochlea.count, ripples=6), lengths, axis=0)
        return _mixed(rng, responses, lengths)

    def _heard(
        self, rng: np.random.Generator, windows: np.ndarray, lengths: np.ndarray, noise_rms: np.ndarray
    ) -> np.ndarray:
        trains, echoes = len(lengths), len(windows)
        shifts = rng.integers(-2, 3, echoes)
        misplaced = rng.random(echoes) < MISPLACED
        shifts[misplaced] = rng.integers(-FARTHEST_MISPLACED, FARTHEST_MISPLACED + 1, misplaced.sum())
        colours, rms = np.repeat(rng.integers(COLOURS, size=trains), lengths), each_echo(noise_rms, lengths)
        offsets = rng.integers(self._noises.shape[1], size=echoes)
        responses = np.empty((echoes, self._cochlea.count), np.float32)
        for start in range(0, echoes, BATCH):
            rows = slice(start, start + BATCH)
            rolled = sliding_window_view(np.tile(windows[rows], 2), WINDOW, axis=1)
            heard = rolled[np.arange(len(rolled)), shifts[rows] % WINDOW]
            heard += rms[rows] * self._noises[colours[rows], offsets[rows]]
            responses[rows] = self._cochlea.respond(
                without_rumble(heard, self._cochlea.rate_hz, self._low_hz)
            )

        # Noise cannot be taken out of a window, but muting the weak filters looks much like it.
        muted = each_echo(log_uniform(rng, 0.01, 0.3, trains) * (rng.random(trains) < CLEARER), lengths)
        responses *= (responses / (responses + muted * responses.mean(axis=1, keepdims=True) + 1e-30)) ** 2
        responses *= np.repeat(
            _gains(rng, np.full(trains, TILT), self._cochlea.count, ripples=2), lengths, axis=0
        )
        return responses


class EnvelopeVariations:
    """Envelopes with each band's amplitude a little off: more so in bands that vary more in the data."""

    def __init__(self, envelopes: np.ndarray) -> None:
        spreads = _amplitudes(envelopes).std(axis=0) + np.float32(1e-6)
        self._jitter = JITTER * np.sqrt(spreads / spreads.mean())

    def own(
        self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray, labels: np.ndarray
    ) -> np.ndarray:
        return self._jittered(rng, rows, lengths)

    def _jittered(self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        def by_train() -> np.ndarray:
            """Jitter from ping to ping averages out, and would leave a few targets to learn by heart."""
            draws = rng.standard_normal((len(lengths), rows.shape[1]), np.float32) * (lengths > 1)[:, None]
            return np.repeat(draws, lengths, axis=0)

        varied: np.ndarray = _amplitudes(rows)
        jitter = rng.standard_normal(rows.shape, np.float32)
        if lengths.max() > 1:
            varied *= np.exp(each_echo(rng.uniform(0, SPECKLE, len(lengths)), lengths) * by_train())
            jitter = jitter * each_echo(np.where(lengths > 1, 0.5, 1), lengths) + by_train()
        varied += self._jitter * jitter
        varied *= varied
        return varied

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        """Most are jittered too, or the jitter would be what marks a real envelope."""
        envelopes = strange_envelopes(rng, lengths)
        jittered = each_echo(rng.random(len(lengths)) < 0.7, lengths)
        return _mixed(rng, np.where(jittered, self._jittered(rng, envelopes, lengths), envelopes), lengths)


def _amplitudes(envelopes: np.ndarray) -> np.ndarray:
    """With an rms of 1."""
    energies = envelopes.clip(0).astype(np.float64)
    amplitudes: np.ndarray = np.sqrt(energies / (energies.mean(axis=1, keepdims=True) + 1e-300))
    return amplitudes.astype(np.float32)


def _rms(snr_db: np.ndarray) -> np.ndarray:
    rms: np.ndarray = 10 ** (-snr_db / 20)
    return rms


def _gains(rng: np.random.Generator, spreads: np.ndarray, bands: int, ripples: int) -> np.ndarray:
    """Smooth changes of frequency response, as trains × bands."""
    orders = np.arange(1, ripples + 1)
    shapes = np.cos(np.pi * np.outer(orders, np.linspace(0, 1, bands)))
    gains: np.ndarray = np.exp(rng.normal(0, spreads[:, None] / orders) @ shapes)
    return gains.astype(np.float32)


def _mixed(rng: np.random.Generator, responses: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A train is all that one channel hears, so in some a share of the echoes comes from anywhere."""
    shares = rng.uniform(0.3, 0.9, len(lengths)) * (rng.random(len(lengths)) < MIXED)
    mixed = rng.random(len(responses)) < np.repeat(shares, lengths)
    responses[mixed] = responses[rng.integers(len(responses), size=mixed.sum())]
    return responses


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

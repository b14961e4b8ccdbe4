"""Training trains as they might have been heard another time, so that a network never meets one twice."""

from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rt_sonar.dsp.cochlea import Cochlea
from rt_sonar.dsp.windows import without_rumble
from rt_sonar.flow import WINDOW
from rt_sonar.stages.segmenter import BATCH
from rt_sonar.training.strangers import each_echo, log_uniform, strange_envelopes, strange_windows
from rt_sonar.training.survey import Survey

COLOURS = 32
NOISE_SAMPLES = 1 << 16  # of each colour
NOISIER = 0.6  # the share of trains that get more noise
ADDED_SNR_DB = (0, 26)
STRANGE_SNR_DB = (6, 45)
MISPLACED = 0.04  # the segmenter takes a bump of noise, or a later highlight, for the first
FARTHEST_MISPLACED = 64
CLEARER = 0.2
TILT = 0.3  # rms, in nepers of power from the bank's middle to its ends
JITTER = 0.15  # of an envelope's rms amplitude


class Variations(Protocol):
    """Both give responses, train after train. `lengths` counts each train's echoes."""

    def own(self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray: ...

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray: ...


class WindowVariations:
    """Echoes that are fainter or clearer, in noise of other colours, misplaced, or by another hydrophone."""

    def __init__(self, rng: np.random.Generator, survey: Survey, cochlea: Cochlea) -> None:
        self._cochlea, self._low_hz = cochlea, survey.band_hz[0]
        self._band = survey.band_hz[0] / survey.rate_hz, survey.band_hz[1] / survey.rate_hz
        self._noises = sliding_window_view(_noises(rng, survey.noise, self._band), WINDOW, axis=1)

    def own(self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        peaks = np.maximum(rows.max(axis=1), -rows.min(axis=1))[:, None]
        noise = _rms(rng.uniform(*ADDED_SNR_DB, len(lengths))) * (rng.random(len(lengths)) < NOISIER)
        return self._heard(rng, rows / (peaks + np.float32(1e-30)), lengths, noise)

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        noise = _rms(log_uniform(rng, *STRANGE_SNR_DB, len(lengths)))
        return self._heard(rng, strange_windows(rng, lengths, self._band), lengths, noise)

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
        responses *= np.repeat(_gains(rng, trains, self._cochlea.count), lengths, axis=0)
        return responses


class EnvelopeVariations:
    """Envelopes with each band's amplitude a little off: more so in bands that vary more in the data."""

    def __init__(self, envelopes: np.ndarray) -> None:
        spreads = _amplitudes(envelopes).std(axis=0) + np.float32(1e-6)
        self._jitter = JITTER * np.sqrt(spreads / spreads.mean())

    def own(self, rng: np.random.Generator, rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        varied: np.ndarray = _amplitudes(rows) + self._jitter * rng.standard_normal(rows.shape, np.float32)
        return varied * varied

    def strange(self, rng: np.random.Generator, lengths: np.ndarray) -> np.ndarray:
        """Most are jittered too, or the jitter would be what marks a real envelope."""
        envelopes = strange_envelopes(rng, lengths)
        jittered = each_echo(rng.random(len(lengths)) < 0.7, lengths)
        return np.where(jittered, self.own(rng, envelopes, lengths), envelopes)


def _amplitudes(envelopes: np.ndarray) -> np.ndarray:
    """With an rms of 1."""
    energies = envelopes.clip(0).astype(np.float64)
    amplitudes: np.ndarray = np.sqrt(energies / (energies.mean(axis=1, keepdims=True) + 1e-300))
    return amplitudes.astype(np.float32)


def _rms(snr_db: np.ndarray) -> np.ndarray:
    rms: np.ndarray = 10 ** (-snr_db / 20)
    return rms


def _gains(rng: np.random.Generator, trains: int, bands: int) -> np.ndarray:
    """Smooth changes of frequency response, as trains × bands."""
    shapes = np.cos(np.pi * np.outer([1, 2], np.linspace(0, 1, bands)))
    gains: np.ndarray = np.exp(rng.normal(0, (TILT, TILT / 2), (trains, 2)) @ shapes)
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
